"""Opening any supported file."""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import UnidentifiedImageError

from firstspike.engine.blocks import is_large
from firstspike.errors import InputError, missing_extra
from firstspike.files import instruments, kinds, ome, raster, tiff, tiff_series
from firstspike.files.picture import Document, Index, Picture, Window
from firstspike.limits import MOST_PIXELS
from firstspike.tiling import Region

for _library in ("tifffile", "imagecodecs", "pikepdf", "bioio", "liffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())  # their warnings would clutter the terminal


@dataclass
class _Portable:
    """A picture's `window` that can be sent to another process, which opens the file for itself."""

    window: Window | None
    path: Path
    most_pixels: int
    number: int
    opening: uuid.UUID  # so that a worker never takes an earlier file of the same name for this one

    def __reduce__(self) -> tuple[Any, ...]:
        return _Portable, (None, self.path.absolute(), self.most_pixels, self.number, self.opening)

    def __call__(self, index: Index, channel: int | None, region: Region) -> np.ndarray:
        window = self.window or _kept_open(self.path, self.most_pixels, self.opening)[1][self.number].window
        assert window is not None
        return window(index, channel, region)


@lru_cache(maxsize=4)
def _kept_open(path: Path, most_pixels: int, _: uuid.UUID) -> tuple[object, list[Picture]]:
    opened = _open(path, most_pixels)
    return opened, list(opened.__enter__().pictures)  # it closes when the cache drops it


@contextmanager
def open_document(path: Path, most_pixels: int = MOST_PIXELS, every_page: bool = False) -> Iterator[Document]:
    """The pictures of a PDF are its plain scans, unless `every_page` is to be drawn as a viewer shows it."""
    opening = uuid.uuid4()
    with _open(path, most_pixels, every_page) as document:
        pictures = (
            replace(one, window=one.window and _Portable(one.window, path, most_pixels, number, opening))
            for number, one in enumerate(document.pictures)
        )
        yield replace(document, pictures=pictures)


def need_pdf(purpose: str) -> None:
    if not (find_spec("pikepdf") and find_spec("pypdfium2")):
        raise missing_extra("pdf", purpose)


def need_zarr(purpose: str) -> None:
    if find_spec("zarr") is None:
        raise missing_extra("dask", purpose)


def _by_blocks(file: tifffile.TiffFile, most_pixels: int) -> bool:
    """Whether it is too large to hold, or is tiled as files of that size are."""
    first = file.pages.first
    pixels = first.imagelength * first.imagewidth
    return pixels > most_pixels or (first.is_tiled and (file.is_bigtiff or is_large([pixels])))


@contextmanager
def _open(path: Path, most_pixels: int, every_page: bool = False) -> Iterator[Document]:
    kind, suffix = kinds.signature(path), path.suffix.lower()
    if kind == "zarr":
        need_zarr("reading Zarr")
        from firstspike.files.zarr_reading import open_zarr

        yield open_zarr(path, most_pixels)
        return
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    if suffix in kinds.RAW_SUFFIXES:
        raise InputError("it is a raw file. Export it as TIFF first")
    if suffix == ".zip" and kind is None:
        raise InputError("it is a zip archive. Unpack it first")
    if kind == "tiff":
        with ExitStack() as stack:
            file = stack.enter_context(tifffile.TiffFile(path))
            if companion := ome.companion(file):
                file = stack.enter_context(tifffile.TiffFile(path, omexml=ome.description_in(companion)))
            tiff.check_directories(file)
            if tiff_series.has_series(file):
                flavour = "imagej" if file.is_imagej and not file.is_ome else "ome"
                pictures = tiff_series.pictures(file, most_pixels)
                document = Document(pictures, len(file.series), flavour, ome.parts(file))
            else:
                document = Document(tiff.pages(file, most_pixels), len(file.pages))
            yield replace(document, by_blocks=_by_blocks(file, most_pixels), companion=companion)
    elif kind == "pdf" or (kind is None and suffix == ".pdf"):
        need_pdf("reading a PDF")
        from firstspike.files.pdf import open_pdf

        with open_pdf(path, most_pixels, every_page) as document:
            yield document
    else:
        with ExitStack() as stack:
            try:
                document = Document(iter([raster.read(path, most_pixels)]), 1)
            except UnidentifiedImageError:
                if kind == "raster" or suffix in kinds.RASTER_SUFFIXES | kinds.TIFF_SUFFIXES:
                    raise InputError(kinds.UNREADABLE) from None
                document = instruments.open_instrument_file(path, most_pixels, stack)
            yield document


def read_planes(
    path: Path, channel: str | None = None, colour: bool = False
) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    """Each plane's name, and a function that reads it until the next is asked for.

    Planes are grey, unless `colour` lets those of a colour picture be RGB.
    """
    with open_document(path) as document:
        for picture in document.pictures:
            read = (picture if colour else picture.grey()).read
            for index in np.ndindex(picture.shape[:-2]):
                yield picture.plane_name(index), partial(read, index, picture.pick(channel))


def read_label_planes(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each plane of a mask, with its name. Here the value that marks no data is a label like any other."""
    with open_document(path) as document:
        is_raster = kinds.signature(path) == "raster"
        for picture in [raster.read(path, MOST_PIXELS, luma=True)] if is_raster else document.pictures:
            for index in np.ndindex(picture.shape[:-2]):
                plane = picture.grey().read(index, picture.pick(None))
                if picture.no_data is not None:
                    plane = np.where(np.isnan(plane), picture.no_data, plane)
                yield picture.plane_name(index), plane
