"""What a viewer shows of a PDF, by PDFium."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import cv2
import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

# PDFium is not thread-safe, even across documents. Every object is closed under this lock too,
# because the garbage collector would close it on any thread.
_LOCK = threading.Lock()
_PAGES_PER_OPENING = 16  # PDFium keeps every stream that it has read until the document is closed
_PROOF_SIDE = 800  # pixels along a page's longer side: enough to show a page number


class UnreadableError(Exception):
    """A page cannot be shown as it was meant. The message says why."""


def _pixels(bitmap: pdfium.PdfBitmap) -> np.ndarray:
    """Grey or RGB, copied out of PDFium's memory."""
    bitmap.warn_on_close = False  # no view of it outlives this function
    with closing(bitmap):
        samples = bitmap.to_numpy()
        return samples.copy() if samples.ndim == 2 else cv2.cvtColor(samples, cv2.COLOR_BGRA2RGB)


def _only_image(page: pdfium.PdfPage) -> pdfium.PdfImage:
    images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    if len(images) != 1:
        raise UnreadableError("its content is malformed")
    return images[0]


class Renderer:
    """The pages of one file, counted from 1. Any thread may use it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._document: pdfium.PdfDocument | None = None
        self._uses = 0

    def _forget(self) -> None:
        if self._document is not None:
            self._document.close()
        self._document, self._uses = None, 0

    def close(self) -> None:
        with _LOCK:
            self._forget()

    @contextmanager
    def _page(self, number: int) -> Iterator[pdfium.PdfPage]:
        with _LOCK:
            if self._uses == _PAGES_PER_OPENING:
                self._forget()
            self._uses += 1
            try:
                if self._document is None:
                    self._document = pdfium.PdfDocument(self._file)
                with closing(self._document[number - 1]) as page:
                    yield page
            except pdfium.PdfiumError:
                raise UnreadableError("it cannot be decoded") from None

    def image(self, number: int) -> np.ndarray:
        """The page's only image, pixel for pixel, in the colours that a viewer gives it."""
        with self._page(number) as page:
            return _pixels(_only_image(page).get_bitmap())

    def size(self, number: int) -> tuple[float, float]:
        """The page's width and height as it is shown, in its own units."""
        with self._page(number) as page:
            return page.get_size()

    def page(self, number: int, rows: int, columns: int) -> np.ndarray:
        """The whole page in RGB, with its annotations."""
        with self._page(number) as page:
            bitmap = pdfium.PdfBitmap.new_native(columns, rows, raw.FPDFBitmap_BGR)
            bitmap.to_numpy()[:] = 255
            raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, columns, rows, 0, raw.FPDF_ANNOT)
            return _pixels(bitmap)

    def proofs(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The page in grey, with black and then with white in place of its only image.

        The stand-in lingers in the open document, so a renderer that makes proofs must do nothing else.
        """
        proofs = []
        for tone in (0, 255):
            with (
                self._page(number) as page,
                closing(pdfium.PdfBitmap.new_native(2, 2, raw.FPDFBitmap_BGR)) as stand_in,
            ):
                stand_in.to_numpy()[:] = tone
                _only_image(page).set_bitmap(stand_in)
                scale = _PROOF_SIDE / max(page.get_size())
                proofs.append(_pixels(page.render(scale, grayscale=True, draw_annots=False)))
        return proofs[0], proofs[1]
