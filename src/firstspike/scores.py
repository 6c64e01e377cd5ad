"""How well a mask matches a truth. Both are bool arrays in which True is foreground, or label images."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from firstspike.errors import InputError

_DRD_BLOCK, _DRD_REACH = 8, 2  # as Lu, Kot and Shi define it
_LEAST_PIECE = 20  # pixels; smaller pieces of a truth are often specks


def f_measure(found: np.ndarray, truth: np.ndarray) -> float:
    """The harmonic mean of precision and recall, from 0 to 100. Two empty masks agree fully."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return float(200 * np.count_nonzero(found & truth) / total) if total else 100.0


def object_f(found: np.ndarray, truth: np.ndarray) -> float:
    """The F-measure of numbered objects. Two match if they share over half of their union."""
    found_areas, true_areas = np.bincount(found.ravel()), np.bincount(truth.ravel())
    both = (found > 0) & (truth > 0)
    pairs, shared = np.unique(
        found[both].astype(np.int64) * true_areas.size + truth[both], return_counts=True
    )
    ours, theirs = np.divmod(pairs, true_areas.size)
    matches = np.count_nonzero(2 * shared > found_areas[ours] + true_areas[theirs] - shared)
    total = np.count_nonzero(found_areas[1:]) + np.count_nonzero(true_areas[1:])
    return float(200 * matches / total) if total else 100.0


def lost_pieces(found: np.ndarray, truth: np.ndarray) -> tuple[int, int]:
    """How many 8-connected pieces of the truth are less than a quarter found, and how many there are."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(truth.astype(np.uint8))
    areas, kept = stats[1:, cv2.CC_STAT_AREA], np.bincount(pieces[found], minlength=count)[1:]
    counted = areas >= _LEAST_PIECE
    return int(np.sum(counted & (4 * kept < areas))), int(counted.sum())


def entropy(mask: np.ndarray) -> float:
    """Shannon's entropy of the shares of black and white, in bits."""
    share = np.count_nonzero(mask) / mask.size
    return float(sum(p * math.log2(1 / p) for p in (share, 1 - share) if p))


def drd(found: np.ndarray, truth: np.ndarray) -> float:
    """Distance-reciprocal distortion: how much the wrong pixels show, per 8 x 8 block that has an edge."""
    distances = np.hypot(*np.mgrid[-_DRD_REACH : _DRD_REACH + 1, -_DRD_REACH : _DRD_REACH + 1])
    weights = np.divide(1, distances, where=distances > 0, out=np.zeros_like(distances))
    distortion = 0.0
    for unlike, wrong in (~truth, found & ~truth), (truth, truth & ~found):
        near = cv2.filter2D(
            unlike.view(np.uint8), cv2.CV_32F, weights / weights.sum(), borderType=cv2.BORDER_CONSTANT
        )
        distortion += float(near[wrong].sum(dtype=np.float64))
    rows, columns = (length // _DRD_BLOCK for length in truth.shape)
    blocks = truth[: rows * _DRD_BLOCK, : columns * _DRD_BLOCK].reshape(rows, _DRD_BLOCK, columns, _DRD_BLOCK)
    mixed = np.count_nonzero(blocks.any((1, 3)) & ~blocks.all((1, 3)))
    return distortion / mixed if mixed else math.inf if distortion else 0.0


def score(found: ArrayLike, truth: ArrayLike) -> dict[str, float]:
    """Score a mask against a truth. Both are 2-D bool arrays in which True is foreground.

    Returns:
        "entropy" of `found` in bits, "f_measure" and "iou" from 0 to 100, "psnr" in dB, and "drd", for
        which lower is better.
    """
    ours, theirs = np.ascontiguousarray(found), np.ascontiguousarray(truth)
    if ours.dtype != bool or theirs.dtype != bool:
        raise InputError("masks must be bool, with True for foreground: compare them, as in `mask == 0`")
    if ours.shape != theirs.shape or ours.ndim != 2 or not ours.size:
        raise InputError(f"masks must be 2-D and of one size, not {ours.shape} and {theirs.shape}")
    f, wrong = f_measure(ours, theirs), np.count_nonzero(ours ^ theirs)
    psnr = 10 * math.log10(ours.size / wrong) if wrong else math.inf
    return {
        "entropy": entropy(ours),
        "f_measure": f,
        "iou": 100 * f / (200 - f),
        "psnr": psnr,
        "drd": drd(ours, theirs),
    }
