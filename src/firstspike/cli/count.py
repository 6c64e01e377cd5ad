"""`firstspike count`."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from firstspike.cli import options
from firstspike.cli.terminal import plural, run_batch, say, summarise
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.limits import MOST_PIXELS

_SIDES = ("top", "right", "bottom", "left")


def _pixel_size(text: str | None) -> list[float] | float | None:
    if text is None:
        return None
    try:
        sizes = [float(part) for part in re.split("[x\u00d7]", re.sub(r"[u\u00b5\u03bc]m", "", text.lower()))]
    except ValueError:
        raise InputError(
            "--pixel-size is in micrometres with a decimal point, like 0.65, or 2x0.65x0.65 for Z, Y and X, "
            f"not {text!r}"
        ) from None
    return sizes if len(sizes) > 1 else sizes[0]


def _crop(text: str) -> tuple[int, int, int, int]:
    margins = dict.fromkeys(_SIDES, 0)
    for part in filter(None, text.lower().replace(" ", "").split(",")):
        side, _, pixels = part.partition("=") if "=" in text else ("bottom" * ("," not in text), "", part)
        if side not in margins or not pixels.isdecimal():
            raise InputError(
                f"--crop takes the pixels to leave out, like bottom=64 or top=20,left=8, not {text!r}"
            )
        margins[side] = int(pixels)
    return margins["top"], margins["right"], margins["bottom"], margins["left"]


def count(
    sources: options.Sources,
    output: Annotated[
        Path, Option("--output", "-o", help="The table, X.csv. The summary goes to X.summary.csv.")
    ],
    model: options.ModelName = "adaptive",
    foreground: options.Foreground = options.Side.auto,
    sensitivity: options.Sensitivity = 0.0,
    size: options.Size = None,
    channel: options.Channel = None,
    pixel_size: Annotated[str | None, Option(help="Micrometres: 0.65, or 2x0.65x0.65 for a volume.")] = None,
    split: Annotated[bool, Option(help="Part objects that touch.")] = True,
    min_area: Annotated[
        int | None, Option(min=1, help="The fewest pixels in an object.  [default: all but specks]")
    ] = None,
    crop: Annotated[str, Option(help="Pixels to leave out, such as a data bar: bottom=64.")] = "",
    labels: Annotated[Path | None, Option(help="A folder for label images.")] = None,
    overlay: Annotated[Path | None, Option(help="A folder for pictures with the objects outlined.")] = None,
    overwrite: options.Overwrite = False,
    max_pixels: options.MaxPixels = MOST_PIXELS,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    verbose: options.Verbose = False,
) -> None:
    """Count and measure objects.

    It writes a table with a row per object, and a summary with a row per image.
    """
    from firstspike.batch.count_file import CountSettings
    from firstspike.batch.count_job import CountJob, Extra
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.output_names import output_names
    from firstspike.batch.planes import Settings
    from firstspike.batch.search import find_inputs
    from firstspike.batch.tables import write_tables
    from firstspike.batch.workdir import open_workdir
    from firstspike.objects.measuring import spacing_of

    options.need_suffix(output, "-o", ".csv")
    options.need_folder(output.parent, "-o")
    chosen = options.choose_model(model, foreground, sensitivity, None, size)
    spacing = spacing_of(_pixel_size(pixel_size))
    settings = Settings(chosen, channel, crop=_crop(crop), most_pixels=max_pixels)
    summary = output.with_suffix(".summary.csv")
    folders = {
        name: folder for name, folder in (("labels", labels), ("overlay", overlay)) if folder is not None
    }
    for name, folder in folders.items():
        options.need_folder(folder, f"--{name}")
        if kinds.named_like_an_image(folder) and not folder.is_dir():
            raise InputError(f"--{name} takes a folder, and {folder} is named like a file")
    inputs = find_inputs(sources, list(folders.values()))
    suffixes = {
        "labels": lambda _: ".labels.ome.tif",
        "overlay": lambda path: ".overlay" + (".png" if kinds.mask_suffix(path) == ".png" else ".tif"),
    }
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(output.parent, overwrite)))
        for table in output, summary:
            ledger.claim(table, inputs)
        stack.enter_context(open_workdir(output))  # two runs would mix their rows
        extras = {
            name: Extra(
                stack.enter_context(closing(Ledger(folder, overwrite))),
                [folder / file for file in output_names(inputs.sources, suffixes[name])],
            )
            for name, folder in folders.items()
        }
        job = CountJob(inputs, output, ledger, CountSettings(settings, spacing, split, min_area), extras)
        outcomes = run_batch(inputs, job, workers, scheduler)
        failed = summarise(outcomes, inputs)
        if inputs.sources:
            write_tables(ledger, output, summary, outcomes)
            total = sum(note.objects for outcome in outcomes for note in outcome.notes)
            say(f"{plural(total, 'object')} in {output}, and a row per image in {summary}.")
    raise typer.Exit(int(failed))
