"""The input layer of every model: a pixel becomes one spike time, in whole ticks of a clock."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from firstspike.neurons.jit import inline, kernel

REST_TICK = 128  # a signed value is a spike before or after the middle of a 256-tick window
TICKS_PER_UNIT = 32  # so the values of a learned network's inputs and outputs cover -4 to 4


@inline
def _mirror(index: int, size: int) -> int:
    if 0 <= index < size:
        return index
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index


@inline
def _code_row(pixels: np.ndarray, zero: Any, gain: Any, offset: Any, last: Any, ticks: np.ndarray) -> None:
    real = type(zero)
    for x in range(pixels.size):
        ticks[x] = np.int32(min(max((real(pixels[x]) - zero) * gain + offset, real(0)), last))


@kernel
def code(
    image: np.ndarray,
    top: int,
    left: int,
    zero: float,
    gain: float,
    offset: float,
    last: float,
    out: np.ndarray,
) -> None:
    """Code the window at (top, left) as `(pixel - zero) * gain + offset` ticks, mirrored at the edges."""
    height, width = image.shape
    start, stop = max(left, 0), min(left + out.shape[1], width)
    for y in range(out.shape[0]):
        row = out[y]
        pixels, ticks = image[_mirror(top + y, height), start:stop], row[start - left : stop - left]
        if image.itemsize == 1 and last < 2**16:  # float32 is precise enough, and twice as fast
            _code_row(
                pixels, np.float32(zero), np.float32(gain), np.float32(offset + 0.5), np.float32(last), ticks
            )
        else:
            _code_row(pixels, zero, gain, offset + 0.5, last, ticks)
        for x in range(start - left):
            row[x] = row[_mirror(left + x, width) - left]
        for x in range(stop - left, row.size):
            row[x] = row[_mirror(left + x, width) - left]


def spikes_of(channels: Sequence[np.ndarray]) -> np.ndarray:
    """Code float32 planes of values from -4 to 4 as (rows, columns, channels) ticks for a learned layer."""
    ticks = [cv2.addWeighted(one, TICKS_PER_UNIT, one, 0, REST_TICK, dtype=cv2.CV_8U) for one in channels]
    return np.asarray(cv2.merge(ticks) if len(ticks) > 1 else ticks[0]).reshape(*channels[0].shape[:2], -1)


def values_of(ticks: np.ndarray) -> np.ndarray:
    """The float32 values that a learned layer's input or output spikes carry."""
    return (ticks.astype(np.float32) - REST_TICK) * np.float32(1 / TICKS_PER_UNIT)


def runs(values: np.ndarray, side: int) -> np.ndarray:
    """Each run of `side` values as one item, because NumPy is slow to copy short runs."""
    size = side * values.itemsize
    return values.view(f"u{size}" if size in (2, 4, 8) else f"V{size}")


def folded(plane: np.ndarray, side: int) -> np.ndarray:
    """Put each square of `side` pixels side by side in the last axis, in reading order."""
    rows = runs(np.ascontiguousarray(plane), side).reshape(len(plane) // side, side, -1)
    squares = np.empty((len(rows), rows.shape[2], side), rows.dtype)
    for row in range(side):
        squares[..., row] = rows[:, row]
    return squares.view(plane.dtype)


def unfolded(squares: np.ndarray, side: int) -> np.ndarray:
    """The inverse of `folded`."""
    planes = np.ascontiguousarray(runs(squares, side).swapaxes(1, 2))
    return planes.view(squares.dtype).reshape(side * len(squares), -1)
