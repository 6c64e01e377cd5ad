"""What a wrong mask costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from firstspike.training.network import tensor

_DICE_SMOOTHING = 150  # pixels; keeps a crop with next to no foreground from ruling its batch
_ENOUGH = 0.6  # a piece that is found this far costs nothing more
_HOPELESS = 0.02  # caps the price of a piece that cannot be seen at all
_FEW_PIECES = 8  # keeps one piece alone in its crop from ruling the batch
_ENTROPY_WEIGHT = 2.0  # brings cross-entropy to about the size of the Dice term
_TEMPERATURE = 2.0  # softens a teacher's log odds, so that its near misses teach too
_TEACHER_WEIGHT = 5.0
_TEACHER_WRONG = 2.0  # log odds against the truth, from which a teacher is ignored


@dataclass(frozen=True)
class Target:
    """The truth of one crop."""

    truth: np.ndarray  # bool
    weight: np.ndarray  # float32, 0 where the truth is unknown
    places: np.ndarray  # flat places of the pixels of whole strokes and objects
    pieces: np.ndarray  # which stroke or object each belongs to
    loss_cost: float  # what losing a whole piece costs

    @classmethod
    def of(cls, pieces: np.ndarray, weight: np.ndarray, least: int, loss_cost: float) -> Target:
        """From numbered pieces. One of under `least` pixels may be a slip in the truth, and has no price."""
        truth = pieces > 0
        places = np.flatnonzero(truth & (weight > 0))
        numbers = pieces.ravel()[places].astype(np.int64)
        counted = np.bincount(numbers)[numbers] >= least
        return cls(truth, weight, places[counted], numbers[counted], loss_cost)


def _lost_pieces(chance: Tensor, targets: Sequence[Target]) -> Tensor:
    """A price on each stroke or object that is mostly missed, whatever its size."""
    places, pieces, areas, count = [], [], [], 0
    for index, target in enumerate(targets):
        areas.append(np.bincount(target.pieces))
        places.append(target.places + index * target.truth.size)
        pieces.append(target.pieces + count)
        count += areas[-1].size
    prices = [
        (area > 0) * target.loss_cost / (np.count_nonzero(area) + _FEW_PIECES)
        for area, target in zip(areas, targets, strict=True)
    ]
    place, piece = (tensor(np.concatenate(part), np.int64) for part in (places, pieces))
    kept = chance.new_zeros(count).index_add(0, piece, chance.reshape(-1).index_select(0, place))
    share = kept / tensor(np.concatenate(areas).clip(1))
    return (tensor(np.concatenate(prices)) * (_ENOUGH / (share + _HOPELESS)).log().relu()).sum() / len(
        targets
    )


def mask_loss(lead: Tensor, targets: Sequence[Target]) -> Tensor:
    """Cross-entropy, which makes leads log odds, plus Dice per crop, which is the F-measure made smooth."""
    truth = tensor([one.truth for one in targets], bool).float()
    weight = tensor([one.weight for one in targets])
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(lead, truth, weight)
    chance = lead.sigmoid()
    found = chance * weight
    overlap, total = (found * truth).sum((1, 2)), found.sum((1, 2)) + (truth * weight).sum((1, 2))
    dice = (2 * overlap + _DICE_SMOOTHING) / (total + _DICE_SMOOTHING)
    return _ENTROPY_WEIGHT * entropy + (1 - dice.mean()) + _lost_pieces(chance, targets)


def distillation_loss(lead: Tensor, taught: Tensor, targets: Sequence[Target]) -> Tensor:
    """Cross-entropy against a teacher's leads."""
    truth = tensor([one.truth for one in targets], bool)
    heeded = (taught.where(truth, -taught) > -_TEACHER_WRONG).float()
    return _TEACHER_WEIGHT * torch.nn.functional.binary_cross_entropy_with_logits(
        lead / _TEMPERATURE, (taught / _TEMPERATURE).sigmoid(), heeded
    )
