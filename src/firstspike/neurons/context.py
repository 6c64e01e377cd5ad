"""What the surround of a page knows beside its grey levels: colour, and the first look's maps.

Colour enters as the distance of each place's chroma from that of the ground around it. A pen, or print on
a tint, stands out in that whatever its hue. For a grey page, all of it is 0.
"""

from typing import NamedTuple

import cv2
import numpy as np

from firstspike.neurons.cells import CELL, PATCH
from firstspike.neurons.coding import folded, spikes_of
from firstspike.neurons.jit import kernel
from firstspike.neurons.resampling import enlarged, log_like, pooled

CHROMA_CELL = 2  # pixels per side. Cameras and JPEG keep no finer colour.
COLOUR_INPUTS = 13
MAP_INPUTS = 3
_PER_CELL, _PER_PATCH = CELL // CHROMA_CELL, PATCH // CHROMA_CELL  # `_offsets` is unrolled for 2 and 4


class Colour(NamedTuple):
    spikes: np.ndarray  # COLOUR_INPUTS ticks per patch
    distance: np.ndarray  # per CHROMA_CELL, in spans, minus half of `peak`
    peak: np.ndarray  # per cell, the largest distance nearby


@kernel
def _offsets(
    chroma: np.ndarray, ground: np.ndarray, distance: np.ndarray, cells: np.ndarray, patches: np.ndarray
) -> None:
    """How far chroma lies from `ground`, whose rows are still a patch apart.

    It also fills `cells` with that distance's mean and maximum, and `patches` with the mean offset.
    """
    f, offsets, sums = (
        np.float32,
        np.empty(chroma.shape[1], np.float32),
        np.zeros(chroma.shape[1], np.float32),
    )
    for y in range(len(chroma)):
        row, share = (y - 2) // 4, f(((y + 2) % 4 + 0.5) / 4)
        own, above, below = chroma[y], ground[max(row, 0)], ground[min(row + 1, len(ground) - 1)]
        for x in range(own.size):
            offsets[x] = own[x] - (above[x] + share * (below[x] - above[x]))
            sums[x] += offsets[x]
        lower = distance[y]
        for x in range(lower.size):
            lower[x] = np.sqrt(offsets[2 * x] * offsets[2 * x] + offsets[2 * x + 1] * offsets[2 * x + 1])
        if y % 2:
            upper, means, highs = distance[y - 1], cells[0, y // 2], cells[1, y // 2]
            for x in range(means.size):
                a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
                means[x], highs[x] = f(0.25) * (a + b + c + d), max(max(a, b), max(c, d))
        if y % 4 == 3:
            for x in range(patches.shape[1]):
                for part in range(2):
                    at = 8 * x + part
                    patches[y // 4, x, part] = (sums[at] + sums[at + 2] + sums[at + 4] + sums[at + 6]) / 16
            sums[:] = 0


def colour_of(chroma: np.ndarray) -> Colour:
    """From chroma in spans per CHROMA_CELL, over whole patches."""
    rows, columns = chroma.shape[:2]
    samples = (np.ascontiguousarray(chroma[1::_PER_PATCH, 1::_PER_PATCH, part]) for part in range(2))
    ground = cv2.merge([cv2.medianBlur(cv2.medianBlur(one, 5), 5) for one in samples])
    distance, offset = np.empty((rows, columns), np.float32), np.empty_like(ground)
    means, highs = cells = np.empty((2, rows // _PER_CELL, columns // _PER_CELL), np.float32)
    wide = cv2.resize(ground, (columns, len(ground))).reshape(len(ground), -1)
    _offsets(np.ascontiguousarray(chroma).reshape(rows, -1), wide, distance, cells, offset)
    peak = cv2.dilate(highs, np.ones((3, 3), np.uint8))
    spikes = spikes_of(
        [
            folded(log_like(means, 0.04), 2),
            folded(log_like(highs, 0.06), 2),
            log_like(offset, 0.02),
            log_like(ground, 0.2),
            log_like(pooled(peak, 2), 0.06),
        ]
    )
    return Colour(spikes, cv2.scaleAdd(enlarged(peak, _PER_CELL), -0.5, distance, distance), peak)


def map_spikes(maps: np.ndarray) -> np.ndarray:
    """From the chances of outside, picture and box per patch."""
    return spikes_of([maps * np.float32(3)])
