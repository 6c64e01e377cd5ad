"""Pooling neurons on the coarse grid, and the coding of what they report for the surround."""

import numpy as np

from firstspike.neurons.centre import BACKGROUND_TICK, FINE, MARGIN, RAW, SOFT, SPAN_TICKS
from firstspike.neurons.coding import REST_TICK, TICKS_PER_UNIT
from firstspike.neurons.jit import inline, kernel

CELL = 4  # pixels per side; the kernels below are unrolled for it

TOTAL, SOFT_MAX, SOFT_MIN, FINE_MAX, FINE_MIN, IMPULSES, GRAIN, ACROSS, DOWN, FALLING, RISING = range(11)
POOLS = 11

FEATURES = 16
# The surround's neurons each see a patch of 2 x 2 cells side by side, in reading order. That gives its
# integer convolutions the 64 channels at which they run at full speed.
PATCH = 2 * CELL
GREY_INPUTS = 4 * FEATURES
PATCH_INPUTS = GREY_INPUTS + 16  # the rest are those of `context`
_WORDS = PATCH_INPUTS // 8
_AT_REST = np.uint64(0x8080808080808080)
# Contrasts are divided by the local range plus this. Below about 1.5% of the span, the steps of an
# 8-bit image would pass for edges.
RANGE_FLOOR = 16


@inline
def _four_rows(flat: np.ndarray, start: int, pitch: int) -> tuple[np.ndarray, ...]:
    return flat[start:], flat[start + pitch :], flat[start + 2 * pitch :], flat[start + 3 * pitch :]


@inline
def _gap(a: int, b: int) -> np.uint16:
    return np.uint16(max(a, b) - min(a, b))


@kernel
def _pool_extremes(
    flat: np.ndarray, start: int, pitch: int, work: np.ndarray, first: np.ndarray, last: np.ndarray
) -> None:
    a, b, c, d = _four_rows(flat, start, pitch)
    high, low = work[0], work[1]
    for x in range(high.size):
        high[x] = max(max(a[x], b[x]), max(c[x], d[x]))
        low[x] = min(min(a[x], b[x]), min(c[x], d[x]))
    for x in range(first.size):
        first[x] = max(max(high[4 * x], high[4 * x + 1]), max(high[4 * x + 2], high[4 * x + 3]))
        last[x] = min(min(low[4 * x], low[4 * x + 1]), min(low[4 * x + 2], low[4 * x + 3]))


@kernel
def _pool_gaps(one: np.ndarray, other: np.ndarray, pitch: int, work: np.ndarray, out: np.ndarray) -> None:
    (a, b, c, d), (e, f, g, h) = _four_rows(one, 0, pitch), _four_rows(other, 0, pitch)
    for x in range(work.size):
        work[x] = _gap(a[x], e[x]) + _gap(b[x], f[x]) + _gap(c[x], g[x]) + _gap(d[x], h[x])
    for x in range(out.size):
        out[x] = work[4 * x] + work[4 * x + 1] + work[4 * x + 2] + work[4 * x + 3]


@kernel
def pool(layers: np.ndarray, out: np.ndarray) -> None:
    """Fill `out[cell row, pool, cell column]` with sums, extremes and summed absolute differences."""
    pitch = layers.shape[2]
    raw, fine, soft = layers[RAW].reshape(-1), layers[FINE].reshape(-1), layers[SOFT].reshape(-1)
    work = np.empty((2, CELL * out.shape[2]), np.uint16)
    silence = np.zeros(CELL * pitch, np.uint16)
    for row in range(out.shape[0]):
        at, pools, line = (MARGIN + CELL * row) * pitch + MARGIN, out[row], work[0]
        _pool_extremes(soft, at, pitch, work, pools[SOFT_MAX], pools[SOFT_MIN])
        _pool_extremes(fine, at, pitch, work, pools[FINE_MAX], pools[FINE_MIN])
        _pool_gaps(soft[at:], silence, pitch, line, pools[TOTAL])
        _pool_gaps(raw[at:], fine[at:], pitch, line, pools[IMPULSES])
        _pool_gaps(fine[at:], soft[at:], pitch, line, pools[GRAIN])
        for index, step in enumerate((1, pitch, pitch + 1, pitch - 1)):
            _pool_gaps(soft[at - step :], soft[at + step :], pitch, line, pools[ACROSS + index])


