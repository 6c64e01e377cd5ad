"""New PDFs: one from the pages of an image file, and one from several PDFs."""

import io
import math
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pikepdf

from firstspike.errors import InputError
from firstspike.files.pdf_images import Drawing, Painter, drawing, lossless, stored_jpeg
from firstspike.files.picture import Picture
from firstspike.scans.background import in_8_bits
from firstspike.scans.layers import Layers

_USUAL_DPI = 300.0  # for an image that records none
_LONGEST_PAGE = 14_400  # units; a longer page needs a larger unit than the point


class NewPdf:
    """A `PdfPages` with a page of its true size for each plane of the file `source`, of `count` pictures."""

    def __init__(self, source: Path, count: int) -> None:
        self.pdf = pikepdf.new()
        self.source, self.stored_size = source, source.stat().st_size / count

    def _as_scanned(self, pixels: np.ndarray) -> Drawing:
        return stored_jpeg(self.source) or Drawing(lossless(in_8_bits(pixels)))

    def _add(self, picture: Picture, drawn: Drawing) -> None:
        dpi = picture.dpi or (_USUAL_DPI, _USUAL_DPI)
        points = [72 * pixels / dots for pixels, dots in zip(picture.shape[:-3:-1], dpi, strict=True)]
        unit = math.ceil(max(points) / _LONGEST_PAGE)
        width, height = (length / unit for length in points)
        scan = self.pdf.make_stream(b"")
        Painter(self.pdf).paint(scan, drawn)
        sheet = self.pdf.add_blank_page()
        sheet.MediaBox = [0, 0, width, height]
        sheet.Resources = pikepdf.Dictionary(XObject={"/Scan": scan})
        sheet.Contents = self.pdf.make_stream(b"%f 0 0 %f 0 0 cm /Scan Do" % (width, height))
        if unit > 1:
            sheet.UserUnit = unit

    def keep(self, picture: Picture, pixels: np.ndarray) -> None:
        self._add(picture, self._as_scanned(pixels))

    def put(self, picture: Picture, pixels: np.ndarray, result: Layers | np.ndarray, may_grow: bool) -> bool:
        drawn = chosen = drawing(result)
        if not may_grow and drawn.size > self.stored_size:
            chosen = min(drawn, self._as_scanned(pixels), key=lambda one: one.size)
        self._add(picture, chosen)
        return chosen is drawn

    def save(self, file: BinaryIO, record: str) -> None:
        with self.pdf:
            self.pdf.docinfo["/firstspike"] = record
            large = any("/UserUnit" in sheet for sheet in self.pdf.pages)
            self.pdf.save(file, min_version="1.6" if large else "1.3")


def join_pdfs(file: BinaryIO, parts: Iterable[Path], record: str) -> None:
    """All pages of the parts, in order. They are held in memory, as there may be too many to keep open."""
    with pikepdf.new() as book, ExitStack() as stack:
        version = book.pdf_version
        for part in parts:
            pdf = stack.enter_context(pikepdf.open(io.BytesIO(part.read_bytes())))
            if "/OCProperties" in pdf.Root:
                raise InputError("one of its PDFs has layers, and binding would show the hidden ones")
            book.pages.extend(pdf.pages)
            version = max(version, pdf.pdf_version)
        book.docinfo["/firstspike"] = record
        book.save(file, min_version=version)
