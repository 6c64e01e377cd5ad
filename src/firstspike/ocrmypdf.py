"""A plugin for OCRmyPDF: `ocrmypdf --plugin firstspike.ocrmypdf in.pdf out.pdf`.

The OCR engine reads our mask, and the pages that people see stay as they are. It has no entry point,
because OCRmyPDF would then use it for every job on the machine.
"""

import logging
from argparse import ArgumentParser
from collections.abc import Generator
from typing import Any, cast

from ocrmypdf import hookimpl
from ocrmypdf.exceptions import BadArgsError
from PIL import Image

from firstspike.api import Model, analyze, tuned
from firstspike.errors import InputError

_DEFAULTS: dict[str, Any] = {"model": "adaptive", "foreground": "auto", "sensitivity": 0.0}
log = logging.getLogger("ocrmypdf.firstspike")  # under its name, so that it adds the page number


def _model(options: Any) -> Model:
    """OCRmyPDF's Python interface passes only the options that were given."""
    return tuned(*(getattr(options, f"firstspike_{name}", default) for name, default in _DEFAULTS.items()))


@hookimpl
def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("firstspike", "The black and white mask that the OCR engine reads")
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
    analysis = analyze(cast(Any, image), _model(page.options), workers=1)  # OCRmyPDF runs pages side by side
    for doubt in analysis.doubts:
        log.warning("firstspike: %s", doubt)
    mask = Image.fromarray(~analysis.objects)
    mask.info["dpi"] = image.info["dpi"]
    return mask
