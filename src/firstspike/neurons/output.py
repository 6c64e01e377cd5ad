"""The adaptive network's output neurons, whose weights and deadline the surround sets."""

import numpy as np

from firstspike.neurons.cells import CELL, RANGE_FLOOR
from firstspike.neurons.centre import FINE, MARGIN, RAW, SOFT
from firstspike.neurons.coding import REST_TICK, TICKS_PER_UNIT
from firstspike.neurons.jit import inline, kernel

SYNAPSES = ("deadline", "soft", "fine", "raw", "broad", "upright", "slanted")
GAINS = len(SYNAPSES)
PATCH_OUTPUTS = 4 * 8  # 8 bytes per cell, of which the last is the weight of the colour synapse
# What one unit of the surround's output is worth, in log odds of foreground: up to 16 for the deadline,
# and up to 64 per local range for a synapse, which is a step within a tenth of a pixel on a sharp edge.
GAIN_SCALES = np.array([4.0] + [16.0] * (GAINS - 1), np.float32)
# SOFT always excites, so there is always a deadline. RAW can be shut off exactly, so impulses stay out.
GAIN_FLOORS = np.array([-64.0, 0.5, -64.0, 0.0] + [-64.0] * (GAINS - 4), np.float32)

GRADE_LEADS = (-3.0, -1.0, 0.0, 1.0, 3.0)  # a chance of foreground of 5, 27, 50, 73 and 95%
FOREGROUND, SURE = 3, 5  # grades
WINDOW_MS = 15.0  # the output layer's window, as long as the published network's

_REACH = 2  # pixels between the SOFT neurons that an output neuron listens to
_RUN_CELLS = 128  # columns of cells at a time, whose gains fit the level 1 cache
_LINE = CELL * _RUN_CELLS + 16
_PITCH = 1040  # a constant distance between rows shows LLVM that they do not overlap


