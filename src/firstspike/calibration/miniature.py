"""What calibration keeps of an image that is too large to survey whole. Its size does not grow with it.

A miniature holds one cell of every few, which keeps the quantiles, the grain and the layout. It would miss a
lone word, so the darkest and the brightest cell of the whole image are put into it.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from firstspike.calibration.polarity import Moments, added, moments
from firstspike.calibration.summary import Summary
from firstspike.engine.blocks import Block, Passes
from firstspike.neurons.cells import CELL
from firstspike.pixels import to_grey
from firstspike.tiling import Region

_MINIATURE_PIXELS = 9_000_000  # an A4 page, the size for which calibration's constants were set
_PROBE = 512  # pixels per side: the surround's whole field around a word
_GOLDEN = (math.sqrt(5) - 1) / 2


class Probe(NamedTuple):
    """A piece at full resolution around one cell, on which the network is tried."""

    tone: float
    place: tuple[int, int, int]  # the cell's plane, and its first row and column
    region: Region
    pixels: np.ndarray


@dataclass(frozen=True)
class Samples:
    pieces: dict[tuple[int, int, int], np.ndarray]  # of the miniature, by plane and corner in it
    greys: tuple[float, ...]  # the lowest and the highest; between them another, or NaN, if there are more
    featureless: bool
    detail: tuple[Moments, ...]  # these four hold one entry, or none where all pixels are lost
    darkest: tuple[Probe, ...]
    brightest: tuple[Probe, ...]
    middle: tuple[Probe, ...]


def _spacing(shape: tuple[int, int, int]) -> int:
    """Cells of the image per cell of its miniature, along a side."""
    return math.ceil(math.sqrt(math.prod(shape) / _MINIATURE_PIXELS))


def _sampled(length: int, spacing: int) -> np.ndarray:
    """The pixels that the miniature takes. Uneven steps keep it from locking onto a ruling or a halftone."""
    strata = np.arange(-(-length // (CELL * spacing)))
    cells = strata * spacing + (strata * _GOLDEN % 1 * spacing).astype(int)
    starts = np.minimum(CELL * cells, max(length - CELL, 0))
    return np.minimum(starts[:, None] + np.arange(CELL), length - 1).ravel()


def _probe(plane: Summary, block: Block, cell: tuple[Any, ...]) -> Probe:
    inner = [int(at) * CELL for at in cell]
    starts = [
        max(min(at - _PROBE // 2, n - _PROBE), 0) // CELL * CELL
        for at, n in zip(inner, plane.pixels.shape, strict=True)
    ]
    pixels = plane.pixels[starts[0] : starts[0] + _PROBE, starts[1] : starts[1] + _PROBE].copy()
    top, left = (part.start for part in block.tile.core)
    region = tuple(slice(o + s, o + s + n) for o, s, n in zip((top, left), starts, pixels.shape, strict=True))
    return Probe(
        plane.cells.value(int(plane.cells.mean[cell])),
        (block.plane, top + inner[0], left + inner[1]),
        region,
        pixels,
    )


def _look(shape: tuple[int, int, int], window: np.ndarray, block: Block) -> Samples:
    window = to_grey(window)
    piece, corner = window, []
    for axis, core in enumerate(block.tile.core):
        sampled = np.sort(_sampled(shape[1 + axis], _spacing(shape)))
        first, last = np.searchsorted(sampled, [core.start, core.stop])
        piece = piece.take(sampled[first:last] - core.start, axis)
        corner.append(int(first))
    pieces, plane = {(block.plane, corner[0], corner[1]): piece}, Summary(window)
    if plane.lost is not None and plane.lost.all():
        return Samples(pieces, (), True, (), (), (), ())
    means = plane.cells.mean
    darkest, brightest = (np.unravel_index(pick(means), means.shape) for pick in (np.argmin, np.argmax))
    centre = [length // 2 - core.start for length, core in zip(shape[1:], block.tile.core, strict=True)]
    is_middle = block.plane == shape[0] // 2 and all(
        0 <= at < n for at, n in zip(centre, window.shape, strict=True)
    )
    return Samples(
        pieces,
        (plane.low, plane.high) if plane.holds_only_its_ends else (plane.low, math.nan, plane.high),
        plane.featureless,
        (moments(plane.cells),),
        (_probe(plane, block, darkest),),
        (_probe(plane, block, brightest),),
        (_probe(plane, block, tuple(at // CELL for at in centre)),) if is_middle else (),
    )


def _merge(parts: list[Samples]) -> Samples:
    greys = [grey for part in parts for grey in part.greys]
    known = sorted({grey for grey in greys if not math.isnan(grey)})
    more = len(known) > 2 or any(map(math.isnan, greys))
    darkest = sorted((one for part in parts for one in part.darkest), key=lambda one: (one.tone, one.place))
    brightest = sorted(
        (one for part in parts for one in part.brightest), key=lambda one: (-one.tone, one.place)
    )
    return Samples(
        {corner: piece for part in parts for corner, piece in part.pieces.items()},
        (*known[:1], *[math.nan] * more, *known[-1:]),
        all(part.featureless for part in parts),
        (added(details),) if (details := [one for part in parts for one in part.detail]) else (),
        tuple(darkest[:1]),
        tuple(brightest[:1]),
        tuple(one for part in parts for one in part.middle),
    )


def sample(image: Passes) -> Any:
    return image.fold(partial(_look, image.shape), _merge, 0)


class Miniature(Summary):
    """The samples of an image as one picture, with the planes of a stack one below the other."""

    def __init__(self, whole: Samples, shape: tuple[int, int, int]) -> None:
        self.spacing, self.samples = _spacing(shape), whole
        sizes = [_sampled(length, self.spacing).size for length in shape[1:]]
        planes = np.empty((shape[0], *sizes), next(iter(whole.pieces.values())).dtype)
        for (number, top, left), piece in whole.pieces.items():
            planes[number, top : top + piece.shape[0], left : left + piece.shape[1]] = piece
        for probe in (*whole.darkest, *whole.brightest):
            row, column = (at - part.start for at, part in zip(probe.place[1:], probe.region, strict=True))
            cell = probe.pixels[row : row + CELL, column : column + CELL]
            top, left = (at // (CELL * self.spacing) * CELL for at in probe.place[1:])
            planes[probe.place[0], top : top + cell.shape[0], left : left + cell.shape[1]] = cell
        super().__init__(planes.reshape(-1, sizes[1]))
        if whole.greys:
            self.low, self.high, (self.detail,) = whole.greys[0], whole.greys[-1], whole.detail
        self.holds_only_its_ends = len(whole.greys) <= 2
        self.featureless = self.featureless and whole.featureless

    def probes(self, bright: bool) -> tuple[Probe, ...]:
        """Where foreground is likeliest, and the middle, in case that lies in a border."""
        return *(self.samples.brightest if bright else self.samples.darkest), *self.samples.middle
