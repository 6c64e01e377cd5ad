"""Learned layers in closed form, as a ReLU network in PyTorch, and its rounding to spike times."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from firstspike.neurons import output
from firstspike.neurons.cells import PATCH_INPUTS, RANGE_FLOOR, REST_TICK, TICKS_PER_UNIT
from firstspike.neurons.wiring import LARGEST_WEIGHT, Layer
from firstspike.training.samples import Sample

_ROW_NORM = 1.1  # of a neuron's weights after training from scratch, for which the learning rates are set


class ClosedForm(nn.Module):
    def __init__(self, plan: str, width: int) -> None:
        super().__init__()
        self.joins = [word.startswith("+") for word in plan.split()]
        self.convolutions: list[nn.Conv2d] = []
        waiting = []
        for word, joins in zip(plan.split(), self.joins, strict=True):
            field, neurons = map(int, word.split("x"))
            if field == 2:
                waiting.append(width)
            inputs = width + (waiting.pop() if joins else 0)
            layer = nn.Conv2d(inputs, neurons, field, stride=2 if field == 2 else 1, padding=field // 3)
            nn.init.kaiming_normal_(layer.weight)
            self.convolutions.append(layer)
            width = neurons
        self.registered = nn.ModuleList(self.convolutions)
        head = self.convolutions[-1]
        assert head.bias is not None
        with torch.no_grad():
            head.weight *= 0.02
            head.bias.zero_()

    def activations(self, x: Tensor) -> list[Tensor]:
        found, waiting, x = [], [], x.to(self.convolutions[0].weight.device)
        for layer, joins in zip(self.convolutions, self.joins, strict=True):
            if layer.kernel_size[0] == 2:
                waiting.append(x)
            if joins:
                x = torch.cat([waiting.pop(), nn.functional.interpolate(x, scale_factor=2)], 1)
            x = layer(x) if layer is self.convolutions[-1] else layer(x).relu_()
            found.append(x)
        return found

    def forward(self, x: Tensor) -> Tensor:
        return self.activations(x)[-1].float().cpu()


def new_surround(plan: str) -> ClosedForm:
    """It starts as a local threshold that leans to background."""
    network = ClosedForm(plan, PATCH_INPUTS)
    bias = network.convolutions[-1].bias
    assert bias is not None
    bias.data.view(4, -1)[:, :2] = torch.tensor([-0.5, 0.4])
    return network


def gains_of(patches: Tensor) -> Tensor:
    """From the surround's last layer to (crop, cell row, gain, cell column)."""
    cells = patches.unflatten(1, (2, 2, -1))[:, :, :, : output.GAINS]
    return cells.permute(0, 4, 1, 3, 5, 2).flatten(4).flatten(1, 2)


def values_of(ticks: np.ndarray) -> Tensor:
    """What spikes of shape (crop, row, column, input) carry."""
    return (torch.from_numpy(ticks).permute(0, 3, 1, 2).float() - REST_TICK) / TICKS_PER_UNIT


def stimulus(samples: Sequence[Sample]) -> Tensor:
    return values_of(np.stack([sample.features for sample in samples]))


class OutputNeurons(torch.autograd.Function):
    """From the surround's output to each pixel's log odds, through the kernels that run in use."""

    @staticmethod
    def forward(context: Any, surround: Tensor, samples: Sequence[Sample]) -> Tensor:
        limit = REST_TICK / TICKS_PER_UNIT
        floors = np.maximum(output.GAIN_FLOORS / output.GAIN_SCALES, -limit)[:, None]
        values = surround.detach().contiguous().numpy()
        context.samples, context.low, context.high = samples, values < floors, values > limit
        gains = values.clip(floors, limit) * output.GAIN_SCALES[:, None]
        lead = np.empty((len(samples), *samples[0].truth.shape), np.float32)
        for sample, own, out in zip(samples, gains, lead, strict=True):
            output.control_gains(own, sample.bounds)
            output.fire_output(sample.layers, own, 0, out)
        return torch.from_numpy(lead)

    @staticmethod
    def backward(context: Any, *errors: Tensor) -> tuple[Tensor, None]:
        slopes = np.zeros(context.low.shape, np.float32)
        for sample, error, slope in zip(context.samples, errors[0].contiguous().numpy(), slopes, strict=True):
            output.weigh_inputs(sample.layers, error, slope)
            high, low = sample.bounds.astype(np.float32).transpose(1, 0, 2)
            slope[:, 1] -= slope[:, 0] * (high + low) / 2
            slope[:, 1:] /= (high - low + RANGE_FLOOR)[:, None]
        slopes *= output.GAIN_SCALES[:, None]
        # A clipped gain still learns, but only towards its range.
        slopes *= ~((context.low & (slopes > 0)) | (context.high & (slopes < 0)))
        return torch.from_numpy(slopes), None


