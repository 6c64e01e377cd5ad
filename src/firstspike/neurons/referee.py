"""The referee: ramp neurons at full resolution that move the deadline of close calls.

The surround sees cells of 4 x 4 pixels, so it cannot place a stroke's edge to the pixel. The referee listens
to the input and output spikes around one pixel. Only neurons that fire near their deadline wake it.
"""

from collections.abc import Callable

import numpy as np

from firstspike.neurons.centre import BACKGROUND_TICK, MARGIN, SPAN_TICKS
from firstspike.neurons.coding import REST_TICK, TICKS_PER_UNIT, code
from firstspike.neurons.jit import inline, kernel

CLOSE = 2.0  # log odds: 3% of a page's pixels. Twice as many gain only about a tenth of a point.
SHIFT_SCALE = 2.0  # log odds per unit of its output, so it can overturn any close call
_SIDE = 2 * MARGIN  # its field runs from 3 pixels before to 4 after, which fills whole vectors
_FIELD = _SIDE**2
INPUTS = 2 * _FIELD
LEAD_TICKS = 8.0  # per unit of log odds, so leads of up to 16 are told apart
_SPREAD_FLOOR = 8  # ticks; flatter fields hold only the steps of an 8-bit image
_CALLS_AT_ONCE = 2048  # their spikes then stay in the level 2 cache


@inline
def _tick(units: np.float32) -> np.uint8:
    tick = units * np.float32(TICKS_PER_UNIT) + np.float32(REST_TICK + 0.5)
    return np.uint8(np.int32(min(max(tick, np.float32(0)), np.float32(255))))


@kernel
def _gather(words: np.ndarray, corners: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    for call in range(corners.size):
        for word in range(steps.size):
            out[call, word] = words[np.uint64(corners[call] + steps[word])]


def _fields(ticks: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The ticks of each field. They are fetched four at a time, through words that overlap."""
    words = np.ndarray((ticks.size - 3,), np.uint64, ticks, strides=(ticks.itemsize,))
    steps = (np.arange(_SIDE)[:, None] * ticks.shape[1] + np.arange(0, _SIDE, 4)).ravel()
    fields = np.empty((corners.size, _FIELD), np.uint16)
    _gather(words, corners, steps, fields.view(np.uint64))
    return fields


@kernel
def _code_calls(raw: np.ndarray, leads: np.ndarray, out: np.ndarray) -> None:
    f, i = np.float32, np.int32
    for call in range(len(out)):
        field, around, ticks, later = raw[call], leads[call], out[call], out[call, _FIELD:]
        total = spread = i(0)
        for x in range(field.size):
            total = i(total + field[x])
        for x in range(field.size):
            spread = i(spread + i(abs(i(_FIELD * i(field[x]) - total))))
        mean, contrast = f(total) * f(1 / _FIELD), f(spread) * f(1 / _FIELD**2) + f(_SPREAD_FLOOR)
        unit = f(1) / contrast
        for x in range(field.size):
            ticks[x] = _tick((f(field[x]) - mean) * unit)
        for x in range(around.size):
            later[x] = around[x]
        # The far corner of each field makes room for what the scaling took away.
        ticks[_FIELD - 1] = _tick(f(8) * np.sqrt(np.sqrt(contrast * f(1 / SPAN_TICKS))) - f(4))
        later[_FIELD - 1] = _tick((mean - f(BACKGROUND_TICK)) * f(2.5 / SPAN_TICKS) - f(1))


def lead_spikes(lead: np.ndarray, top: int, shape: tuple[int, ...]) -> np.ndarray:
    """The output neurons' spikes from row `top`, timed from their deadlines, with a margin like RAW's."""
    ticks = np.empty(shape, np.uint16)
    code(lead, top - MARGIN, -MARGIN, 0.0, LEAD_TICKS, float(REST_TICK), 255.0, ticks)
    return ticks


def calls_at(raw: np.ndarray, leads: np.ndarray, places: np.ndarray) -> np.ndarray:
    """INPUTS spikes for each flat place: RAW relative to its own mean and spread there, and then `leads`."""
    calls = np.empty((places.size, INPUTS), np.uint8)
    pitch = raw.shape[1]
    corners = places + places // (pitch - 2 * MARGIN) * 2 * MARGIN + pitch + 1
    _code_calls(_fields(raw, corners), _fields(leads, corners), calls)
    return calls


def shift_of(ticks: np.ndarray) -> np.ndarray:
    """By how much its last neuron's spike moves a deadline, in log odds."""
    return (ticks.astype(np.float32) - REST_TICK) * np.float32(SHIFT_SCALE / TICKS_PER_UNIT)


def settle(
    raw: np.ndarray, leads: np.ndarray, referee: Callable[[np.ndarray], np.ndarray], lead: np.ndarray
) -> None:
    """Move the deadlines of the close calls in `lead`."""
    flat = lead.reshape(-1)
    close = np.flatnonzero(np.abs(flat) < CLOSE)
    for first in range(0, close.size, _CALLS_AT_ONCE):
        places = close[first : first + _CALLS_AT_ONCE]
        flat[places] += shift_of(referee(calls_at(raw, leads, places)[None]).ravel())
