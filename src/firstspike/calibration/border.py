"""Finding the scanner lid or the desk around a page. This is ordinary arithmetic, and it is cautious.

A border lies outside the convex hull of the paper, runs along a whole side, ends at a sharp edge and
holds no content. Whatever fails one of these is left to the network.
"""

import cv2
import numpy as np

from firstspike.calibration.survey import Survey

_WHOLE_SIDE = 0.9  # a slightly turned page touches the side at one corner
_LEAST_DEPTH = 0.35  # of the picture's range: lids and desks are about as dark as ink
_EDGE_CELLS = 3  # a paper edge is crossed within this many cells; a gutter's shadow is not
_SHARP_SHARE = 0.7  # of the hull's outline; the top of a line of white letters has less
_CONTENT_CONTRAST = 0.1  # of the step from border to paper, which keeps text in a deep shadow
_CONTENT_NOISES = 3  # times the border's usual roughness
_MOST_CONTENT = 0.01  # of the border's cells: dust and scratches, but not a line of text
_RAGGED = 0.02  # of the shorter side: how far a torn or curled edge strays inside its hull
_LEAST_CELLS = 4 * _EDGE_CELLS


def grown(mask: np.ndarray, cells: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)).view(bool)


def _sides(grid: np.ndarray) -> tuple[np.ndarray, ...]:
    return grid[0], grid[-1], grid[:, 0], grid[:, -1]


def _outside_hull(paper: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(paper.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outside = np.full(paper.shape, bool(outlines), np.uint8)
    if outlines:
        cv2.fillConvexPoly(outside, cv2.convexHull(np.vstack(outlines)), 0)
    return outside


def _is_sharp(region: np.ndarray, tone: np.ndarray, depth: float) -> bool:
    outline = grown(region, 1) & ~region
    field = np.ones((2 * _EDGE_CELLS + 1,) * 2, np.uint8)
    rise = cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, field)[outline]
    # Half of the cells just inside must be paper, which is not so along reversed-out text.
    inside = grown(region, _EDGE_CELLS) & ~grown(region, 1)
    papery = tone[inside] > np.median(tone[region]) + depth / 2
    return bool(inside.any() and np.mean(rise > depth / 2) > _SHARP_SHARE and papery.mean() > _SHARP_SHARE)


def _content(region: np.ndarray, dark: np.ndarray, cells: Survey, depth: float) -> np.ndarray | None:
    """The few cells of a region that are not plain, or None if it is part of the picture."""
    core = ~grown(~region, _EDGE_CELLS)
    if core.any():
        roughness = cv2.morphologyEx(cells.mean, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    else:  # as thin as a stroke, so it is a frame if other strokes join it
        if (dark & grown(region, _EDGE_CELLS) & ~grown(region, _EDGE_CELLS - 1)).any():
            return None
        core, roughness = ~grown(~region, 1), cells.high - cells.low
        core = core if core.any() else region
    usual = np.quantile(roughness[core], 0.25)
    # Noise excuses roughness only up to a point, or dense text would excuse itself.
    marks = core & (roughness > np.clip(_CONTENT_NOISES * usual, _CONTENT_CONTRAST * depth, 0.5 * depth))
    return None if marks.sum() > _MOST_CONTENT * core.sum() else marks


def find_border(cells: Survey, bright: bool) -> np.ndarray | None:
    """The cells that are border, if any. For a bright foreground, everything is the other way round."""
    if min(cells.mean.shape) < _LEAST_CELLS:
        return None
    tone = ~cells.mean if bright else cells.mean
    sample = np.sort(tone[:: max(len(tone) // 64, 1), :: max(tone.shape[1] // 64, 1)], axis=None)
    paper = float(sample[int(0.95 * sample.size)])
    lid = min(float(np.sort(side)[int(_WHOLE_SIDE * side.size)]) for side in _sides(tone))
    depth = paper - lid
    if depth <= _LEAST_DEPTH * (paper - float(sample[0])):
        return None
    dark = cv2.medianBlur(tone, 3) < lid + depth / 2
    count, regions = cv2.connectedComponents(_outside_hull(~dark))
    border, kept = np.zeros((2, *tone.shape), bool)
    for label in range(1, count):
        region = regions == label
        if max(side.mean() for side in _sides(region)) >= _WHOLE_SIDE and _is_sharp(region, tone, depth):
            marks = _content(region, tone < lid + depth / 2, cells, depth)
            if marks is not None:
                border |= region
                kept |= marks
    if not border.any():
        return None
    solid = grown(~grown(~(dark | border), 1), 1)
    border |= solid & grown(border, int(_RAGGED * min(tone.shape)))
    return grown(border, 1) & ~grown(kept, _EDGE_CELLS)