@kernel
def decode_gains(words: np.ndarray, first: int, shift: float, out: np.ndarray) -> None:
    """Turn the surround's spike times, two words per cell, into `out[row - first, gain, column]`."""
    packed = np.empty((2, out.shape[2]), np.uint32)
    low, high = packed[0], packed[1]
    for row in range(out.shape[0]):
        patches = words[(first + row) // 2, 4 * ((first + row) % 2) :]
        for x in range(low.size // 2):
            low[2 * x], low[2 * x + 1] = patches[8 * x], patches[8 * x + 2]
            high[2 * x], high[2 * x + 1] = patches[8 * x + 1], patches[8 * x + 3]
        for gain in range(GAINS):
            target, bits, floor = out[row, gain], np.uint32(8 * (gain % 4) & 31), GAIN_FLOORS[gain]
            source = packed[gain // 4]
            step = np.float32(GAIN_SCALES[gain] / TICKS_PER_UNIT)
            offset = np.float32((shift if gain == 0 else 0.0) - REST_TICK * step)
            for x in range(target.size):
                target[x] = max(np.float32(np.uint8(source[x] >> bits)) * step + offset, floor)


@kernel
def control_gains(gains: np.ndarray, bounds: np.ndarray) -> None:
    """Rescale `gains` in place from units of the local range, about its middle, to ticks."""
    units = np.empty(gains.shape[2], np.float32)
    for row in range(gains.shape[0]):
        highs, lows, cell = bounds[row, 0], bounds[row, 1], gains[row]
        for x in range(highs.size):
            high, low = np.float32(highs[x]), np.float32(lows[x])
            units[x] = np.float32(1) / (high - low + np.float32(RANGE_FLOOR))
            cell[0, x] -= cell[1, x] * units[x] * np.float32(0.5) * (high + low)
        for gain in range(1, GAINS):
            line = cell[gain]
            for x in range(units.size):
                line[x] *= units[x]


@kernel
def _widen(cells: np.ndarray, start: int, ends: np.ndarray, out: np.ndarray) -> None:
    """Interpolate a run of cells to pixel columns. A cell's centre lies between its pixels 1 and 2."""
    f, columns = np.float32, cells.shape[1]
    for gain in range(GAINS):
        source, line = cells[gain, max(start - 1, 0) :], out[gain * _LINE :]
        if start == 0 or start + _RUN_CELLS >= columns:  # beyond an edge, the last cell goes on
            own = cells[gain, start : start + _RUN_CELLS + 1]
            ends[0], ends[own.size + 1] = source[0], own[-1]
            for x in range(own.size):
                ends[x + 1] = own[x]
            source = ends
        for x in range(_RUN_CELLS):
            middle = source[x + 1]
            left, right = source[x] - middle, source[x + 2] - middle
            line[4 * x] = middle + f(0.375) * left
            line[4 * x + 1] = middle + f(0.125) * left
            line[4 * x + 2] = middle + f(0.125) * right
            line[4 * x + 3] = middle + f(0.375) * right


@inline
def _inputs(flat: np.ndarray, place: int, pitch: int, layer: int) -> tuple[np.float32, ...]:
    """What each of SYNAPSES carries, in ticks, at one place of flattened layers that are `layer` apart."""
    u, s, f = np.uint64, np.int16, np.float32
    here, across, down = u(place) + u(SOFT * layer), u(_REACH), u(_REACH * pitch)
    raw, fine, soft = flat[u(place) + u(RAW * layer)], flat[u(place) + u(FINE * layer)], flat[here]
    level, plumb = s(flat[here - across] + flat[here + across]), s(flat[here - down] + flat[here + down])
    falling = s(flat[here - down - across] + flat[here + down + across])
    rising = s(flat[here - down + across] + flat[here + down - across])
    return (
        f(1),
        f(s(soft)),
        f(s(fine - soft)),
        f(s(raw - fine)),
        f(s(s(level + plumb) + s(falling + rising) - s(8 * soft))) * f(0.125),
        f(s(plumb - level)) * f(0.25),
        f(s(falling - rising)) * f(0.25),
    )


@kernel
def fire_output(layers: np.ndarray, gains: np.ndarray, first: int, out: np.ndarray) -> None:
    """How far each output neuron fires ahead of its deadline, in log odds of foreground.

    The strip in `layers` starts at row `first` of `gains`; rows beyond it are used where they exist.
    """
    flat, pitch, layer = layers.reshape(-1), layers.shape[2], layers[0].size
    spare = np.empty(2 * GAINS * _LINE + 16, np.float32)
    upper = spare[
        -np.int64(spare.ctypes.data) % 64 // 4 :
    ]  # on a cache line, so that no vector straddles two
    lower = upper[GAINS * _LINE :]
    ends = np.zeros(_RUN_CELLS + 3, np.float32)
    for left in range(0, out.shape[1], CELL * _RUN_CELLS):
        _widen(gains[max(first - 1, 0)], left // CELL, ends, upper)
        _widen(gains[first], left // CELL, ends, lower)
        for y in range(out.shape[0]):
            if y % CELL == CELL // 2:
                upper, lower = lower, upper
                _widen(gains[min(first + y // CELL + 1, gains.shape[0] - 1)], left // CELL, ends, lower)
            share = np.float32(((y + CELL // 2) % CELL + 0.5) / CELL)
            start, lead = (y + MARGIN) * pitch + MARGIN + left, out[y, left : left + CELL * _RUN_CELLS]
            for x in range(lead.size):
                inputs, total = _inputs(flat, start + x, pitch, layer), np.float32(0)
                for gain in range(GAINS):
                    above, below = upper[gain * _LINE + x], lower[gain * _LINE + x]
                    total += (above + share * (below - above)) * inputs[gain]
                lead[x] = total


@kernel
def weigh_inputs(layers: np.ndarray, error: np.ndarray, out: np.ndarray) -> None:
    """The transpose of `fire_output`: add each pixel's `error` times its inputs to the cells it uses."""
    rows, _, columns = out.shape
    if CELL * columns + CELL > _PITCH:
        raise ValueError("the crop is too wide to train on")
    wide = np.zeros(GAINS * _PITCH, np.float32)
    f, flat, pitch, layer = np.float32, layers.reshape(-1), layers.shape[2], layers[0].size
    for y in range(error.shape[0]):
        start, errors = (y + MARGIN) * pitch + MARGIN, error[y]
        for x in range(errors.size):
            inputs = _inputs(flat, start + x, pitch, layer)
            for gain in range(GAINS):
                wide[gain * _PITCH + x + 2] = errors[x] * inputs[gain]
        row, share = (y - CELL // 2) // CELL, f(((y + CELL // 2) % CELL + 0.5) / CELL)
        for gain in range(GAINS):
            w = wide[gain * _PITCH : gain * _PITCH + CELL * columns + CELL]
            upper, lower = out[max(row, 0), gain], out[min(row + 1, rows - 1), gain]
            w[0], w[1], w[-2], w[-1] = w[3], w[2], w[-3], w[-4]
            for x in range(columns):
                near = f(0.875) * (w[4 * x + 3] + w[4 * x + 4]) + f(0.625) * (w[4 * x + 2] + w[4 * x + 5])
                far = f(0.375) * (w[4 * x + 1] + w[4 * x + 6]) + f(0.125) * (w[4 * x] + w[4 * x + 7])
                upper[x] += (f(1) - share) * (near + far)
                lower[x] += share * (near + far)


@kernel
def grade(lead: np.ndarray, out: np.ndarray) -> None:
    """How many of GRADE_LEADS each output neuron beats. From FOREGROUND up, it fires by its deadline."""
    f = np.float32
    for y in range(out.shape[0]):
        leads, grades = lead[y], out[y]
        for x in range(grades.size):
            below = np.int32(leads[x] > f(GRADE_LEADS[0])) + np.int32(leads[x] > f(GRADE_LEADS[1]))
            above = np.int32(leads[x] > f(GRADE_LEADS[3])) + np.int32(leads[x] > f(GRADE_LEADS[4]))
            grades[x] = np.int32(below + np.int32(leads[x] > 0)) + np.int32(above)
