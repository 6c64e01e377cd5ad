"""Which side is foreground: the side towards which detail is skewed, over several scales."""

import cv2
import numpy as np

from firstspike.models.survey import Survey
from firstspike.neurons.jit import kernel

_BANDS = 6  # from within a cell up to 128 pixels, the size of a large nucleus
_BLOCK = 16  # cells per side of a block that votes: a word or two
SKEWS = 3 * _BANDS + 3


@kernel
def _block_moments(band: np.ndarray, out: np.ndarray) -> None:
    """Add each block's sums of the cube, and of the cube's size, to `out[0]` and `out[1]`."""
    sums = np.zeros((2, out.shape[2] * _BLOCK), np.float32)
    cubes, sizes = sums[0], sums[1]
    for block in range(out.shape[1]):
        sums[:] = 0
        for y in range(block * _BLOCK, min((block + 1) * _BLOCK, band.shape[0])):
            row = band[y]
            for x in range(row.size):
                cube = row[x] * row[x] * row[x]
                cubes[x] += cube
                sizes[x] += abs(cube)
        for x in range(band.shape[1]):
            out[0, block, x // _BLOCK] += cubes[x]
            out[1, block, x // _BLOCK] += sizes[x]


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
    level: np.ndarray = cells.mean.astype(np.float32)
    band: np.ndarray = cv2.addWeighted(cells.high, 0.5, cells.low, 0.5, 0, dtype=cv2.CV_32F)
    band -= level
    means, votes = np.zeros((2, _BANDS)), np.zeros(_BANDS)
    for index in range(_BANDS):
        if index:
            coarser = cv2.pyrDown(level)
            band = cv2.pyrUp(coarser, dstsize=level.shape[::-1])
            np.subtract(level, band, out=band)
            level = coarser
        moments = np.zeros((2, -(-band.shape[0] // _BLOCK), -(-band.shape[1] // _BLOCK)))
        _block_moments(band, moments)
        cubes, sizes = moments[0], moments[1] + 1  # one level cubed keeps a flat block at zero
        means[:, index] = cubes.sum() / band.size, sizes.sum() / band.size
        # Each block votes with its contrast and not the cube of it, so one hard edge cannot outvote the text.
        votes[index] = np.average(cubes / sizes, weights=np.cbrt(sizes))
    return np.concatenate([means[0] / means[1], means[0] / means[1].sum(), votes, _leans(cells)])
