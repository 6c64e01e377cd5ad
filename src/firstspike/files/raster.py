"""PNG, JPEG, JPEG 2000, WebP, BMP, GIF and PNM.

Pillow reads the headers, and the pixels too where it keeps their depth.
"""

import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from firstspike.errors import InputError
from firstspike.files import tags
from firstspike.files.picture import Picture, check_size, page
from firstspike.files.units import INCH, dots_per_inch
from firstspike.pixels import on_white

FORMATS = ("PNG", "JPEG", "JPEG2000", "WEBP", "BMP", "GIF", "PPM")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_BMP_HEADER = struct.Struct("<2s8xIIii2xHI4xii8x3I")
_LONGEST_PNG = 1_000_000  # libpng refuses a longer side
_GUARD_LOCK = threading.RLock()


@contextmanager
def no_size_guard() -> Iterator[None]:
    """Lift Pillow's size guard for a moment, for a caller that applies `check_size` instead.

    The guard is one setting for the whole process, so the user's own is always put back.
    """
    with _GUARD_LOCK:
        guard, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = guard


def open_image(source: Path | BinaryIO, formats: Sequence[str] | None = None) -> Image.Image:
    """`Image.open` for an image of any size. Only the header is read."""
    with no_size_guard():
        return Image.open(source, formats=formats and list(formats))  # type: ignore[arg-type]


def opaque(samples: np.ndarray) -> np.ndarray:
    """Grey or RGB from integer samples, with any alpha laid on white."""
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        top = np.iinfo(samples.dtype).max
        samples = on_white(samples[..., :-1], samples[..., -1], top, top)
    return samples[..., 0] if samples.shape[2:] == (1,) else samples


def pixels_of(image: Image.Image) -> np.ndarray:
    """Grey or RGB, with any alpha laid on white."""
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in _GREY_MODES else "RGBA")
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode not in (*_GREY_MODES, "RGB"):
        image = image.convert("RGB")
    return opaque(np.asarray(image))


def _decode(path: Path, luma: bool) -> np.ndarray:
    with open_image(path, FORMATS) as image:
        if luma:
            image.draft("L", None)
        if image.format == "PNG":
            return opaque(imagecodecs.png_decode(path.read_bytes()))
        if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):
            return opaque(imagecodecs.jpeg2k_decode(path.read_bytes(), planar=False))
        if image.format == "PPM" and image.mode == "RGB":
            samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
            if samples is not None and samples.dtype == np.uint16:
                return samples[..., ::-1]
        return pixels_of(image)


def _bit_field_bmp(path: Path, most_pixels: int) -> Picture | None:
    """A 32-bit BMP that places its colours by bit masks. Pillow knows only the commonest masks."""
    with path.open("rb") as file:
        head = file.read(_BMP_HEADER.size)
    if len(head) < _BMP_HEADER.size:
        return None
    magic, start, length, width, height, bits, compression, across, down, *masks = _BMP_HEADER.unpack(head)
    if (magic, length, bits, compression) != (b"BM", 40, 32, 3):
        return None
    check_size((abs(height), width), most_pixels)

    def decode() -> np.ndarray:
        words = np.fromfile(path, "<u4", abs(height) * width, offset=start).reshape(abs(height), width)
        words = words[::-1] if height > 0 else words  # rows are stored from the bottom up
        return np.dstack([np.rint((words & mask) * (255 / max(mask, 1))).astype(np.uint8) for mask in masks])

    dpi = across * INCH / 1e6, down * INCH / 1e6  # from dots per metre
    return page((abs(height), width), decode, True, dpi=dpi)


def _dpi(image: Image.Image, exif: Image.Exif) -> tuple[float, float] | None:
    """From the format's own header, or else from EXIF."""
    # For a JPEG without one, Pillow gives the EXIF resolution across for both directions, or guesses 72.
    if "dpi" in image.info and image.info.get("jfif_unit", image.format not in ("JPEG", "MPO")):
        return float(image.info["dpi"][0]), float(image.info["dpi"][1])
    across = exif.get(ExifTags.Base.XResolution)
    try:
        dots = float(across), float(exif.get(ExifTags.Base.YResolution, across))  # type: ignore[arg-type]
    except TypeError, ValueError:  # absent, or no number
        return None
    return dots_per_inch(dots, exif.get(ExifTags.Base.ResolutionUnit, 2))


def read(path: Path, most_pixels: int, luma: bool = False) -> Picture:
    """With `luma`, a JPEG gives only the grey that it stores, which has sharper edges than its colour."""
    if picture := _bit_field_bmp(path, most_pixels):
        return picture
    with open_image(path, FORMATS) as image:
        check_size(image.size[::-1], most_pixels)
        if image.format == "PNG" and max(image.size) > _LONGEST_PNG:
            raise InputError(
                f"it is {max(image.size):,} pixels long, and the limit for a PNG is {_LONGEST_PNG:,}. "
                "Save it as TIFF"
            )
        # The further frames of a phone's JPEG are previews and depth maps.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise InputError("it is an animation. Save its frames as files or as a multi-page TIFF")
        # The PNG class would decode all pixels to look for EXIF behind them.
        exif = Image.Image.getexif(image)
        colour, orientation = image.mode not in _GREY_MODES, exif.get(ExifTags.Base.Orientation)
        picture = page(image.size[::-1], partial(_decode, path, luma), colour, orientation, _dpi(image, exif))
        return replace(picture, tags=tags.of_raster(image, exif))
