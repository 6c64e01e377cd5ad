"""Choosing what the first look sees of a plane. This is ordinary arithmetic."""

from collections.abc import Iterator

import cv2
import numpy as np

from firstspike.calibration.survey import LEVELS, Survey
from firstspike.neurons.cells import CELL
from firstspike.neurons.colour import chroma_of
from firstspike.neurons.look import MINIATURE, VIEW, View
from firstspike.neurons.objects import fire_input
from firstspike.neurons.resampling import mirrored_to, pooled
from firstspike.pixels import frozen

_RANKS = (1.0, 0.93, 0.65)  # how busy the middle of each view is, as a quantile: content may be rare
_SQUARE = 16  # pixels of a level over which that is measured
_CHROMA_SAMPLES = 2 * MINIATURE


def _tone(levels: np.ndarray) -> np.ndarray:
    return (levels.astype(np.float32) - np.float32(LEVELS / 2)) * np.float32(1 / LEVELS)


def _windows(
    change: np.ndarray, square: int, shape: tuple[int, ...], side: int
) -> Iterator[tuple[slice, ...]]:
    """Windows of `side` pixels around busy places. `change` covers `shape`, and is pooled in squares."""
    energy = pooled(np.square(change), square)
    order = np.argsort(energy, axis=None, kind="stable")
    corners: dict[tuple[int, ...], None] = {}
    for rank in _RANKS:
        middle = (
            np.array(np.unravel_index(order[round(rank * (order.size - 1))], energy.shape)) + 0.5
        ) * square
        corner = (middle * shape / change.shape - side / 2).clip(0, np.maximum(np.array(shape) - side, 0))
        corners[tuple(corner.astype(int))] = None
    return (tuple(slice(at, at + side) for at in corner) for corner in corners)


def views_of(pixels: np.ndarray, cells: Survey, finest: int = 0) -> list[View]:
    """A few views of each level of the pyramid from `finest` up, with their levels."""
    views: list[tuple[np.ndarray, float]] = []
    change, quarter = (cells.high - cells.low).astype(np.float32), LEVELS // 4
    for level in range(finest, 2):
        step = 2**level
        for window in _windows(change, _SQUARE * step // CELL, pixels.shape, VIEW * step):
            tone = fire_input(frozen(pixels[window]), cells.value(quarter), quarter * cells.step)
            views.append((pooled(tone, step) / 4 - 0.25, level))
    tone, level = _tone(cells.mean), 2
    while True:
        if level >= finest:
            change = tone - cv2.blur(tone, (7, 7))
            views += [(tone[window], level) for window in _windows(change, _SQUARE, tone.shape, VIEW)]
        if max(tone.shape) <= VIEW:
            return [View(mirrored_to(view, (VIEW, VIEW)), at) for view, at in views]
        tone, level = pooled(tone, 2), level + 1


def _extreme(levels: np.ndarray, pick: np.ufunc) -> np.ndarray:
    """The maximum or minimum under each pixel of the miniature."""
    for axis, length in enumerate(levels.shape):
        levels = pick.reduceat(levels, np.arange(MINIATURE) * length // MINIATURE, axis)
    return _tone(levels)


def miniature_of(cells: Survey, rgb: np.ndarray | None) -> np.ndarray:
    """The plane squeezed into a square. `rgb` covers it at any resolution."""
    size, chroma = (MINIATURE, MINIATURE), np.zeros((MINIATURE, MINIATURE, 2), np.float32)
    if rgb is not None:
        rows, columns = (
            ((np.arange(_CHROMA_SAMPLES) + 0.5) * n / _CHROMA_SAMPLES).astype(int) for n in rgb.shape[:2]
        )
        chroma = chroma_of(rgb[rows[:, None], columns], 2, LEVELS * cells.step)
    mean = cv2.resize(_tone(cells.mean), size, interpolation=cv2.INTER_AREA)
    high, low = (
        np.maximum(_extreme(cells.high, np.maximum), mean),
        np.minimum(_extreme(cells.low, np.minimum), mean),
    )
    return np.dstack([mean, high, low, chroma])
