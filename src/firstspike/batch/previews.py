"""Small copies of a page and of its mask, for the report."""

import base64
import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from firstspike.files.display import viewable
from firstspike.tiling import Region

# Longer side in pixels. A thousand ordinary pages then make about 30 MB, and doubtful ones can be read.
_SIDE, _DOUBTFUL_SIDE = 400, 900
_QUALITY = 45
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
    return " ".join(_encoded(_shrunk(one, side)) for one in (plane, mask * np.uint8(255)))


def thinned(pixels: np.ndarray, core: Region, size: Sequence[int]) -> np.ndarray:
    """A block's share of enough samples for the preview of a plane of `size`."""
    step = max(max(size) // (_OVERSAMPLING * _DOUBTFUL_SIDE), 1)
    return pixels[tuple(slice(-part.start % step, None, step) for part in core)].copy()
