"""Options that several commands share."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from firstspike.cli.terminal import show_log
from firstspike.errors import InputError

if TYPE_CHECKING:
    from firstspike.api import Model
    from firstspike.batch.inputs import Inputs
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.report import BatchReport


class Side(StrEnum):
    auto = "auto"
    dark = "dark"
    bright = "bright"


class Colour(StrEnum):
    black = "black"
    white = "white"


MaskColour = Annotated[
    Colour | None, Option(help="The colour of foreground there.  [default: the rarer one]")
]
Sources = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Files, or folders to search.", readable=False)
]
ModelName = Annotated[
    str,
    Option(
        "--model",
        help="adaptive, pages, objects, document, paper, or the path of a weights file.",
        autocompletion=lambda: ["adaptive", "pages", "objects", "document", "paper"],
    ),
]
Foreground = Annotated[Side, Option(help="Which side is ink or object.")]
Sensitivity = Annotated[float, Option(help="From -1 to 1. Higher keeps fainter foreground.")]
Size = Annotated[
    float | None,
    Option(help="The usual diameter of an object, or width of a stroke, in pixels.  [default: measured]"),
]
Deadline = Annotated[
    str | None, Option("--t-threshold", help="For --model paper: a time in ms, or entropy, otsu or li.")
]
Channel = Annotated[str | None, Option(help="The channel to segment, by name or by number from 1.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files that were edited, or that firstspike did not write.")
]
MaxPixels = Annotated[int, Option(min=1, help="The most pixels to hold in memory at once.")]
Workers = Annotated[int | None, Option(min=1, help="Threads or processes.  [default: one per core]")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on the Dask cluster at this address.")
]
Verbose = Annotated[
    bool,
    Option(
        "--verbose",
        "-v",
        callback=show_log,
        help="Say what was decided for each image, and how long it took.",
    ),
]


def choose_model(
    name: str, foreground: Side, sensitivity: float, deadline: str | None, size: float | None = None
) -> Model:
    from firstspike.api import Adaptive, tuned

    model = tuned(name, foreground.value, sensitivity, size)
    if isinstance(model, Adaptive):
        if deadline is not None:
            raise InputError("--t-threshold needs --model paper. For this model, use --sensitivity")
        return model
    try:
        time: float | str = float(deadline or "")
    except ValueError:
        time = deadline or model.t_threshold
    return replace(model, t_threshold=time)


def need_suffix(path: Path, option: str, *suffixes: str) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{option} must end in {' or '.join(suffixes)}, and {path} does not")


def need_folder(path: Path, option: str) -> None:
    blocking = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not blocking.exists():
        raise InputError(f"{option} needs a folder, and {blocking} is a link that leads nowhere")
    if not blocking.is_dir():
        raise InputError(f"{option} needs a folder, and {blocking} is a file")


def claim_output(
    stack: ExitStack, path: Path, option: str, suffixes: tuple[str, ...], inputs: Inputs, overwrite: bool
) -> Ledger:
    """The ledger for a report or a table. One that may not be written is refused before any work."""
    from firstspike.batch.ledger import Ledger

    need_suffix(path, option, *suffixes)
    need_folder(path.parent, option)
    ledger = stack.enter_context(closing(Ledger(path.parent, overwrite)))
    ledger.claim(path, inputs)
    return ledger


def start_report(stack: ExitStack) -> BatchReport:
    """Its templates are slow to import, so only a run with a report pays for them."""
    from firstspike.batch.report import BatchReport

    return BatchReport(Path(stack.enter_context(TemporaryDirectory())))
