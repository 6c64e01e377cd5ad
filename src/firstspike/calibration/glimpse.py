"""Choosing what the first look sees of a plane. This is ordinary arithmetic."""

import cv2
import numpy as np

from firstspike.calibration.survey import LEVELS, Survey
from firstspike.neurons.colour import chroma_of
from firstspike.neurons.jit import kernel
from firstspike.neurons.look import MINIATURE, VIEW, View
from firstspike.neurons.objects import fire_input
from firstspike.neurons.resampling import mirrored_to, pooled
from firstspike.pixels import frozen

_RANKS = (1.0, 0.93, 0.65)  # how busy the middle of each view is, as a quantile: content may be rare
_SQUARE = 16  # pixels of a level over which that is measured
_CHROMA_SAMPLES = 2 * MINIATURE


def _tone(levels: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(levels, 1 / LEVELS, levels, 0, -0.5, dtype=cv2.CV_32F)


def _halved(plane: np.ndarray, times: int = 1) -> np.ndarray:
    """OpenCV halves several times in less time than it takes to pool larger squares."""
    return _halved(pooled(plane, 2), times - 1) if times else plane


def _windows(energy: np.ndarray, square: int, shape: tuple[int, ...], side: int) -> list[tuple[slice, ...]]:
    """Windows of `side` pixels around busy places. `energy` has a value per `square` pixels of `shape`."""
    flat, ranks = energy.ravel(), (round(share * (energy.size - 1)) for share in _RANKS)
    picks = np.unravel_index([np.argmax(flat == np.partition(flat, at)[at]) for at in ranks], energy.shape)
    corners = (np.transpose(picks) * square + (square - side) // 2).clip(
        0, np.maximum(np.array(shape) - side, 0)
    )
    return [
        np.s_[top : top + side, left : left + side]
        for top, left in dict.fromkeys(map(tuple, corners.tolist()))
    ]


def views_of(pixels: np.ndarray, cells: Survey, finest: int = 0) -> list[View]:
    """A few views of each level of the pyramid from `finest` up."""
    views: list[tuple[np.ndarray, float]] = []
    energy, quarter = _halved(np.square(cells.high - cells.low, dtype=np.float32)), LEVELS // 4
    for level in range(finest, 2):
        energy, step = _halved(energy), 2**level
        for window in _windows(energy, _SQUARE * step, pixels.shape, VIEW * step):
            tone = fire_input(frozen(pixels[window]), cells.value(quarter), quarter * cells.step)
            views.append((_halved(tone, level) / 4 - 0.25, level))
    tone, level = _tone(cells.mean), 2
    while True:
        if level >= finest:
            detail = cv2.blur(tone, (7, 7))
            detail -= tone
            energy = _halved(np.square(detail, detail), 4)
            views += [(tone[window], level) for window in _windows(energy, _SQUARE, tone.shape, VIEW)]
        if max(tone.shape) <= VIEW:
            return [View(mirrored_to(view, (VIEW, VIEW)), at) for view, at in views]
        tone, level = _halved(tone), level + 1


@kernel
def _pool_maximum(levels: np.ndarray, out: np.ndarray) -> None:
    """The maximum under each pixel of `out`."""
    rows, columns = levels.shape
    line = np.empty(columns, levels.dtype)
    for y in range(MINIATURE):
        first = y * rows // MINIATURE
        line[:] = 0
        for row in range(first, max((y + 1) * rows // MINIATURE, first + 1)):
            source = levels[row]
            for x in range(columns):
                line[x] = max(line[x], source[x])
        for x in range(MINIATURE):
            left = x * columns // MINIATURE
            out[y, x] = line[left]
            for column in range(left + 1, (x + 1) * columns // MINIATURE):
                out[y, x] = max(out[y, x], line[column])


def miniature_of(cells: Survey, rgb: np.ndarray | None) -> np.ndarray:
    """The plane squeezed into a square. `rgb` covers it at any resolution."""
    size, chroma = (MINIATURE, MINIATURE), np.zeros((MINIATURE, MINIATURE, 2), np.float32)
    if rgb is not None:
        rows, columns = (
            ((np.arange(_CHROMA_SAMPLES) + 0.5) * n / _CHROMA_SAMPLES).astype(int) for n in rgb.shape[:2]
        )
        chroma = chroma_of(rgb[rows[:, None], columns], 2, LEVELS * cells.step)
    tone, (high, low) = _tone(cells.mean), np.empty((2, *size), np.uint16)
    while min(tone.shape) >= 2 * MINIATURE:
        tone = _halved(tone)
    mean = cv2.resize(tone, size, interpolation=cv2.INTER_AREA)
    _pool_maximum(cells.high, high)
    _pool_maximum(~cells.low, low)
    return cv2.merge([mean, np.maximum(_tone(high), mean), np.minimum(_tone(~low), mean), chroma])
