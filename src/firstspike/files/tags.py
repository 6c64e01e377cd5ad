"""The tags that a mask inherits from its source: who made the image, and where on the map it lies.

Only the listed tags are kept, so a photograph's GPS position never reaches its mask.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from tifffile import DATATYPE

Tags = Mapping[int, Any]  # by TIFF code: text, or a tuple of numbers

# Descriptive tags, with the keyword that each has in a PNG.
_KEYWORDS = {
    269: "Title",  # DocumentName
    271: "Make",
    272: "Source",  # Model
    285: "PageName",
    306: "Creation Time",  # DateTime
    315: "Author",  # Artist
    33432: "Copyright",
}
_PIXEL_SCALE, _TIE_POINTS, _MATRIX, _GEO_KEYS, _RPC = 33550, 33922, 34264, 34735, 50844
_TYPES = (
    dict.fromkeys([*_KEYWORDS, 34737], DATATYPE.ASCII)  # 34737 and 34736 hold values of the GeoKeys
    | dict.fromkeys([_PIXEL_SCALE, _TIE_POINTS, _MATRIX, _RPC, 34736], DATATYPE.DOUBLE)
    | {_GEO_KEYS: DATATYPE.SHORT}
)
_PIXEL_IS_POINT = 1025, 0, 1, 2  # the GeoKey that makes raster coordinates count from a pixel's centre


def of_tiff(directory: tifffile.TiffPage) -> Tags:
    found: dict[int, Any] = {}
    for code, kind in _TYPES.items():
        value = directory.tags.valueof(code)
        if kind == DATATYPE.ASCII and value and isinstance(value, str):
            found[code] = value
        elif kind != DATATYPE.ASCII and value is not None and not isinstance(value, str | bytes):
            found[code] = tuple(np.ravel(value).tolist())
    return found


def of_raster(image: Image.Image, exif: Image.Exif) -> Tags:
    """From EXIF, and from the text of a PNG."""
    found = {}
    for code, keyword in _KEYWORDS.items():
        text = image.info.get(keyword)
        if not text and isinstance(exif.get(code), str):
            text = exif[code].encode("latin-1").decode(errors="ignore")  # Pillow takes UTF-8 for Latin-1
        if isinstance(text, str) and (text := text.partition("\0")[0].strip()):
            found[code] = text
    return found


def is_georeferenced(tags: Tags) -> bool:
    return bool(tags.keys() & {_TIE_POINTS, _MATRIX, _RPC})


def upscaled(tags: Tags, factor: int) -> Tags:
    """The tags of the same ground with `factor` times as many pixels along each side."""
    keys = tags.get(_GEO_KEYS, ())
    from_centre = any(keys[at : at + 4] == _PIXEL_IS_POINT for at in range(4, len(keys), 4))
    shift = (factor - 1) / 2 * from_centre  # raster coordinate x becomes factor * x + shift
    changed = {}
    if _PIXEL_SCALE in tags:
        changed[_PIXEL_SCALE] = np.divide(tags[_PIXEL_SCALE], [factor, factor, 1][: len(tags[_PIXEL_SCALE])])
    if _TIE_POINTS in tags:
        changed[_TIE_POINTS] = points = np.reshape(tags[_TIE_POINTS], (-1, 6)).astype(float)
        points[:, :2] = points[:, :2] * factor + shift
    if _MATRIX in tags:
        changed[_MATRIX] = matrix = np.reshape(tags[_MATRIX], (4, 4)).astype(float)
        matrix[:, :2] /= factor
        matrix[:, 3] -= shift * matrix[:, :2].sum(1)
    if _RPC in tags:  # its line and sample offsets count from a pixel's centre
        changed[_RPC] = model = np.array(tags[_RPC], float)
        model[2:4], model[7:9] = model[2:4] * factor + (factor - 1) / 2, model[7:9] * factor
    return {**tags, **{code: tuple(values.ravel().tolist()) for code, values in changed.items()}}


def for_tifffile(tags: Tags) -> list[tuple[Any, ...]]:
    """As `extratags`. Text goes as UTF-8, because both TIFF libraries accept only ASCII in a `str`."""
    stored = {
        code: value.encode() + b"\0" if isinstance(value, str) else value for code, value in tags.items()
    }
    return [(code, _TYPES[code], len(value), value, True) for code, value in stored.items()]


def for_pillow(tags: Tags) -> TiffImagePlugin.ImageFileDirectory_v2:
    directory = TiffImagePlugin.ImageFileDirectory_v2()
    for code, kind, _, value, _ in for_tifffile(tags):
        directory.tagtype[code] = int(kind)
        directory[code] = value
    return directory


def for_png(tags: Tags) -> dict[str, str]:
    """The descriptive tags by their PNG keywords. A PNG has no place for the others."""
    return {_KEYWORDS[code]: text for code, text in tags.items() if code in _KEYWORDS}


def by_name(tags: Tags) -> dict[str, Any]:
    return {tifffile.TIFF.TAGS[code]: value for code, value in tags.items()}
