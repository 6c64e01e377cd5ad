"""The published network's middle layer, compiled: leaky integrate-and-fire neurons.

Kernels take a strip of input ticks with a margin of half a field, in which places that send nothing
hold the dtype's largest value. They walk it flat, a block of neurons at a time. Each input becomes a
key with its tick in the high bits and its squared distance in the low ones, a sorting network puts
the keys in order of arrival, and the whole block integrates in step.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from firstspike.neurons.jit import inline, kernel

# Ticks from black to white. 8-bit and 16-bit grey values both fall on whole ticks, and a float32
# between 0 and 1 is precise enough to round to the same one.
FULL_TICKS = 65535 * 64
SILENT = FULL_TICKS + 1
BYTE_TICKS = FULL_TICKS // 255
_TICK_BITS = 22
_COARSE = (
    1 << 14
)  # a power of two just below BYTE_TICKS, so that steps are counted by a shift, and never short
_BLOCK = 256  # neurons in step; the keys and the state of a 5 x 5 field then fit the level 1 cache
_RUN = 2048  # neurons whose bounds are taken at once, for the same reason
_SAFETY = 1e-4  # the bounds stay this far, relatively, from the threshold, well above float32 rounding
_ROUNDER = 1.5 * 2**23  # adding it to a float32 leaves the nearest integer in the low bits
_LOG2_E = float(np.log2(np.e))


class Wiring(NamedTuple):
    """A field and its constants, with potentials in units of the largest weight."""

    field: int
    threshold: float
    leak: float  # time constants from black to white
    spread: float
    comparators: np.ndarray
    distances: np.ndarray  # of each input from the centre, squared
    taps: np.ndarray  # the distance term of the weights along one axis, in integers, rounded up
    tap_unit: float  # what a product of two taps is worth
    tap_excess: float  # how much that rounding can add over a whole field


@cache
def _sorting_network(count: int) -> np.ndarray:
    """Batcher's merge exchange (Knuth, algorithm 5.2.2M), as pairs of rows of keys to put in order."""
    pairs = []
    top = p = 1 << max((count - 1).bit_length() - 1, 0)
    while p:
        q, r, distance = top, 0, p
        while distance:
            pairs += [(i, i + distance) for i in range(count - distance) if i & p == r]
            distance, q, r = q - p, q // 2, p
        p //= 2
    return np.array(pairs, np.uint32).reshape(-1, 2) * np.uint32(_BLOCK)


