"""What the surround of a page knows beside its grey levels: colour, and the first look's maps.

Colour enters as the distance of each place's chroma from that of the ground around it. A pen, or print on
a tint, stands out in that whatever its hue. For a grey page, all of it is 0.
"""

from typing import NamedTuple

import cv2
import numpy as np

from firstspike.neurons.cells import CELL, PATCH
from firstspike.neurons.coding import folded, spikes_of
from firstspike.neurons.resampling import enlarged, log_like, pooled

CHROMA_CELL = 2  # pixels per side. Cameras and JPEG keep no finer colour.
COLOUR_INPUTS = 13
MAP_INPUTS = 3
_PER_CELL, _PER_PATCH = CELL // CHROMA_CELL, PATCH // CHROMA_CELL


class Colour(NamedTuple):
    spikes: np.ndarray  # COLOUR_INPUTS ticks per patch
    distance: np.ndarray  # per CHROMA_CELL, in spans, minus half of `peak`
    peak: np.ndarray  # per cell, the largest distance nearby


def colour_of(chroma: np.ndarray) -> Colour:
    """From chroma in spans per CHROMA_CELL, over whole patches."""
    samples = cv2.split(np.ascontiguousarray(chroma[1::_PER_PATCH, 1::_PER_PATCH]))
    ground = cv2.merge([cv2.medianBlur(cv2.medianBlur(one, 5), 5) for one in samples])
    offset = chroma - enlarged(ground, _PER_PATCH)
    distance = cv2.magnitude(*cv2.split(offset))
    field = np.ones((_PER_CELL, _PER_CELL), np.uint8)
    highs = cv2.dilate(distance, field, anchor=(0, 0))[::_PER_CELL, ::_PER_CELL]
    peak = cv2.dilate(highs, np.ones((3, 3), np.uint8))
    spikes = spikes_of(
        [
            log_like(folded(pooled(distance, _PER_CELL), 2), 0.04),
            log_like(folded(highs, 2), 0.06),
            log_like(pooled(offset, _PER_PATCH), 0.02),
            log_like(ground, 0.2),
            log_like(pooled(peak, 2), 0.06),
        ]
    )
    return Colour(spikes, distance - 0.5 * enlarged(peak, _PER_CELL), peak)


def map_spikes(maps: np.ndarray) -> np.ndarray:
    """From the chances of outside, picture and box per patch."""
    return spikes_of([maps * np.float32(3)])
