"""Cutting a plane into tiles with halos, and running them on threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from firstspike.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")
Region = tuple[slice, ...]
Cut = tuple[slice, slice, slice]  # a tile's core, window and inner part along one axis

_GLANCE = 0.2  # seconds between two checks while waiting for a result


@dataclass(frozen=True)
class Tile:
    core: Region  # the pixels that the tile decides
    window: Region  # the core with as much of its halo as the plane holds
    inner: Region  # where the core lies in the window


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def moved(region: Region, by: Sequence[int]) -> Region:
    return tuple(slice(part.start + step, part.stop + step) for part, step in zip(region, by, strict=True))


def cuts(length: int, size: int, halo: int, within: slice = slice(None)) -> list[Cut]:
    found, (begin, end, _) = [], within.indices(length)
    for start in range(begin, end, size):
        stop, first = min(start + size, end), max(start - halo, 0)
        found.append(
            (slice(start, stop), slice(first, min(stop + halo, length)), slice(start - first, stop - first))
        )
    return found


def tile_of(*along_axes: Cut) -> Tile:
    return Tile(*zip(*along_axes, strict=True))


def tiles(
    shape: Sequence[int], most: tuple[int, int], halo: int, align: int = 1, within: Region | None = None
) -> list[Tile]:
    """Even tiles of about `most` rows and columns, so that no thread is left with a sliver.

    Their cores, and their halos if `halo` is one too, start at multiples of `align`.
    """
    rows, columns = (
        cuts(length, -(-length // (-(-length // size) * align)) * align, halo, part)
        for length, size, part in zip(shape, most, within or [slice(None)] * 2, strict=True)
    )
    return [tile_of(row, column) for row in rows for column in columns]


def tile_at(shape: Sequence[int], place: Sequence[int], halo: int, align: int) -> Tile:
    """The smallest tile whose core holds `place`."""
    return tile_of(*(cuts(length, align, halo)[at // align] for length, at in zip(shape, place, strict=True)))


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


def in_order(
    pool: Executor,
    calls: Iterable[Callable[[], Result]],
    ahead: int,
    check: Callable[[], None] = lambda: None,
) -> Generator[Result]:
    """Like `pool.map`, but with only `ahead` calls made or held at a time. `check` may raise to end it."""
    waiting: deque[Future[Result]] = deque()
    calls = iter(calls)
    try:
        while True:
            while len(waiting) < ahead and (call := next(calls, None)) is not None:
                waiting.append(pool.submit(call))
            if not waiting:
                return
            check()
            if wait([waiting[0]], _GLANCE).done or waiting[0].cancelled():
                yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
