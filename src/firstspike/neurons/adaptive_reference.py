"""The adaptive network, spike by spike. It is slow, and the closed form is tested against it.

Every layer has a window of time. A spike at `t` carries the value `end - t`, and silence carries 0.
Neurons are simulated side by side in arrays, but each one takes its spikes one at a time, in order.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from firstspike.neurons import cells, output, referee
from firstspike.neurons.cells import CELL, REST_TICK
from firstspike.neurons.centre import BACKGROUND_TICK, LAST_TICK, MARGIN, SPAN_TICKS
from firstspike.neurons.wiring import Layer, stride

_AROUND = (0, 0), (2, 0), (-2, 0), (0, 2), (0, -2), (2, 2), (-2, -2), (2, -2), (-2, 2)
SOURCES = (("input", 0, 0), ("fine", 0, 0), *(("soft", down, across) for down, across in _AROUND))
_SURROUND_END = 255
_POOL_END = 65535


def potentials(times: np.ndarray, weights: np.ndarray, end: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The time and potential of ramp neurons at each arrival, and at `end`. A spike adds to the slope."""
    weights = weights.reshape((1,) * (times.ndim - weights.ndim) + weights.shape)
    order = np.argsort(times, axis=-1)
    potential = slope = now = np.zeros(())
    for rank in range(times.shape[-1]):
        arrival, weight = (
            np.take_along_axis(x, order[..., rank, None], -1)[..., 0] for x in (times, weights)
        )
        potential, slope, now = potential + slope * (arrival - now), slope + weight, arrival
        yield now, potential
    yield np.array(end), potential + slope * (end - now)


def integrate(times: np.ndarray, weights: np.ndarray, end: float) -> np.ndarray:
    return deque(potentials(times, weights, end), maxlen=1)[0][1]


def fire(potential: np.ndarray, end: int) -> np.ndarray:
    """In its own window a neuron rises by 1 per tick, and fires on the tick nearest to reaching `end`."""
    return np.clip(np.ceil(end - 0.5 - potential.astype(np.float64)), 0, end)


def _fields(times: np.ndarray, size: int) -> np.ndarray:
    return sliding_window_view(times, (size, size)).reshape(len(times) - size + 1, -1, size * size)


def _fine(raw: np.ndarray) -> np.ndarray:
    """A counting neuron with a threshold of 7, in which its own pixel weighs 5 and each neighbour 1."""
    spikes = _fields(raw, 3)
    order = np.argsort(spikes, axis=-1)
    charge = np.cumsum(np.where(order == 4, 5, 1), axis=-1)
    crossing = np.take_along_axis(order, np.argmax(charge >= 7, axis=-1)[..., None], -1)
    return np.take_along_axis(spikes, crossing, -1)[..., 0]


