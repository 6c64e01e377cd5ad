"""The `objects` network: a U-Net of ramp neurons that gives foreground and depth.

It works at a scale where the usual object is about WORKING_SIZE pixels wide, on cells of 2 x 2 pixels. Per
cell it sets the deadline and the weight of the output neurons, which listen to the image at its own size.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from firstspike.neurons import centre
from firstspike.neurons.coding import code, folded, runs, spikes_of, unfolded, values_of
from firstspike.neurons.network import Learned
from firstspike.neurons.resampling import enlarged, log_like, pooled

CELL = 2
INPUTS = 16
OUTPUTS = 8  # the deadline, the weight, four depths, and two that are spare
_PIXEL_INPUTS, _DEPTHS = slice(0, 8), slice(2, 6)
WORKING_SIZE = 24.0
LEAD_SCALE = 4.0  # log odds per unit of the first two outputs
DEPTH_SCALE = 1.5  # log odds per unit of the others
DEPTH_POWER = 0.7  # below 1, it deepens the valley between touching objects
_SMALL = 15.0  # pixels. Enlarging takes four times as long, and helps only objects that are smaller.
_LARGEST_SCALE = 16.0
LAST_TICK = 65535  # of the input's window
SPAN_TICKS = 16384  # so an object with a hundredth of the span still has many steps
_LEAST_CONTRAST = 0.002  # spans; it keeps the local contrast of a flat image finite
_AROUND = 15  # cells across the neighbourhood in which contrast is measured
CODING_REACH = 40  # working pixels that the coding of one cell depends on


def scale_for(size: float) -> float:
    """Pixels of the image per working pixel: a power of two that brings `size` near to WORKING_SIZE."""
    if size < _SMALL:
        return 0.5
    return float(np.clip(2.0 ** round(math.log2(size / WORKING_SIZE)), 1, _LARGEST_SCALE))


def fire_input(image: np.ndarray, level: float, span: float) -> np.ndarray:
    """The rank neurons of the centre, which drop impulses, as float32 spans above the background."""
    layers = np.empty((2, image.shape[0] + 2, image.shape[1] + 2), np.uint16)
    code(image, -1, -1, level, SPAN_TICKS / span, float(SPAN_TICKS), float(LAST_TICK), layers[centre.RAW])
    centre.fire_rank_neurons(layers)
    tone = np.multiply(layers[centre.FINE, 1:-1, 1:-1], np.float32(1 / SPAN_TICKS), dtype=np.float32)
    tone -= 1
    return tone


def at_working_size(tone: np.ndarray, scale: float) -> np.ndarray:
    if scale < 1:
        return cv2.resize(tone, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_CUBIC)
    return tone if scale == 1 else pooled(tone, int(scale))


def heard(tone: np.ndarray, scale: float) -> np.ndarray:
    """The input of the output neurons: at every pixel, a pool that is as wide as a working pixel."""
    return tone if scale <= 1 else cv2.blur(tone, (int(scale) + 1,) * 2)


def _around(cells: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.blur(cells, (_AROUND, _AROUND)), (5, 5))


class Stimulus(NamedTuple):
    spikes: np.ndarray  # INPUTS ticks per cell
    mean: np.ndarray  # each cell's tone
    contrast: np.ndarray  # the mean deviation around each cell


def stimulus(tone: np.ndarray, chroma: np.ndarray | None, outside: np.ndarray | None) -> Stimulus:
    """Code a working image in three ways, so that dim objects look like bright ones and still differ.

    Args:
        tone: (rows, columns) float32, in spans above the background.
        chroma: Blue and red minus the tone per cell, in spans, or None for grey.
        outside: Per cell, the first look's chance that it lies outside the field, or None for none.
    """
    mean, quarters = pooled(tone, CELL), folded(tone, CELL)
    nothing, ground = np.zeros_like(mean), _around(mean)
    contrast = _around(cv2.absdiff(mean, ground)) + np.float32(_LEAST_CONTRAST)
    unit, field = 0.6 / contrast, np.ones((9, 9), np.uint8)
    low, high = cv2.erode(mean, field), cv2.dilate(mean, field)
    colours = [nothing] * 4
    if chroma is not None:
        local = (chroma - _around(chroma)) * unit[..., None]
        colours = [log_like(chroma, 0.15), log_like(local, 1.0)]
    channels = [
        log_like(quarters, 0.03) * 0.9 - 1,
        (quarters - ground[..., None]) * unit[..., None],
        mean * 2.5 - 1,
        cv2.log(contrast) * 0.8 + 2.5,
        (mean - low) / (high - low + 4 * _LEAST_CONTRAST) * 3 - 1.25,
        nothing if outside is None else outside * 3,
        *colours,
    ]
    return Stimulus(spikes_of(channels), mean, contrast)


class Response(NamedTuple):
    """What the learned layers say, on their grid of cells."""

    deadline: np.ndarray  # the lead of a pixel that has its cell's tone, in log odds
    weight: np.ndarray  # log odds per span by which a pixel exceeds that tone
    mean: np.ndarray
    depth: np.ndarray  # per working pixel, from 0 to 255

    def lead(self, heard: np.ndarray, cell: int, rows: slice) -> np.ndarray:
        """How far the output neurons of these rows beat their deadlines. A cell is `cell` of their pixels."""
        deadline, weight, mean = (enlarged(one, cell, rows)[:, : heard.shape[1]] for one in self[:3])
        return np.asarray(deadline + weight * (heard[rows] - mean))


def _upside_down(cells: np.ndarray, quarters: slice) -> np.ndarray:
    """A half turn. The channels in `quarters` are runs of four, one for each pixel of a cell."""
    turned = cv2.flip(cells, -1)
    runs(turned[..., quarters], CELL**2).byteswap(inplace=True)
    return turned


def both_ways(network: Learned, spikes: np.ndarray) -> np.ndarray:
    """The network's mean ticks for an image and its half turn. It errs differently on each."""
    turned = _upside_down(network(_upside_down(spikes, _PIXEL_INPUTS)), _DEPTHS)
    return cv2.addWeighted(network(spikes), 0.5, turned, 0.5, 0)


def respond(seen: Stimulus, network: Learned) -> Response:
    ticks = network(seen.spikes)
    deadline, weight = (LEAD_SCALE * values_of(ticks[..., index]) for index in range(2))
    depths = np.rint(255 / (1 + np.exp(-DEPTH_SCALE * values_of(np.arange(256))))).astype(np.uint8)
    depth = cv2.LUT(unfolded(ticks[..., _DEPTHS], CELL), depths)
    return Response(deadline, weight / seen.contrast, seen.mean, depth)
