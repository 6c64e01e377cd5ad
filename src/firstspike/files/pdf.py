"""Scanned PDFs. Each scan's image is replaced where it stands, so all else in the file survives."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name, Object

from firstspike.errors import InputError
from firstspike.files.pdf_content import Content, Contents, Key, entry
from firstspike.files.pdf_images import Painter, drawing
from firstspike.files.pdf_pages import check_image, why_no_scan
from firstspike.files.pdf_pictures import orientation, scan_picture, whole_pages
from firstspike.files.pdf_render import Renderer, UnreadableError
from firstspike.files.picture import Document, Picture
from firstspike.scans.layers import Layers


def _is_signed(pdf: pikepdf.Pdf) -> bool:
    waiting, seen = list(pdf.Root.get("/AcroForm", Dictionary()).get("/Fields", [])), set()
    while waiting:
        field = waiting.pop()
        if not isinstance(field, Dictionary) or (field.is_indirect and field.objgen in seen):
            continue
        seen.add(field.objgen)
        value = field.get("/V")
        if isinstance(value, Dictionary) and ("/ByteRange" in value or field.get("/FT") == Name.Sig):
            return True
        waiting.extend(field.get("/Kids", []))
    return any(entry(pdf.Root, "/Perms", kind) is not None for kind in ("/DocMDP", "/UR", "/UR3"))


def _check_whole(file: BinaryIO) -> None:
    """A reader mends a broken file as well as it can, and leaves out the pages that it cannot find."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.rfind(b" obj") > data.rfind(b"%%EOF"):
            raise InputError("it is cut short, so pages may be missing. Copy or download it again")
    with pikepdf.open(file, inherit_page_attributes=False) as pdf:
        stated = entry(pdf.Root, "/Pages", "/Count")
        if isinstance(stated, int) and stated > len(pdf.pages):
            raise InputError(f"it is damaged: only {len(pdf.pages)} of its {stated} pages can be found")


class _Scans:
    """The plain scans of a PDF, and a `PdfPages` that replaces them."""

    def __init__(self, pdf: pikepdf.Pdf, renderer: Renderer, prover: Renderer, most_pixels: int) -> None:
        self.pdf, self.renderer, self.most_pixels = pdf, renderer, most_pixels
        self.pdfa_part = pdf.open_metadata().get("pdfaid:part")
        self.passed: dict[int, str] = {}
        self.pages: dict[Key, list[tuple[int, Content]]] = {}  # those of each scanned image
        self._given: dict[str, tuple[Object, int]] = {}  # each picture's image and orientation
        contents, elsewhere = Contents(), set[Key]()
        for number, sheet in enumerate(pdf.pages, 1):
            content = contents.of(sheet)
            if reason := why_no_scan(content, prover, number):
                self.passed[number] = reason
                elsewhere |= content.images.keys()
            else:
                self.pages.setdefault(next(iter(content.images)), []).append((number, content))
        for shared in elsewhere & self.pages.keys():
            for number, _ in self.pages.pop(shared):
                self.passed[number] = "its image is also part of a page that is no plain scan"

    def pictures(self) -> Iterator[Picture]:
        sheets = list(self.pdf.pages)
        for key, pages in self.pages.items():
            (first, content), numbers = pages[0], [number for number, _ in pages]
            (image, place), name = content.images[key], "page " + ", ".join(map(str, numbers))
            try:
                check_image(image, self.most_pixels)
                pixels = self.renderer.image(first)
            except UnreadableError as error:
                self.passed |= dict.fromkeys(numbers, str(error))
                continue
            self._given[name] = image, orientation(sheets[first - 1], place)
            yield scan_picture(sheets[first - 1], content, pixels, name)

    def keep(self, picture: Picture, pixels: np.ndarray) -> None:
        """It is there already."""

    def put(self, picture: Picture, pixels: np.ndarray, result: Layers | np.ndarray, may_grow: bool) -> bool:
        image, turn = self._given[picture.name]
        drawn = drawing(result, turn)
        if not may_grow and drawn.size > len(image.read_raw_bytes()):
            return False
        Painter(self.pdf, calibrated=bool(self.pdfa_part)).paint(image, drawn)
        return True

    def save(self, file: BinaryIO, record: str) -> None:
        # Part 4 of PDF/A forbids the document information dictionary.
        (self.pdf.Root if self.pdfa_part == "4" else self.pdf.docinfo)["/firstspike"] = record
        self.pdf.save(file, fix_metadata_version=False)


@contextmanager
def open_pdf(path: Path, most_pixels: int, every_page: bool) -> Iterator[Document]:
    """Its pictures are its plain scans, which can be replaced, or `every_page` as a viewer shows it."""
    with ExitStack() as stack:
        # Each library seeks in a file of its own. Neither takes every name that a file can have.
        edited = stack.enter_context(path.open("rb"))
        shown: BinaryIO = stack.enter_context(path.open("rb"))
        try:
            _check_whole(edited)
            pdf = stack.enter_context(pikepdf.open(edited))
        except pikepdf.PasswordError:
            raise InputError("it is locked with a password. Save an unlocked copy first") from None
        except pikepdf.PdfError:
            raise InputError("it is damaged, or no PDF") from None
        if pdf.is_encrypted:
            raise InputError("it is locked: its owner has encrypted it. Save an unlocked copy first")
        if not every_page and _is_signed(pdf):
            raise InputError("it is signed, and changing its pages would break the signature")
        if pdf.get_warnings():  # it was mended, and PDFium might mend it in another way
            shown = stack.enter_context(TemporaryFile())
            pdf.save(shown, fix_metadata_version=False)
        renderer, prover = (stack.enter_context(closing(Renderer(shown))) for _ in range(2))
        if every_page:
            yield Document(whole_pages(pdf, renderer, prover, most_pixels), len(pdf.pages))
        else:
            scans = _Scans(pdf, renderer, prover, most_pixels)
            yield Document(scans.pictures(), len(scans.pages), "pdf", passed=scans.passed, pdf=scans)
