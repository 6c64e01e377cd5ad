"""What calibration keeps of an image that is too large to survey whole. Its size does not grow with it.

A miniature holds one cell of every few, which keeps the quantiles, the grain and the layout. It would miss a
lone word and cannot show the size of small things, so a few probes at full resolution go with it.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from firstspike.calibration.glimpse import miniature_of, views_of
from firstspike.calibration.summary import Excerpt, Summary, around
from firstspike.engine.blocks import Block, Passes
from firstspike.neurons.cells import CELL
from firstspike.neurons.look import View, miniature_level
from firstspike.tiling import moved

_MINIATURE_PIXELS = 9_000_000  # an A4 page, the size for which the constants of the range were set
_PROBE = 512  # pixels per side
_BUSY_PROBES, _BUSY = 4, 0.99  # each lies where this share of its block's cells have less contrast
_FINEST_VIEW = 3  # the level at which a view of the miniature averages enough samples to look like the image
_GOLDEN = (math.sqrt(5) - 1) / 2


class Probe(NamedTuple):
    """A piece at full resolution around one cell."""

    rank: float  # the lowest are kept
    place: tuple[int, int, int]  # the cell's plane, and its first row and column
    cell: np.ndarray
    excerpt: Excerpt


@dataclass(frozen=True)
class Samples:
    pieces: dict[tuple[int, int, int], np.ndarray]  # of the miniature, by plane and corner in it
    greys: tuple[float, ...]  # the lowest and the highest; between them another, or NaN, if there are more
    featureless: bool
    darkest: tuple[Probe, ...] = ()  # these three are empty where all pixels are lost
    brightest: tuple[Probe, ...] = ()
    busiest: tuple[Probe, ...] = ()


def _spacing(shape: tuple[int, int, int]) -> int:
    """Cells of the image per cell of its miniature, along a side."""
    return math.ceil(math.sqrt(math.prod(shape) / _MINIATURE_PIXELS))


def _sampled(length: int, spacing: int) -> np.ndarray:
    """The pixels that the miniature takes. Uneven steps keep it from locking onto a ruling or a halftone."""
    strata = np.arange(-(-length // (CELL * spacing)))
    cells = strata * spacing + (strata * _GOLDEN % 1 * spacing).astype(int)
    starts = np.minimum(CELL * cells, max(length - CELL, 0))
    return np.minimum(starts[:, None] + np.arange(CELL), length - 1).ravel()


def _probe(window: np.ndarray, plane: Summary, block: Block, rank: float, flat_cell: Any) -> Probe:
    row, column = (int(at) * CELL for at in np.unravel_index(flat_cell, plane.cells.mean.shape))
    region, corner = around((row, column), _PROBE, window.shape), [part.start for part in block.tile.core]
    return Probe(
        rank,
        (block.plane, corner[0] + row, corner[1] + column),
        window[row : row + CELL, column : column + CELL].copy(),
        Excerpt(
            plane.pixels[region].copy(),
            None if plane.rgb is None else plane.rgb[region].copy(),
            moved(region, corner),
        ),
    )


def _look(shape: tuple[int, int, int], window: np.ndarray, block: Block) -> Samples:
    piece, corner = window, []
    for axis, core in enumerate(block.tile.core):
        sampled = np.sort(_sampled(shape[1 + axis], _spacing(shape)))
        first, last = np.searchsorted(sampled, [core.start, core.stop])
        piece = piece.take(sampled[first:last] - core.start, axis)
        corner.append(int(first))
    pieces, plane = {(block.plane, corner[0], corner[1]): piece}, Summary(window)
    if plane.lost is not None and plane.lost.all():
        return Samples(pieces, (), True)
    cells, probe = plane.cells, partial(_probe, window, plane, block)
    ranges = cells.high - cells.low
    busy = np.quantile(ranges[::4, ::4], _BUSY, method="lower")
    return Samples(
        pieces,
        (plane.low, plane.high) if plane.holds_only_its_ends else (plane.low, math.nan, plane.high),
        plane.featureless,
        (probe(cells.value(int(cells.mean.min())), cells.mean.argmin()),),
        (probe(-cells.value(int(cells.mean.max())), cells.mean.argmax()),),
        (probe(-float(busy) * cells.step, np.argmax(ranges == busy)),),
    )


def _merge(parts: list[Samples]) -> Samples:
    def best(name: str, count: int) -> tuple[Probe, ...]:
        probes = [probe for part in parts for probe in getattr(part, name)]
        return tuple(sorted(probes, key=lambda probe: (probe.rank, probe.place))[:count])

    greys = [grey for part in parts for grey in part.greys]
    known = sorted({grey for grey in greys if not math.isnan(grey)})
    more = len(known) > 2 or any(map(math.isnan, greys))
    return Samples(
        {corner: piece for part in parts for corner, piece in part.pieces.items()},
        (*known[:1], *[math.nan] * more, *known[-1:]),
        all(part.featureless for part in parts),
        best("darkest", 1),
        best("brightest", 1),
        best("busiest", _BUSY_PROBES),
    )


def sample(image: Passes) -> Any:
    return image.fold(partial(_look, image.shape), _merge, 0)


class Miniature(Summary):
    """The samples of an image as one picture, with the planes of a stack one below the other."""

    def __init__(self, whole: Samples, shape: tuple[int, int, int]) -> None:
        self.spacing, self.probes = _spacing(shape), (*whole.darkest, *whole.brightest, *whole.busiest)
        sizes, first = [_sampled(n, self.spacing).size for n in shape[1:]], next(iter(whole.pieces.values()))
        planes = np.empty((shape[0], *sizes, *first.shape[2:]), first.dtype)
        for (number, top, left), piece in whole.pieces.items():
            planes[number, top : top + piece.shape[0], left : left + piece.shape[1]] = piece
        for _, place, cell, _ in (*whole.darkest, *whole.brightest):  # so that the range holds a lone word
            top, left = (at // (CELL * self.spacing) * CELL for at in place[1:])
            planes[place[0], top : top + cell.shape[0], left : left + cell.shape[1]] = cell
        super().__init__(planes.reshape(-1, *planes.shape[2:]))
        if whole.greys:
            self.low, self.high = whole.greys[0], whole.greys[-1]
        self.holds_only_its_ends = len(whole.greys) <= 2
        self.featureless = self.featureless and whole.featureless
        # The first look sees one plane of a stack.
        self._shown = (
            self if shape[0] == 1 else Summary(planes[self.probes[-1].place[0] if self.probes else 0])
        )
        self.miniature = miniature_of(self._shown.cells, self._shown.rgb)
        self.miniature_level = miniature_level(shape[1:])

    def views(self) -> list[View]:
        far = views_of(self._shown.pixels, self._shown.cells, _FINEST_VIEW)
        # The busiest view of each level of each probe, so that the probes do not outvote the whole.
        near = [
            view
            for probe in self.probes
            for view in {one.level: one for one in Summary(probe.excerpt.pixels).views()[::-1]}.values()
        ]
        return [
            *near,
            *(View(tones, level + math.log2(self.spacing)) for tones, level in far),
        ] or super().views()

    def excerpt(self, side: int, level: float, span: float) -> Excerpt | None:
        """A busy probe, if it is large enough."""
        return self.probes[-1].excerpt if self.probes and side <= _PROBE else None

    def inside(self, outside: np.ndarray) -> np.ndarray | None:
        return super().inside(np.tile(outside, (len(self.pixels) // len(self._shown.pixels), 1)))
