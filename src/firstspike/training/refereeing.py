"""Training the referee on the close calls that a surround leaves."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from firstspike.neurons import referee
from firstspike.neurons.centre import RAW
from firstspike.neurons.wiring import Layer
from firstspike.training.descent import Descent
from firstspike.training.network import ClosedForm, from_spiking, to_spiking, values_of
from firstspike.training.samples import Sample

_PLAN = "1x128 1x32 1x1"  # about as wide as twice Gatos's time allows on a processor without VNNI
_CALLS = 2048  # per crop, so that noisy crops, which have the most, do not rule


class RefereeDescent:
    def __init__(self, start: Sequence[Layer], rng: np.random.Generator, device: str = "cpu") -> None:
        network = from_spiking(start) if start else ClosedForm(_PLAN, referee.INPUTS)
        self.descent, self.rng = Descent(network, device), rng

    def _draw(self, lead: np.ndarray, sample: Sample) -> tuple[np.ndarray, ...]:
        close = np.flatnonzero((np.abs(lead) < referee.CLOSE) & (sample.weight > 0))
        places = self.rng.choice(close if close.size else [0], _CALLS)
        raw = sample.layers[RAW]
        calls = referee.calls_at(raw, referee.lead_spikes(lead, 0, raw.shape), places)
        weight = sample.weight.flat[places] * np.float32(min(close.size / _CALLS, 1))
        return calls, lead.flat[places], sample.truth.flat[places], weight

    def _batch(self, leads: Tensor, samples: Sequence[Sample]) -> tuple[Tensor, ...]:
        calls, *rest = map(np.stack, zip(*map(self._draw, leads.numpy(), samples), strict=True))
        return values_of(calls[None]), *map(torch.from_numpy, rest)

    def step(self, leads: Tensor, samples: Sequence[Sample], rate: float) -> float:
        calls, lead, truth, weight = self._batch(leads, samples)
        settled = lead + referee.SHIFT_SCALE * self.descent.forward(calls)[0, 0]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(settled, truth, weight)
        return self.descent.down(loss, rate)

    def layers(self, batches: Iterable[tuple[Tensor, Sequence[Sample]]]) -> tuple[Layer, ...]:
        return to_spiking(self.descent.network, (self._batch(*batch)[0] for batch in batches))