def _centre(
    image: np.ndarray, level: float, span: float, step: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The spike times of RAW and FINE, and of SOFT with a margin of 2."""
    margins = [(MARGIN, MARGIN + -length % step) for length in image.shape]
    stimulus = (np.pad(image.astype(np.float64), margins, "symmetric") - level) * (SPAN_TICKS / span)
    raw = fire(stimulus + BACKGROUND_TICK, LAST_TICK)
    fine = _fine(raw)
    binomial = np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16
    return (
        raw[4:-4, 4:-4],
        fine[3:-3, 3:-3],
        fire(integrate(_fields(fine, 3), binomial, LAST_TICK), LAST_TICK),
    )


def _near(soft: np.ndarray, down: int, across: int) -> np.ndarray:
    return soft[2 + down :, 2 + across :][: soft.shape[0] - 4, : soft.shape[1] - 4]


def _pools(raw: np.ndarray, fine: np.ndarray, soft: np.ndarray) -> np.ndarray:
    def by_cell(times: np.ndarray) -> np.ndarray:
        return (
            times.reshape(len(times) // CELL, CELL, -1, CELL)
            .swapaxes(1, 2)
            .reshape(len(times) // CELL, -1, CELL**2)
        )

    def total(*layers: np.ndarray) -> np.ndarray:
        spikes = np.concatenate([by_cell(times) for times in layers], -1)
        return _POOL_END - fire(integrate(spikes, np.ones(spikes.shape[-1]), LAST_TICK), _POOL_END)

    def gaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """An absolute value is two neurons, of which at most one fires."""
        pair = np.stack([one, other], -1)
        return total(
            *(fire(integrate(pair, np.array([sign, -sign]), LAST_TICK), LAST_TICK) for sign in (1, -1))
        )

    here = _near(soft, 0, 0)
    first_and_last = [
        LAST_TICK - pick(by_cell(times), -1) for times in (here, fine) for pick in (np.min, np.max)
    ]
    slopes = [gaps(_near(soft, -y, -x), _near(soft, y, x)) for y, x in ((0, 1), (1, 0), (1, 1), (1, -1))]
    return np.stack([total(here), *first_and_last, gaps(raw, fine), gaps(fine, here), *slopes], 1).astype(
        np.uint16
    )


def _learned(features: np.ndarray, layers: Sequence[Layer]) -> Iterator[np.ndarray]:
    """The spike times of each layer in turn."""
    times, waiting = _SURROUND_END - features.astype(np.float64), []
    for layer in layers:
        if layer.halves:
            waiting.append(times)
        if layer.joins:  # a delay line beside wires that fan out
            times = np.concatenate([waiting.pop(), times.repeat(2, 0).repeat(2, 1)], -1)
        rest_in, rest_out = REST_TICK * (layer is layers[0]), REST_TICK * (layer is layers[-1])
        margin, step = layer.field // 3, 1 + layer.halves
        padded = np.pad(
            times, ((margin, margin), (margin, margin), (0, 0)), constant_values=_SURROUND_END - rest_in
        )
        spikes = sliding_window_view(padded, (layer.field, layer.field), (0, 1))[::step, ::step]
        weights = layer.weights.reshape(len(layer.weights), -1).astype(np.float64)
        potential = integrate(spikes.reshape(*spikes.shape[:2], 1, -1), weights, _SURROUND_END)
        potential += layer.bias - rest_in * weights.sum(1)
        times = fire(np.rint(potential.astype(np.float32) * layer.scale) + rest_out, _SURROUND_END)
        yield times


class Output(NamedTuple):
    """What reaches each output neuron: a spike per entry of SOURCES, and the bias that is its deadline."""

    times: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def leads(self) -> np.ndarray:
        """How far each neuron beats its deadline, in log odds of foreground."""
        return np.asarray(integrate(self.times, self.weights, LAST_TICK) + self.bias)


def close_calls(
    image: np.ndarray, level: float, span: float, lead: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The flat places of the neurons that wake the referee, and its input spikes there."""
    raw = LAST_TICK - _centre(image, level, span, 1)[0]
    spikes = _SURROUND_END - fire(lead * referee.LEAD_TICKS + REST_TICK, _SURROUND_END)
    around = (np.pad(ticks.astype(np.uint16), MARGIN, "symmetric") for ticks in (raw, spikes))
    places = np.flatnonzero(np.abs(lead) < referee.CLOSE)
    return places, referee.calls_at(next(around), next(around), places)[None]


def refereed(image: np.ndarray, level: float, span: float, before: Output, layers: Sequence[Layer]) -> Output:
    """The same spikes, with the deadlines of the close calls moved."""
    places, calls = close_calls(image, level, span, before.leads())
    bias = before.bias.copy()
    if layers and places.size:
        bias.flat[places] += referee.shift_of(_SURROUND_END - list(_learned(calls, layers))[-1].ravel())
    return before._replace(bias=bias)


def simulate(image: np.ndarray, level: float, span: float, layers: Sequence[Layer]) -> Output:
    """All but the referee."""
    raw, fine, soft = _centre(image, level, span, stride(layers))
    features, bounds = cells.features_of(_pools(raw, fine, soft))
    ticks = _SURROUND_END - list(_learned(features, layers))[-1]
    by_cell = (
        ticks.reshape(*ticks.shape[:2], 2, 2, -1).swapaxes(1, 2).reshape(len(bounds), bounds.shape[2], -1)
    )

    # Gain control and interpolation are ordinary arithmetic.
    gains = (by_cell[..., : output.GAINS] - REST_TICK) / cells.TICKS_PER_UNIT * output.GAIN_SCALES
    gains = np.maximum(gains, output.GAIN_FLOORS)
    high, low = bounds.astype(np.float64).swapaxes(0, 1)
    gains[..., 1:] /= (high - low + cells.RANGE_FLOOR)[..., None]
    gains[..., 0] -= gains[..., 1] * (high + low) / 2
    spread = (
        ndimage.zoom(gain, CELL, order=1, mode="nearest", grid_mode=True) for gain in np.moveaxis(gains, 2, 0)
    )
    offset, to_soft, to_fine, to_raw, broad, upright, slanted = spread

    times = [raw, fine, *(_near(soft, y, x) for _, y, x in SOURCES[2:])]
    weights = [to_raw, to_fine - to_raw, to_soft - to_fine - broad]
    weights += [
        broad / 8 + oriented / 4 for oriented in (upright, -upright, slanted, -slanted) for _ in range(2)
    ]
    inside = np.s_[: image.shape[0], : image.shape[1]]
    return Output(np.stack(times, -1)[inside], np.stack(weights, -1)[inside], offset[inside])


def learned_spikes(
    image: np.ndarray, level: float, span: float, surround: Sequence[Layer], judge: Sequence[Layer]
) -> tuple[int, int]:
    """How many neurons the surround and the woken referees have for this image, and how many of them fire."""
    features, _ = cells.features_of(_pools(*_centre(image, level, span, stride(surround))))
    _, calls = close_calls(image, level, span, simulate(image, level, span, surround).leads())
    layers = (*_learned(features, surround), *_learned(calls, judge))
    fired = np.concatenate([times.ravel() < _SURROUND_END for times in layers])
    return fired.size, int(fired.sum())
