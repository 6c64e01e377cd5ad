"""Making a trained network narrower, as the start of a run that teaches it again."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from firstspike.neurons.wiring import walk
from firstspike.training.network import TorchLayer, TorchNetwork, join

_RIDGE = 1e-4  # of the inputs' mean square


def _most_telling(activations: Tensor, count: int) -> list[int]:
    """The neurons from which the others are best predicted, picked one at a time."""
    left, picks = activations.transpose(0, 1).flatten(1).cov().double(), list[int]()
    for _ in range(count):
        explained = left.square().sum(0) / (left.diagonal() + 1e-9)
        explained[picks] = -1
        picks.append(pick := int(explained.argmax()))
        left = left - torch.outer(left[pick], left[pick]) / (left[pick, pick] + 1e-9)
    return picks


def _fit(layer: TorchLayer, signal: Tensor, potentials: Tensor) -> None:
    """Give a layer the weights that come nearest to these potentials, by least squares."""
    gram, cross = torch.zeros(()), torch.zeros(())
    for crop, wanted in zip(signal, potentials, strict=True):
        fields = functional.unfold(crop, layer.field, padding=layer.field // 3, stride=1 + layer.halves)
        fields = functional.pad(fields, (0, 0, 0, 1), value=1)  # for the bias
        gram, cross = gram + (fields @ fields.T).double(), cross + (fields @ wanted.flatten(1).T).double()
    solved = torch.linalg.solve(gram + _RIDGE * gram.diagonal().mean() * torch.eye(len(gram)), cross)
    layer.weight.copy_(solved[:-1].T.reshape(layer.weight.shape))
    layer.bias.copy_(solved[-1])


@torch.no_grad()
def narrowed(wide: TorchNetwork, plan: str, stimuli: Sequence[Tensor]) -> TorchNetwork:
    """A network of `plan`, which differs from the wide one's in its numbers of neurons alone."""
    stimulus = torch.cat(list(stimuli)).cpu()
    narrow = TorchNetwork(plan, stimulus.shape[1])
    twins = dict(zip(narrow.layers, wide.layers, strict=True))

    def fire(layer: TorchLayer, signals: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        potentials = twins[layer](signals[0])
        whole = layer.neurons == potentials.shape[1]
        kept = slice(None) if whole else _most_telling(potentials.relu(), layer.neurons)
        _fit(layer, signals[1], potentials[:, kept])
        return potentials.relu(), layer(signals[1]).relu()

    def join_both(finer: tuple[Tensor, Tensor], coarser: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return join(finer[0], coarser[0]), join(finer[1], coarser[1])

    list(walk(narrow.layers, (stimulus, stimulus), fire, join_both))
    return narrow
