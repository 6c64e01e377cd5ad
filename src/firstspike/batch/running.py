"""Running one job per file on threads, so that a bad file or an interruption costs only itself."""

import errno
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from firstspike.errors import InputError

_JOBS_AHEAD = 16  # per thread: enough to keep going past one long file, and a bound on results in memory


class Note(NamedTuple):
    """What there is to say about one page or plane."""

    page: str
    blank: bool = False
    doubts: Sequence[str] = ()
    passed: str = ""  # why a PDF page was copied unchanged
    objects: int = 0


@dataclass
class Outcome:
    source: Path
    notes: list[Note] = field(default_factory=list)
    error: str = ""
    up_to_date: bool = False
    disk_full: bool = False
    target: Path | None = None


class StoppedError(Exception):
    """The run is ending, and this job must leave no output."""


@dataclass(frozen=True)
class Pace:
    """A job's link to its run."""

    workers: int  # threads that it may use
    stop: threading.Event
    advance: Callable[[float], None]  # by a share of this file

    def check(self) -> None:
        if self.stop.is_set():
            raise StoppedError


def failure(source: Path, error: Exception) -> Outcome:
    if isinstance(error, InputError):
        return Outcome(source, error=str(error))
    if isinstance(error, MemoryError):
        return Outcome(source, error="there is not enough memory for it. Try --workers 1")
    full = (
        isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    ) or "disk is full" in str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f": {error.filename}" if error.filename and Path(error.filename) != source else ""
        return Outcome(source, error=error.strerror + place, disk_full=full)
    cause = (
        str(error)
        if full
        else f"it could not be processed, and may be damaged ({str(error) or type(error).__name__})"
    )
    return Outcome(source, error=cause, disk_full=full)


def run_jobs(
    sources: Sequence[Path],
    job: Callable[[int, Pace], Outcome],
    threads: int,
    advance: Callable[[float], None],
) -> Generator[Outcome]:
    """Outcomes in order. Decoders, kernels and the surround all release the GIL. A full disk ends the run."""
    stop, across = threading.Event(), max(min(threads, len(sources)), 1)

    def attempt(index: int) -> Outcome:
        done = 0.0

        def step(share: float) -> None:
            nonlocal done
            share = min(share, 1 - done)
            done += share
            advance(share)

        try:
            return job(index, Pace(threads // across, stop, step))
        except Exception as error:  # decoders raise every kind of error on a damaged file
            return failure(sources[index], error)
        finally:
            step(1)

    waiting: deque[Future[Outcome]] = deque()
    pool, indices = ThreadPoolExecutor(across), iter(range(len(sources)))
    try:
        while True:
            while len(waiting) < _JOBS_AHEAD * across and (index := next(indices, None)) is not None:
                waiting.append(pool.submit(attempt, index))
            if not waiting:
                return
            yield (outcome := waiting.popleft().result())
            if outcome.disk_full:
                return
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
