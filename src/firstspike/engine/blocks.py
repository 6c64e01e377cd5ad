"""Cutting planes into blocks, and passes over all the blocks of an image.

Blocks lie on a grid that depends on the plane's shape alone. So arrays in memory, files and Dask arrays of
any chunking are cut alike, and give the same result.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from firstspike import tiling
from firstspike.engine.executors import Executor
from firstspike.pixels import Planes, frozen

Look = Callable[..., Any]
Merge = Callable[[list[Any]], Any]

WHOLE_PIXELS = 40_000_000  # up to here a plane is one block; A4 at 600 dpi has 35 million
SIDE = 4096  # the halo then adds a fifth, and a block takes about 150 MB to predict
_MERGED_AT_ONCE = 64


def is_large(shape: Sequence[int]) -> bool:
    """Whether an image is too large to look at in one piece."""
    return math.prod(shape) > WHOLE_PIXELS


def grid(shape: Sequence[int], halo: int) -> list[list[tiling.Span]]:
    """The spans of a plane's blocks along its rows and its columns. Cores start at multiples of SIDE."""
    return [tiling.spans(length, SIDE if is_large(shape) else length, halo) for length in shape]


class Plane(Protocol):
    """Grey or RGB pixels that are read when they are sliced by rows and columns. An array is one."""

    def __getitem__(self, region: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Block:
    """The part of a plane that one task reads and answers for. A plane that is not large is one block.

    ::

        +--------------------+
        | window             |   The task reads the window: the core, and as much of the
        |   +------------+   |   model's halo around it as the plane holds. It answers
        |   | core       |   |   for the core, which is `window[block.tile.inner]`.
        |   +------------+   |
        +--------------------+
    """

    tile: tiling.Tile
    shape: tuple[int, int]  # of the whole plane
    plane: int = 0  # its number among the planes that are calibrated together
    workers: int = 1  # threads that the task may use
    cache: dict[Any, Any] | None = None

    def once[Result](self, function: Callable[[np.ndarray], Result], window: np.ndarray) -> Result:
        """`function(window)`. A plane of one block keeps that from its calibration for its prediction."""
        cache = {} if self.cache is None else self.cache
        if function not in cache:
            cache[function] = function(window)
        return cache[function]


class Passes(Protocol):
    """How calibration reads an image.

    Results may be lazy, as for a Dask array. So a model only hands them on, as `known`.
    """

    @property
    def shape(self) -> tuple[int, int, int]:
        """Planes, rows and columns."""

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """That of the windows, if it is known without reading them."""

    def fold(self, look: Look, merge: Merge, halo: int, *known: Any) -> Any:
        """Merge `look(*known, window, block)` of all blocks, in any grouping and order."""

    def then(self, function: Callable[..., Any], *known: Any) -> Any:
        """`function(*known)`."""


@dataclass(frozen=True)
class OneBlock:
    """The passes over a plane of one block that has been read."""

    window: np.ndarray
    block: Block

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1, *self.block.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.window.dtype

    def fold(self, look: Look, merge: Merge, halo: int, *known: Any) -> Any:
        return merge([look(*known, self.window, self.block)])

    def then(self, function: Callable[..., Any], *known: Any) -> Any:
        return function(*known)


def _read_and_look(look: Look, plane: Plane, block: Block) -> Any:
    return look(frozen(plane[block.tile.window]), block)


@dataclass(frozen=True)
class Stack:
    """Planes of one size in memory or in a file, which every pass reads again."""

    shape: tuple[int, int, int]
    plane: Callable[[int], Plane]
    executor: Executor
    dtype: np.dtype[Any] | None = None
    name: Callable[[int], str] = lambda number: f"plane {number}"  # for the log

    @classmethod
    def of(cls, planes: Planes, executor: Executor) -> Stack:
        return cls((len(planes), *planes.shape[-2:]), planes.__getitem__, executor, planes.dtype)  # type: ignore[arg-type]

    def part(self, start: int, count: int) -> Stack:
        return replace(self, shape=(count, *self.shape[1:]), plane=lambda number: self.plane(start + number))

    def threads(self) -> tuple[Executor, int]:
        """Who runs the blocks, and each block's own threads. Too few blocks run in turn, with all threads."""
        if self.executor.cluster or is_large(self.shape[1:]) or self.shape[0] >= self.executor.threads:
            return self.executor, 1
        return replace(self.executor, threads=1), self.executor.threads

    def calls(self, look: Look, halo: int, workers: int) -> Iterator[tuple[Block, Callable[[], Any]]]:
        """Each block in reading order, with a call that gives `look(window, block)`."""
        rows, columns = grid(self.shape[1:], halo)
        for number in range(self.shape[0]):
            plane = self.plane(number)
            for tile in (tiling.tile_of(row, column) for row in rows for column in columns):
                block = Block(tile, self.shape[1:], number, workers)
                yield block, partial(_read_and_look, look, plane, block)

    def fold(self, look: Look, merge: Merge, halo: int, *known: Any) -> Any:
        (executor, workers), found = self.threads(), list[Any]()
        for seen in executor.run(call for _, call in self.calls(partial(look, *known), halo, workers)):
            found = [*(found if len(found) < _MERGED_AT_ONCE else [merge(found)]), seen]
        return merge(found)

    def then(self, function: Callable[..., Any], *known: Any) -> Any:
        return function(*known)
