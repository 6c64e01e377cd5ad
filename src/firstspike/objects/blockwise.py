"""Counting a plane or volume block by block, to the same table as in one piece.

An object belongs to the block that holds its first pixel. That block widens its window until the object is
whole, so nothing is stitched and splitting sees what it would see in memory.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firstspike import tiling
from firstspike.engine.blocks import Plane
from firstspike.errors import InputError
from firstspike.objects.properties import Table, properties
from firstspike.objects.regions import Regions, with_parents
from firstspike.objects.selection import Limits, select
from firstspike.objects.splitting import basins, first_places, without_spots
from firstspike.shapes.depth import split_by_depth
from firstspike.shapes.watershed import connected
from firstspike.tiling import Region

_SURE = 2  # a pixel is marked 0 for background, 1 for an object, and this if the network is sure of that
# Splitting takes about 25 bytes a pixel and 60 a voxel.
_SIDES = {2: (2048, 2048), 3: (64, 256, 256)}
_FIRST_MARGINS = {2: 96, 3: 24}
_GUARD = 10  # pixels around an object that can change its smoothed distances


class Part(NamedTuple):
    """The objects of one block, before it is known which are specks."""

    table: Table
    firsts: np.ndarray  # each one's first pixel, as a flat place in the whole image
    sure: np.ndarray  # how many of its pixels are sure
    pieces: np.ndarray  # the first pixel of the connected piece that it was split from
    islands: np.ndarray  # the first pixels of pieces that were taken in with a filled spot
    bounds: Region


def cores(shape: Sequence[int]) -> list[Region]:
    cuts = (tiling.spans(length, side, 0) for length, side in zip(shape, _SIDES[len(shape)], strict=True))
    return [tiling.tile_of(*along).core for along in product(*cuts)]


def _holds(region: Region, places: Sequence[np.ndarray]) -> np.ndarray:
    return np.logical_and.reduce(
        [(part.start <= at) & (at < part.stop) for part, at in zip(region, places, strict=True)]
    )


def _coordinates(firsts: np.ndarray, window: Region) -> list[np.ndarray]:
    inner = np.unravel_index(firsts, tiling.shape_of(window))
    return [at + part.start for at, part in zip(inner, window, strict=True)]


@dataclass(frozen=True)
class Counter:
    marks: Plane
    channels: Mapping[str, Plane]
    shape: tuple[int, ...]
    spacing: Sequence[float] | None
    split: bool
    most_pixels: int
    runs: Path | None  # a folder in which to leave each block's objects as runs of pixels, for `labels_in`
    depth: Plane | None = None
    regions: Regions | None = None

    def _widened(self, core: Region) -> tuple[Region, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """A window with the core's pieces whole: its marks, its pieces, and which are cut and the core's."""
        margins = np.full((len(core), 2), _FIRST_MARGINS[len(core)])
        while True:
            window = tuple(
                slice(max(part.start - int(before), 0), min(part.stop + int(after), length))
                for part, (before, after), length in zip(core, margins, self.shape, strict=True)
            )
            if (
                margins.max() > _FIRST_MARGINS[len(core)]
                and math.prod(tiling.shape_of(window)) > self.most_pixels
            ):
                raise InputError(
                    f"one connected object near {tuple(part.start for part in core)} spans more than "
                    f"{self.most_pixels:,} pixels, which is the limit. Raise it with --max-pixels"
                )
            marks = np.asarray(self.marks[window])
            pieces = connected(marks > 0)
            own = np.append(False, _holds(core, _coordinates(first_places(pieces)[1:], window)))
            cut, enough = np.zeros(own.size, bool), True
            for axis, side in np.ndindex(margins.shape):
                if (window[axis].start, self.shape[axis] - window[axis].stop)[side]:
                    there = np.moveaxis(pieces, axis, 0)[np.s_[-_GUARD:] if side else np.s_[:_GUARD]]
                    cut[there] = True
                    if own[there].any():
                        margins[axis, side], enough = 2 * margins[axis, side], False
            if enough:
                return window, marks, pieces, cut, own

    def __call__(self, number: int, core: Region) -> Part | None:
        window, marks, pieces, cut, own = self._widened(core)
        if not own.any():
            return None
        objects = solid = marks > 0
        islands = starts = first_places(pieces)
        if self.split and self.depth is None and not objects.all():
            # A piece that is cut has no true shape here. Its own block says if it takes in an island.
            solid = without_spots(objects & ~cut[pieces]) | objects
            families = connected(solid)
            heads = first_places(families)[families.flat[starts[1:]]]
            own[1:] = _holds(core, _coordinates(heads, window))
            islands, starts = starts[1:][own[1:] & (heads != starts[1:])], np.append(0, heads)
        else:
            islands = islands[:0]
        mine = own[pieces]
        if not mine.any():
            return None
        box = _around(mine)
        inner = tiling.moved(box, [part.start for part in window])
        spacing = self.spacing or [1] * len(box)
        if self.split and self.depth is not None:
            labels = split_by_depth(mine[box], self.depth[inner])
        else:
            labels = (pieces[box] if solid is objects else basins(solid[box], spacing)) * mine[box]
        firsts = first_places(labels)
        found = np.flatnonzero(firsts[1:] >= 0) + 1
        if self.runs is not None:
            np.save(self.runs / str(number), _runs(labels, found, inner))
        return Part(
            self._table(labels, {name: one[inner] for name, one in self.channels.items()}, inner),
            self._places(firsts[found], inner),
            np.bincount(labels[marks[box] == _SURE], minlength=firsts.size)[found],
            self._places(starts[pieces[box].flat[firsts[found]]], window),
            self._places(islands, window),
            inner,
        )

    def _table(self, labels: np.ndarray, channels: Mapping[str, np.ndarray], window: Region) -> Table:
        table = properties(labels, channels, self.spacing, window, self.shape)
        return (
            with_parents(table, labels, self.regions[window], self.regions.labels) if self.regions else table
        )

    def _places(self, flat: np.ndarray, window: Region) -> np.ndarray:
        return np.ravel_multi_index(tuple(_coordinates(flat, window)), self.shape)

    def combine(
        self, parts: Sequence[Part], limits: Limits, size: float | None = None
    ) -> tuple[Table, list[np.ndarray], int]:
        """The table, each part's labels with 0 for the pieces that do not count, and how many those are."""
        if not parts:
            nothing = np.zeros((1,) * len(self.shape), np.int32)
            return (
                self._table(nothing, dict.fromkeys(self.channels, nothing), (slice(0, 1),) * nothing.ndim),
                [],
                0,
            )
        firsts, sure, pieces, islands = (
            np.concatenate(field) for field in list(zip(*parts, strict=True))[1:5]
        )
        areas = np.concatenate([part.table["area"] for part in parts]) * ~np.isin(pieces, islands)
        at_edge = np.concatenate([part.table["touches_edge"] for part in parts])
        steps = self.spacing or [1] * len(self.shape)
        kept = np.flatnonzero(select(areas, sure, lambda: at_edge, limits, size, steps))
        kept = kept[np.argsort(firsts[kept])]
        numbers = np.zeros(firsts.size, np.int32)
        numbers[kept] = np.arange(1, kept.size + 1)
        # Column by column, so that the table is in memory only once.
        table = {
            name: np.concatenate([part.table.pop(name) for part in parts])[kept]
            for name in list(parts[0].table)
        }
        by_part = np.split(numbers, np.cumsum([part.firsts.size for part in parts])[:-1])
        return table | {"label": numbers[kept]}, by_part, int(np.count_nonzero(areas)) - kept.size


