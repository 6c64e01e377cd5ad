"""Training the referee on the close calls that a surround leaves."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from firstspike.neurons import referee
from firstspike.neurons.centre import RAW
from firstspike.training.network import TorchNetwork, tensor, values_of
from firstspike.training.pages import Sample

PLAN = "1x128 1x32 1x1"
_CALLS = 2048  # per crop, so that noisy crops, which have the most, do not rule


def _draw(rng: Generator, lead: np.ndarray, sample: Sample) -> tuple[np.ndarray, ...]:
    target, raw = sample.target, sample.layers[RAW]
    close = np.flatnonzero((np.abs(lead) < referee.CLOSE) & (target.weight > 0))
    places = rng.choice(close if close.size else [0], _CALLS)
    calls = referee.calls_at(raw, referee.lead_spikes(lead, 0, raw.shape), places)
    weight = target.weight.flat[places] * np.float32(min(close.size / _CALLS, 1))
    return calls, lead.flat[places], target.truth.flat[places], weight


def close_calls(rng: Generator, leads: Tensor, samples: Sequence[Sample]) -> tuple[Tensor, ...]:
    """The referee's input for some close calls of each crop, and their leads, truths and weights."""
    drawn = (_draw(rng, lead, sample) for lead, sample in zip(leads.numpy(force=True), samples, strict=True))
    calls, *rest = map(np.stack, zip(*drawn, strict=True))
    return values_of(calls[None]), *map(tensor, rest)


def loss_of(network: TorchNetwork, calls: Sequence[Tensor]) -> Tensor:
    spikes, lead, truth, weight = calls
    settled = lead + referee.SHIFT_SCALE * network(spikes)[0, 0]
    return torch.nn.functional.binary_cross_entropy_with_logits(settled, truth, weight)
