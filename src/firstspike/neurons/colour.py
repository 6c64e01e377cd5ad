"""Colour as the networks see it: blue and red minus grey. This is ordinary arithmetic."""

from typing import Any

import numpy as np

from firstspike.neurons.jit import inline, kernel

LUMA = np.array([0.299, 0.587, 0.114])  # Rec. 601
_MOST = 64.0  # spans; it keeps the sums over saturated or no-data pixels finite


@inline
def _pool_rows(rgb: np.ndarray, side: int, gain: Any, sums: np.ndarray, out: np.ndarray) -> None:
    real, width = type(gain), rgb.shape[1]
    reds, blues, most = sums[0], sums[1], real(_MOST)
    for row in range(out.shape[0]):
        sums[:] = 0
        for y in range(row * side, (row + 1) * side):
            line = rgb[min(y, rgb.shape[0] - 1)].reshape(-1)
            for x in range(width):  # about green, so that grey gives exactly 0
                reds[x] += real(line[3 * x]) - real(line[3 * x + 1])
                blues[x] += real(line[3 * x + 2]) - real(line[3 * x + 1])
        for x in range(width, reds.size):
            reds[x], blues[x] = reds[width - 1], blues[width - 1]
        count, pairs = reds.size, out[row].reshape(-1)
        while count > out.shape[1]:
            count //= 2
            for channel in range(2):
                whole, half = sums[channel], sums[2]
                for x in range(count):
                    half[x] = whole[2 * x] + whole[2 * x + 1]
                for x in range(count):
                    whole[x] = half[x]
        for x in range(count):
            grey = real(LUMA[0]) * reds[x] + real(LUMA[2]) * blues[x]
            pairs[2 * x] = min(max((blues[x] - grey) * gain, -most), most)
            pairs[2 * x + 1] = min(max((reds[x] - grey) * gain, -most), most)


@kernel
def _pool_chroma(rgb: np.ndarray, side: int, gain: float, out: np.ndarray) -> None:
    shape = 3, side * out.shape[1]
    if rgb.itemsize == 1:  # float32 is precise enough, and twice as fast
        _pool_rows(rgb, side, np.float32(gain), np.empty(shape, np.float32), out)
    else:
        _pool_rows(rgb, side, gain, np.empty(shape), out)


def chroma_of(rgb: np.ndarray, side: int, span: float) -> np.ndarray:
    """The float32 mean chroma of squares whose `side` is a power of two, in spans."""
    rgb = np.ascontiguousarray(rgb).view()
    if rgb.dtype.kind == "f" and not np.isfinite(rgb).all():
        rgb = np.where(np.isfinite(rgb).all(2, keepdims=True), rgb, 0)
    rgb.flags.writeable = False  # so that Numba compiles one version
    out = np.empty((-(-rgb.shape[0] // side), -(-rgb.shape[1] // side), 2), np.float32)
    _pool_chroma(rgb, side, 1 / span / side**2, out)
    return out
