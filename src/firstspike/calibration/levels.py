"""Where the background lies and how far the foreground stands from it."""

import cv2
import numpy as np

from firstspike.calibration.survey import LEVELS, Survey

# Pages and fields are mostly background, and two-phase materials are at least this much of each phase.
_BACKGROUND_SHARE = 0.15
_FOREGROUND_SHARE = 0.998  # above the odd blot, within the ink of a sparsely written page
_QUIET_SHARE = 0.2  # even dense print leaves this many cells without an edge
_NOISE_SPANS = 1.5  # quiet cells range over about two sigma, so bare noise stays within a third of the span
# Deep inside a solid, the network has only the level to go by. So shading must stay well below the span.
_SHADING_SPANS = 2.5
_BLOCK = 4  # cells; three such blocks are wider than a stroke, and narrower than the edge of a shadow
_EDGE = 0.7  # of the ground's rise, within three blocks
_BORDER_SPANS = 4  # the depth of a cleared border, at most; the network looks into it
_LONE = 8  # times all the rest of the picture
_MARKED = 6  # times the ground's usual step; Gaussian grain stays below 3
_LEAST_MARKED, _USUAL_EDGE = 64, 0.75  # cells, as around two nuclei; the speck may hold a quarter of them
_DWARFED, _FAINT_SPANS = 12, 3  # the network is trained on objects down to a tenth of the span
_MOST_CELLS = 40_000  # enough for these quantiles


def _sample(cells: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    stride = int(np.sqrt(cells.size / _MOST_CELLS)) | 1  # odd, so that it is out of step with JPEG blocks
    if inside is None:
        return cells[::stride, ::stride].ravel()
    return cells[inside][:: stride * stride]


def quantiles(values: np.ndarray, *shares: float) -> list[int]:
    """Of 16-bit levels. NumPy selects with SIMD only in 32 bits, and only one rank at a time."""
    wide = values.astype(np.int32)
    return [int(np.partition(wide, rank)[rank]) for rank in (round(one * (wide.size - 1)) for one in shares)]


def _shading(tone: np.ndarray, inside: np.ndarray | None, level: int) -> float:
    """How far the ground rises above `level` without crossing an edge, or 0 if it has an edge."""
    block = max(min(_BLOCK, min(tone.shape) // 8), 1)  # a small picture still needs a few
    size = [length // block for length in tone.shape[::-1]]
    if min(size) < 3:
        return 0.0
    whole = np.s_[: size[1] * block, : size[0] * block]
    field, blocks = np.ones((3, 3), np.uint8), cv2.resize(tone[whole], size, interpolation=cv2.INTER_AREA)
    ground = cv2.erode(blocks, field).clip(level)  # without strokes, and without holes and white margins
    steps = cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, field)
    within = (
        np.ones(ground.shape, bool)
        if inside is None
        else cv2.erode(inside[whole][::block, ::block].astype(np.uint8), field) > 0
    )
    rise = int(ground.max(where=within, initial=level)) - level
    return float(rise) if steps.max(where=within, initial=0) < _EDGE * rise else 0.0


def _outshone(cells: Survey, peak: int) -> float:
    """The most span that keeps a few faint objects beside a speck that dwarfs them, or else infinity."""
    edges = cv2.morphologyEx(cells.mean, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    ranges = cells.high - cells.low
    rounding = int(ranges.min(where=ranges > 0, initial=LEVELS - 1))
    marked = edges[edges > _MARKED * max(quantiles(_sample(edges, None), 0.5)[0], rounding)]
    if marked.size < _LEAST_MARKED:
        return np.inf
    (usual,) = quantiles(marked, _USUAL_EDGE)
    return _FAINT_SPANS * usual if peak > _DWARFED * usual else np.inf


def measure_levels(cells: Survey, bright: bool, inside: np.ndarray | None = None) -> tuple[float, float]:
    """The background's pixel value, and the distance from it to strong foreground, over `inside`."""
    tone = cells.mean if bright else ~cells.mean
    (noise,) = quantiles(_sample(cells.high, inside) - _sample(cells.low, inside), _QUIET_SHARE)
    shares = 1 - _FOREGROUND_SHARE, _BACKGROUND_SHARE, _FOREGROUND_SHARE
    floor, level, strong = quantiles(_sample(tone, inside), *shares)
    top = np.unravel_index(np.argmax(tone if inside is None else tone * inside), tone.shape)
    peak = int(tone[top]) - level
    spans = [
        peak / 2,
        (int(tone.max()) - level) / _BORDER_SPANS,
    ]  # the first is for a page with a single word
    if peak > _LONE * (strong - level):  # a dot may not fill its cell
        dot = int(cells.high[top] if bright else ~cells.low[top]) - level
        spans = [min(max(*spans, dot), _outshone(cells, peak))]
    spans += [
        strong - level,
        level - floor,  # keeps a small bright page in range
        _NOISE_SPANS * noise,
        _SHADING_SPANS * _shading(tone, inside, level),
    ]
    return cells.value(level if bright else LEVELS - 1 - level), max(*spans, 1) * cells.step
