"""The networks that can make a mask, each behind the same call: from a piece of a plane to named planes."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from firstspike import tiling
from firstspike.calibration.first_look import OUTSIDE, PICTURES, Maps
from firstspike.models.paper import Paper
from firstspike.models.weights import Weights
from firstspike.neurons import centre, network, objects, wiring
from firstspike.neurons.cells import CELL, PATCH
from firstspike.neurons.coding import code
from firstspike.neurons.colour import chroma_of
from firstspike.neurons.context import CHROMA_CELL
from firstspike.neurons.output import WINDOW_MS
from firstspike.neurons.resampling import enlarged, mirrored_to, pooled
from firstspike.pixels import frozen
from firstspike.tiling import Region, Tile

Rows = tuple[str, int, np.ndarray]  # a plane's name, the first row in the piece, and full rows from there

_PAGE_TILE_PIXELS = 9_500_000  # an A4 page at 300 dpi is one tile and pays for no halo
_PAGE_TILE_COLUMNS = 3584
_LEAST_TILE_ROWS = 768  # below this, the halo costs more than another thread saves
_CENTRE_REACH = 3 * CELL  # the features' neighbourhood, and the fields of the centre and the referee
_COLOUR_REACH = 6 * PATCH
_WIDEST_STROKE = 9.0  # pixels. A page with wider ones is also fired at a size where they are below this.
_LONGEST_VETO = 2.0  # log odds. That copy cannot see hairlines, so it may only turn down close calls.
_OBJECTS_TILE, _LARGEST_TILE = 1280, 3072  # per side, in working pixels and in the image's
_BAND_PIXELS = 150_000  # that are interpolated at a time, so that they stay in cache
LONGEST_LEAD = 16.0  # log odds: the lead of an `objects` neuron that fires as its window opens
_SURE_MAP = 0.75  # the chance from which a map counts as sure


class Piece(NamedTuple):
    """A tile's window."""

    pixels: np.ndarray  # grey and finite
    rgb: np.ndarray | None
    region: Region  # in the whole plane
    rows: slice  # those that are wanted


class Specialist(Protocol):
    def tiles(self, shape: Sequence[int], within: Region, workers: int) -> list[Tile]:
        """Tiles that cover `within` of a window. The number of workers must not change their results."""

    def fire(self, piece: Piece, names: Collection[str]) -> Iterator[Rows]:
        """Gives what it has of "lead" in log odds of foreground, "times" in ms, "depth" and "tone"."""


def _tiles(
    shape: Sequence[int], most: tuple[int, int], reach: float, stride: int, within: Region
) -> list[Tile]:
    return tiling.tiles(shape, most, math.ceil(reach / stride) * stride, stride, within)


