"""The input layer of every model: a pixel becomes one spike time, in whole ticks of a clock."""

from typing import Any

import numpy as np

from firstspike.neurons.jit import inline, kernel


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
