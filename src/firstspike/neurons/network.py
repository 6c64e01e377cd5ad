"""One tile through the network of a page: centre, pools, surround, output, referee."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from firstspike.neurons import cells, centre, context, output, referee
from firstspike.neurons.cells import CELL, GREY_INPUTS, PATCH, PATCH_INPUTS
from firstspike.neurons.centre import MARGIN
from firstspike.neurons.coding import runs, unfolded, values_of
from firstspike.neurons.context import CHROMA_CELL, Colour
from firstspike.neurons.resampling import enlarged, mirrored_to

Learned = Callable[[np.ndarray], np.ndarray]
_BAND_ROWS = 128  # that the referee settles at a time; the rows above and below are fired twice


class Inputs(NamedTuple):
    pixels: np.ndarray
    level: float  # the background's pixel value
    span: float  # from there to strong foreground, so negative if that is dark
    chroma: np.ndarray | None = None  # per CHROMA_CELL, in spans
    maps: np.ndarray | None = None  # the first look's chances per patch


@dataclass(frozen=True)
class Strip:
    """A few rows whose output neurons are ready to fire. Its arrays are used again for the next strip."""

    top: int  # counted from the first row that was asked for
    layers: np.ndarray
    gains: np.ndarray
    first: int  # the row of `gains` at which the strip starts
    room: np.ndarray
    colour: np.ndarray | None  # what the colour synapses add, in log odds

    def _fire(self, gains: np.ndarray, out: np.ndarray) -> np.ndarray:
        output.fire_output(self.layers, gains, self.first, out)
        return out

    def lead(self) -> np.ndarray:
        """How far each output neuron fires ahead of its deadline, in log odds of foreground."""
        lead = self._fire(self.gains, self.room)
        if self.colour is not None:
            lead += self.colour
        return lead

    def mixed_centre(self) -> np.ndarray:
        """The output neurons' own firing ticks: their potential, over the weight of the SOFT synapse."""
        synapses, unit = self.gains.copy(), np.zeros_like(self.gains)
        synapses[:, 0], unit[:, 0] = 0, self.gains[:, 1]
        return self._fire(synapses, self.room) / self._fire(unit, np.empty_like(self.room))