def _bands(piece: Piece) -> Iterator[slice]:
    height = max(_BAND_PIXELS // piece.pixels.shape[1], 32)
    return (
        slice(top, min(top + height, piece.rows.stop))
        for top in range(piece.rows.start, piece.rows.stop, height)
    )


@dataclass(frozen=True)
class Pictures:
    """The published network, on an image that is stretched to its range with its foreground dark."""

    first: float  # the pixel value that fires first
    last: float
    deadline: float  # as a share of the window
    sensitivity: float

    def paper(self) -> Paper:
        """Full sensitivity moves the deadline half of the way to an end of the window."""
        room = 1 - self.deadline if self.sensitivity > 0 else self.deadline
        return Paper(t_threshold=Paper.t_max * (self.deadline + self.sensitivity * room / 2))

    def greys(self, pixels: np.ndarray) -> np.ndarray:
        out = np.empty(pixels.shape, np.uint8)
        code(frozen(pixels), 0, 0, self.first, 127.5 / (self.last / 2 - self.first / 2), 0.0, 255.0, out)
        return frozen(out)

    def tiles(self, shape: Sequence[int], within: Region, workers: int) -> list[Tile]:
        return _tiles(shape, (_LEAST_TILE_ROWS, _PAGE_TILE_COLUMNS), self.paper().halo, 1, within)

    def black(self, pixels: np.ndarray) -> np.ndarray:
        return ~self.paper().mask(self.greys(pixels), 1)

    def fire(self, piece: Piece, names: Collection[str]) -> Iterator[Rows]:
        if "lead" in names:
            yield "lead", 0, np.where(self.black(piece.pixels), np.float32(np.inf), np.float32(-np.inf))
        if "times" in names:
            yield "times", 0, self.paper().spike_times(self.greys(piece.pixels), 1)


@dataclass(frozen=True)
class _Learned:
    weights: Weights
    level: float  # the background's pixel value
    span: float  # from there to strong foreground, so negative if that is dark
    shift: float  # of every deadline, in log odds
    size: float
    maps: Maps

    def chroma(self, piece: Piece, side: int) -> np.ndarray | None:
        seen = piece.rgb is not None and "colour" in self.weights.input
        return chroma_of(piece.rgb, side, self.span) if seen and piece.rgb is not None else None


@dataclass(frozen=True)
class Pages(_Learned):
    """Fixed centre neurons under a learned surround. A page's pictures also get the published network."""

    pictures: Pictures

    @property
    def scale(self) -> int:
        """Pixels of the image per pixel of its shrunk copy, or 1 if it needs none."""
        halvings = math.floor(math.log2(self.size / _WIDEST_STROKE)) + 1
        return int(2 ** min(max(halvings, 0), 2)) if "stroke_scale" in self.weights.input else 1

    @property
    def stride(self) -> int:
        return wiring.stride(self.weights.networks["surround"], PATCH)

    @property
    def reach(self) -> int:
        return wiring.reach(self.weights.networks["surround"], PATCH) + max(_CENTRE_REACH, _COLOUR_REACH)

    def tiles(self, shape: Sequence[int], within: Region, workers: int) -> list[Tile]:
        (height, width), stride = tiling.shape_of(within), self.stride * self.scale
        columns = max(min(width, _PAGE_TILE_COLUMNS), stride)
        rows = min(_PAGE_TILE_PIXELS // columns, max(-(-height // workers), _LEAST_TILE_ROWS * self.scale))
        most = (rows, columns) if (height, width) == tuple(shape) else (shape[0], shape[1])
        return _tiles(shape, most, self.reach * self.scale, stride, within)

    def inputs(self, piece: Piece, scale: int = 1) -> network.Inputs:
        pixels, level, span = piece.pixels, self.level, self.span
        if scale > 1:
            pixels, level, span = frozen(pooled(objects.fire_input(pixels, level, span), scale)), 0.0, 1.0
        maps = self.maps.over(piece.region, PATCH * scale) if "maps" in self.weights.input else None
        if maps is not None:
            # Where the first look is unsure of the field, the content stays: a chance under a half
            # becomes 0, and one that is sure is left as it is.
            outside = maps[..., OUTSIDE]
            outside[:] = ((outside - 0.5) / (_SURE_MAP - 0.5)).clip(0, outside)
        return network.Inputs(pixels, level, span, self.chroma(piece, CHROMA_CELL * scale), maps)

    def _respond(self, piece: Piece, scale: int) -> network.Response:
        return network.respond(self.inputs(piece, scale), self.weights.network("surround"), self.stride)

    def delays(self, piece: Piece) -> np.ndarray | None:
        """Per pixel of the shrunk copy, the log odds by which it delays the deadlines at full size."""
        if self.scale == 1:
            return None
        response = self._respond(piece, self.scale)
        bands = response.leads(slice(0, len(response.window)), 0.0, None)
        return np.concatenate([np.maximum(lead, -_LONGEST_VETO) for _, lead in bands])

    def _sure_of(self, which: int, piece: Piece, top: int, count: int) -> np.ndarray | None:
        """Where a map is sure in some rows of a piece, or None for nowhere."""
        if self.maps.chances[..., which].max() < _SURE_MAP:
            return None
        first = piece.region[0].start + top
        coarse = self.maps.over((slice(first, first + count), piece.region[1]), CELL)[..., which] >= _SURE_MAP
        return (
            coarse.repeat(CELL, 0).repeat(CELL, 1)[:count, : piece.pixels.shape[1]] if coarse.any() else None
        )

    def with_maps(self, piece: Piece, top: int, lead: np.ndarray) -> np.ndarray:
        """The leads of full rows from `top`, made infinite where a map decides."""
        if "maps" not in self.weights.input:  # such a surround never learnt what a desk is
            outside = self._sure_of(OUTSIDE, piece, top, len(lead))
            return lead if outside is None else np.where(outside, np.float32(-np.inf), lead)
        if (pictures := self._sure_of(PICTURES, piece, top, len(lead))) is None:
            return lead
        # The surround's ink stays, so that a map that spills over faint print cannot erase it.
        first = max(top - self.pictures.paper().halo, 0)
        black = self.pictures.black(piece.pixels[first : top + len(lead) + self.pictures.paper().halo])
        return np.where(pictures & black[top - first :][: len(lead)], np.float32(np.inf), lead)

    def fire(self, piece: Piece, names: Collection[str]) -> Iterator[Rows]:
        response, first = self._respond(piece, 1), piece.rows.start
        if "lead" in names:
            referee = self.weights.network("referee") if "referee" in self.weights.networks else None
            delays = self.delays(piece)
            for top, lead in response.leads(piece.rows, self.shift, referee):
                rows = slice(first + top, first + top + len(lead))
                if delays is not None:
                    lead += enlarged(delays, self.scale, rows)[:, : lead.shape[1]]
                yield "lead", rows.start, self.with_maps(piece, rows.start, lead)
        if "times" in names:
            for strip in response.strips(piece.rows, 0.0):
                yield "times", first + strip.top, _times(strip.mixed_centre() / centre.LAST_TICK)


def _times(early: np.ndarray) -> np.ndarray:
    """From how early a neuron fires, as a share of its window, to ms."""
    return np.where(early > 0, WINDOW_MS * (1 - early.clip(0, 1)), np.inf)


@dataclass(frozen=True)
class Objects(_Learned):
    """A U-Net at the objects' scale, over output neurons at the image's."""

    @property
    def scale(self) -> float:
        return objects.scale_for(self.size)

    @property
    def stride(self) -> int:
        return wiring.stride(self.weights.networks["objects"], objects.CELL)

    @property
    def reach(self) -> int:
        return wiring.reach(self.weights.networks["objects"], objects.CELL) + objects.CODING_REACH

    def tiles(self, shape: Sequence[int], within: Region, workers: int) -> list[Tile]:
        side = int(min(_OBJECTS_TILE * self.scale, _LARGEST_TILE * max(self.scale / 4, 1)))
        return _tiles(shape, (side, side), self.reach * self.scale, int(self.stride * self.scale), within)

    def stimulus(self, piece: Piece, tone: np.ndarray) -> objects.Stimulus:
        working, cell = objects.at_working_size(tone, self.scale), int(objects.CELL * self.scale)
        shape = [-(-length // self.stride) * self.stride for length in working.shape]
        cells, chroma = [length // objects.CELL for length in shape], self.chroma(piece, cell)
        outside = np.ascontiguousarray(self.maps.over(piece.region, cell)[..., OUTSIDE])
        return objects.stimulus(
            mirrored_to(working, shape),
            None if chroma is None else mirrored_to(chroma, cells),
            mirrored_to(outside, cells),
        )

    def respond(self, piece: Piece, tone: np.ndarray) -> objects.Response:
        twins = partial(objects.both_ways, self.weights.network("objects"))
        return objects.respond(self.stimulus(piece, tone), twins)

    def fire(self, piece: Piece, names: Collection[str]) -> Iterator[Rows]:
        tone = objects.fire_input(piece.pixels, self.level, self.span)
        response, heard = self.respond(piece, tone), objects.heard(tone, self.scale)
        for rows in _bands(piece):
            lead = response.lead(heard, int(objects.CELL * self.scale), rows)
            if "times" in names:
                yield "times", rows.start, _times(0.5 + lead / (2 * LONGEST_LEAD))
            if "lead" in names:
                yield "lead", rows.start, lead + np.float32(self.shift)
        if "tone" in names:
            yield "tone", 0, tone
        if "depth" in names:
            method = cv2.INTER_AREA if self.scale < 1 else cv2.INTER_LINEAR
            yield (
                "depth",
                0,
                cv2.resize(response.depth, None, fx=self.scale, fy=self.scale, interpolation=method),
            )
