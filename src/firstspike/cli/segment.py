"""`firstspike segment`."""

from contextlib import ExitStack, closing
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from typer import Option

from firstspike.cli import options
from firstspike.cli.terminal import run_batch, say, summarise
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.limits import MOST_PIXELS


class Ink(StrEnum):
    keep = "keep"
    black = "black"
    white = "white"


def _names_a_file(output: str, sources: list[Path]) -> bool:
    path = Path(output)
    is_folder = output.endswith(("/", "\\")) or path.is_dir() or not kinds.named_like_an_image(path)
    if is_folder and path.suffix.lower() != ".zarr":
        options.need_folder(path, "-o")
        return False
    if len(sources) > 1 or kinds.is_folder(sources[0]):
        raise InputError(f"a folder or several inputs need a folder as -o, and {path} is named like a file")
    options.need_suffix(path, "-o", ".png", ".tif", ".tiff", ".btf", ".pdf", ".zarr")
    options.need_folder(path.parent, "-o")
    if kinds.named_like_an_image(sources[0]):
        kinds.check_pdf_pair(sources[0].suffix.lower() == ".pdf", path)
    return True


def segment(
    sources: options.Sources,
    output: Annotated[
        str, Option("--output", "-o", help="A .png, .tif, .pdf or .zarr for one input, or a folder.")
    ],
    model: options.ModelName = "adaptive",
    foreground: options.Foreground = options.Side.auto,
    sensitivity: options.Sensitivity = 0.0,
    size: options.Size = None,
    t_threshold: options.Deadline = None,
    ink: Annotated[Ink, Option(help="The colour of the foreground. black suits OCR and print.")] = Ink.keep,
    channel: options.Channel = None,
    report: Annotated[Path | None, Option(help="Also write an .html page with before and after.")] = None,
    overwrite: options.Overwrite = False,
    max_pixels: options.MaxPixels = MOST_PIXELS,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    verbose: options.Verbose = False,
) -> None:
    """Make black and white masks.

    It takes images, scanned PDFs, Zarr stores and whole folders.
    Run it again to do only what is missing or out of date.
    """
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.output_names import output_names
    from firstspike.batch.planes import Settings
    from firstspike.batch.search import find_inputs
    from firstspike.batch.segment_job import SegmentJob

    chosen = options.choose_model(model, foreground, sensitivity, t_threshold, size)
    settings = Settings(chosen, channel, ink.value, most_pixels=max_pixels)
    one_file = _names_a_file(output, sources)
    folder = Path(output).parent if one_file else Path(output)
    if any(kinds.is_folder(source) and folder.exists() and source.samefile(folder) for source in sources):
        raise InputError(
            f"{folder} is an input folder, and masks must not mix with inputs. Use {folder / 'masks'}"
        )
    inputs = find_inputs(sources, [folder])
    targets = (
        [Path(output)]
        if one_file
        else [folder / name for name in output_names(inputs.sources, kinds.mask_suffix)]
    )
    with ExitStack() as stack:
        ledger, page = stack.enter_context(closing(Ledger(folder, overwrite, named=one_file))), None
        if report is not None:
            from firstspike.batch.report import BatchReport

            options.need_suffix(report, "--report", ".html", ".htm")
            options.need_folder(report.parent, "--report")
            report_ledger = stack.enter_context(closing(Ledger(report.parent, overwrite)))
            report_ledger.claim(report, inputs)
            page = BatchReport(Path(stack.enter_context(TemporaryDirectory())))
        outcomes = run_batch(
            inputs,
            SegmentJob(inputs, targets, ledger, settings, page.watch if page else None),
            workers,
            scheduler,
        )
        failed = summarise(outcomes, inputs)
        if report is not None and page is not None:
            with report_ledger.writing(report) as file:
                page.write(file, outcomes, report.parent)
            say(f"Report: {report}")
    raise typer.Exit(int(failed))
