"""Running calls on the threads of this process or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from concurrent.futures import Executor as Pool
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from numbers import Integral

from firstspike.errors import InputError

_AHEAD = 3  # calls per thread, so that one slow call stalls no other thread
_POLL_SECONDS = 0.2  # between two checks for cancellation while waiting for a result


@dataclass(frozen=True)
class Executor:
    """Who does the work: threads of this process, or those of a cluster."""

    threads: int
    cluster: Pool | None = None
    check: Callable[[], None] = lambda: None  # raises when the work is no longer wanted

    @property
    def local(self) -> Executor:
        """The share of it that can work on arrays in this process."""
        return self if self.cluster is None else replace(self, threads=1, cluster=None)

    def run[Result](self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """The results in order. Only a few calls per thread are made or held at a time."""
        if self.cluster is None and self.threads == 1:
            for call in calls:
                self.check()
                yield call()
            return
        with (
            ThreadPoolExecutor(self.threads) if self.cluster is None else nullcontext(self.cluster) as pool,
            closing(in_order(pool, calls, _AHEAD * self.threads, self.check)) as results,
        ):
            yield from results


def thread_count(workers: int | None) -> int:
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(workers, Integral) or workers < 1:
        raise InputError(f"workers must be a whole number from 1 up, not {workers!r}")
    return int(workers)


def run[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], workers: int
) -> list[Result]:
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


def in_order[Result](
    pool: Pool,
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
            if wait([waiting[0]], _POLL_SECONDS).done or waiting[0].cancelled():
                yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
