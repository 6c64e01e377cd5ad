"""Where a page has pictures, to the edge of each. The first look's map of them is coarse."""

import cv2
import numpy as np
import scipy  # its subpackages are slow to import, and load on first use

from firstspike.api import Analysis
from firstspike.scans.background import disc, grown, marked, resized, shrunk, stroke_width

_CELLS = 200  # along the page's longer side
_LIKELY = 0.25  # the chance as far as which a picture reaches, once the map is sure of a part of it
_TONED = 0.85  # of the paper's brightness: a cell whose lightest part is darker holds no paper
_BROAD = 3  # cells from the edge of solid ink, deeper than the strokes of a headline reach
_EDGE = 0.08  # of the paper's brightness, from one cell to the next but one
_WINDOW, _BUSY = 15, 0.35  # cells along a square, and the share of them that have an edge in a picture
_SHARP = 0.6  # of a picture's outline
_OFF_BLACK = 0.2  # of the way from the darkest ink to paper


def boxed(area: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The upright rectangles around those pieces of `area` that hold a seed."""
    labels, boxes = scipy.ndimage.label(area)[0], np.zeros_like(area)
    seeded = set(np.unique(labels[seeds]).tolist())
    for label, region in enumerate(scipy.ndimage.find_objects(labels), 1):
        if label in seeded:
            boxes[region] = True
    return boxes


def _outlined(toned: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The pieces that end sharply on most sides. A shadow fades out, or runs off the page."""
    labels, last = scipy.ndimage.label(toned)
    rim = scipy.ndimage.binary_fill_holes(toned)
    rim &= ~scipy.ndimage.binary_erosion(rim)
    sharp = np.zeros_like(rim)
    sharp[1:-1, 1:-1] = (rim & edges)[1:-1, 1:-1]
    sharp_cells, cells = (np.bincount(labels[part], minlength=last + 1) for part in (sharp, rim))
    return toned & (sharp_cells > _SHARP * cells)[labels]


def pictures_in(grey: np.ndarray, analysis: Analysis, mapped_only: bool = False) -> np.ndarray:
    """Rectangles, for an 8-bit page whose ink is dark.

    Unless `mapped_only`, an outlined area without paper also counts if it has detail, which most stains and
    tints have not, or if the mask blackens a broad part of it that is not black.
    """
    if mapped_only and (analysis.pictures is None or analysis.pictures.max() <= 0.5):
        return np.zeros(grey.shape, bool)
    cell = max(round(max(grey.shape) / _CELLS), 4)
    stroke = max(cell, round(2 * min(stroke_width(analysis.objects), 2 * cell))) | 1
    tone = shrunk(grey, cell)
    lightest = shrunk(cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((stroke, stroke), np.uint8)), cell)
    black, paper = np.quantile(grey[::3, ::3], 0.002), np.quantile(lightest, 0.9)
    edges = cv2.morphologyEx(lightest, cv2.MORPH_GRADIENT, disc(1)) > _EDGE * paper
    toned = _outlined((lightest < _TONED * paper) & marked(analysis.field, tone.shape, unknown=True), edges)

    inner_edges = edges & scipy.ndimage.binary_erosion(toned, np.ones((3, 3)))
    detailed = cv2.blur(inner_edges.astype(np.float32), (_WINDOW, _WINDOW)) > _BUSY
    solid = shrunk(analysis.objects * np.uint8(255), cell) == 255
    blackened = scipy.ndimage.binary_opening(solid, disc(_BROAD)) & (
        tone > black + _OFF_BLACK * (paper - black)
    )
    seeds = marked(analysis.pictures, tone.shape) | (toned & (detailed | blackened) & (not mapped_only))
    area = toned | marked(analysis.pictures, tone.shape, _LIKELY)
    return resized(boxed(grown(area, 1), seeds), grey.shape)
