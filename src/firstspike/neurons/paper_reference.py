"""The published network, event by event in float64. It is slow, and the kernels are tested against it."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np


class Constants(Protocol):
    @property
    def field(self) -> int: ...
    @property
    def v_threshold(self) -> float: ...
    @property
    def v_rest(self) -> float: ...
    @property
    def tau(self) -> float: ...
    @property
    def t_max(self) -> float: ...
    @property
    def w_max(self) -> float: ...
    @property
    def d(self) -> float: ...


class Spike(NamedTuple):
    time: float  # ms
    weight: float  # mV


def inputs(grey: np.ndarray, row: int, column: int, c: Constants) -> Iterator[Spike]:
    """The spikes that reach one middle neuron. Places outside the image, and NaN pixels, send nothing."""
    half, own = c.field // 2, grey[row, column]
    for y in range(max(row - half, 0), min(row + half + 1, grey.shape[0])):
        for x in range(max(column - half, 0), min(column + half + 1, grey.shape[1])):
            p = grey[y, x]
            if math.isfinite(p) and math.isfinite(own):
                squared_distance = (y - row) ** 2 + (x - column) ** 2
                weight = c.w_max * math.exp(-abs(own - p) / 255) * math.exp(-squared_distance / c.d)
                yield Spike(c.t_max * p / 255, weight)


def integrate(spikes: Iterable[Spike], c: Constants) -> Iterator[tuple[float, float]]:
    """The time and the potential just after each arrival, up to the one that makes the neuron fire."""
    v, t_last = c.v_rest, -math.inf
    for t, w in sorted(spikes):
        v = c.v_rest + (v - c.v_rest) * math.exp(-(t - t_last) / c.tau) + w
        t_last = t
        yield t, v
        if v >= c.v_threshold:
            return


def firing_time(spikes: Iterable[Spike], c: Constants) -> float:
    return next((t for t, v in integrate(spikes, c) if v >= c.v_threshold), math.inf)


def spike_times(grey: np.ndarray, c: Constants) -> np.ndarray:
    """When each middle neuron fires, for grey values from 0 to 255."""
    grey = np.asarray(grey, np.float64)
    times = [firing_time(inputs(grey, row, column, c), c) for row, column in np.ndindex(grey.shape)]
    return np.reshape(times, grey.shape)
