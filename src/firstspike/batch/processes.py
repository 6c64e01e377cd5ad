"""Other processes for small files, whose work is so much Python that threads would wait for the GIL."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

_SMALL_BYTES = 1 << 20
_FILES_PER_PROCESS = 150  # that repay its start


def _is_small(source: Path) -> bool:
    return source.is_file() and source.stat().st_size <= _SMALL_BYTES


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    warnings.simplefilter("ignore")
    threading.Thread(target=_end_with_parent, daemon=True).start()


class Processes:
    """They start when they are first needed. A job that finds none free does its work itself."""

    def __init__(self, sources: Sequence[Path], most: int) -> None:
        count = min(most, most and sum(map(_is_small, sources)) // _FILES_PER_PROCESS)
        self._free = threading.Semaphore(count)
        self._pool = (
            ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start) if count else None
        )

    def attempt[Result](self, source: Path, call: Callable[[], Result]) -> Result | None:
        """None if no process took it, or if it failed there: the job then meets the error itself."""
        if self._pool is None or not _is_small(source) or not self._free.acquire(blocking=False):
            return None
        if os.name == "posix":  # a new process inherits this, so Ctrl-C cannot break into its imports
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self._pool.submit(call).result()
        except Exception:
            return None
        finally:
            self._free.release()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.terminate_workers()
