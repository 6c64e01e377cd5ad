"""Passes over planes that are too large to look at whole.

Blocks lie on a grid that depends on the plane's shape alone. So arrays in memory, files and Dask arrays of
any chunking are cut alike, and give the same result.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from firstspike import tiling
from firstspike.engine.executors import Executor
from firstspike.pixels import frozen
from firstspike.tiling import Tile

Result = TypeVar("Result")

WHOLE_PIXELS = 40_000_000  # up to here a plane is one block; A4 at 600 dpi has 35 million
SIDE = 4096  # the halo then adds a fifth, and a block takes about 150 MB to decide
_MERGED_AT_ONCE = 64


def is_large(shape: Sequence[int]) -> bool:
    return math.prod(shape) > WHOLE_PIXELS


def grid(shape: Sequence[int], halo: int) -> list[list[tiling.Cut]]:
    """The cuts of a plane's rows and of its columns."""
    return [tiling.cuts(length, SIDE if is_large(shape) else length, halo) for length in shape]


class Plane(Protocol):
    """Grey pixels that are read when they are sliced. An array is one."""

    def __getitem__(self, region: Any, /) -> np.ndarray: ...


class Block(NamedTuple):
    plane: int
    tile: Tile
    workers: int = 1  # threads that it may use


class Passes(Protocol):
    """What calibration needs of an image. Results are opaque, because those of a Dask array are lazy."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Planes, rows and columns."""

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """That of the grey pixels, if it is known without reading them."""

    def fold(
        self, look: Callable[..., Any], merge: Callable[[list[Any]], Any], halo: int, *known: Any
    ) -> Any:
        """Merge `look(*known, window, block)` of all blocks, in any grouping."""

    def then(self, function: Callable[..., Any], *known: Any) -> Any:
        """`function(*known)`."""


def _look(look: Callable[[np.ndarray, Block], Result], plane: Plane, block: Block) -> Result:
    return look(frozen(plane[block.tile.window]), block)


@dataclass(frozen=True)
class Stack:
    """Planes of one size, which every pass reads again."""

    shape: tuple[int, int, int]
    plane: Callable[[int], Plane]
    executor: Executor
    dtype: np.dtype[Any] | None = None

    @classmethod
    def of(cls, plane: np.ndarray, workers: int) -> "Stack":
        return cls((1, plane.shape[0], plane.shape[1]), lambda _: plane, Executor(workers), plane.dtype)

    def whole_planes(self) -> Iterator[np.ndarray]:
        everything = tuple(slice(0, length) for length in self.shape[1:])
        return (frozen(self.plane(number)[everything]) for number in range(self.shape[0]))

    def calls(
        self, look: Callable[[np.ndarray, Block], Result], halo: int
    ) -> Iterator[tuple[Block, partial[Result]]]:
        """Each block in reading order, with a call that reads it and looks at it."""
        rows, columns = grid(self.shape[1:], halo)
        alone = self.shape[0] * len(rows) * len(columns) == 1
        for number in range(self.shape[0]):
            plane = self.plane(number)
            for tile in (tiling.tile_of(row, column) for row in rows for column in columns):
                block = Block(number, tile, self.executor.local.threads if alone else 1)
                yield block, partial(_look, look, plane, block)

    def fold(
        self, look: Callable[..., Any], merge: Callable[[list[Any]], Any], halo: int, *known: Any
    ) -> Any:
        found: list[Any] = []
        for seen in self.executor.run(call for _, call in self.calls(partial(look, *known), halo)):
            found = [*(found if len(found) < _MERGED_AT_ONCE else [merge(found)]), seen]
        return merge(found)

    def then(self, function: Callable[..., Any], *known: Any) -> Any:
        return function(*known)
