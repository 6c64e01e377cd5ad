"""Progress and the closing summary. File names stay text: no markup, and no control characters."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from datetime import timedelta
from typing import TYPE_CHECKING, TextIO

import typer

if TYPE_CHECKING:
    from firstspike.batch.inputs import Inputs
    from firstspike.batch.running import Outcome, Progress

_LOG_SECONDS = 15  # between lines of progress where there is no terminal to draw a bar on
INTERRUPTED = 130  # the shell's status for Ctrl-C


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    print(shown.encode(stream.encoding, "backslashreplace").decode(stream.encoding), file=stream, flush=True)


def complain(text: str) -> None:
    say(text, sys.stderr)


class _ToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(record.getMessage())


_HANDLER = _ToTerminal()


def show_log(wanted: bool) -> None:
    logger = logging.getLogger("firstspike")
    logger.setLevel(logging.INFO if wanted else logging.WARNING)
    logger.addHandler(_HANDLER)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def _progress(files: int) -> Iterator[Callable[[float], None]]:
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        columns = (
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "files,",
            progress.TimeRemainingColumn(),
            "left",
        )
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=files)
            yield lambda share: bar.advance(task, share)
        return
    start = last = time.monotonic()
    done = 0.0

    def log(share: float) -> None:
        nonlocal done, last
        done += share
        if done and time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            left = timedelta(seconds=round((last - start) * (files - done) / done))
            complain(f"{int(done):,} of {plural(files, 'file')}, {left} left")

    yield log


def run_batch(
    inputs: Inputs, job: Callable[[int, Progress], Outcome], workers: int | None, scheduler: str | None
) -> list[Outcome]:
    from firstspike.batch.cluster import connected
    from firstspike.batch.running import failure, run_jobs
    from firstspike.engine.executors import Executor, thread_count

    warnings.simplefilter("ignore")  # decoders warn of odd metadata, which costs a mask nothing
    outcomes, paths = (
        [failure(*pair) for pair in inputs.unreadable],
        [source.path for source in inputs.sources],
    )
    try:
        with (
            connected(scheduler, complain)
            if scheduler is not None
            else nullcontext(Executor(thread_count(workers))) as executor,
            _progress(len(paths)) as advance,
            closing(run_jobs(paths, job, executor, advance)) as results,
        ):
            outcomes.extend(results)
    except KeyboardInterrupt:
        summarise(outcomes, inputs)
        complain("Interrupted. The same command will do what is missing.")
        raise typer.Exit(INTERRUPTED) from None
    if outcomes[-1].disk_full:
        summarise(outcomes, inputs)
        complain(
            "Stopped, because the disk is full. Make room, and the same command will do what is missing."
        )
        raise typer.Exit(1)
    return outcomes


def summarise(outcomes: Sequence[Outcome], inputs: Inputs, noun: str = "page") -> bool:
    """Name every page that deserves a look. Returns whether any input failed."""
    pages = [
        (f"{one.source}, {note.page}" if note.page else str(one.source), note)
        for one in outcomes
        for note in one.notes
    ]
    lists = {
        "No images, so left out": [str(path) for path in inputs.ignored],
        "Left as they were": [f"{name}: {note.passed}" for name, note in pages if note.passed],
        "Blank": [name for name, note in pages if note.blank],
        "Doubtful": [f"{name}: {'; '.join(note.doubts)}" for name, note in pages if note.doubts],
        "Failed": [f"{one.source}: {one.error}" for one in outcomes if one.error],
    }
    for heading, lines in lists.items():
        for line in [f"{heading}:", *(f"  {line}" for line in lines)] if lines else []:
            say(line, sys.stderr if heading == "Failed" else None)
    if inputs.results:
        say(f"Left out {plural(inputs.results, 'file')} that firstspike wrote earlier.")
    files, current = sum(bool(one.notes) for one in outcomes), sum(one.up_to_date for one in outcomes)
    tail = [f"{len(lists[kind]):,} {kind.lower()}" for kind in ("Blank", "Doubtful", "Failed") if lists[kind]]
    head = f"{plural(len(pages), noun)} in {plural(files, 'file')}" + f" ({current:,} up to date)" * bool(
        current
    )
    say(", ".join([head, *tail]) + ".")
    return bool(lists["Failed"])