@dataclass(frozen=True)
class Response:
    """A window once its surround has fired. The centre is cheaper to fire again than to keep."""

    window: np.ndarray
    level: float
    span: float
    surround: np.ndarray  # PATCH_OUTPUTS ticks per patch
    bounds: np.ndarray
    colour: np.ndarray | None  # what the colour synapses add per CHROMA_CELL, in log odds

    def strips(self, rows: slice, shift: float) -> Iterator[Strip]:
        """Walk `rows`, which start on a cell, with the deadline later by `shift` in log odds."""
        cell_rows, _, cell_columns = self.bounds.shape
        words = self.surround.reshape(len(self.surround), -1).view(np.uint32)
        height = min(centre.strip_rows(cell_columns * CELL), cell_rows * CELL)
        layers = centre.empty_layers(height, cell_columns * CELL)
        lead = np.empty((height, self.window.shape[1]), np.float32)
        room = np.empty((height // CELL + 2, output.GAINS, cell_columns), np.float32)
        for top in range(rows.start, rows.stop, height):
            row = top // CELL
            near = slice(max(row - 1, 0), min(row + height // CELL + 1, cell_rows))
            gains = room[: near.stop - near.start]
            centre.fire_centre(self.window, top, self.level, self.span, layers)
            output.decode_gains(words, near.start, shift, gains)
            output.control_gains(gains, self.bounds[near])
            part, colour = lead[: rows.stop - top], None
            if self.colour is not None:
                colour = enlarged(self.colour, CHROMA_CELL, slice(top, top + len(part)))[:, : part.shape[1]]
            yield Strip(top - rows.start, layers, gains, row - near.start, part, colour)

    def leads(self, rows: slice, shift: float, judge: Learned | None) -> Iterator[tuple[int, np.ndarray]]:
        """Runs of `rows`, as their place in it and each neuron's lead in log odds of foreground."""
        if judge is None:
            yield from ((strip.top, strip.lead()) for strip in self.strips(rows, shift))
            return
        height, width = self.window.shape
        for top in range(rows.start, rows.stop, _BAND_ROWS):
            bottom = min(top + _BAND_ROWS, rows.stop)
            near = slice(max(top - MARGIN, 0), min(bottom + MARGIN, height))
            band = np.empty((near.stop - near.start, width), np.float32)
            for strip in self.strips(near, 0.0):
                band[strip.top : strip.top + len(strip.room)] = strip.lead()
            raw = np.empty((bottom - top + 2 * MARGIN, width + 2 * MARGIN), np.uint16)
            centre.fire_input(self.window, top, self.level, self.span, raw)
            lead = band[top - near.start : bottom - near.start]
            referee.settle(raw, referee.lead_spikes(band, top - near.start, raw.shape), judge, lead)
            lead += np.float32(shift)  # last, so that the referee's word does not depend on it
            yield top - rows.start, lead


def _insert(features: np.ndarray, first: int, spikes: np.ndarray) -> None:
    count = spikes.shape[2]
    runs(features[..., first : first + count], count)[:] = runs(spikes, count)


def add_context(features: np.ndarray, chroma: np.ndarray | None, maps: np.ndarray | None) -> Colour | None:
    """Fill in the surround's inputs beyond the grey ones, from chroma per CHROMA_CELL and maps per patch."""
    if maps is not None:
        spikes = mirrored_to(context.map_spikes(maps), features.shape[:2])
        _insert(features, PATCH_INPUTS - context.MAP_INPUTS, spikes)
    if chroma is None or not (chroma[len(chroma) // 2].any() or chroma.any()):
        return None
    colour = context.colour_of(mirrored_to(chroma, [n * PATCH // CHROMA_CELL for n in features.shape[:2]]))
    _insert(features, GREY_INPUTS, colour.spikes)
    return colour


def colour_unit(colour: Colour, bounds: np.ndarray) -> np.ndarray:
    """Gain control: per cell, the colour synapse's weight in log odds per span, for an output of 1."""
    grey = (bounds[:, 0].astype(np.float32) - bounds[:, 1] + cells.RANGE_FLOOR) / np.float32(
        centre.SPAN_TICKS
    )
    return np.asarray(output.GAIN_SCALES[-1] / (colour.peak + grey))


def colour_lead(colour: Colour | None, bounds: np.ndarray, surround: np.ndarray) -> np.ndarray | None:
    if colour is None:
        return None
    ticks = np.empty((*surround.shape[:2], 4), np.uint8)
    cv2.mixChannels([surround], [ticks], [n for cell in range(4) for n in (8 * cell + output.GAINS, cell)])
    weight = values_of(unfolded(ticks, 2)) * colour_unit(colour, bounds)
    lead = enlarged(weight, CELL // CHROMA_CELL)
    return np.multiply(lead, colour.distance, lead)


def respond(inputs: Inputs, surround: Learned, stride: int) -> Response:
    """Fire everything below the output layer. The window is mirrored out to a multiple of `stride`."""
    window, level, span, chroma, maps = inputs
    rows, columns = (-(-length // stride) * stride for length in window.shape)
    height = min(centre.strip_rows(columns), rows)
    layers = centre.empty_layers(height, columns)
    pools = np.empty((rows // CELL, cells.POOLS, columns // CELL), np.uint16)
    for top in range(0, rows, height):
        centre.fire_centre(window, top, level, span, layers)
        cells.pool(layers, pools[top // CELL : (top + height) // CELL])
    features, bounds = cells.features_of(pools)
    del pools
    colour = add_context(features, chroma, maps)
    ticks = surround(features)
    return Response(window, level, span, ticks, bounds, colour_lead(colour, bounds, ticks))
