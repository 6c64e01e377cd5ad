"""Ramp neurons, spike by spike. This is slow, and the closed forms are tested against it.

Every layer has a window of time. A spike at `t` carries the value `end - t`, and silence carries 0.
Neurons are simulated side by side in arrays, but each one takes its spikes one at a time, in order.

The first look's two networks are nothing but learned layers, so `SpikingNetwork` is their whole simulation.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from firstspike.neurons.coding import REST_TICK
from firstspike.neurons.wiring import Layer, walk

LEARNED_END = 255  # the last tick of a learned layer's window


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


def fields(times: np.ndarray, size: int) -> np.ndarray:
    """The spikes of each square of `size` neurons, side by side in the last axis."""
    return sliding_window_view(times, (size, size)).reshape(len(times) - size + 1, -1, size * size)


def rank_neurons(raw: np.ndarray) -> np.ndarray:
    """A counting neuron with a threshold of 7, in which its own pixel weighs 5 and each neighbour 1."""
    spikes = fields(raw, 3)
    order = np.argsort(spikes, axis=-1)
    charge = np.cumsum(np.where(order == 4, 5, 1), axis=-1)
    crossing = np.take_along_axis(order, np.argmax(charge >= 7, axis=-1)[..., None], -1)
    return np.take_along_axis(spikes, crossing, -1)[..., 0]


@dataclass(frozen=True)
class SpikingNetwork:
    """Learned layers. It is called like their closed form, `OnnxNetwork`."""

    layers: Sequence[Layer]

    def _fire(self, layer: Layer, times: np.ndarray) -> np.ndarray:
        rest_in, rest_out = REST_TICK * (layer is self.layers[0]), REST_TICK * (layer is self.layers[-1])
        margin, step = layer.field // 3, 1 + layer.halves
        padded = np.pad(
            times, ((margin, margin), (margin, margin), (0, 0)), constant_values=LEARNED_END - rest_in
        )
        spikes = sliding_window_view(padded, (layer.field, layer.field), (0, 1))[::step, ::step]
        weights = layer.weights.reshape(len(layer.weights), -1).astype(np.float64)
        potential = integrate(spikes.reshape(*spikes.shape[:2], 1, -1), weights, LEARNED_END)
        potential += layer.bias - rest_in * weights.sum(1)
        return fire(np.rint(potential.astype(np.float32) * layer.scale) + rest_out, LEARNED_END)

    def spike_times(self, features: np.ndarray) -> Iterator[np.ndarray]:
        """Those of each layer in turn, from (rows, columns, inputs) ticks."""

        def join(finer: np.ndarray, coarser: np.ndarray) -> np.ndarray:
            """A delay line beside wires that fan out."""
            return np.concatenate([finer, coarser.repeat(2, 0).repeat(2, 1)], -1)

        return walk(self.layers, LEARNED_END - features.astype(np.float64), self._fire, join)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if features.ndim == 4:
            return np.stack([self(one) for one in features])
        return (LEARNED_END - deque(self.spike_times(features), maxlen=1)[0]).astype(np.uint8)


class Output(NamedTuple):
    """What reaches each output neuron of a specialist: one spike per source, and a bias."""

    times: np.ndarray  # (rows, columns, sources) ticks
    weights: np.ndarray  # the same shape, in log odds per tick
    bias: np.ndarray  # (rows, columns) log odds
    sources: tuple[tuple[str, int, int], ...]  # each one's layer, and its place down and across
    end: int  # the last tick of their window

    def leads(self) -> np.ndarray:
        """How far each neuron beats its deadline, in log odds of foreground."""
        return np.asarray(integrate(self.times, self.weights, self.end) + self.bias)