@kernel
def survey_cells(layers: np.ndarray, first: int, out: np.ndarray) -> None:
    """From row `first` of its three grids, fill `out` with the mean, maximum and minimum of FINE."""
    pitch, fine = layers.shape[2], layers[FINE].reshape(-1)
    work = np.empty((2, CELL * out.shape[2]), np.uint16)
    sums = np.empty(CELL * out.shape[2], np.uint32)
    for row in range(first, min(first + (layers.shape[1] - 2 * MARGIN) // CELL, out.shape[1])):
        at, means = (MARGIN + CELL * (row - first)) * pitch + MARGIN, out[0, row]
        _pool_extremes(fine, at, pitch, work, out[1, row], out[2, row])
        a, b, c, d = _four_rows(fine, at, pitch)
        for x in range(sums.size):
            sums[x] = a[x] + b[x] + c[x] + d[x]
        for x in range(means.size):
            total = np.uint32(sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3])
            means[x] = np.uint32(total + 7 + ((total >> 4) & 1)) >> 4  # ties to even, as for the negative


@inline
def _tick(value: np.float32, gain: float, rest: float) -> np.uint32:
    tick = value * np.float32(gain * TICKS_PER_UNIT) + np.float32(REST_TICK + 0.5 - rest * TICKS_PER_UNIT)
    return np.uint32(np.int32(min(max(tick, np.float32(0)), np.float32(255))))


@inline
def _pack(a: np.uint32, b: np.uint32, c: np.uint32, d: np.uint32) -> np.uint32:
    return a | b << 8 | c << 16 | d << 24


@kernel
def _neighbourhood(pools: np.ndarray, row: int, work: np.ndarray, out: np.ndarray) -> None:
    """The extremes of SOFT over the 3 x 3 cells around each cell of one row."""
    above, here, below = pools[max(row - 1, 0)], pools[row], pools[min(row + 1, pools.shape[0] - 1)]
    high, low = work[0], work[1]
    for x in range(out.shape[1]):
        high[x + 1] = max(above[SOFT_MAX, x], here[SOFT_MAX, x], below[SOFT_MAX, x])
        low[x + 1] = min(above[SOFT_MIN, x], here[SOFT_MIN, x], below[SOFT_MIN, x])
        work[2, x + 1] = here[TOTAL, x]
    for line in work:
        line[0], line[-1] = line[1], line[-2]
    for x in range(out.shape[1]):
        out[0, x] = max(high[x], high[x + 1], high[x + 2])
        out[1, x] = min(low[x], low[x + 1], low[x + 2])


@kernel
def _join_rows(upper: np.ndarray, lower: np.ndarray, patches: np.ndarray) -> None:
    """The words of two rows of cells, as a row of patches whose context is at rest."""
    u = np.uint64
    for x in range(upper.size // 4):
        a, b, c, d = upper[u(4 * x)], upper[u(4 * x + 1)], upper[u(4 * x + 2)], upper[u(4 * x + 3)]
        e, f, g, h = lower[u(4 * x)], lower[u(4 * x + 1)], lower[u(4 * x + 2)], lower[u(4 * x + 3)]
        if (
            _WORDS * x >= patches.size
        ):  # never. An exit keeps LLVM from scattering, which is ten times slower.
            return
        for word, value in enumerate((a, b, c, d, e, f, g, h, _AT_REST, _AT_REST)):
            patches[u(_WORDS * x + word)] = value


@kernel
def code_features(pools: np.ndarray, words: np.ndarray, bounds: np.ndarray) -> None:
    """Code each cell's pools as 16 spike times, eight to a word of its patch, and keep its local `bounds`.

    All but the range itself and three codings of the level are relative to the local range, so
    pale ink looks like black ink. The gains and resting values only bring each feature
    near mean 0 and spread 1.
    """
    rows, _, columns = pools.shape
    work = np.empty((3, columns + 2), np.uint16)
    f, lines = np.float32, np.empty((2, 4 * columns), np.uint32)
    upper, lower = lines[0].view(np.uint64), lines[1].view(np.uint64)
    for row in range(rows):
        _neighbourhood(pools, row, work, bounds[row])
        cell, totals, out = pools[row], work[2], lines[row % 2]
        above, below = pools[max(row - 1, 0), TOTAL], pools[min(row + 1, rows - 1), TOTAL]
        highs, lows = bounds[row, 0], bounds[row, 1]
        for x in range(columns):
            mean = f(cell[TOTAL, x]) * f(1 / CELL**2)
            level = (mean - f(BACKGROUND_TICK)) * f(1 / SPAN_TICKS)
            extent = f(highs[x]) - f(lows[x]) + f(RANGE_FLOOR)
            unit = f(1) / extent
            high, low, impulses = f(cell[SOFT_MAX, x]), f(cell[SOFT_MIN, x]), f(cell[IMPULSES, x])
            across, down = f(cell[ACROSS, x]), f(cell[DOWN, x])
            out[4 * x] = _pack(
                _tick(level, 2.5, 1.0),
                _tick(level / (abs(level) + f(0.2)), 3.0, 1.0),
                _tick(np.sqrt(np.sqrt(extent * f(1 / SPAN_TICKS))), 5.0, 3.5),
                _tick((mean - f(lows[x])) * unit, 5.0, 2.0),
            )
            out[4 * x + 1] = _pack(
                _tick((high - mean) * unit, 7.0, 1.25),
                _tick((mean - low) * unit, 7.0, 1.25),
                _tick((f(cell[FINE_MAX, x]) - high) * unit, 5.0, 0.5),
                _tick((low - f(cell[FINE_MIN, x])) * unit, 5.0, 0.5),
            )
            out[4 * x + 2] = _pack(
                _tick(impulses / (impulses + extent), 4.0, 1.5),
                _tick(f(cell[GRAIN, x]) * unit, 0.7, 1.0),
                _tick(level / (abs(level) + f(0.04)), 2.0, 0.75),
                _tick((across + down) * unit, 0.375, 1.5),
            )
            out[4 * x + 3] = _pack(
                _tick((across - down) * unit, 0.5, 0.0),
                _tick((f(cell[FALLING, x]) - f(cell[RISING, x])) * unit, 0.375, 0.0),
                _tick((f(totals[x + 2]) - f(totals[x])) * unit, 0.1875, 0.0),
                _tick((f(below[x]) - f(above[x])) * unit, 0.1875, 0.0),
            )
        if row % 2:
            _join_rows(upper, lower, words[row // 2])


def features_of(pools: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The surround's input, PATCH_INPUTS ticks per patch, and the local bounds as (cell row, 2, column)."""
    rows, _, columns = pools.shape
    features = np.empty((rows // 2, columns // 2 * PATCH_INPUTS), np.uint8)
    bounds = np.empty((rows, 2, columns), np.uint16)
    code_features(pools, features.view(np.uint64), bounds)
    return features.reshape(rows // 2, columns // 2, PATCH_INPUTS), bounds
