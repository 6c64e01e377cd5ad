"""`firstspike count`."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from firstspike.cli import options
from firstspike.cli.terminal import plural, run_batch, say, summarise
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.limits import MOST_PIXELS

if TYPE_CHECKING:
    from firstspike.batch.count_job import Extra
    from firstspike.batch.inputs import Inputs
    from firstspike.objects.selection import Limits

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


def _check_folders(folders: dict[str, Path]) -> None:
    for name, folder in folders.items():
        options.need_folder(folder, f"--{name}")
        if kinds.named_like_an_image(folder) and not folder.is_dir():
            raise InputError(f"--{name} takes a folder, and {folder} is named like a file")


def _extra(name: str, folder: Path, inputs: Inputs, overwrite: bool, stack: ExitStack) -> Extra:
    from firstspike.batch.count_job import Extra
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.output_names import output_names

    def suffix(source: Path) -> str:
        if name == "labels":
            return ".labels.ome.tif"
        return ".overlay" + (".png" if kinds.mask_suffix(source) == ".png" else ".tif")

    ledger = stack.enter_context(closing(Ledger(folder, overwrite)))
    return Extra(ledger, [folder / file for file in output_names(inputs.sources, suffix)])


def _why_left_out(limits: Limits) -> str:
    reasons = [
        "too small for --min-area" if limits.min_area else "specks and debris (--min-area 1 counts them)",
        *["too large for --max-area"] * (limits.max_area is not None),
        *["cut by an edge"] * limits.exclude_edge,
    ]
    return ", or ".join(reasons)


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
        int | None, Option(min=1, help="The fewest pixels in an object.  [default: all but debris]")
    ] = None,
    max_area: Annotated[int | None, Option(min=1, help="The most pixels in an object.")] = None,
    exclude_edge: Annotated[
        bool, Option("--exclude-edge", help="Leave out objects that the frame or a region's edge cuts.")
    ] = False,
    within: Annotated[
        str | None,
        Option(
            metavar="REGIONS",
            help="Count only inside a white mask, labels, a folder of them, or another channel's objects. "
            "The count of each region goes to X.parents.csv.",
        ),
    ] = None,
    alike: Annotated[
        bool, Option("--alike", help="Calibrate once on all inputs, so that wells or frames can be compared.")
    ] = False,
    crop: Annotated[str, Option(help="Pixels to leave out, such as a data bar: bottom=64.")] = "",
    labels: Annotated[Path | None, Option(help="A folder for label images.")] = None,
    overlay: Annotated[Path | None, Option(help="A folder for pictures with the objects outlined.")] = None,
    report: Annotated[
        Path | None, Option(help="Also write an .html page with overlays, counts and sizes.")
    ] = None,
    overwrite: options.Overwrite = False,
    max_pixels: options.MaxPixels = MOST_PIXELS,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    verbose: options.Verbose = False,
) -> None:
    """Count and measure objects.

    It writes a table with a row per object, and a summary with a row per image.
    """
    from firstspike.batch.alike import calibrate_alike
    from firstspike.batch.count_job import CountJob
    from firstspike.batch.count_report import write_count_report
    from firstspike.batch.count_settings import CountSettings
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.planes import Settings
    from firstspike.batch.search import find_inputs
    from firstspike.batch.tables import Tables
    from firstspike.batch.within import Within, assign
    from firstspike.batch.workdir import open_workdir
    from firstspike.engine.executors import Executor, thread_count
    from firstspike.objects.counting import for_counting
    from firstspike.objects.measuring import spacing_of
    from firstspike.objects.selection import Limits

    options.need_suffix(output, "-o", ".csv")
    options.need_folder(output.parent, "-o")
    chosen = for_counting(options.choose_model(model, foreground, sensitivity, None, size))
    counting = CountSettings(
        Settings(chosen, channel, crop=_crop(crop), most_pixels=max_pixels),
        spacing_of(_pixel_size(pixel_size)),
        split,
        Limits(min_area, max_area, exclude_edge),
    )
    folders = {name: one for name, one in (("labels", labels), ("overlay", overlay)) if one is not None}
    _check_folders(folders)
    inputs = find_inputs(sources, list(folders.values()))
    withins: Sequence[Within | None] = [None] * len(inputs.sources)
    if within is not None:  # the options describe the objects, so regions get the defaults
        withins = assign(within, for_counting("adaptive"), inputs, sources)
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(output.parent, overwrite)))
        tables = Tables(ledger, output, with_parents=within is not None)
        for table in tables.paths:
            ledger.claim(table, inputs)
        reporting = report and options.claim_output(
            stack, report, "--report", (".html", ".htm"), inputs, overwrite
        )
        page = options.start_report(stack) if report else None
        stack.enter_context(open_workdir(output))  # two runs would mix their rows
        extras = {name: _extra(name, folder, inputs, overwrite, stack) for name, folder in folders.items()}
        if alike and inputs.sources:
            say(f"Calibrating on {plural(len(inputs.sources), 'file')}.")
            executor = Executor(thread_count(workers))
            counting, withins = calibrate_alike(inputs, counting, withins, executor, ledger, output)
        job = CountJob(inputs, tables, counting, withins, extras, page.watch if page else None)
        outcomes = run_batch(inputs, job, workers, scheduler)
        failed = summarise(outcomes, inputs, "image")
        if inputs.sources:
            rows = tables.write(outcomes)
            total, left_out = (sum(row.get(name, 0) for row in rows) for name in ("count", "left_out"))
            say(f"{plural(total, 'object')} in {output}, and a row per image in {tables.summary}.")
            if left_out:
                say(f"Not counted: {left_out:,} more, {_why_left_out(counting.limits)}.")
            if within is not None:
                say(f"A row per region is in {tables.parents}.")
        if report and reporting and page:
            with reporting.writing(report) as file:
                write_count_report(file, page, tables, outcomes, report.parent)
            say(f"Report: {report}")
    raise typer.Exit(int(failed))
