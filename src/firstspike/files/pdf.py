"""Scanned PDFs. Each scan's image is replaced where it stands, so all else in the file survives."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import pikepdf
import tifffile
from pikepdf import Dictionary, Name, Object
from pikepdf.exceptions import HifiPrintImageNotTranscodableError

from firstspike.errors import InputError
from firstspike.files.pdf_pages import paint, why_no_scan
from firstspike.files.picture import Document, Masked, Picture, check_size, page
from firstspike.files.raster import pixels_of
from firstspike.files.writing import group_4

_OUTDATED_KEYS = ("/Decode", "/Alternates", "/SMaskInData", "/Intent")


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
    return "/DocMDP" in pdf.Root.get("/Perms", Dictionary())


def _sort_pages(pdf: pikepdf.Pdf, passed: dict[int, str]) -> dict[tuple[int, int], list[int]]:
    """The pages of each scanned image. The other pages go to `passed`, with any scan that they share."""
    scans: dict[tuple[int, int], list[int]] = {}
    elsewhere = set()
    for number, sheet in enumerate(pdf.pages, 1):
        painting = paint(sheet)
        if reason := why_no_scan(sheet, painting):
            passed[number] = reason
            elsewhere |= {image.objgen for image, _ in painting.images}
        else:
            scans.setdefault(painting.images[0][0].objgen, []).append(number)
    for shared in elsewhere & scans.keys():
        passed |= dict.fromkeys(scans.pop(shared), "its image is also part of a page that is no plain scan")
    return scans


def _replace(image: Object, mask: np.ndarray) -> None:
    coded = group_4(mask)
    with tifffile.TiffFile(io.BytesIO(coded)) as file:
        (start,), (length,) = file.pages.first.dataoffsets, file.pages.first.databytecounts
    parameters = Dictionary(K=-1, Columns=mask.shape[1], Rows=mask.shape[0])
    image.write(coded[start : start + length], filter=Name.CCITTFaxDecode, decode_parms=parameters)
    image.ColorSpace, image.BitsPerComponent = Name.DeviceGray, 1
    image.Height, image.Width = mask.shape
    for key in _OUTDATED_KEYS:
        if key in image:
            del image[key]


class _Scans:
    def __init__(self, pdf: pikepdf.Pdf, most_pixels: int) -> None:
        self.pdf, self.most_pixels = pdf, most_pixels
        self.passed: dict[int, str] = {}
        self.pages = _sort_pages(pdf, self.passed)
        self.images: dict[str, Object] = {}

    def pictures(self) -> Iterator[Picture]:
        for key, numbers in self.pages.items():
            image, name = self.pdf.get_object(key), "page " + ", ".join(map(str, numbers))
            check_size((int(image.Height), int(image.Width)), self.most_pixels)
            try:
                with pikepdf.PdfImage(cast(pikepdf.Stream, image)).as_pil_image() as decoded:
                    pixels = pixels_of(decoded, in_colour=False)
            except (
                pikepdf.UnsupportedImageTypeError,
                HifiPrintImageNotTranscodableError,
                NotImplementedError,
            ):
                self.passed |= dict.fromkeys(numbers, "its image is stored in a way that cannot be read")
                continue
            self.images[name] = image
            yield page(pixels.shape[:2], lambda _, pixels=pixels: pixels, False, name=name)  # type: ignore[misc]

    def save_with(self, file: BinaryIO, masked: Iterator[Masked], record: str) -> None:
        for picture, masks in masked:
            _replace(self.images[picture.name], *masks)
        self.pdf.docinfo["/firstspike"] = record
        self.pdf.save(file, fix_metadata_version=False)


@contextmanager
def open_pdf(path: Path, most_pixels: int) -> Iterator[Document]:
    try:
        pdf = pikepdf.open(path)
    except pikepdf.PasswordError:
        raise InputError("it is locked with a password. Save an unlocked copy first") from None
    with pdf:
        if pdf.is_encrypted:
            raise InputError("it is locked: its owner has encrypted it. Save an unlocked copy first")
        if _is_signed(pdf):
            raise InputError("it is signed, and changing its pages would break the signature")
        scans = _Scans(pdf, most_pixels)
        yield Document(
            scans.pictures(), len(scans.pages), "pdf", passed=scans.passed, save_with=scans.save_with
        )
