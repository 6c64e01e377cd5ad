"""The one description of a learned network: a sequence of layers, and the walk over its skips.

The trainer, the weights file, the ONNX graph and the plain simulation all go through `walk`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

# Two products of an 8-bit spike and such a weight fit in 16 bits, which AVX2 needs to be exact.
LARGEST_WEIGHT = 63


class Wired(Protocol):
    """A layer's place in a U-Net."""

    @property
    def halves(self) -> bool:
        """Whether it has a 2 x 2 field, and so halves the grid. Its input is kept for a later join."""

    @property
    def joins(self) -> bool:
        """Whether it listens to the last kept input, beside the previous layer at twice its size."""


@dataclass(frozen=True, eq=False)
class Layer:
    """Ramp neurons that share weights, with a field of 1 x 1, 2 x 2 or 3 x 3."""

    weights: np.ndarray  # int8, (neurons, inputs, field, field)
    bias: np.ndarray  # int32, (neurons,)
    scale: np.ndarray  # float32, (neurons,): ticks of lead per unit of potential
    joins: bool

    @property
    def field(self) -> int:
        return int(self.weights.shape[-1])

    @property
    def halves(self) -> bool:
        return self.field == 2


def walk[AnyLayer: Wired, Signal](
    layers: Iterable[AnyLayer],
    signal: Signal,
    fire: Callable[[AnyLayer, Signal], Signal],
    join: Callable[[Signal, Signal], Signal],
) -> Iterator[Signal]:
    """The output of each layer in turn. `join(finer, coarser)` merges a skip with the signal below it."""
    skips = []
    for layer in layers:
        if layer.halves:
            skips.append(signal)
        if layer.joins:
            signal = join(skips.pop(), signal)
        signal = fire(layer, signal)
        yield signal


@lru_cache(16)
def stride(layers: tuple[Layer, ...], spacing: int) -> int:
    """Pixels per neuron on the coarsest grid, if the inputs are `spacing` pixels apart."""
    return int(spacing * 2 ** sum(layer.halves for layer in layers))


@lru_cache(16)
def reach(layers: tuple[Layer, ...], spacing: int) -> int:
    """How many pixels beyond a tile, aligned to `stride`, can change its outputs or their neighbours."""
    distance = spacing
    for layer in reversed(layers):
        distance += spacing * (layer.field == 3)
        if layer.joins:
            spacing *= 2
            distance = -(-distance // spacing) * spacing
        if layer.halves:
            spacing //= 2
    return distance
