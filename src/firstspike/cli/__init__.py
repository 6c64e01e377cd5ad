"""The `firstspike` command. Commands import the library when they run, so that `--help` is quick."""

import atexit
import gc
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from firstspike import __version__
from firstspike.cli import count, score, segment, studies, train
from firstspike.cli.terminal import complain
from firstspike.errors import InputError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    segment.segment,
    count.count,
    train.train,
    studies.demo,
    score.score,
    studies.compare,
    studies.sweep,
    studies.explain,
    studies.reproduce,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"firstspike {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn grey images into black and white masks with a spiking network, and count the objects in them."""


def _with_home(word: str) -> str:
    """Shells leave ~ alone in quotes and after =, and a folder of that name is a trap for `rm`."""
    return re.sub(r"^(--[\w-]+=|-o)?~(?=[/\\]|$)", lambda found: (found[1] or "") + str(Path.home()), word)


def main() -> None:
    # The command runs its own threads. Idle pools in the libraries would only slow its start.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    # Spinning threads make training crawl on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Numba's many objects live to the end, and searching them for garbage only slows a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it reuses smaller ones and spares the page faults.
    bytes(30 << 20)
    sys.argv[1:] = map(_with_home, sys.argv[1:])
    try:
        app()
    except InputError as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        complain(f"Error: {error}")
        sys.exit(1)
