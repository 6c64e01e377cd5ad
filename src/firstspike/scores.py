"""How well a mask matches a truth. Both are bool arrays in which True is foreground."""

import cv2
import numpy as np

_LEAST_PIECE = 20  # pixels; smaller pieces of a truth are often specks


def f_measure(found: np.ndarray, truth: np.ndarray) -> float:
    """The harmonic mean of precision and recall, from 0 to 100. Two empty masks agree fully."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return float(200 * np.count_nonzero(found & truth) / total) if total else 100.0


def lost_pieces(found: np.ndarray, truth: np.ndarray) -> tuple[int, int]:
    """How many 8-connected pieces of the truth are less than a quarter found, and how many there are."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(truth.astype(np.uint8))
    areas, kept = stats[1:, cv2.CC_STAT_AREA], np.bincount(pieces[found], minlength=count)[1:]
    counted = areas >= _LEAST_PIECE
    return int(np.sum(counted & (4 * kept < areas))), int(counted.sum())
