"""Small copies of an image with its mask or its objects, for the reports."""

import base64
import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from firstspike.files.display import viewable
from firstspike.files.overlays import overlay
from firstspike.scans.background import in_8_bits
from firstspike.tiling import Region

# Longer side in pixels. A thousand ordinary pages then make about 30 MB, and doubtful ones can be read.
_SIDE, _DOUBTFUL_SIDE = 400, 900
_QUALITY = 45
_OUTLINED_SIDE, _OUTLINED_QUALITY = 640, 70  # thin coloured lines need more of both
_BORDER_COLOUR = (170, 90, 255)
_OVERSAMPLING = 3  # samples per pixel of a preview, along a side, so that thin lines still show


def _size(shape: Sequence[int], side: int) -> list[int]:
    """Columns and rows."""
    return [max(round(length * min(side / max(shape[:2]), 1)), 1) for length in shape[1::-1]]


def _shrunk(pixels: np.ndarray, side: int) -> np.ndarray:
    shown = pixels if pixels.dtype == np.uint8 else viewable(pixels)
    return cv2.resize(shown, _size(pixels.shape, side), interpolation=cv2.INTER_AREA)


def _encoded(pixels: np.ndarray, quality: int = _QUALITY) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "WEBP", quality=quality, method=1)
    return base64.b64encode(buffer.getvalue()).decode()


def aspect_ratio(preview: str) -> float:
    with Image.open(io.BytesIO(base64.b64decode(preview))) as image:
        return image.width / image.height


def previews(plane: np.ndarray, mask: np.ndarray, doubtful: bool) -> str:
    """Both as WebP in base 64, with a space between them."""
    side = _DOUBTFUL_SIDE if doubtful else _SIDE
    return " ".join(_encoded(_shrunk(one, side)) for one in (plane, in_8_bits(mask)))


def with_regions(shown: np.ndarray, places: np.ndarray | None) -> np.ndarray:
    """An 8-bit plane with the borders of the regions drawn on it."""
    if places is None:
        return shown
    shown = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if shown.ndim == 2 else shown.copy()
    shown[1:][places[1:] != places[:-1]] = shown[:, 1:][places[:, 1:] != places[:, :-1]] = _BORDER_COLOUR
    return shown


def outlined_preview(plane: np.ndarray, labels: np.ndarray, places: np.ndarray | None, doubtful: bool) -> str:
    """A plane with its objects and regions outlined, as WebP in base 64."""
    # Resized before it is drawn on, so that the lines are sharp and thin.
    small = _shrunk(plane, _DOUBTFUL_SIDE if doubtful else _OUTLINED_SIDE)
    if (zoom := _OUTLINED_SIDE // max(small.shape[:2])) > 1:
        small = cv2.resize(small, None, fx=zoom, fy=zoom)
    nearest = np.ix_(
        *(
            (2 * np.arange(new) + 1) * old // (2 * new)
            for old, new in zip(labels.shape, small.shape, strict=False)
        )
    )
    shown = with_regions(small, None if places is None else places[nearest])
    return _encoded(overlay(shown, labels[nearest]), _OUTLINED_QUALITY)


def thinned(pixels: np.ndarray, core: Region, size: Sequence[int]) -> np.ndarray:
    """A block's share of enough samples for the preview of a plane of `size`."""
    step = max(max(size) // (_OVERSAMPLING * _DOUBTFUL_SIDE), 1)
    return pixels[tuple(slice(-part.start % step, None, step) for part in core)].copy()
