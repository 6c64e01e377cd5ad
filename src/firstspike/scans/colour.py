"""Finding colour that means something: red ink, a stamp, a highlighter or a chart, and not age or a stain."""

import cv2
import numpy as np
import skimage  # its subpackages are slow to import, and load on first use

from firstspike.scans.background import grown, paper_under, shrunk, stretched

_MINIATURE = 256  # pixels along the longer side, on which the paper's colour is found
_LIGHT_CELL = 8  # of those pixels: light and yellowing change over longer distances than marks do
# Paper browns, and iron gall ink fades, by absorbing blue and, less so, green.
_BROWN = 0.42  # green's share of blue's extra absorption
_BROWNEST = 0.12, 1.2  # the most extra absorption of blue: on bare paper, and more by unit of darkness
# Distances from all greys and browns, as a share of the paper's brightness.
_VIVID, _TINGED = 0.13, 0.06
# By a cell's share of ink, in 255ths: how much stronger its ink's colour is than its mean colour.
_UNMIXING = np.interp(np.arange(256), (0, 40, 100, 255), (1, 2.2, 2.2, 1)).astype(np.float32)
_BLACK = 0.3  # the most that black ink reflects, of what its paper does
_DIMMEST = 48  # a channel of paper that is darker than this holds more noise than colour
_LEAST_MARK = 12  # squares of a stroke's width; a letter has about as many


def vividness(scan: np.ndarray, paper: np.ndarray, gain: np.ndarray | float = 1) -> np.ndarray:
    """How far each RGB pixel is from every colour that black ink and age could give its paper."""
    paper = paper.astype(np.float32)
    red, green, blue = cv2.split(np.maximum(paper - scan, 0) * gain / np.maximum(paper, _DIMMEST))  # absorbed
    less_green, less_blue = green - red, blue - red
    # Black ink is not as yellow as its paper, so beside it the ink seems blue.
    least = -_BLACK * red * np.maximum(paper[..., 0] / np.maximum(paper[..., 2], _DIMMEST) - 1, 0)
    most = _BROWNEST[0] + _BROWNEST[1] * red
    brown = np.clip((_BROWN * less_green + less_blue) / (_BROWN**2 + 1), least, most)
    less_green, less_blue = less_green - _BROWN * brown, less_blue - brown
    # The range of the three channels, of which red is now 0.
    return np.maximum(np.maximum(abs(less_green), abs(less_blue)), abs(less_green - less_blue))


def plain_paper(scan: np.ndarray, ink: np.ndarray, field: np.ndarray) -> np.ndarray:
    """A miniature of the page as it would look with nothing on it, in the same light."""
    step = max(max(ink.shape) // (4 * _MINIATURE), 1)  # sixteen samples for each pixel of the miniature do
    scan, ink, field = (np.ascontiguousarray(one[::step, ::step]) for one in (scan, grown(ink, 1), field))
    factor = max(max(ink.shape) / _MINIATURE, 1)
    small = shrunk(paper_under(scan, ink, factor), factor)
    bare = shrunk((field & ~ink).astype(np.float32), factor) > 0.2
    if not bare.any():
        return np.full_like(small, 255)
    brightness = small.min(axis=2)
    usual = np.median(small[bare & (brightness >= np.quantile(brightness[bare], 0.75))], axis=0)
    paper = usual * np.maximum(small.mean(axis=2, keepdims=True) / max(usual.mean(), 1), 0.8)
    for _ in range(3):  # each round follows a drift of the light's colour a little further
        tinted = vividness(small, paper) > _TINGED
        paper = paper_under(small, ~bare | grown(tinted, 1), _LIGHT_CELL)
    return paper


def coloured(scan: np.ndarray, paper: np.ndarray, ink: np.ndarray, width: float) -> np.ndarray:
    """Where an RGB page has colour, on a grid of one stroke's `width`.

    Averaging over a stroke cancels the red and blue fringes that a lens gives to black print. It also mixes
    thin strokes with paper, and their share of ink tells by how much.
    """
    small, cover = (cv2.GaussianBlur(shrunk(one, width), (0, 0), 0.7) for one in (scan, ink * np.uint8(255)))
    gain = cv2.LUT(cover, _UNMIXING)
    vivid = vividness(small, stretched(paper, small.shape), gain[..., None])
    found = skimage.filters.apply_hysteresis_threshold(vivid, _TINGED, _VIVID)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    return found & (stats[:, cv2.CC_STAT_AREA] >= _LEAST_MARK)[labels]
