"""Joining an existing Dask cluster, and sending it the work on whole files."""

import io
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from firstspike.batch.running import Progress
from firstspike.engine.executors import Executor
from firstspike.errors import InputError, missing_extra
from firstspike.files.picture import Document
from firstspike.files.reading import open_document

_PATIENCE = 10  # seconds to reach the scheduler
_LEAST_THREADS = 4  # a cluster that grows on demand must see some demand


class FileWork(Protocol):
    """The work on one open file."""

    @property
    def by_blocks(self) -> bool:
        """Whether it gives the executor one task per block, rather than being one task itself."""

    def run(self, files: Mapping[str, BinaryIO]) -> Any:
        """Write the outputs, and return what there is to report."""


Start = Callable[[Document, Progress], FileWork]


def _on_worker(
    start: Start, source: Path, most_pixels: int, every_page: bool, names: list[str]
) -> tuple[Any, dict[str, bytes]]:
    """Outputs go back as bytes, so that a lost worker leaves no part of a file behind."""
    files = {name: io.BytesIO() for name in names}
    with open_document(source, most_pixels, every_page) as document:
        result = start(document, Progress.alone()).run(files)
    return result, {name: file.getvalue() for name, file in files.items()}


def run_file(
    start: Start,
    source: Path,
    document: Document,
    most_pixels: int,
    progress: Progress,
    files: Mapping[str, BinaryIO],
    every_page: bool = False,
) -> Any:
    """Do the work that `start` makes. A cluster's worker or another process may do all of a file."""
    work, done = start(document, progress), None
    whole = partial(_on_worker, start, source.absolute(), most_pixels, every_page, list(files))
    if not work.by_blocks and progress.executor.cluster is not None:
        (done,) = progress.executor.run([whole])
    elif not work.by_blocks and progress.processes is not None:
        done = progress.processes.attempt(source, whole)
    if done is None:
        return work.run(files)
    result, contents = done
    for name, content in contents.items():
        files[name].write(content)
    return result


@contextmanager
def connected(address: str, tell: Callable[[str], None]) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise missing_extra("dask", "--scheduler")
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters becomes an error here
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False, name="firstspike")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r} ({error})") from None
    with client:
        ours = metadata.version("firstspike")
        for worker, theirs in client.run(metadata.version, "firstspike", on_error="return").items():
            if theirs != ours and not isinstance(theirs, OSError):  # the scheduler copes with a lost worker
                found = f"firstspike {theirs}" if isinstance(theirs, str) else "no firstspike"
                raise InputError(
                    f"the worker {worker} has {found}. Install firstspike {ours} on every worker"
                )
        if not (threads := sum(client.nthreads().values())):
            tell(f"Waiting for workers to join {address}.")
        yield Executor(max(threads, _LEAST_THREADS), client.get_executor(pure=False))
