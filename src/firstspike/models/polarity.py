"""Which side is foreground: the side towards which detail is skewed, over several scales."""

import cv2
import numpy as np

from firstspike.models.survey import Survey
from firstspike.neurons.jit import kernel

_BANDS = 6  # from within a cell up to 128 pixels, the size of a large nucleus
_BLOCK = 16  # cells per side of a block that votes: a word or two
CLOSE_VOTE = 1.0  # log odds; a chance above a quarter of picking the wrong side
SKEWS = 3 * _BANDS + 3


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
            run = slice(x * _BLOCK, (x + 1) * _BLOCK)
            out[0, block, x], out[1, block, x] = cubes[run].sum(), sizes[run].sum()


def _leans(cells: Survey) -> list[float]:
    """Which side has the long tail, across the picture and within cells, and which side is less even."""
    rows = np.s_[:: max(len(cells.mean) // 64, 1)]
    mean, high, low = (part[rows].astype(np.float32) for part in (cells.mean, cells.high, cells.low))
    offsets = mean - np.median(mean)
    pairs = [
        (offsets.clip(min=0), -offsets.clip(max=0)),
        (np.square(high - mean), np.square(mean - low)),
        (np.square(np.diff(high)), np.square(np.diff(low))),
    ]
    sums = [(up.sum(dtype=float), down.sum(dtype=float)) for up, down in pairs]
    return [(up - down) / (up + down + 1) for up, down in sums]


def skews(cells: Survey) -> np.ndarray:
    """Measures from -1 to 1 that change sign with the picture's negative. Positive means bright detail."""
    fine: np.ndarray = cv2.addWeighted(cells.high, 0.5, cells.low, 0.5, 0)
    coarse = level = cells.mean
    means, votes = np.zeros((2, _BANDS)), np.zeros(_BANDS)
    for index in range(_BANDS):
        if index:
            fine, level = level, cv2.pyrDown(level)
            coarse = cv2.pyrUp(level, dstsize=fine.shape[::-1])
        moments = np.empty((2, -(-fine.shape[0] // _BLOCK), -(-fine.shape[1] // _BLOCK)))
        _block_moments(fine, coarse, moments)
        cubes, sizes = moments[0], moments[1] + _BLOCK**2  # so that rounding in a flat block has no vote
        means[:, index] = cubes.sum() / fine.size, sizes.sum() / fine.size
        # Each block votes with its contrast and not the cube of it, so one hard edge cannot outvote the text.
        votes[index] = np.average(cubes / sizes, weights=np.cbrt(sizes))
    return np.concatenate([means[0] / means[1], means[0] / means[1].sum(), votes, _leans(cells)])


def choose_side(cells: Survey, votes: np.ndarray) -> tuple[float, bool]:
    """The log odds of a bright foreground, and the choice. A close vote goes to the rarer side."""
    measures = skews(cells)
    vote = float(measures @ votes)
    return vote, bool((vote if abs(vote) >= CLOSE_VOTE else measures[3 * _BANDS]) > 0)
