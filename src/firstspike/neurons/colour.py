"""Colour as the networks see it: blue and red minus grey. This is ordinary arithmetic."""

import numpy as np

from firstspike.neurons.jit import kernel

LUMA = np.array([0.299, 0.587, 0.114])  # Rec. 601
_MOST = 64.0  # spans; it keeps the sums over saturated or no-data pixels finite


@kernel
def _pool_chroma(rgb: np.ndarray, side: int, gain: float, out: np.ndarray) -> None:
    sums = np.empty(rgb.shape[1] * 3)
    for row in range(out.shape[0]):
        sums[:] = 0
        for y in range(row * side, (row + 1) * side):
            line = rgb[min(y, rgb.shape[0] - 1)].reshape(-1)
            for x in range(sums.size):
                sums[x] += line[x]
        for column in range(out.shape[1]):
            red = blue = 0.0
            for x in range(column * side, (column + 1) * side):
                at = 3 * min(x, rgb.shape[1] - 1)
                red += sums[at] - sums[at + 1]  # about green, so that grey gives exactly 0
                blue += sums[at + 2] - sums[at + 1]
            grey = LUMA[0] * red + LUMA[2] * blue
            out[row, column, 0] = min(max((blue - grey) * gain, -_MOST), _MOST)
            out[row, column, 1] = min(max((red - grey) * gain, -_MOST), _MOST)


def chroma_of(rgb: np.ndarray, side: int, span: float) -> np.ndarray:
    """The float32 mean chroma of each square of `side` pixels, in spans. The negative has the opposite."""
    rgb = np.ascontiguousarray(rgb).view()
    if rgb.dtype.kind == "f" and not np.isfinite(rgb).all():
        rgb = np.where(np.isfinite(rgb).all(2, keepdims=True), rgb, 0)
    rgb.flags.writeable = False  # so that Numba compiles one version
    out = np.empty((-(-rgb.shape[0] // side), -(-rgb.shape[1] // side), 2), np.float32)
    _pool_chroma(rgb, side, 1 / span / side**2, out)
    return out
