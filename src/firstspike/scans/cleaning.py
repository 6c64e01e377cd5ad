"""The cleaned grey image: the ink as it was scanned, on flat white."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from firstspike.api import Analysis, ModelLike, analyze, for_pages, resolve
from firstspike.pixels import Planes, to_grey
from firstspike.scans.background import grown, in_8_bits, marked, paper_under, stroke_width
from firstspike.scans.pictures import pictures_in

_RIM = 2  # pixels around a mark, which hold its soft edge
_QUIET = 0.06  # noise, as a share of the ink's contrast, that costs an OCR engine nothing
_HEAVY = 0.25
_FINE = 2.5  # pixels; thinner strokes suffer more from smoothing than from grain
_FAINTEST = 0.05  # of the paper's brightness
_FARTHEST = 12  # pixels between the parts of one letter
_STEM = 0.03  # of the square around a pixel: more than a grain of noise covers
_SIGNIFICANT = 5  # standard deviations of the paper's grain
_PALE = 0.2, 0.4  # the usual ink, as a share of the paper's brightness: from black to pale
_GRAIN = 0.95  # of the paper's brightness: the darkest of its grain
_OFF_PAGE = 0.1  # the chance of being on the page under which faint marks are the grain of a desk
_TINTED = 0.5  # how dark ink is made that differs from its paper in hue alone


def _denoised(grey: np.ndarray, ink: np.ndarray, width: float) -> np.ndarray:
    """Smoothed no more than its noise calls for, so a good scan stays as it is."""
    median, bare = cv2.medianBlur(grey, 3), ~grown(ink, _RIM)
    if not (ink.any() and bare.any()):
        return grey
    noise = np.sqrt(np.mean(np.square(cv2.absdiff(grey, median)[bare], dtype=np.float32)))
    share = noise / max(np.mean(paper_under(median, ~bare)[ink]) - np.mean(grey[ink]), 1)
    if share < _QUIET or (width < _FINE and share < _HEAVY):
        return grey
    return cv2.GaussianBlur(median if share > _HEAVY else grey, (0, 0), min(0.4 + 3 * share, width / 3))


def _faint_marks(grey: np.ndarray, near: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Narrow marks that stand out from the grain where no ink is `near`, and the paper under them.

    A closing removes what is narrow, and leaves the edges of stains and shadows where they are.
    """
    bare = np.where(near, paper_under(grey, near), grey)
    smooth = cv2.GaussianBlur(bare, (0, 0), max(width / 3, 0.7))
    paper = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((2 * round(2 * width) + 3,) * 2, np.uint8))
    depth = cv2.subtract(paper, smooth)
    usual, high = np.quantile(depth[::3, ::3], [0.5, 0.84])
    grain = max(high - usual, 0.5)
    clear = (depth > usual + _SIGNIFICANT * grain) & (depth > paper * np.float32(_FAINTEST))
    # The thin parts of a faded letter stand out less than its stems, and count because they lie beside them.
    side = 2 * round(min(3 * width, _FARTHEST)) + 1
    beside = (cv2.blur(clear.astype(np.float32), (side, side)) > _STEM) & (depth > usual + grain)
    return clear | beside, paper - np.minimum(paper, round(usual))


def _deepened(flat: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """Tesseract's one threshold breaks pale print, so that is darkened. Black print would only grow fat."""
    gamma = np.interp(np.median(flat[ink]) / 255, _PALE, (1, 2)) if ink.any() else 1
    return cv2.LUT(flat, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def cleaned(pixels: np.ndarray, analysis: Analysis) -> np.ndarray:
    """One plane, grey or RGB, from its analysis."""
    scan = in_8_bits(pixels)
    if analysis.kind == "picture":
        return to_grey(scan).copy()
    scan, ink = ~scan if analysis.foreground == "bright" else scan, analysis.objects
    width = max(stroke_width(ink), 2)
    grey, near = _denoised(to_grey(scan), ink, width), grown(ink, _RIM)
    faint, paper = _faint_marks(grey, near, width)
    flat = cv2.divide(grey, np.maximum(paper, 1), scale=255)
    by_hue = np.full_like(grey, 255)
    if scan.ndim == 3:
        change = np.maximum.reduce(cv2.split(cv2.absdiff(scan, paper_under(scan, near))))
        by_hue[ink] -= cv2.convertScaleAbs(change, alpha=_TINTED)[ink]
        flat = np.minimum(flat, by_hue)
    faint &= marked(analysis.field, ink.shape, _OFF_PAGE, unknown=True)
    kept = near | grown(faint, _RIM)
    marks = np.where(kept, _deepened(flat, ink if ink.any() else faint), np.uint8(255))
    pictures = pictures_in(grey, analysis, mapped_only=True)  # a stain taken for one would cost its words
    if not pictures.any():
        return marks
    # One white for all of a picture, whose own tones would pass for shadows on the paper.
    white = _GRAIN * np.quantile(paper[::3, ::3], 0.75)
    tones = cv2.convertScaleAbs(grey, alpha=255 / max(white, 1))
    return np.where(pictures & (tones <= by_hue), tones, marks)  # so a wrong map loses no coloured print


def clean(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> np.ndarray:
    """Turn a scanned page into a cleaned grey image, which OCR reads better than the scan or a mask.

    Shadows, stains and grain become flat white. The ink keeps its soft edges and its differences of tone,
    and is always dark. Faint marks that the mask drops stay, and so do the pictures that are found.

    Args:
        image: (..., rows, columns) grey or (..., rows, columns, 3 or 4) colour, of any real dtype.
            Leading axes are pages, and each is cleaned on its own, in memory.
        model: A name, a model or the path of a weights file, as for `segment`. It finds the ink.
        rgb: Whether the last axis is colour. By default it is if it has 3 or 4 entries.
        workers: Threads, by default one per core. It never changes the result.

    Returns:
        A uint8 array without the colour axis. Paper is 255.

    Examples:
        >>> page = np.full((60, 80), 200, np.uint8)
        >>> page[20:24, 10:70] = 100
        >>> np.unique(clean(page)).tolist()
        [64, 255]
    """
    chosen, planes = for_pages(resolve(model)), Planes(image, rgb)
    grey = np.empty(planes.shape, np.uint8)
    for number, index in enumerate(np.ndindex(planes.shape[:-2])):
        plane = planes[number]
        grey[index] = cleaned(plane, analyze(plane, chosen, rgb=plane.ndim == 3, workers=workers))
    return grey
