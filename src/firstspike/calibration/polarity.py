"""Which side is foreground: the side towards which detail is skewed, over several scales."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from firstspike.calibration.survey import Survey
from firstspike.neurons.jit import kernel

_BANDS = 6  # from within a cell up to 128 pixels, the size of a large nucleus
_BLOCK = 16  # cells per side of a block that votes: a word or two
CLOSE_VOTE = 1.0  # log odds; a chance above a quarter of picking the wrong side
SKEWS = 3 * _BANDS + 3
_POWERS = np.repeat([3, 1, 2], [_BANDS, _BANDS, 2])  # of the contrast, in each of the moments


@kernel
def _block_moments(fine: np.ndarray, coarse: np.ndarray, out: np.ndarray) -> None:
    """Per block, sum the cube of `fine - coarse` into `out[0]`, and the cube's size into `out[1]`."""
    sums = np.zeros((2, out.shape[2] * _BLOCK), np.float32)
    cubes, sizes = sums[0], sums[1]
    for block in range(out.shape[1]):
        sums[:] = 0
        for y in range(block * _BLOCK, min((block + 1) * _BLOCK, fine.shape[0])):
            one, other = fine[y], coarse[y]
            for x in range(one.size):
                band = np.float32(one[x]) - np.float32(other[x])
                cubes[x] += band * band * band
                sizes[x] += abs(band * band * band)
        for x in range(out.shape[2]):
            cube = size = np.float32(0)
            for at in range(x * _BLOCK, (x + 1) * _BLOCK):
                cube, size = cube + cubes[at], size + sizes[at]
            out[0, block, x], out[1, block, x] = cube, size


class Moments(NamedTuple):
    """The sums behind the measures of detail. Those of several blocks add up to those of their image."""

    step: float  # the pixel value of the level in which they are counted
    signed: np.ndarray
    sizes: np.ndarray


def _some_rows(cells: Survey) -> tuple[int, list[np.ndarray]]:
    stride = max(len(cells.mean) // 64, 1)
    return stride, [part[::stride].astype(np.float32) for part in (cells.mean, cells.high, cells.low)]


def _leans(cells: Survey) -> list[tuple[float, float]]:
    """Which side has the long tail within cells, and which side is less even."""
    stride, (mean, high, low) = _some_rows(cells)
    pairs = [(high - mean, mean - low), (np.diff(high), np.diff(low))]
    sums = [[stride * np.square(side).sum(dtype=float) for side in pair] for pair in pairs]
    return [(up - down, up + down + stride) for up, down in sums]


def moments(cells: Survey) -> Moments:
    fine: np.ndarray = cv2.addWeighted(cells.high, 0.5, cells.low, 0.5, 0)
    coarse = level = cells.mean
    cubed, votes = [], []
    for index in range(_BANDS):
        if index:
            fine, level = level, cv2.pyrDown(level)
            coarse = cv2.pyrUp(level, dstsize=fine.shape[::-1])
        sums = np.empty((2, -(-fine.shape[0] // _BLOCK), -(-fine.shape[1] // _BLOCK)))
        _block_moments(fine, coarse, sums)
        cubes, sizes = sums[0], sums[1] + _BLOCK**2  # so that rounding in a flat block has no vote
        cubed.append(np.array([cubes.sum(), sizes.sum()]) * cells.mean.size / fine.size)
        # Each block votes with its contrast and not the cube of it, so one hard edge cannot outvote the text.
        say = np.cbrt(sizes)
        votes.append(((cubes / sizes * say).sum(), say.sum()))
    return Moments(cells.step, *np.transpose([*cubed, *votes, *_leans(cells)]))


def added(parts: Sequence[Moments]) -> Moments:
    step = max(part.step for part in parts)
    scaled = [np.array([part.signed, part.sizes]) * (part.step / step) ** _POWERS for part in parts]
    return Moments(step, *np.sum(scaled, 0))


def skews(cells: Survey, detail: Moments | None = None) -> np.ndarray:
    """Measures from -1 to 1 that change sign with the picture's negative. Positive means bright detail.

    The cells of a miniature are no neighbours, so it needs the `detail` of the image that it stands for.
    """
    _, signed, sizes = detail or moments(cells)
    mean = _some_rows(cells)[1][0]
    offsets = mean - np.median(mean)
    tail = offsets.sum(dtype=float) / (np.abs(offsets).sum(dtype=float) + 1)
    bands, votes, leans = np.split(signed / sizes, [_BANDS, 2 * _BANDS])
    return np.concatenate([bands, signed[:_BANDS] / sizes[:_BANDS].sum(), votes, [tail], leans])


def choose_side(measures: np.ndarray, votes: np.ndarray) -> tuple[float, bool]:
    """The log odds of a bright foreground, and the choice. A close vote goes to the rarer side."""
    vote = float(measures @ votes)
    return vote, bool((vote if abs(vote) >= CLOSE_VOTE else measures[3 * _BANDS]) > 0)
