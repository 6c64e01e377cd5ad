"""Pages as files of their own, carried in one archive until they get their names or are bound together."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO
from zipfile import ZipFile

from PIL import TiffImagePlugin

from firstspike.errors import InputError
from firstspike.files.picture import Document, Masked
from firstspike.files.writing import write_masks

_LARGEST_TIFF = 2**32  # bytes


def pack_pages(file: BinaryIO, suffix: str, masked: Iterator[Masked], record: str) -> None:
    with ZipFile(file, "w") as archive:
        planes = ((picture, mask) for picture, masks in masked for mask in masks)
        for number, (picture, mask) in enumerate(planes):
            page = io.BytesIO()
            write_masks(page, suffix, Document(iter([picture]), 1), iter([(picture, iter([mask]))]), record)
            archive.writestr(str(number), page.getvalue())


def unpack_pages(file: BinaryIO | Path) -> Iterator[bytes]:
    with ZipFile(file) as archive:
        yield from map(archive.read, archive.namelist())


def join_tiffs(file: BinaryIO, archives: Iterable[Path]) -> None:
    """One TIFF with all pages of the archives, in order. `file` must be readable too."""
    book, size = TiffImagePlugin.AppendingTiffWriter(file), 0
    for archive in archives:
        for page in unpack_pages(archive):
            if (size := size + len(page) + 16) >= _LARGEST_TIFF:  # each page is padded to 16 bytes
                raise InputError("its pages take over 4 GiB, which a TIFF cannot hold. Name a folder as -o")
            book.write(page)
            book.newFrame()
