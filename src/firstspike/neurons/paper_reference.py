"""The published network, event by event in float64. It is slow, and the kernels are tested against it."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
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
    down: int = 0  # where it comes from
    across: int = 0


Weight = Callable[[float, float, int, int], float]  # from both grey values and the offset


def published_weight(c: Constants) -> Weight:
    def weight(own: float, other: float, down: int, across: int) -> float:
        return c.w_max * math.exp(-abs(own - other) / 255) * math.exp(-(down**2 + across**2) / c.d)

    return weight


def published_times(grey: np.ndarray, c: Constants) -> np.ndarray:
    return np.asarray(c.t_max * grey / 255)


def inputs(
    grey: np.ndarray, times: np.ndarray, row: int, column: int, field: int, weight: Weight
) -> Iterator[Spike]:
    """The spikes that reach one middle neuron. Places outside the image, and NaN pixels, send nothing."""
    half, own = field // 2, grey[row, column]
    for y in range(max(row - half, 0), min(row + half + 1, grey.shape[0])):
        for x in range(max(column - half, 0), min(column + half + 1, grey.shape[1])):
            if math.isfinite(own) and math.isfinite(grey[y, x]) and math.isfinite(times[y, x]):
                yield Spike(times[y, x], weight(own, grey[y, x], y - row, x - column), y - row, x - column)


def integrate(spikes: Iterable[Spike], c: Constants) -> Iterator[tuple[float, float]]:
    """The time and the potential just after each arrival, up to the one that makes the neuron fire.

    Spikes that arrive together are added together, so that their order cannot matter.
    """
    v, t_last = c.v_rest, -math.inf
    for t, together in groupby(sorted(spikes), key=attrgetter("time")):
        v = (
            c.v_rest
            + (v - c.v_rest) * math.exp(-(t - t_last) / c.tau)
            + sum(spike.weight for spike in together)
        )
        t_last = t
        yield t, v
        if v >= c.v_threshold:
            return


def firing_time(spikes: Iterable[Spike], c: Constants) -> float:
    return next((t for t, v in integrate(spikes, c) if v >= c.v_threshold), math.inf)


def simulate(
    grey: np.ndarray, times: np.ndarray, weight: Weight, c: Constants
) -> tuple[np.ndarray, int, int]:
    """When each middle neuron fires, how many spikes reach a synapse, and how many do so before it fires."""
    fired, delivered, used = np.empty(grey.shape), 0, 0
    for row, column in np.ndindex(grey.shape):
        spikes = list(inputs(grey, times, row, column, c.field, weight))
        fired[row, column] = time = firing_time(spikes, c)
        delivered, used = delivered + len(spikes), used + sum(spike.time <= time for spike in spikes)
    return fired, delivered, int(used)


def spike_times(grey: np.ndarray, c: Constants) -> np.ndarray:
    """The published network's middle layer, for grey values from 0 to 255."""
    grey = np.asarray(grey, np.float64)
    return simulate(grey, published_times(grey, c), published_weight(c), c)[0]
