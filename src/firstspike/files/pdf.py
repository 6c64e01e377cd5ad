"""Scanned PDFs. Each scan's image is replaced where it stands, so all else in the file survives."""

import io
import mmap
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import pikepdf
import tifffile
from pikepdf import Array, Dictionary, Name, Object

from firstspike.errors import InputError
from firstspike.files.pdf_content import Contents, Key, entry
from firstspike.files.pdf_pages import check_image, why_no_scan
from firstspike.files.pdf_render import Renderer, UnreadableError
from firstspike.files.picture import Document, Masked, Picture, page
from firstspike.files.writing import group_4

_OUTDATED_KEYS = ("/Decode", "/Alternates", "/SMaskInData", "/Intent")
_D65 = [0.9505, 1, 1.089]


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


def _sort_pages(pdf: pikepdf.Pdf, renderer: Renderer, passed: dict[int, str]) -> dict[Key, list[int]]:
    """The pages of each scanned image. The other pages go to `passed`, with any scan that they share."""
    scans: dict[Key, list[int]] = {}
    contents, elsewhere = Contents(), set[Key]()
    for number, sheet in enumerate(pdf.pages, 1):
        content = contents.of(sheet)
        if reason := why_no_scan(content, renderer, number):
            passed[number] = reason
            elsewhere |= content.images.keys()
        else:
            scans.setdefault(next(iter(content.images)), []).append(number)
    renderer.close()
    for shared in elsewhere & scans.keys():
        passed |= dict.fromkeys(scans.pop(shared), "its image is also part of a page that is no plain scan")
    return scans


def _replace(image: Object, mask: np.ndarray, grey: Object) -> None:
    coded = group_4(mask)
    with tifffile.TiffFile(io.BytesIO(coded)) as file:
        (start,), (length,) = file.pages.first.dataoffsets, file.pages.first.databytecounts
    parameters = Dictionary(K=-1, Columns=mask.shape[1], Rows=mask.shape[0])
    image.write(coded[start : start + length], filter=Name.CCITTFaxDecode, decode_parms=parameters)
    image.ColorSpace, image.BitsPerComponent = grey, 1
    image.Height, image.Width = mask.shape
    for key in _OUTDATED_KEYS:
        if key in image:
            del image[key]


class _Scans:
    def __init__(self, pdf: pikepdf.Pdf, renderer: Renderer, most_pixels: int) -> None:
        self.pdf, self.renderer, self.most_pixels = pdf, renderer, most_pixels
        self.passed: dict[int, str] = {}
        self.pages = _sort_pages(pdf, renderer, self.passed)
        self.images: dict[str, Object] = {}

    def pictures(self) -> Iterator[Picture]:
        for key, numbers in self.pages.items():
            image, name = self.pdf.get_object(key), "page " + ", ".join(map(str, numbers))
            try:
                check_image(image, self.most_pixels)
                pixels = self.renderer.image(numbers[0])
            except UnreadableError as error:
                self.passed |= dict.fromkeys(numbers, str(error))
                continue
            self.images[name] = image
            yield page(pixels.shape[:2], lambda pixels=pixels: pixels, pixels.ndim == 3, name=name)  # type: ignore[misc]

    def save_with(self, file: BinaryIO, masked: Iterator[Masked], record: str) -> None:
        part = self.pdf.open_metadata().get("pdfaid:part")
        # PDF/A allows a device's colours only with an output intent.
        grey = Array([Name.CalGray, Dictionary(WhitePoint=_D65, Gamma=2.2)]) if part else Name.DeviceGray
        for picture, masks in masked:
            (mask,) = masks
            _replace(self.images[picture.name], mask, grey)
        # Part 4 of PDF/A forbids the document information dictionary.
        (self.pdf.Root if part == "4" else self.pdf.docinfo)["/firstspike"] = record
        self.pdf.save(file, fix_metadata_version=False)


@contextmanager
def open_pdf(path: Path, most_pixels: int) -> Iterator[Document]:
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
        if _is_signed(pdf):
            raise InputError("it is signed, and changing its pages would break the signature")
        if pdf.get_warnings():  # it was mended, and PDFium might mend it in another way
            shown = stack.enter_context(TemporaryFile())
            pdf.save(shown, fix_metadata_version=False)
        scans = _Scans(pdf, stack.enter_context(closing(Renderer(shown))), most_pixels)
        yield Document(
            scans.pictures(), len(scans.pages), "pdf", passed=scans.passed, save_with=scans.save_with
        )