def wire(field: int, threshold: float, leak: float, spread: float) -> Wiring:
    exact = np.exp(-np.square(np.arange(field) - field // 2) / spread)
    scale = (255 - field) / exact.sum()  # a whole field then sums to less than 2 ** 16
    taps = np.ceil(exact * scale)
    excess = (taps.sum() / scale) ** 2 - exact.sum() ** 2
    network = _sorting_network(field**2)
    distances = np.square(np.indices((field, field)) - field // 2).sum(0).ravel().astype(np.uint16)
    return Wiring(
        field, threshold, leak, spread, network, distances, taps.astype(np.uint16), scale**-2, excess
    )


def key_type(field: int, eight_bit: bool) -> tuple[type, int]:
    """The narrowest key that holds a tick and a squared distance, and the ticks in one of its steps."""
    farthest = 2 * (field // 2) ** 2
    if eight_bit and farthest < 255:
        return np.uint16, BYTE_TICKS
    return np.uint32 if farthest < 1023 else np.int64, 1


@inline
def _layout(ticks: np.ndarray) -> tuple[int, int, int, np.int64]:
    """A key's bits for the tick and for the distance, its ticks per step, and the key that sends nothing."""
    ones = np.int64(ticks.dtype.type(np.int64(-1)))  # tells the three types apart at compile time
    if ones == 2**16 - 1:
        return 8, 8, BYTE_TICKS, ones
    if ones == 2**32 - 1:
        return _TICK_BITS, 32 - _TICK_BITS, 1, ones
    return _TICK_BITS, 63 - _TICK_BITS, 1, np.int64(2**63 - 1)


@inline
def _exp2(x: np.float32) -> np.float32:
    """2 ** x for x <= 0, to float32 precision. The library's version would keep a loop scalar."""
    f = np.float32
    x = max(x, f(-60))  # far below any threshold, and a product of two stays clear of slow subnormals
    shifted = x + f(_ROUNDER)
    y = x - (shifted - f(_ROUNDER))
    # The minimax polynomial for 2 ** y from -0.5 to 0.5 that is exact at 0. Its error is below 1e-7.
    series = f(0.240222421) + y * (f(0.0555073375) + y * (f(0.00967151297) + y * f(0.00132647274)))
    power = f(f(1) + y * (f(0.693146978) + y * series))
    return np.int32(power.view(np.int32) + (f(shifted).view(np.int32) << 23)).view(np.float32)


@kernel
def _aligned(rows: int, columns: int, like: np.ndarray) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(rows * columns + 64, like.dtype)
    skip = -np.int64(spare.ctypes.data) % 64 // spare.itemsize
    return spare[skip : skip + rows * columns].reshape(rows, columns)


@inline
def _key(ticks: np.ndarray, place: int | np.uint64) -> int:
    """A tick above the bits for a squared distance. Those of a place that sends nothing stay all set."""
    tick_bits, distance_bits, _, nothing = _layout(ticks)
    key = ticks.dtype.type
    return key(key(ticks[place] << distance_bits & nothing) | key(ticks[place] >> tick_bits))


@kernel
def _fire_block(keys: np.ndarray, wiring: Wiring, state: np.ndarray, fired: np.ndarray) -> None:
    """From `keys[input, neuron]`, find the tick at which each neuron of a block fires."""
    _, distance_bits, step, nothing = _layout(keys)
    f, middle = np.float32, keys[keys.shape[0] // 2]
    own, potential, last, weight, decay = 0, _BLOCK, 2 * _BLOCK, 3 * _BLOCK, 4 * _BLOCK  # places in `state`
    never = np.int32(FULL_TICKS // step + 1)  # until the end, times are in steps
    for x in range(_BLOCK):
        state[own + x] = f(np.int32(middle[x] >> distance_bits))
        state[potential + x] = state[last + x] = 0
        fired[x] = -1 if middle[x] == nothing else never
    flat = keys.reshape(-1)
    for pair in range(wiring.comparators.shape[0]):
        early, late = np.uint64(wiring.comparators[pair, 0]), np.uint64(wiring.comparators[pair, 1])
        for x in range(_BLOCK):
            one, other = early + np.uint64(x), late + np.uint64(x)
            flat[one], flat[other] = min(flat[one], flat[other]), max(flat[one], flat[other])
    grey, leak = f(-_LOG2_E * step / FULL_TICKS), f(-_LOG2_E * wiring.leak * step / FULL_TICKS)
    spread, threshold = f(max(-_LOG2_E / wiring.spread, -100)), f(wiring.threshold)
    for rank in range(keys.shape[0]):
        row, waiting = keys[rank], np.int32(0)
        for x in range(_BLOCK):
            key = row[x]
            # Adding 1 carries only for a place that sends nothing, which so arrives no sooner than never.
            now = f(np.int32((np.uint64(key) + np.uint64(1)) >> np.uint64(distance_bits)))
            squared = f(np.int32(key & ((1 << distance_bits) - 1)))
            state[weight + x] = abs(now - state[own + x]) * grey + squared * spread
            state[decay + x] = (now - state[last + x]) * leak
            state[last + x] = now
        for x in range(weight, weight + 2 * _BLOCK):
            state[x] = _exp2(state[x])
        for x in range(_BLOCK):
            charge, arrival = (
                state[potential + x] * state[decay + x] + state[weight + x],
                np.int32(state[last + x]),
            )
            # Inputs come in order, so the least time is the first. A conditional store would be slower.
            time = min(fired[x], arrival if charge >= threshold else never)
            state[potential + x], fired[x] = charge, time
            waiting = np.int32(waiting | np.int32(time > arrival))
        if not waiting:
            break
    for x in range(_BLOCK):
        tick = np.int32(fired[x] * step)
        fired[x] = SILENT if tick < 0 else min(tick, SILENT)


@inline
def _scratch(ticks: np.ndarray, field: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Keys, state and firing ticks for a block, and how many places of `ticks` start a whole field."""
    state, fired = _aligned(5, _BLOCK, np.empty(0, np.float32)), _aligned(1, _BLOCK, np.empty(0, np.int32))
    neurons = ticks.size - (field - 1) * (ticks.shape[1] + 1)
    return _aligned(field * field, _BLOCK, ticks[0]), state.reshape(-1), fired[0], neurons


@kernel
def fire(ticks: np.ndarray, wiring: Wiring, out: np.ndarray) -> None:
    """The firing tick, or SILENT, of the neuron whose field starts at each place of `ticks`."""
    keys, state, fired, neurons = _scratch(ticks, wiring.field)
    flat, results, pitch, field = ticks.reshape(-1), out.reshape(-1), ticks.shape[1], wiring.field
    line, distances = np.empty(_BLOCK + field, ticks.dtype), wiring.distances
    for start in range(0, neurons, _BLOCK):
        count = min(_BLOCK, neurons - start)
        for y in range(field):
            first = np.uint64(start + y * pitch)
            for neuron in range(count + field - 1):
                line[neuron] = _key(flat, first + np.uint64(neuron))
            for x in range(field):
                source, row, distance = line[x:], keys[y * field + x], distances[y * field + x]
                for neuron in range(count):
                    row[neuron] = source[neuron] | distance
        _fire_block(keys, wiring, state, fired)
        block = results[start:]
        for neuron in range(count):
            block[neuron] = fired[neuron]


@inline
def _arrival(ticks: np.ndarray, place: int, cut: int) -> tuple[int, int, int]:
    """For an input that has arrived by `cut`: 1, its lead in 8-bit steps rounded up, and its tick."""
    key, tick, step = ticks.dtype.type, ticks[place], BYTE_TICKS // _layout(ticks)[2]
    ahead = key(max(cut, tick) - tick)
    steps = ahead if step == 1 else key(key(ahead + _COARSE - 1) // key(_COARSE))
    return key(tick <= cut), steps, key(tick if tick <= cut else 0)


@kernel
def _sum_arrivals(
    flat: np.ndarray, pitch: int, count: int, wiring: Wiring, deadline: int, work: np.ndarray
) -> None:
    """Leave in `work[3:]`, per neuron, the taps that arrived, taps times earliness, and the last tick."""
    key, field = flat.dtype.type, wiring.field
    cut, sums, earlies, lasts = key(deadline), work[0], work[1], work[2]
    middle, tap = flat[field // 2 * pitch :], key(wiring.taps[field // 2])
    for x in range(count + field - 1):
        here, early, lasts[x] = _arrival(middle, x, cut)
        sums[x], earlies[x] = tap * here, tap * early + 255
    for row in range(field // 2):
        above, below, tap = flat[row * pitch :], flat[(field - 1 - row) * pitch :], key(wiring.taps[row])
        for x in range(count + field - 1):
            a, b = _arrival(above, x, cut), _arrival(below, x, cut)
            sums[x] += tap * (a[0] + b[0])
            earlies[x] += tap * (a[1] + b[1])
            lasts[x] = max(lasts[x], a[2], b[2])
    total, earliness, last = work[3], work[4], work[5]
    middles, tap = (
        (sums[field // 2 :], earlies[field // 2 :], lasts[field // 2 :]),
        key(wiring.taps[field // 2]),
    )
    for x in range(count):
        total[x], earliness[x], last[x] = tap * middles[0][x], tap * (middles[1][x] >> 8), middles[2][x]
    for left in range(field // 2):
        right, tap = field - 1 - left, key(wiring.taps[left])
        one, other = sums[left:], sums[right:]
        for x in range(count):
            total[x] += tap * (one[x] + other[x])
        one, other = earlies[left:], earlies[right:]
        for x in range(count):
            earliness[x] += tap * ((one[x] >> 8) + (other[x] >> 8))
        one, other = lasts[left:], lasts[right:]
        for x in range(count):
            last[x] = max(last[x], one[x], other[x])


@kernel
def _bound(
    own: np.ndarray, wiring: Wiring, deadline: int, work: np.ndarray, late: np.ndarray, unsure: np.ndarray
) -> None:
    """Settle each neuron whose potential is surely above or below the threshold by the deadline."""
    _, _, step, nothing = _layout(own)
    f = np.float32
    unit, excess, fall = f(wiring.tap_unit), f(wiring.tap_excess), f(1 + wiring.leak)
    low, high = f(wiring.threshold * (1 - _SAFETY)), f(wiring.threshold * (1 + _SAFETY))
    grey, totals, earlies, lasts = f(step / FULL_TICKS), work[3], work[4], work[5]
    per_early, cut = f(wiring.tap_unit * 256 * BYTE_TICKS / step), f(deadline)
    for x in range(late.size):
        total, centre, last = f(np.int32(totals[x])) * unit, f(np.int32(own[x])), f(np.int32(lasts[x]))
        # Above: every weight loses at least the distance from the centre down to the last arrival.
        least = max(centre - last, f(0)) * grey
        never = (total < low * (f(1) + least * (f(1) + f(0.5) * least))) | (own[x] == nothing)
        # Below: at the last arrival, by Jensen's inequality, no more than the mean exponent is lost.
        arrived = max(total - excess, f(1e-9))
        age = max(f(np.int32(earlies[x])) * per_early / arrived - (cut - last), f(0))
        root = max(f(1) - f(0.125) * grey * (abs(centre - last) + fall * age), f(0))
        root *= root  # (1 - x / 8) ** 8 is below exp(-x)
        surely = arrived * (root * root) * (root * root) >= high
        late[x], unsure[x] = never, not (never | surely)


@kernel
def _gather(flat: np.ndarray, pitch: int, wiring: Wiring, places: np.ndarray, keys: np.ndarray) -> None:
    field = wiring.field
    for y in range(field):
        for x in range(field):
            source, row = flat[y * pitch + x :], keys[y * field + x]
            distance = wiring.distances[y * field + x]
            for neuron in range(places.size):
                row[neuron] = source[places[neuron]]
            for neuron in range(places.size):
                row[neuron] = _key(row, neuron) | distance


@kernel
def fire_late(ticks: np.ndarray, wiring: Wiring, deadline: int, out: np.ndarray) -> None:
    """Whether each neuron of `fire` is later than the `deadline` tick. Bounds settle most of them."""
    keys, state, fired, neurons = _scratch(ticks, wiring.field)
    flat, late, pitch, field = ticks.reshape(-1), out.reshape(-1), ticks.shape[1], wiring.field
    cut = deadline // _layout(ticks)[2]
    work, unsure = _aligned(6, _RUN + 128, flat), np.zeros(_RUN + 8, np.uint8)
    words = unsure.view(np.uint64)
    queue, queued = np.empty(_RUN + _BLOCK + 8, np.uint32), 0
    for start in range(0, neurons, _RUN):
        count = min(_RUN, neurons - start)
        _sum_arrivals(flat[start:], pitch, count, wiring, cut, work)
        unsure[count:] = 0
        _bound(
            flat[start + field // 2 * (pitch + 1) :], wiring, cut, work, late[start : start + count], unsure
        )
        for word in range((count + 7) // 8):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    queue[np.uint64(queued)] = start + x
                    queued += unsure[np.uint64(x)]
        while queued >= _BLOCK or (queued and start + count == neurons):
            taken = min(queued, _BLOCK)
            queued -= taken
            places = queue[queued : queued + taken]
            _gather(flat, pitch, wiring, places, keys)
            _fire_block(keys, wiring, state, fired)
            for x in range(taken):
                late[places[x]] = fired[x] > deadline


@kernel
def to_times(fired: np.ndarray, full_time: float, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        ticks, times = fired[y], out[y]
        for x in range(times.size):
            time = np.float32(ticks[x] * (full_time / FULL_TICKS))
            times[x] = time if ticks[x] < SILENT else np.float32(np.inf)


@kernel
def count_ticks(fired: np.ndarray, columns: int, ticks_per_bin: int, counts: np.ndarray) -> None:
    """Add each tick to the first bin that ends at or after it. Silent neurons go to the last bin."""
    bins, per_tick = np.empty(columns, np.uint32), 1 / ticks_per_bin
    for row in fired:
        for x in range(columns):
            bins[x] = np.int32((row[x] + (ticks_per_bin - 0.5)) * per_tick)
        for x in range(columns):
            counts[bins[x]] += 1