@torch.no_grad()
def to_spiking(network: ClosedForm, batches: Iterable[Tensor]) -> tuple[Layer, ...]:
    """Give each neuron a 256-tick window that holds its activations on `batches`, and round its weights."""
    peaks = [[x.amax((0, 2, 3)).cpu() for x in network.activations(batch)] for batch in batches]
    tick, waiting, layers = torch.full((network.convolutions[0].in_channels,), 1 / TICKS_PER_UNIT), [], []
    for index, (layer, joins) in enumerate(zip(network.convolutions, network.joins, strict=True)):
        if layer.kernel_size[0] == 2:
            waiting.append(tick)
        if joins:
            tick = torch.cat([waiting.pop(), tick])
        weights = layer.weight.cpu() * tick[None, :, None, None]
        unit = weights.abs().amax((1, 2, 3)).clamp(min=1e-7) / LARGEST_WEIGHT
        if layer is network.convolutions[-1]:
            tick = torch.full_like(unit, 1 / TICKS_PER_UNIT)
        else:
            # The peak of a typical batch: clipping the rare larger ones costs less than coarser ticks.
            peak = torch.stack([batch[index] for batch in peaks]).quantile(0.7, dim=0)
            tick = peak.clamp(min=0.05 * float(peak.max())) / 255
        assert layer.bias is not None
        rounded = (weights / unit[:, None, None, None]).round().to(torch.int8).contiguous()
        bias = (layer.bias.cpu() / unit).round().to(torch.int32)
        layers.append(Layer(rounded.numpy(), bias.numpy(), (unit / tick).numpy(), joins))
    return tuple(layers)


@torch.no_grad()
def from_spiking(layers: Sequence[Layer]) -> ClosedForm:
    """The closed form of `layers`. A hidden neuron's scale is free, so it gets the usual one."""
    plan, inputs = (
        " ".join(f"{'+' * one.joins}{one.field}x{len(one.weights)}" for one in layers),
        layers[0].weights.shape[1],
    )
    network = ClosedForm(plan, inputs)
    tick, waiting = torch.full((inputs,), 1 / TICKS_PER_UNIT), []
    for layer, convolution in zip(layers, network.convolutions, strict=True):
        if layer.halves:
            waiting.append(tick)
        if layer.joins:
            tick = torch.cat([waiting.pop(), tick])
        scale = torch.tensor(layer.scale)
        weights = torch.tensor(layer.weights) * scale[:, None, None, None] / tick[None, :, None, None]
        norms = weights.flatten(1).norm(dim=1).clamp(min=1e-3)
        tick = torch.full_like(norms, 1 / TICKS_PER_UNIT) if layer is layers[-1] else _ROW_NORM / norms
        assert convolution.bias is not None
        convolution.weight.copy_(weights * tick[:, None, None, None])
        convolution.bias.copy_(torch.tensor(layer.bias) * scale * tick)
    return network


@torch.no_grad()
def narrowed(network: ClosedForm, plan: str, batch: Tensor) -> ClosedForm:
    """`network` cut to the widths of `plan`. The neurons that vary least on `batch` become biases."""
    slim, waiting = ClosedForm(plan, batch.shape[1]), []
    kept, means = torch.ones(batch.shape[1], dtype=torch.bool), batch.mean((0, 2, 3))
    for old, new, joins, fired in zip(
        network.convolutions, slim.convolutions, slim.joins, network.activations(batch), strict=True
    ):
        if old.kernel_size[0] == 2:
            waiting.append((kept, means))
        if joins:
            kept, means = (torch.cat(both) for both in zip(waiting.pop(), (kept, means), strict=True))
        busiest = fired.std((0, 2, 3)).argsort(descending=True).argsort() < new.out_channels
        assert old.bias is not None
        assert new.bias is not None
        new.weight.copy_(old.weight[busiest][:, kept])
        new.bias.copy_((old.bias + old.weight.sum((2, 3)) @ (means * ~kept))[busiest])
        kept, means = busiest, fired.mean((0, 2, 3))
    return slim
