"""PDF pages as pictures: upright, and with the resolution that they have on the page."""

import math
from collections.abc import Iterator
from decimal import Decimal
from functools import partial

import numpy as np
import pikepdf
from pikepdf import Matrix, Name, Rectangle

from firstspike.errors import InputError
from firstspike.files.pdf_content import Content, Contents, entry
from firstspike.files.pdf_images import UPRIGHT
from firstspike.files.pdf_pages import check_image, fills_page
from firstspike.files.pdf_render import Renderer, UnreadableError
from firstspike.files.picture import Picture, check_size, page

_DPI = 300, 600  # the least and the most at which a page is drawn that is more than one image


def _number(sheet: pikepdf.Page, key: str, default: float) -> float:
    """A viewer ignores an entry that is no number."""
    value = sheet.obj.get(key)
    return float(value) if isinstance(value, int | Decimal) else default


def orientation(sheet: pikepdf.Page, place: Matrix) -> int:
    """The EXIF orientation that is nearest to how a viewer turns an image in this `place`."""
    shown = place @ Matrix().rotated(-_number(sheet, "/Rotate", 0))
    return max(UPRIGHT, key=lambda key: np.dot(UPRIGHT[key].shorthand[:4], shown.shorthand[:4]))


def _unit(sheet: pikepdf.Page) -> float:
    """In inches."""
    return _number(sheet, "/UserUnit", 1) / 72


def _dpi(sheet: pikepdf.Page, image: pikepdf.Object, place: Matrix) -> tuple[float, float]:
    """Along the rows and the columns of the image as it is stored."""
    across, down = math.hypot(place.a, place.b) * _unit(sheet), math.hypot(place.c, place.d) * _unit(sheet)
    return (int(image.Width) / across, int(image.Height) / down) if across and down else (0, 0)


def scan_picture(sheet: pikepdf.Page, content: Content, pixels: np.ndarray, name: str) -> Picture:
    """The only image of a page, whose `pixels` are as it is stored."""
    ((image, place),) = content.images.values()
    dpi, turn = _dpi(sheet, image, place), orientation(sheet, place)
    return page(pixels.shape[:2], lambda: pixels, pixels.ndim == 3, turn, dpi, name)


def _whole_page(
    sheet: pikepdf.Page, content: Content, renderer: Renderer, prover: Renderer, number: int, most_pixels: int
) -> Picture:
    if content.obstacle:
        raise UnreadableError(content.obstacle)
    for image, _ in content.images.values():
        for part in (image, image.get("/SMask"), image.get("/Mask")):
            if isinstance(part, pikepdf.Stream):
                check_image(part, most_pixels)
    marked = any(entry(note, "/Subtype") != Name.Link for note in sheet.obj.get("/Annots", ()))
    if not marked and fills_page(content, Rectangle(sheet.cropbox), prover, number):
        return scan_picture(sheet, content, renderer.image(number), f"page {number}")
    finest = max((max(_dpi(sheet, *placed)) for placed in content.images.values()), default=0)
    dpi = float(np.clip(round(finest), *_DPI))
    rows, columns = (max(round(length * _unit(sheet) * dpi), 1) for length in renderer.size(number)[::-1])
    check_size((rows, columns), most_pixels, f"at {dpi:g} dpi, page {number}")
    draw = partial(renderer.page, number, rows, columns)
    return page((rows, columns), draw, True, dpi=(dpi, dpi), name=f"page {number}")


def whole_pages(
    pdf: pikepdf.Pdf, renderer: Renderer, prover: Renderer, most_pixels: int
) -> Iterator[Picture]:
    """Every page as a viewer shows it. One that is nothing but an image gives that image's own pixels."""
    contents = Contents()
    for number, sheet in enumerate(pdf.pages, 1):
        try:
            yield _whole_page(
                sheet, contents.of(sheet, annotated=True), renderer, prover, number, most_pixels
            )
        except UnreadableError as error:
            raise InputError(f"page {number} cannot be drawn: {error}") from None
