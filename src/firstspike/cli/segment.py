"""`firstspike segment`."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from enum import StrEnum
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from firstspike.cli import options
from firstspike.cli.terminal import run_batch, say, summarise
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.limits import MOST_PIXELS

if TYPE_CHECKING:
    from firstspike.batch.running import Outcome, Progress
    from firstspike.batch.segment_job import Segmenter

    Run = Callable[[Callable[[int, Progress], Outcome]], list[Outcome]]


class Ink(StrEnum):
    keep = "keep"
    black = "black"
    white = "white"


class Format(StrEnum):
    png = "png"
    tif = "tif"
    pdf = "pdf"


def _names_a_file(output: str, several: bool) -> bool:
    path = Path(output)
    is_folder = output.endswith(("/", "\\")) or path.is_dir() or not kinds.named_like_an_image(path)
    if is_folder and path.suffix.lower() != ".zarr":
        options.need_folder(path, "-o")
        return False
    if several and kinds.output_suffix(path) not in (".pdf", ".tif", ".tiff"):
        raise InputError(
            f"a folder or several inputs need a folder, a .pdf or a plain .tif as -o, and not {path}"
        )
    options.need_suffix(path, "-o", ".png", ".tif", ".tiff", ".btf", ".pdf", ".zarr")
    options.need_folder(path.parent, "-o")
    return True


def _run_files(
    segmenter: Segmenter, output: Path, one_file: bool, wanted: Format | None, run: Run
) -> list[Outcome]:
    from firstspike.batch.output_names import output_names
    from firstspike.batch.segment_job import PagesJob, SegmentJob

    if one_file:
        return run(SegmentJob(segmenter, [output]))
    names = output_names(segmenter.inputs.sources, (lambda _: f".{wanted}") if wanted else kinds.mask_suffix)
    return run(
        (PagesJob if wanted == Format.png else SegmentJob)(segmenter, [output / name for name in names])
    )


def _run_book(segmenter: Segmenter, output: Path, run: Run) -> list[Outcome]:
    from firstspike.batch.book_job import BookJob
    from firstspike.batch.running import failure

    with TemporaryDirectory() as spool:
        book = BookJob(segmenter, output, Path(spool))
        outcomes = run(book)
        try:
            if any(outcome.error for outcome in outcomes):
                raise InputError("it was not written, because it would lack pages")
            book.bind(outcomes)
        except (InputError, OSError) as error:
            outcomes.append(failure(output, error))
    return outcomes


def segment(
    sources: options.Sources,
    output: Annotated[
        str,
        Option(
            "--output", "-o", help="A folder; one .pdf or .tif for all pages; or a .png or .zarr for one."
        ),
    ],
    model: options.ModelName = "adaptive",
    foreground: options.Foreground = options.Side.auto,
    sensitivity: options.Sensitivity = 0.0,
    size: options.Size = None,
    t_threshold: options.Deadline = None,
    ink: Annotated[Ink, Option(help="The colour of the foreground. black suits print.")] = Ink.keep,
    bitonal: Annotated[
        bool, Option("--bitonal", help="In a PDF, make every scan pure black and white, pictures too.")
    ] = False,
    as_scanned: Annotated[
        bool, Option("--as-scanned", help="Bind the pages into a PDF, and change none of them.")
    ] = False,
    grey: Annotated[
        bool, Option("--grey", help="Write cleaned grey pages, which suit OCR, and no masks.")
    ] = False,
    upscale: Annotated[
        int | None,
        Option(
            min=1, max=8, metavar="N", help="Make masks N times as large.  [default: thin print in a PDF]"
        ),
    ] = None,
    file_format: Annotated[
        Format | None, Option("--format", help="The format of the files in a folder. png gives one per page.")
    ] = None,
    channel: options.Channel = None,
    report: Annotated[Path | None, Option(help="Also write an .html page with before and after.")] = None,
    summary: Annotated[
        Path | None, Option(help="Also write a .csv with each page's risk and doubts.")
    ] = None,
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
    from firstspike.batch.planes import Settings
    from firstspike.batch.search import find_inputs, in_natural_order
    from firstspike.batch.segment_job import Segmenter
    from firstspike.files.reading import need_pdf

    if grey and (bitonal or ink != Ink.keep):
        raise InputError("--grey gives dark grey ink on white, so it takes neither --bitonal nor --ink")
    chosen = options.choose_model(model, foreground, sensitivity, t_threshold, size)
    settings = Settings(
        chosen,
        channel,
        ink.value,
        most_pixels=max_pixels,
        bitonal=bitonal,
        as_scanned=as_scanned,
        grey=grey,
        upscale=upscale,
    )
    several = len(sources) > 1 or kinds.is_folder(sources[0])
    one_file, target = _names_a_file(output, several), Path(output)
    folder = target.parent if one_file else target
    if one_file and file_format:
        raise InputError(f"--format is for a folder as -o, and the ending of {target} names its format")
    to_pdf = file_format == Format.pdf or (one_file and target.suffix.lower() == ".pdf")
    if to_pdf:
        need_pdf("writing a PDF")
    if as_scanned and (not to_pdf or grey or bitonal or upscale or ink != Ink.keep):
        raise InputError("--as-scanned needs a .pdf as -o, and no option that changes the pages")
    if (
        not one_file
        and folder.exists()
        and any(kinds.is_folder(one) and one.samefile(folder) for one in sources)
    ):
        raise InputError(
            f"{folder} is an input folder, and masks must not mix with inputs. Use {folder / 'masks'}"
        )
    inputs = find_inputs(sources, [folder])
    if one_file and several:
        inputs.sources = in_natural_order(inputs.sources)
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(folder, overwrite, named=one_file)))
        reporting = report and options.claim_output(
            stack, report, "--report", (".html", ".htm"), inputs, overwrite
        )
        summing = summary and options.claim_output(stack, summary, "--summary", (".csv",), inputs, overwrite)
        page = options.start_report(stack) if report else None
        segmenter = Segmenter(inputs, ledger, settings, page.watch if page else None)
        run = partial(run_batch, inputs, workers=workers, scheduler=scheduler)
        if one_file and several:
            outcomes = _run_book(segmenter, target, run)
        else:
            outcomes = _run_files(segmenter, target, one_file, file_format, run)
        failed = summarise(outcomes, inputs)
        if summary and summing:
            from firstspike.batch.summary import write_summary

            with summing.writing(summary) as file:
                write_summary(file, outcomes)
            say(f"Summary: {summary}")
        if report and reporting and page:
            with reporting.writing(report) as file:
                page.write(file, outcomes, report.parent)
            say(f"Report: {report}")
    raise typer.Exit(int(failed))
