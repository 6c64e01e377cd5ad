"""Passes over a Dask array. Each block puts its window together from the chunks that it overlaps."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from firstspike import tiling
from firstspike.engine import blocks
from firstspike.engine.blocks import Block
from firstspike.engine.lazy.rereading import Key, reread
from firstspike.pixels import as_array, frozen, to_rgb

_OBJECTS = np.empty(0, object)
_MERGED_PER_AXIS = 8
# Blocks share the chunks of their halos only within a group, so what Dask holds does not grow with the image.
# A group's side is a few blocks, and at least so many chunks that reading its rim twice costs little.
_GROUP_BLOCKS, _GROUP_CHUNKS = 3, 6


def _boxed(value: object, axes: int) -> np.ndarray:
    box = np.empty((1,) * axes, object)
    box.flat[0] = value
    return box


def _unboxed(function: Callable[..., Any], *boxes: np.ndarray) -> np.ndarray:
    return _boxed(function(*(box.flat[0] for box in boxes)), boxes[0].ndim)


def _merged(
    merge: Callable[[list[Any]], Any], boxes: np.ndarray, axis: Any = None, keepdims: bool = True
) -> np.ndarray:
    return _boxed(merge(list(boxes.flat)), boxes.ndim)


def _overlaps(chunks: tuple[int, ...], window: slice) -> list[tuple[int, slice]]:
    """The chunks that a window touches, and its part of each."""
    edges = np.cumsum((0, *chunks))
    touched = range(
        int(np.searchsorted(edges, window.start, "right")) - 1, int(np.searchsorted(edges, window.stop))
    )
    return [
        (at, slice(max(window.start - int(edges[at]), 0), window.stop - int(edges[at])))
        for at in touched
        if chunks[at]
    ]


@dataclass(frozen=True)
class _Visit:
    """One block's task: from the chunks that its window overlaps to what `look` makes of it."""

    look: Callable[..., Any]
    block: Block
    rows: list[slice]
    columns: list[slice]
    leading: int
    colour: bool

    def __call__(self, chunks: list[np.ndarray], extremes: np.ndarray | None, *known: np.ndarray) -> Any:
        plane, parts = (0,) * self.leading, iter(chunks)
        strips = [
            _joined([as_array(next(parts))[plane][row, column] for column in self.columns], 1)
            for row in self.rows
        ]
        window = _joined(strips, 0)
        if self.colour:
            window = to_rgb(window, None if extremes is None else extremes[plane])
        return self.look(*(box.flat[0] for box in known), frozen(window), self.block)


def _joined(parts: list[np.ndarray], axis: int) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


