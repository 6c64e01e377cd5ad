"""The input rules: from any array to contiguous grey or RGB planes, and the scale on which to read them."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from firstspike.errors import InputError

_REC_601 = (0.299, 0.587, 0.114)
_PLAIN_MODES = ("1", "L", "I", "F", "RGB", "RGBA")
_OVERSHOOT = 1.5
_ROWS_AT_ONCE = 128  # bounds the memory of float arithmetic on a large colour image


def as_array(image: ArrayLike) -> np.ndarray:
    """`image` as a non-empty array of real numbers with two axes or more."""
    source: Any = image
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        raise InputError(f"expected an image array, got the path {str(source)!r}; read the file first")
    if hasattr(source, "getpalette") and source.mode.split(";")[0] not in _PLAIN_MODES:
        source = source.convert("RGBA")  # the array of a palette or CMYK Pillow image is not brightness
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError("the image is no array: its planes or rows differ in size") from error
    check_array(array)
    return np.where(np.ma.getmask(source), np.nan, array) if np.ma.is_masked(source) else array


def check_array(array: Any) -> None:
    if array.dtype.kind not in "biuf":
        advice = "; take its magnitude or real part first" if array.dtype.kind == "c" else ""
        kind = "complex" if advice else f"of dtype {array.dtype}"
        raise InputError(f"the image is {kind}, and must hold real numbers{advice}")
    if array.ndim < 2:
        raise InputError(f"the image has shape {array.shape}, and needs at least two axes")
    if array.size == 0:
        raise InputError(f"the image is empty: its shape is {array.shape}")


def is_colour(shape: tuple[int, ...], rgb: bool | None) -> bool:
    fits = len(shape) > 2 and shape[-1] in (3, 4)
    if rgb and not fits:
        raise InputError(f"rgb=True needs a last axis of 3 or 4 after rows and columns, not shape {shape}")
    if rgb is None and len(shape) > 2 and shape[-1] < 3:
        raise InputError(
            f"the last axis of shape {shape} is neither colour nor a likely width: pick a channel with "
            "image[..., 0], or pass rgb=False if these really are narrow planes"
        )
    return fits if rgb is None else bool(rgb)


def value_range(plane: np.ndarray) -> tuple[float, float, bool]:
    """The least and greatest finite pixel (0 and 0 if there is none), and whether all are finite."""
    low, high = float(plane.min()), float(plane.max())
    if np.isfinite(low) and np.isfinite(high):
        return low, high, True
    finite = np.isfinite(plane)
    if not finite.any():
        return 0.0, 0.0, False
    return (
        float(plane.min(where=finite, initial=np.inf)),
        float(plane.max(where=finite, initial=-np.inf)),
        False,
    )


def full_scale(plane: np.ndarray) -> tuple[float, float]:
    """The pixel values of black and white."""
    if plane.dtype == bool:
        return 0.0, 1.0
    if plane.dtype == np.uint8:
        return 0.0, 255.0
    low, high, _ = value_range(plane)
    if low < 0:
        return low, high if high > low else 0.0
    if plane.dtype.kind == "f" and high <= 1:
        return 0.0, 1.0
    least_bits = 12 if plane.dtype.kind in "iu" and plane.itemsize == 2 else 8
    return 0.0, float(2 ** min(max(int(np.ceil(high)).bit_length(), least_bits), 1023) - 1)


def _native(array: np.ndarray) -> np.ndarray:
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.require(array, dtype, ["C", "A"])


def on_white(
    pixels: np.ndarray, alpha: np.ndarray, opaque: float, white: float, premultiplied: bool = False
) -> np.ndarray:
    """Lay grey or colour pixels on white."""
    if alpha.min() >= opaque:
        return pixels
    out = np.empty(pixels.shape, pixels.dtype)
    for top in range(0, len(pixels), _ROWS_AT_ONCE):
        rows = np.s_[top : top + _ROWS_AT_ONCE]
        cover = (alpha[rows] / opaque).clip(0, 1).reshape(alpha[rows].shape + (1,) * (pixels.ndim - 2))
        laid = pixels[rows] * (1.0 if premultiplied else cover) + white * (1 - cover)
        out[rows] = laid if out.dtype.kind == "f" else np.rint(laid).clip(max=white)
    return out


def _top(channels: np.ndarray) -> float:
    """Full scale for colour or alpha, which resampling may overshoot, and which a wider dtype may hold."""
    high = value_range(channels)[1]
    if channels.dtype.kind == "f" and high <= _OVERSHOOT:
        return 1.0
    return (
        255.0 if high <= 255 * (_OVERSHOOT if channels.dtype.kind == "f" else 1) else full_scale(channels)[1]
    )


def to_rgb(colour: np.ndarray, extremes: np.ndarray | None = None) -> np.ndarray:
    """RGB(A) as (rows, columns, 3), laid on white. It keeps its dtype, but bool becomes float32.

    For a part of an image, `extremes` holds the whole image's least and greatest value of each channel.
    """
    colour = _native(colour.astype(np.float32) if colour.dtype == bool else colour)
    if colour.shape[2] == 3:
        return colour
    whole = colour if extremes is None else extremes.astype(colour.dtype)
    opaque = _top(whole[..., 3])
    # Black ink that is drawn in alpha alone has no colour to tell its scale by.
    white = _top(whole[..., :3]) if whole[..., :3].any() else opaque
    return _native(on_white(colour[..., :3], colour[..., 3], opaque, white))


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Grey as it is, and RGB(A) laid on white and reduced by Rec. 601. Integers keep their dtype."""
    if pixels.ndim == 2:
        return pixels
    colour = to_rgb(pixels)
    if colour.dtype in (np.uint8, np.uint16):
        return frozen(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY))
    grey = np.empty(colour.shape[:2], colour.dtype)
    for top in range(0, len(grey), _ROWS_AT_ONCE):
        red, green, blue = np.moveaxis(colour[top : top + _ROWS_AT_ONCE].astype(np.float64), 2, 0)
        # Written about green, so that equal channels give exactly their own value.
        with np.errstate(invalid="ignore"):
            luma = green + _REC_601[0] * (red - green) + _REC_601[2] * (blue - green)
        grey[top : top + _ROWS_AT_ONCE] = luma if grey.dtype.kind == "f" else np.rint(luma)
    return frozen(grey)


def frozen(plane: np.ndarray) -> np.ndarray:
    """A contiguous read-only view. Numba compiles anew for every other layout and for writable arrays."""
    view = _native(plane).view()
    view.flags.writeable = False
    return view


class Planes:
    """An image as a sequence of planes, each (rows, columns) grey or (rows, columns, 3) RGB on white."""

    def __init__(self, image: ArrayLike, rgb: bool | None = None) -> None:
        self.array = as_array(image)
        self.colour = is_colour(self.array.shape, rgb)
        self.shape: tuple[int, ...] = self.array.shape[:-1] if self.colour else self.array.shape
        self.dtype = None if self.colour and self.array.dtype == bool else self.array.dtype

    def __len__(self) -> int:
        return math.prod(self.shape[:-2])

    def __getitem__(self, number: int) -> np.ndarray:
        plane = self.array[np.unravel_index(number, self.shape[:-2])]
        return to_rgb(plane) if self.colour else plane
