"""PNG, JPEG, JPEG 2000, WebP, BMP, GIF and PNM.

Pillow reads the headers, and the pixels too where it keeps their depth.
"""

import struct
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from firstspike.errors import InputError
from firstspike.files.picture import Picture, check_size, page
from firstspike.pixels import on_white

FORMATS = ("PNG", "JPEG", "JPEG2000", "WEBP", "BMP", "GIF", "PPM")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_BMP_HEADER = struct.Struct("<2s12xIii2xHI4xii")
_INCH = 0.0254  # metres
Image.MAX_IMAGE_PIXELS = None  # `check_size` has a limit that users can raise


def _opaque(samples: np.ndarray) -> np.ndarray:
    """Grey or RGB, with any alpha laid on white."""
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        top = np.iinfo(samples.dtype).max
        samples = on_white(samples[..., :-1], samples[..., -1], top, top)
    return samples[..., 0] if samples.shape[2:] == (1,) else samples


def pixels_of(image: Image.Image, in_colour: bool) -> np.ndarray:
    """Grey or RGB, from a Pillow image that is not loaded yet."""
    if not in_colour:
        image.draft("L", None)  # a JPEG holds the Rec. 601 grey, so its colour need not be decoded
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode not in (*_GREY_MODES, "RGB"):
        image = image.convert("RGB")
    return _opaque(np.asarray(image))


def _decode(path: Path, in_colour: bool) -> np.ndarray:
    with Image.open(path, formats=FORMATS) as image:
        if image.format == "PNG":
            return _opaque(imagecodecs.png_decode(path.read_bytes()))
        if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA"):
            return _opaque(imagecodecs.jpeg2k_decode(path.read_bytes(), planar=False))
        if image.format == "PPM" and image.mode == "RGB":
            samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
            if samples is not None and samples.dtype == np.uint16:
                return samples[..., ::-1]
        return pixels_of(image, in_colour)


def _bit_fields(path: Path, most_pixels: int) -> Picture | None:
    """A 32-bit BMP that places its colours by masks. Pillow knows only the commonest places."""
    with path.open("rb") as file:
        head = file.read(_BMP_HEADER.size)
    if len(head) < _BMP_HEADER.size:
        return None
    magic, length, width, height, bits, compression, across, down = _BMP_HEADER.unpack(head)
    if (magic, length, bits, compression) != (b"BM", 40, 32, 3):
        return None
    check_size((abs(height), width), most_pixels)
    dpi = across * _INCH, down * _INCH
    return page(
        (abs(height), width), lambda _: imagecodecs.bmp_decode(path.read_bytes())[..., :3], True, dpi=dpi
    )


def read(path: Path, most_pixels: int) -> Picture:
    if picture := _bit_fields(path, most_pixels):
        return picture
    with Image.open(path, formats=FORMATS) as image:
        check_size(image.size[::-1], most_pixels)
        # The further frames of a phone's JPEG are previews and depth maps.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise InputError("it is an animation. Save its frames as files or as a multi-page TIFF")
        # The PNG class would decode all pixels to look for EXIF behind them.
        exif = Image.Image.getexif(image)
        orientation = exif.get(ExifTags.Base.Orientation)
        dpi = image.info.get("dpi")
        if image.format in ("JPEG", "MPO") and not image.info.get("jfif_unit"):
            dpi = dpi if ExifTags.Base.XResolution in exif else None  # else it is Pillow's guess
        if image.format == "WEBP" and exif.get(ExifTags.Base.ResolutionUnit, 2) == 2:
            dpi = tuple(exif.get(tag, 0) for tag in (ExifTags.Base.XResolution, ExifTags.Base.YResolution))
        return page(
            image.size[::-1],
            lambda in_colour: _decode(path, in_colour),
            image.mode not in _GREY_MODES,
            orientation,
            dpi and (float(dpi[0]), float(dpi[1])),
        )
