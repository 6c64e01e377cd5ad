"""A plugin for OCRmyPDF: `ocrmypdf --plugin firstspike.ocrmypdf in.pdf out.pdf`.

The OCR engine reads the cleaned grey page, and the pages that people see stay as they are.
It has no entry point, because OCRmyPDF would then use it for every job on the machine.
"""

import logging
from argparse import ArgumentParser
from collections.abc import Generator
from typing import Any, cast

from ocrmypdf import hookimpl
from ocrmypdf.exceptions import BadArgsError
from PIL import Image

from firstspike.api import Model, analyze, for_pages, tuned
from firstspike.errors import InputError
from firstspike.pixels import Planes
from firstspike.scans.cleaning import cleaned

_DEFAULTS: dict[str, Any] = {"model": "adaptive", "foreground": "auto", "sensitivity": 0.0}
log = logging.getLogger("ocrmypdf.firstspike")  # under its name, so that it adds the page number


def _model(options: Any) -> Model:
    """OCRmyPDF's Python interface passes only the options that were given."""
    return tuned(*(getattr(options, f"firstspike_{name}", default) for name, default in _DEFAULTS.items()))


@hookimpl
def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("firstspike", "The cleaned grey page that the OCR engine reads")
    group.add_argument("--firstspike-model", help="adaptive (the default), document, or a weights file.")
    group.add_argument(
        "--firstspike-foreground", choices=["auto", "dark", "bright"], help="The side of the ink."
    )
    group.add_argument("--firstspike-sensitivity", type=float, help="From -1 to 1. Higher keeps fainter ink.")
    group.set_defaults(**{f"firstspike_{name}": default for name, default in _DEFAULTS.items()})


@hookimpl
def check_options(options: Any) -> None:
    try:
        _model(options)
    except InputError as error:
        raise BadArgsError(f"firstspike: {error}") from None


@hookimpl(wrapper=True)
def filter_ocr_image(page: Any) -> Generator[None, Image.Image, Image.Image]:
    """Runs after the other filters, one of which shrinks a page that is too large for Tesseract."""
    image = yield
    pixels = Planes(cast(Any, image))[0]
    # OCRmyPDF runs pages side by side.
    analysis = analyze(pixels, for_pages(_model(page.options)), rgb=pixels.ndim == 3, workers=1)
    for doubt in analysis.doubts:
        log.warning("firstspike: %s", doubt)
    grey = Image.fromarray(cleaned(pixels, analysis))
    grey.info["dpi"] = image.info["dpi"]
    return grey