@dataclass(frozen=True)
class LazyPasses:
    """`blocks.Passes` whose results are lazy: one for each plane, or one for all planes `together`."""

    image: da.Array
    colour: bool
    together: bool

    @property
    def leading(self) -> int:
        return int(self.image.ndim) - 2 - self.colour

    @property
    def shape(self) -> tuple[int, int, int]:
        rows, columns = self.image.shape[self.leading : self.leading + 2]
        return math.prod(self.image.shape[: self.leading]) if self.together else 1, rows, columns

    @property
    def dtype(self) -> np.dtype[Any] | None:
        return None if self.colour and self.image.dtype == bool else self.image.dtype

    @cached_property
    def _planes(self) -> da.Array:
        whole_colours = {self.image.ndim - 1: -1} if self.colour else {}
        return self.image.rechunk(dict.fromkeys(range(self.leading), 1) | whole_colours, method="tasks")

    @cached_property
    def _extremes(self) -> da.Array | None:
        """Deep alpha is read on the scale of its whole plane."""
        if not self.colour or self.image.shape[-1] == 3 or self.image.dtype in (np.uint8, np.bool_):
            return None
        axes = self.leading, self.leading + 1
        finite = da.where(da.isfinite(self._planes), self._planes, 0)
        ends = [finite.min(axes, keepdims=True), finite.max(axes, keepdims=True)]
        return da.concatenate(ends, self.leading).rechunk({self.leading: -1})

    def _visits(self, look: Callable[..., Any], halo: int) -> Iterator[tuple[Key, Key, _Visit, list[Key]]]:
        """Each block's place, the group that shares its reading, its task, and the chunks of its window."""
        source, last = self._planes, (0,) * self.colour
        grid, chunks = blocks.grid(self.shape[1:], halo), source.chunks[self.leading :]
        rows, columns = (
            [(cut, _overlaps(own, cut[1])) for cut in cuts] for cuts, own in zip(grid, chunks, strict=False)
        )
        spans = [max(_GROUP_BLOCKS, _GROUP_CHUNKS * max(own) // blocks.SIDE) for own in chunks[:2]]
        slabs = [np.repeat(range(len(own)), own).tolist() for own in self.image.chunks[: self.leading]]
        for number, plane in enumerate(np.ndindex(source.shape[: self.leading])):
            slab = [own[at] for own, at in zip(slabs, plane, strict=True)]
            for y, x in np.ndindex(len(rows), len(columns)):
                (row, down), (column, across) = rows[y], columns[x]
                block = Block(tiling.tile_of(row, column), self.shape[1:], number * self.together)
                parts = [part for _, part in down], [part for _, part in across]
                keys = [(source.name, *plane, i, j, *last) for i, _ in down for j, _ in across]
                group = *slab, y // spans[0], x // spans[1]
                yield (*plane, y, x), group, _Visit(look, block, *parts, self.leading, self.colour), keys

    def each_block(
        self, look: Callable[..., Any], halo: int, known: tuple[da.Array, ...], dtype: type
    ) -> da.Array:
        """An array of one chunk per block: the block's core, or for `object` a single entry."""
        source, earlier = self._planes, [*([] if self._extremes is None else [self._extremes]), *known]
        name = f"firstspike-{tokenize(look, halo, self.together, source.name, [one.name for one in known])}"

        def results(place: Key) -> list[Key]:
            """Of the earlier passes for this plane, or for all planes."""
            plane = (*place[:-2], 0, 0, 0)
            return [
                (one.name, *(at % n for at, n in zip(plane, one.numblocks, strict=False))) for one in earlier
            ]

        visits, wanted, after = list(self._visits(look, halo)), defaultdict(set), defaultdict(set)
        for place, group, _, keys in visits:
            wanted[group].update(keys)
            after[group].update(results(place))
        renamed: dict[Key, Any]
        tasks, renamed = (
            reread(source, wanted, after, f"reread-{name}") if earlier else ({}, defaultdict(dict))
        )
        for place, group, visit, keys in visits:
            chunks = List(*(TaskRef(renamed[group].get(key) or key) for key in keys))
            no_extremes: list[Any] = [None] * (self._extremes is None)
            given = [TaskRef(key) for key in results(place)]
            tasks[name, *place] = Task((name, *place), visit, chunks, *no_extremes, *given)
        sizes = [
            tuple(1 if dtype is object else core.stop - core.start for core, _, _ in cuts)
            for cuts in blocks.grid(self.shape[1:], halo)
        ]
        graph = HighLevelGraph.from_collections(name, tasks, cast(Any, [source, *earlier]))
        return da.Array(graph, name, (*source.chunks[: self.leading], *sizes), meta=np.empty(0, dtype))

    def fold(
        self, look: Callable[..., Any], merge: Callable[[list[Any]], Any], halo: int, *known: Any
    ) -> Any:
        seen = self.each_block(partial(_in_a_box, look, self.leading + 2), halo, known, object)
        axes = tuple(range(0 if self.together else self.leading, seen.ndim))
        merged = partial(_merged, merge)
        groups = dict.fromkeys(axes, _MERGED_PER_AXIS)
        return da.reduction(seen, merged, merged, axes, True, object, groups, meta=_OBJECTS)

    def then(self, function: Callable[..., Any], *known: Any) -> Any:
        if not known:
            return da.from_array(_boxed(function(), self.leading + 2), 1)
        return da.map_blocks(partial(_unboxed, function), *known, dtype=object, meta=_OBJECTS)


def _in_a_box(look: Callable[..., Any], axes: int, *arguments: Any) -> np.ndarray:
    return _boxed(look(*arguments), axes)