def _around(mask: np.ndarray) -> Region:
    """The box of all that is True, and the guard around it."""
    axes = range(mask.ndim)
    spans = (np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes)
    return tuple(
        slice(max(int(at[0]) - _GUARD, 0), min(int(at[-1]) + 1 + _GUARD, n))
        for at, n in zip(spans, mask.shape, strict=True)
    )


def _runs(labels: np.ndarray, found: np.ndarray, window: Region) -> np.ndarray:
    """Rows of plane, row, first column, length and place in `found`, in the order of a scan."""
    volume = np.pad(labels.reshape(-1, *labels.shape[-2:]), ((0, 0), (0, 0), (0, 1)))
    edges = np.flatnonzero(np.diff(volume.ravel(), prepend=0))
    owners = volume.flat[edges[:-1]]
    places = _coordinates(
        edges[:-1],
        (*(window[:-2] or [slice(0, 1)]), window[-2], slice(window[-1].start, window[-1].stop + 1)),
    )
    return np.stack([*places, np.diff(edges), np.searchsorted(found, owners)]).astype(np.int32)[:, owners > 0]


def labels_in(plane: int, region: Region, near: Sequence[tuple[Path, np.ndarray]]) -> np.ndarray:
    """The labels of a region of one plane, from the runs and the numbers of the parts that reach into it."""
    labels, (rows, columns) = np.zeros(tiling.shape_of(region), np.uint32), region
    for path, numbers in near:
        runs = np.load(path, mmap_mode="r")
        _, row, start, length, owner = np.array(runs[:, slice(*np.searchsorted(runs[0], [plane, plane + 1]))])
        start, stop = (at.clip(columns.start, columns.stop) for at in (start, start + length))
        length = (stop - start) * ((rows.start <= row) & (row < rows.stop))
        first = (row - rows.start).astype(np.int64) * labels.shape[1] + start - columns.start
        places = np.repeat(first - np.cumsum(length) + length, length) + np.arange(length.sum())
        owners = np.repeat(numbers[owner], length)
        labels.flat[places[owners > 0]] = owners[owners > 0]
    return labels
