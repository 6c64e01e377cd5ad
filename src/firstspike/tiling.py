"""Cutting a plane into tiles with halos, and running them on threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from firstspike.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")
Region = tuple[slice, slice]


@dataclass(frozen=True)
class Tile:
    core: Region  # the pixels that the tile decides
    window: Region  # the core with as much of its halo as the plane holds
    inner: Region  # where the core lies in the window


def _cuts(length: int, most: int, halo: int, align: int) -> list[tuple[slice, slice, slice]]:
    count = -(-length // most)
    size = -(-length // (count * align)) * align  # even parts, so that no thread is left with a sliver
    cuts = []
    for start in range(0, length, size):
        stop, first = min(start + size, length), max(start - halo, 0)
        cuts.append(
            (slice(start, stop), slice(first, min(stop + halo, length)), slice(start - first, stop - first))
        )
    return cuts


def tiles(shape: Sequence[int], most: tuple[int, int], halo: int, align: int = 1) -> list[Tile]:
    """Tiles of about `most` rows and columns, whose cores and halos start at multiples of `align`."""
    halo = -(-halo // align) * align
    rows, columns = (_cuts(length, size, halo, align) for length, size in zip(shape, most, strict=True))
    return [Tile((r[0], c[0]), (r[1], c[1]), (r[2], c[2])) for r in rows for c in columns]


def thread_count(workers: int | None) -> int:
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(workers, Integral) or workers < 1:
        raise InputError(f"workers must be a whole number from 1 up, not {workers!r}")
    return int(workers)


def run(function: Callable[[Task], Result], tasks: Sequence[Task], workers: int) -> list[Result]:
    """Results in order. The pool lives for one call, so none is left over to break after `fork`."""
    if workers == 1 or len(tasks) == 1:
        return [function(task) for task in tasks]
    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(function, task) for task in tasks]
        wait(futures, return_when=FIRST_EXCEPTION)  # waking for each result would contend for the GIL
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def tile_at(shape: Sequence[int], place: Sequence[int], halo: int, align: int) -> Tile:
    """The smallest tile whose core holds `place`."""
    halo = -(-halo // align) * align
    rows, columns = (_cuts(n, align, halo, align)[at // align] for n, at in zip(shape, place, strict=True))
    return Tile(*zip(rows, columns, strict=True))
