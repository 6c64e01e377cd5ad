"""Running one job per file on threads, so that a bad file or an interruption costs only itself."""

import errno
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from firstspike.engine.executors import Executor, in_order
from firstspike.errors import InputError

_JOBS_AHEAD = 16  # per thread: enough to keep going past one long file, and a bound on results in memory
_MOST_JOBS = 256  # at a time; each holds two or three open files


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

    executor: Executor  # who may work for it
    advance: Callable[[float], None]  # by a share of this file

    @classmethod
    def alone(cls) -> "Pace":
        return cls(Executor(1), lambda _: None)


def failure(source: Path, error: Exception) -> Outcome:
    if isinstance(error, InputError):
        return Outcome(source, error=str(error))
    if isinstance(error, MemoryError):
        return Outcome(source, error="there is not enough memory for it. Try --workers 1")
    if type(error).__name__ == "KilledWorker":
        return Outcome(source, error="several workers died on it, most likely for want of memory")
    if isinstance(error, CancelledError):
        return Outcome(source, error="the cluster dropped it, or its scheduler was lost")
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
    executor: Executor,
    advance: Callable[[float], None],
) -> Generator[Outcome]:
    """Outcomes in order. Decoders, kernels and the surround all release the GIL. A full disk ends the run."""
    stop = threading.Event()

    def check() -> None:
        if stop.is_set():
            raise StoppedError

    # With a cluster, a job's thread only waits, and a second one keeps the worker busy meanwhile.
    across = max(
        min(executor.threads if executor.cluster is None else 2 * executor.threads, len(sources), _MOST_JOBS),
        1,
    )
    each = replace(executor, threads=max(executor.threads // across, 1), check=check)

    def attempt(index: int) -> Outcome:
        done = 0.0

        def step(share: float) -> None:
            nonlocal done
            share = min(share, 1 - done)
            done += share
            advance(share)

        try:
            return job(index, Pace(each, step))
        except Exception as error:  # decoders raise every kind of error on a damaged file
            return failure(sources[index], error)
        finally:
            step(1)

    pool = ThreadPoolExecutor(across)
    try:
        jobs = (partial(attempt, index) for index in range(len(sources)))
        for outcome in in_order(pool, jobs, _JOBS_AHEAD * across):
            yield outcome
            if outcome.disk_full:
                return
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
