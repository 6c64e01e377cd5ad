"""Running one job per file on threads, so that a bad file or an interruption costs only itself."""

import errno
import logging
import sqlite3
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from firstspike.batch.processes import Processes
from firstspike.batch.record import RecordError
from firstspike.engine import pipeline
from firstspike.engine.executors import Executor, in_order
from firstspike.engine.protocol import Decision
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
    kind: str | None = None
    size: float | None = None
    risk: float | None = None
    places: Sequence[Sequence[float]] = ()  # per doubt, its box as shares of the height and width, or nothing

    @classmethod
    def of(cls, page: str, decision: Decision[Any], shape: Sequence[int]) -> Note:
        """From the decision on a plane of `shape`."""
        places = [
            [
                edge / length
                for edge, length in zip(decision.places.get(doubt, ()), [*shape[:2]] * 2, strict=False)
            ]
            for doubt in decision.doubts
        ]
        size, risk = (None if value is None else float(value) for value in (decision.size, decision.risk))
        return cls(page, decision.blank, decision.doubts, "", 0, decision.kind, size, risk, places)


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
class Progress:
    """How a job reports its progress, and who works for it."""

    executor: Executor
    advance: Callable[[float], None]  # by a share of this file
    processes: Processes | None = None

    @classmethod
    def alone(cls) -> Progress:
        return cls(Executor(1), lambda _: None)


def _arose_in_reading(error: Exception) -> bool:
    """Decoders raise every kind of error on a damaged file, so only the place tells it from our own."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    last = ["", *(name for name in modules if name.startswith("firstspike."))][-1]
    return last.startswith("firstspike.files.") and "writing" not in last


def _cause(source: Path, error: Exception) -> str:
    if isinstance(error, InputError | RecordError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory for it. Try --workers 1"
    if type(error).__name__ == "KilledWorker":
        return "several workers died on it, most likely for want of memory"
    if isinstance(error, CancelledError):
        return "the cluster dropped it, or its scheduler was lost"
    if isinstance(error, OSError) and error.strerror:
        elsewhere = isinstance(error.filename, str | Path) and Path(error.filename) != source
        return error.strerror + f": {error.filename}" * elsewhere
    if isinstance(error, sqlite3.Error):
        return f"the work on it could not be recorded: {error}"
    if _arose_in_reading(error):
        return f"it could not be read, and may be damaged ({str(error) or type(error).__name__})"
    return f"firstspike met an error of its own ({type(error).__name__}: {error})"


def failure(source: Path, error: Exception) -> Outcome:
    """What to tell the user of an error in the job of `source`."""
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return Outcome(source, error=_cause(source, error), disk_full=full or "disk is full" in str(error))


def run_jobs(
    sources: Sequence[Path],
    job: Callable[[int, Progress], Outcome],
    executor: Executor,
    advance: Callable[[float], None],
) -> Generator[Outcome]:
    """Outcomes in order. Decoders and networks release the GIL. A full disk ends the run."""
    stop = threading.Event()

    def check() -> None:
        if stop.is_set():
            raise StoppedError

    # With a cluster, a job's thread only waits, and a second one keeps the worker busy meanwhile.
    jobs_at_once = max(
        min(executor.threads if executor.cluster is None else 2 * executor.threads, len(sources), _MOST_JOBS),
        1,
    )
    each = replace(executor, threads=max(executor.threads // jobs_at_once, 1), check=check)
    here = executor.cluster is None and not pipeline.log.isEnabledFor(logging.INFO)  # they keep no log
    processes = Processes(sources, (jobs_at_once - 1) * here)

    def attempt(index: int) -> Outcome:
        done = 0.0

        def step(share: float) -> None:
            nonlocal done
            share = min(share, 1 - done)
            done += share
            advance(share)

        pipeline.source.set(str(sources[index]))
        start = perf_counter()
        try:
            return job(index, Progress(each, step, processes))
        except Exception as error:
            return failure(sources[index], error)
        finally:
            step(1)
            pipeline.log.info(
                "%s: %.3f s in all, with reading and writing.", sources[index], perf_counter() - start
            )

    pool = ThreadPoolExecutor(jobs_at_once)
    try:
        jobs = (partial(attempt, index) for index in range(len(sources)))
        for outcome in in_order(pool, jobs, _JOBS_AHEAD * jobs_at_once):
            yield outcome
            if outcome.disk_full:
                return
    finally:
        stop.set()
        processes.close()
        pool.shutdown(cancel_futures=True)
