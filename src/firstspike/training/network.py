"""Learned layers as a ReLU network in PyTorch, and its rounding to spike times and back."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor, nn

from firstspike.neurons.coding import REST_TICK, TICKS_PER_UNIT
from firstspike.neurons.wiring import LARGEST_WEIGHT, Layer, walk

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_ROW_NORM = 1.1  # of a neuron's weights after training from scratch, for which the learning rates are set


def tensor(values: ArrayLike, dtype: DTypeLike = np.float32) -> Tensor:
    """An array on the device that trains. The copy does not wait for a GPU to finish its earlier work."""
    return torch.from_numpy(np.asarray(values, dtype)).to(DEVICE, non_blocking=True)


def has_bfloat16(x: Tensor) -> bool:
    """Whether `x` is on a processor that multiplies bfloat16 faster than float32."""
    return x.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class TorchLayer(nn.Module):
    """One word of a plan, such as "+3x32": "+" if it joins, its field, "x", and its neurons per place."""

    def __init__(self, word: str) -> None:
        super().__init__()
        self.field, self.neurons = map(int, word.split("x"))
        self.joins, self.halves = word.startswith("+"), self.field == 2

    def connect(self, inputs: int) -> int:
        self.weight = nn.Parameter(torch.empty(self.neurons, inputs, self.field, self.field))
        self.bias = nn.Parameter(torch.zeros(self.neurons))
        nn.init.kaiming_normal_(self.weight)
        return self.neurons

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.conv2d(x, self.weight, self.bias, 1 + self.halves, self.field // 3)


def join(finer: Tensor, coarser: Tensor) -> Tensor:
    return torch.cat([finer, nn.functional.interpolate(coarser, scale_factor=2)], 1)


def _join_ticks(finer: Tensor, coarser: Tensor) -> Tensor:
    return torch.cat([finer, coarser])


class TorchNetwork(nn.Module):
    def __init__(self, plan: str, inputs: int) -> None:
        super().__init__()
        self.plan, self.layers = plan, [TorchLayer(word) for word in plan.split()]
        list(walk(self.layers, inputs, TorchLayer.connect, int.__add__))
        self.registered = nn.ModuleList(self.layers)
        self.layers[-1].weight.data *= 0.02

    def activations(self, x: Tensor) -> list[Tensor]:
        def fire(layer: TorchLayer, signal: Tensor) -> Tensor:
            return layer(signal) if layer is self.layers[-1] else layer(signal).relu_()

        return list(walk(self.layers, x, fire, join))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(x)):
            return self.activations(x)[-1].float()


def values_of(ticks: Sequence[np.ndarray] | np.ndarray) -> Tensor:
    """What spikes of shape (crop, row, column, input) carry, as (crop, input, row, column)."""
    return ((tensor(ticks, np.uint8).float() - REST_TICK) / TICKS_PER_UNIT).permute(0, 3, 1, 2)


@torch.no_grad()
def to_spiking(network: TorchNetwork, batches: Iterable[Tensor]) -> tuple[Layer, ...]:
    """Give each neuron a 256-tick window that holds its activations on `batches`, and round its weights."""
    peaks = zip(
        *([x.amax((0, 2, 3)).cpu() for x in network.activations(one)] for one in batches), strict=True
    )
    layers = []

    def convert(layer: TorchLayer, tick: Tensor) -> Tensor:
        weights = layer.weight.cpu() * tick[None, :, None, None]
        unit = weights.abs().amax((1, 2, 3)).clamp(min=1e-7) / LARGEST_WEIGHT
        # The peak of a typical batch: clipping the rare larger ones costs less than coarser ticks.
        peak = torch.stack(next(peaks)).quantile(0.7, dim=0)
        tick = peak.clamp(min=0.05 * float(peak.max())) / 255
        if layer is network.layers[-1]:
            tick = torch.full_like(unit, 1 / TICKS_PER_UNIT)
        rounded = (weights / unit[:, None, None, None]).round().to(torch.int8).contiguous()
        bias = (layer.bias.cpu() / unit).round().to(torch.int32)
        layers.append(Layer(rounded.numpy(), bias.numpy(), (unit / tick).numpy(), layer.joins))
        return tick

    first = torch.full((network.layers[0].weight.shape[1],), 1 / TICKS_PER_UNIT)
    list(walk(network.layers, first, convert, _join_ticks))
    return tuple(layers)


@torch.no_grad()
def from_spiking(layers: Sequence[Layer]) -> TorchNetwork:
    """The ReLU network of `layers`. A hidden neuron's scale is free, so it gets the usual one."""
    plan = " ".join(f"{'+' * one.joins}{one.field}x{len(one.weights)}" for one in layers)
    network = TorchNetwork(plan, inputs := layers[0].weights.shape[1])
    targets = iter(network.layers)

    def convert(layer: Layer, tick: Tensor) -> Tensor:
        scale, target = torch.tensor(layer.scale), next(targets)
        weights = torch.tensor(layer.weights) * scale[:, None, None, None] / tick[None, :, None, None]
        norms = weights.flatten(1).norm(dim=1).clamp(min=1e-3)
        tick = torch.full_like(norms, 1 / TICKS_PER_UNIT) if layer is layers[-1] else _ROW_NORM / norms
        target.weight.copy_(weights * tick[:, None, None, None])
        target.bias.copy_(torch.tensor(layer.bias) * scale * tick)
        return tick

    list(walk(layers, torch.full((inputs,), 1 / TICKS_PER_UNIT), convert, _join_ticks))
    return network
