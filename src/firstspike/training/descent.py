"""The loss, and one step down it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from firstspike.training.network import ClosedForm, OutputNeurons, gains_of, stimulus
from firstspike.training.samples import Sample

_MOMENTUM = 0.95
_DECAY = 0.03  # keeps weights and activations in a range that rounds well
_DICE_SMOOTHING = 150  # pixels; keeps a crop with next to no foreground from ruling its batch
_ENOUGH = 0.6  # a piece that is found this far costs nothing more
_HOPELESS = 0.02  # caps the price of a piece that cannot be seen at all
_FEW_PIECES = 8  # keeps one piece alone in its crop from ruling the batch
_ENTROPY_WEIGHT = 2.0  # brings cross-entropy to about the size of the Dice term


def _lost_pieces(chance: Tensor, samples: Sequence[Sample]) -> Tensor:
    """A price on each stroke or object that is mostly missed, whatever its size."""
    places, pieces, prices, count = [], [], [], 0
    for index, sample in enumerate(samples):
        present = np.bincount(sample.pieces) > 0
        places.append(sample.places + index * sample.truth.size)
        pieces.append(sample.pieces + count)
        prices.append(present * sample.loss_cost / (present.sum() + _FEW_PIECES))
        count += present.size
    place, piece, price = (torch.from_numpy(np.concatenate(part)) for part in (places, pieces, prices))
    kept = torch.zeros(count).index_add(0, piece, chance.reshape(-1).index_select(0, place))
    share = kept / torch.bincount(piece, minlength=count).clamp(min=1)
    return (price.float() * (_ENOUGH / (share + _HOPELESS)).log().relu()).sum() / len(samples)


def loss_of(lead: Tensor, samples: Sequence[Sample]) -> Tensor:
    """Cross-entropy, which makes leads log odds, plus Dice per crop, which is the F-measure made smooth."""
    truth = torch.from_numpy(np.stack([sample.truth for sample in samples]))
    weight = torch.from_numpy(np.stack([sample.weight for sample in samples]))
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(lead, truth, weight)
    chance = lead.sigmoid()
    found = chance * weight
    overlap, total = (found * truth).sum((1, 2)), found.sum((1, 2)) + (truth * weight).sum((1, 2))
    dice = (2 * overlap + _DICE_SMOOTHING) / (total + _DICE_SMOOTHING)
    return _ENTROPY_WEIGHT * entropy + (1 - dice.mean()) + _lost_pieces(chance, samples)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by the quintic Newton-Schulz iteration of the Muon optimiser."""
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Descent:
    """Orthogonalised momentum for the hidden layers, which needs no batch norm, and Adam for the rest."""

    def __init__(self, network: ClosedForm, device: str = "cpu") -> None:
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.hidden = [layer.weight for layer in network.convolutions[:-1]]
        self.momenta = [torch.zeros_like(weight) for weight in self.hidden]
        rest = [p for p in network.parameters() if all(p is not weight for weight in self.hidden)]
        self.adam = torch.optim.Adam(rest, betas=(0.9, 0.98))
        self.halve_precision = device == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def state(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "adam": self.adam.state_dict(), "momenta": self.momenta}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.adam.load_state_dict(state["adam"])
        self.momenta = state["momenta"]

    def forward(self, values: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.halve_precision):
            return self.network(values)

    def leads(self, samples: Sequence[Sample]) -> Tensor:
        """Each pixel's log odds, if the network is a surround."""
        return OutputNeurons.apply(gains_of(self.forward(stimulus(samples))), samples)

    def down(self, loss: Tensor, rate: float) -> float:
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.adam.param_groups[0]["lr"] = rate / 8
        self.adam.step()
        with torch.no_grad():
            for weight, momentum in zip(self.hidden, self.momenta, strict=True):
                assert weight.grad is not None
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                heading = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
                direction = _orthogonal(heading.bfloat16() if self.halve_precision else heading)
                weight.mul_(1 - rate * _DECAY).sub_(direction.view(weight.shape), alpha=rate)
        return loss.item()
