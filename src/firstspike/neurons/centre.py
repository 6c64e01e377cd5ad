"""The adaptive network's fixed centre neurons, at full resolution.

A spike is stored as the number of clock ticks by which it leads the end of its layer's window, so a
stronger stimulus is a larger number. Layers of one strip share an array of shape
(LAYERS, rows + 2 MARGIN, columns + 2 MARGIN). Kernels walk it flat, through slices that start at 0,
because that is the only form that LLVM vectorises.
"""

import numpy as np

from firstspike.neurons.coding import code
from firstspike.neurons.jit import inline, kernel

RAW, FINE, SOFT = range(3)
LAYERS = 3
MARGIN = 4  # rank neurons reach 1 px, the soft neuron 1 more, and the output neuron 2 more

LAST_TICK = 4095  # 12 bits, so that a sum over 16 inputs fits in 16 bits
BACKGROUND_TICK = 1024  # leaves one span below the background and three above it
SPAN_TICKS = 1024
_STRIP_PIXELS = 300_000  # stays in cache; smaller strips lose more to their margins and to the GIL


@inline
def _sorted(a: int, b: int, c: int) -> tuple[int, int, int]:
    low, high = min(a, b), max(a, b)
    return min(low, c), max(low, min(high, c)), max(high, c)


@inline
def _triple(flat: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return flat[start:], flat[start + 1 :], flat[start + 2 :]


@kernel
def fire_rank_neurons(layers: np.ndarray) -> None:
    """FINE fires with its own pixel, but no earlier than the 3rd of its 9 inputs and no later than the 7th.

    A line of one pixel puts three spikes in the field and passes FINE. Impulses come alone or in pairs.
    """
    pitch, raw = layers.shape[2], layers[RAW].reshape(-1)
    (a, b, c), (d, e, f), (g, h, i) = _triple(raw, 0), _triple(raw, pitch), _triple(raw, 2 * pitch)
    fine = layers[FINE].reshape(-1)[pitch + 1 :]
    for x in range(i.size):
        p0, p1, p2 = _sorted(a[x], b[x], c[x])
        q0, q1, q2 = _sorted(d[x], e[x], f[x])
        r0, r1, r2 = _sorted(g[x], h[x], i[x])
        # With rows and columns both sorted, each rank can stand in only a few places.
        _, m01, m02 = _sorted(p0, q0, r0)
        m10, _, m12 = _sorted(p1, q1, r1)
        m20, m21, _ = _sorted(p2, q2, r2)
        fine[x] = min(max(e[x], min(max(m01, m10), m02, m20)), max(min(m12, m21), m02, m20))


@kernel
def fire_soft_neurons(layers: np.ndarray) -> None:
    """SOFT is a ramp neuron with binomial weights on the 3 x 3 FINE neurons around it."""
    pitch, fine = layers.shape[2], layers[FINE].reshape(-1)
    (a, b, c), (d, e, f), (g, h, i) = _triple(fine, 0), _triple(fine, pitch), _triple(fine, 2 * pitch)
    soft = layers[SOFT].reshape(-1)[pitch + 1 :]
    for x in range(i.size):
        corners, sides = np.uint16(a[x] + c[x] + g[x] + i[x]), np.uint16(b[x] + d[x] + f[x] + h[x])
        total = np.uint16(corners + np.uint16(2 * sides) + np.uint16(4 * e[x]) + np.uint16(8))
        soft[x] = total >> np.uint16(4)


def strip_rows(columns: int) -> int:
    return max(_STRIP_PIXELS // (columns * 4), 4) * 4  # whole cells


def empty_layers(rows: int, columns: int) -> np.ndarray:
    return np.empty((LAYERS, rows + 2 * MARGIN, columns + 2 * MARGIN), np.uint16)


def fire_input(image: np.ndarray, top: int, level: float, span: float, raw: np.ndarray) -> None:
    """Fill `raw` for the strip of `image` from row `top`. `span` is negative for a dark foreground."""
    code(
        image, top - MARGIN, -MARGIN, level, SPAN_TICKS / span, float(BACKGROUND_TICK), float(LAST_TICK), raw
    )


def fire_centre(image: np.ndarray, top: int, level: float, span: float, layers: np.ndarray) -> None:
    fire_input(image, top, level, span, layers[RAW])
    fire_rank_neurons(layers)
    fire_soft_neurons(layers)
