"""Opening any supported file."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile
from PIL import UnidentifiedImageError

from firstspike.errors import InputError, missing_extra
from firstspike.files import kinds, microscopy, raster, tiff
from firstspike.files.picture import Document
from firstspike.limits import MOST_PIXELS

for _library in ("tifffile", "imagecodecs", "pikepdf"):
    logging.getLogger(_library).addHandler(logging.NullHandler())  # what matters becomes an error here


@contextmanager
def open_document(path: Path, most_pixels: int = MOST_PIXELS) -> Iterator[Document]:
    kind, suffix = kinds.signature(path), path.suffix.lower()
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    if suffix in kinds.RAW_SUFFIXES:
        raise InputError("it is a raw file. Export it as TIFF first")
    if kind == "tiff":
        with ExitStack() as stack:
            file = stack.enter_context(tifffile.TiffFile(path))
            if description := microscopy.companion(file):
                file = stack.enter_context(tifffile.TiffFile(path, omexml=description))
            tiff.check_directories(file)
            if microscopy.has_series(file):
                flavour = "imagej" if file.is_imagej and not file.is_ome else "ome"
                yield Document(
                    microscopy.pictures(file, most_pixels), len(file.series), flavour, microscopy.parts(file)
                )
            else:
                yield Document(tiff.pages(file, most_pixels), len(file.pages))
    elif kind == "pdf" or (kind is None and suffix == ".pdf"):
        if find_spec("pikepdf") is None:
            raise missing_extra("pdf", "reading a PDF")
        from firstspike.files.pdf import open_pdf

        with open_pdf(path, most_pixels) as document:
            yield document
    else:
        try:
            picture = raster.read(path, most_pixels)
        except UnidentifiedImageError:
            raise InputError(
                f"it is damaged, or in a format that cannot be read. These can: {kinds.READABLE}"
            ) from None
        yield Document(iter([picture]), 1)


def read_planes(path: Path, channel: str | None = None) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """Each plane's name, and a function that reads it until the next is asked for."""
    with open_document(path) as document:
        for picture in document.pictures:
            for index in np.ndindex(picture.shape[:-2]):
                yield picture.plane_name(index), partial(picture.read, index, picture.pick(channel))
