"""Enlarging a page, so that its mask can place edges between the pixels of the scan."""

import math
from dataclasses import replace

import cv2
import numpy as np

from firstspike.api import Analysis, Model
from firstspike.models.adaptive import Adaptive
from firstspike.pixels import frozen
from firstspike.scans.background import stroke_width

REACH = 2  # pixels of the scan that cubic interpolation reads on each side
_THINNEST = 2.6  # pixels; 1 bit breaks thinner strokes, or fills the letters that they make
_MOST_FACTOR = 3
_MOST_PIXELS = 40_000_000  # of a page that is enlarged unasked: A4 at 600 dpi has 35 million


def enlarged(pixels: np.ndarray, factor: int) -> np.ndarray:
    """Grey or RGB of any dtype, with `factor` times as many rows and columns."""
    known = pixels if pixels.dtype in (np.uint8, np.uint16, np.float32) else pixels.astype(np.float64)
    return frozen(cv2.resize(known, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC))


def for_enlarged(model: Model, factor: int) -> Model:
    """The model for an image that is `factor` times as large as it expects."""
    return replace(model, size=model.size * factor) if isinstance(model, Adaptive) and model.size else model


def factor_for(pixels: np.ndarray, analysis: Analysis) -> int:
    """By how much to enlarge a page whose strokes are too thin for 1 bit. Others get 1."""
    if analysis.blank or analysis.kind == "picture":
        return 1
    if ((pixels == pixels.min()) | (pixels == pixels.max())).all():  # no grey tells where its edges lie
        return 1
    width = stroke_width(analysis.objects) or _THINNEST
    room = math.isqrt(_MOST_PIXELS // analysis.mask.size)
    return max(min(math.ceil(_THINNEST / width), _MOST_FACTOR, room), 1)
