"""Learned layers as plain data, shared by the trainer, the weights file and both simulations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstspike.neurons.cells import CELL, PATCH

# Two products of an 8-bit spike and such a weight fit in 16 bits, which AVX2 needs to be exact.
LARGEST_WEIGHT = 63


@dataclass(frozen=True, eq=False)
class Layer:
    """Ramp neurons that share weights. A 2 x 2 field halves the grid; 1 x 1 and 3 x 3 keep it.

    A layer that `joins` listens to the grid that was last halved, beside the previous layer wired
    out to twice its size.
    """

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


def stride(layers: Sequence[Layer]) -> int:
    """Pixels per neuron on the coarsest grid."""
    return int(PATCH * 2 ** sum(layer.halves for layer in layers))


def halo(layers: Sequence[Layer]) -> int:
    """How many pixels beyond a tile that is aligned to `stride` can change it, in whole strides."""
    # One patch for the interpolation of gains, traced back through the layers.
    spacing, distance = PATCH, PATCH
    for layer in reversed(layers):
        distance += spacing * (layer.field == 3)
        if layer.joins:
            spacing *= 2
            distance = -(-distance // spacing) * spacing
        if layer.halves:
            spacing //= 2
    distance += 3 * CELL  # the features' neighbourhood, and the fields of the centre and the referee
    return -(-distance // stride(layers)) * stride(layers)
