"""One step down a loss."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from firstspike.training.network import DEVICE, TorchNetwork, has_bfloat16

_MOMENTUM = 0.95
_DECAY = 0.03  # keeps weights and activations in a range that rounds well


def _orthogonal(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Bring all singular values near 1, by the quintic Newton-Schulz iteration of the Muon optimizer.

    The matrices are padded to one shape with zeros, which changes none of their results.
    """
    x = matrices[0].new_zeros(len(matrices), *map(max, zip(*(one.shape for one in matrices), strict=True)))
    for padded, one in zip(x, matrices, strict=True):
        padded[: len(one), : one.shape[1]] = one
    x /= x.norm(dim=(1, 2), keepdim=True) + 1e-12
    x = x.bfloat16() if has_bfloat16(x) else x
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return [padded[: len(one), : one.shape[1]] for padded, one in zip(x, matrices, strict=True)]


class Optimizer:
    """Muon for the hidden layers, which needs no batch norm, and Adam for the rest.

    `torch.optim.Muon` always works in bfloat16, which is many times slower on a processor without it.
    """

    def __init__(self, *networks: TorchNetwork) -> None:
        self.networks = nn.ModuleList(networks).to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.hidden = [layer.weight for network in networks for layer in network.layers[:-1]]
        self.momenta = [torch.zeros_like(weight) for weight in self.hidden]
        rest = [p for p in self.networks.parameters() if all(p is not weight for weight in self.hidden)]
        self.adam = torch.optim.Adam(rest, betas=(0.9, 0.98), foreach=True)

    def state(self) -> dict[str, Any]:
        return {
            "networks": self.networks.state_dict(),
            "adam": self.adam.state_dict(),
            "momenta": self.momenta,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.networks.load_state_dict(state["networks"])
        self.adam.load_state_dict(state["adam"])
        self.momenta = state["momenta"]

    def step(self, loss: Tensor, rate: float) -> Tensor:
        self.networks.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(
            self.networks.parameters(), 1.0, error_if_nonfinite=DEVICE.type == "cpu"
        )
        self.adam.param_groups[0]["lr"] = rate / 8
        self.adam.step()
        with torch.no_grad():
            ahead = []
            for weight, momentum in zip(self.hidden, self.momenta, strict=True):
                assert weight.grad is not None
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                ahead.append(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # A GPU is fastest on all layers at once, and a CPU on each alone, without padding.
            groups = [[one] for one in ahead] if DEVICE.type == "cpu" else [ahead]
            for weight, direction in zip(self.hidden, chain(*map(_orthogonal, groups)), strict=True):
                weight.mul_(1 - rate * _DECAY).sub_(direction.view(weight.shape), alpha=rate)
        return loss.detach()
