"""What ImageJ adds to a TIFF: a scale, channel names, a calibration of values and lookup tables."""

import codecs
from collections.abc import Callable
from itertools import count, takewhile
from typing import Any

import numpy as np
import tifffile

from firstspike.files.picture import Scale
from firstspike.files.tiff import palette_of, resolution
from firstspike.files.units import micrometres, seconds
from firstspike.pixels import to_grey

_LEAST_TINTS, _TINT_STEP = 200, 16  # lookup tables such as Fire fill their 256 entries in small steps
_OPTICAL_DENSITY = 21
# The functions of Analyze > Calibrate, by their number in the file.
_CURVES: dict[int, Callable[..., Any]] = {
    **dict.fromkeys(range(4), lambda x, *terms: np.polyval(terms[::-1], x)),
    4: lambda x, a, b: a * np.exp(b * x),
    5: lambda x, a, b: a * x**b,
    6: lambda x, a, b: a * np.log(b * x),
    7: lambda x, a, b, c, d: d + (a - d) / (1 + (x / c) ** b),
    8: lambda x, a, b, c, d: np.where(x > a, b * (x - a) ** c * np.exp((a - x) / d), 0),
    9: lambda x, a, b, c: a + b * np.log(x - c),
    10: lambda x, a, b, c, d: np.where(x > a, c * ((a - x) / (x - d)) ** (1 / b), 0),
    11: lambda x, a, b, c: a * np.exp(-b * x) + c,
    12: lambda x, a, b, c, d: a + (b - a) * np.exp(-((x - c) ** 2) / (2 * d**2)),
    13: lambda x, a, b, c: a * (1 - np.exp(-b * x)) + c,
    _OPTICAL_DENSITY: lambda x, *_: np.log10(255 / np.maximum(x, 0.5)),
}


def scale_and_channels(file: tifffile.TiffFile) -> tuple[Scale, list[str]]:
    notes, dots = file.imagej_metadata or {}, resolution(file.pages.first)

    def length(value: object, key: str) -> float | None:
        unit = str(notes.get(key, notes.get("unit")))
        if unit == "inch":  # ImageJ makes such a scale out of the default dpi of any scan or screenshot
            return None
        return micrometres(value, codecs.decode(unit, "unicode_escape") if "\\u" in unit else unit)

    x, y = (length(1 / dots[0], "unit"), length(1 / dots[1], "yunit")) if dots else (None, None)
    z = length(notes.get("spacing", 1), "zunit")  # ImageJ leaves out a spacing of 1
    interval, labels = seconds(notes.get("finterval"), notes.get("tunit", "s")), notes.get("Labels", [])
    return Scale(x, y, z, interval), labels if len(labels) > 1 else []  # one alone is that of the image


def calibrated_values(directory: tifffile.TiffPage, notes: dict[str, Any]) -> np.ndarray | None:
    """What each stored value stands for, if the file says so. ImageJ also saves signed pixels this way."""
    curve = _CURVES.get(notes.get("cf", -1))
    if curve is None or directory.dtype not in (np.uint8, np.uint16):
        return None
    stored = np.arange(256**directory.dtype.itemsize, dtype=float)
    if notes["cf"] == _OPTICAL_DENSITY and directory.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        stored = 255 - stored
    names = takewhile(notes.__contains__, (f"c{number}" for number in count()))
    with np.errstate(all="ignore"):  # outside a curve's domain there is no value
        values = curve(stored, *(np.float64(notes[name]) for name in names)).astype(np.float32)
    return np.asarray(np.maximum(values, 0) if notes.get("zeroclip") else values)


def indexed_colours(directory: tifffile.TiffPage) -> np.ndarray | None:
    """A palette of unrelated colours, as RGB or greys. A smooth palette only tints a measurement."""
    palette = palette_of(directory)
    if palette is None:
        return None
    steps = np.abs(np.diff(palette[palette.any(1)].astype(int), axis=0)).max(1)
    rising = (np.diff(to_grey(palette[None])[0].astype(int)) >= 0).all()
    if rising or (len(steps) >= _LEAST_TINTS and np.quantile(steps, 0.9) <= _TINT_STEP):
        return None
    return palette if np.ptp(palette, axis=1).any() else palette[:, 0]
