"""The first look: two small networks of ramp neurons that see a whole image at once.

One sees views of 64 x 64 pixels from every level of a pyramid, and the other a miniature. Both see the image
and its negative. The sum of the two answers gives the kind and the size, and their difference the side, so
the negative of an image gets the same answer but for its side.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from firstspike.neurons.coding import folded, runs, spikes_of, unfolded, values_of
from firstspike.neurons.resampling import log_like, pooled

Learned = Callable[[np.ndarray], np.ndarray]

CLASSES = ("page", "objects", "picture", "empty")
VIEW, MINIATURE, MAP = 64, 128, 64  # pixels per side
VIEW_INPUTS, MINIATURE_INPUTS = 32, 64  # per square of 4 x 4 pixels
VIEW_OUTPUTS, MINIATURE_OUTPUTS = 16, 24
# The outputs of both networks start with the votes: one per class, and one for a bright foreground.
SIDE, VOTES = len(CLASSES), len(CLASSES) + 1
SAY = VOTES  # a view's: how much its votes count
MAPS = slice(VOTES, VOTES + 12)  # the miniature's: outside, pictures and boxes, for 2 x 2 places each
# Both give log2 of a stroke's size and of an object's, and then how much each of the two counts.
VIEW_SIZES, MINIATURE_SIZES = slice(SAY + 1, SAY + 5), slice(MAPS.stop, MAPS.stop + 4)
LOG_ODDS = 2.5  # per unit of output
USUAL_SIZES = np.array([1.5, 3.5], np.float32)  # what an output of 0 stands for, as log2 of a view's pixels
_FLAT = 1e-4  # of the image's range


class View(NamedTuple):
    tones: np.ndarray  # (VIEW, VIEW) float32, in units of the image's range
    level: float  # log2 of the image's pixels per pixel of the view


def _medians(rows: np.ndarray) -> np.ndarray:
    """Sorting so few values takes a fraction of the time of `np.median`."""
    ordered, count = np.sort(rows), rows.shape[1]
    return np.asarray(ordered[:, (count - 1) // 2, None] + ordered[:, count // 2, None]) / 2


def view_spikes(views: np.ndarray) -> np.ndarray:
    """Each view about its own mean: in deviations, and on a scale that shows dim things beside bright."""
    flat = views.reshape(len(views), -1)
    offsets = flat - flat.mean(1, keepdims=True)
    deviation = np.sqrt(np.square(offsets).mean(1, keepdims=True))
    linear = offsets / (deviation + _FLAT)
    robust = flat - _medians(flat[:, ::7])
    robust /= 2 * _medians(np.abs(robust[:, ::7])) + 0.01 * deviation + _FLAT
    both = [folded(spikes_of([one.reshape(-1, VIEW)])[..., 0], 4) for one in (linear, log_like(robust, 1.0))]
    return np.concatenate(both, 2).reshape(len(views), VIEW // 4, VIEW // 4, VIEW_INPUTS)


def miniature_spikes(miniature: np.ndarray) -> np.ndarray:
    """From (MINIATURE, MINIATURE, 5) float32: the mean, the maximum, the minimum, and two of chroma."""
    mean, high, low, blue, red = cv2.split(np.ascontiguousarray(miniature))
    unit = np.float32(1 / (mean.std() + 0.3 * (high - low).mean() + _FLAT))
    coarse, grain, blue, red = (pooled(one, 2) * unit for one in (mean, high - low, blue, red))
    planes = [
        ((mean - mean.mean()) * unit, 4),
        (log_like((high - mean) * unit, 0.25), 4),
        (log_like((mean - low) * unit, 0.25), 4),
        (log_like(coarse - _medians(coarse.reshape(1, -1)), 0.08) * 0.8, 2),
        (log_like(grain, 0.003) - 4, 2),  # padding has no grain at all
        (log_like(blue, 0.3), 2),
        (log_like(red, 0.3), 2),
    ]
    return np.concatenate([folded(spikes_of([plane])[..., 0], side) for plane, side in planes], 2)


def negated(spikes: np.ndarray) -> np.ndarray:
    """The spikes of the negative image, from those of views or of a miniature. No tick may be 0."""
    mirrored = -spikes  # about REST_TICK
    if spikes.shape[-1] == MINIATURE_INPUTS:  # these are sizes, and the first two change places
        old, new = runs(spikes, 16), runs(mirrored, 16)
        new[..., 1], new[..., 2] = old[..., 2], old[..., 1]
        runs(mirrored, 4)[..., 13] = runs(spikes, 4)[..., 13]
    return np.asarray(mirrored)


def _both_ways(spikes: np.ndarray, network: Learned) -> np.ndarray:
    """The outputs for a batch and then for its negative."""
    spikes = spikes + (spikes == 0)  # so that both ends clip alike
    return values_of(network(np.concatenate([spikes, negated(spikes)])))


class Impression(NamedTuple):
    """What the first look makes of an image."""

    chances: dict[str, float]  # by class
    brightness: float  # the log odds of a bright foreground
    stroke: float  # the usual width, if it is a page
    diameter: float  # the usual one, if it holds objects


def _shares(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(log_odds - log_odds.max(0))
    return np.asarray(odds / odds.sum(0))


def fire_miniature(miniature: np.ndarray, network: Learned) -> np.ndarray:
    """The outputs for the image and for its negative."""
    return _both_ways(miniature_spikes(miniature)[None], network)


def maps_of(outputs: np.ndarray, bright: bool) -> np.ndarray:
    """(MAP, MAP, 3) chances of outside, picture and box, from the miniature whose foreground is dark."""
    log_odds = LOG_ODDS * outputs[int(bright), ..., MAPS]
    return 1 / (1 + np.exp(-np.dstack([unfolded(one, 2) for one in np.split(log_odds, 3, 2)])))


def miniature_level(shape: Sequence[int]) -> float:
    """Log2 of the image's pixels per pixel of its miniature."""
    return float(np.log2(shape[:2]).mean() - np.log2(MINIATURE))


def impression(
    seen: Sequence[View], miniatures: Sequence[np.ndarray], level: float, network: Learned
) -> Impression:
    """Pool the votes of one plane or several. `miniatures` are those of `fire_miniature`, at `level`."""
    views, levels = np.array([view.tones for view in seen]), np.array([*(view.level for view in seen), level])
    near = _both_ways(view_spikes(views), network).mean((1, 2)).reshape(2, len(views), -1)
    whole = np.mean(miniatures, (0, 2, 3))
    votes = [(_shares(LOG_ODDS * one[:, SAY]) @ one[:, :VOTES]) for one in near]
    plain, negative = LOG_ODDS * (np.array(votes) + whole[:, :VOTES])
    sizes, says = np.hsplit(np.vstack([near.mean(0)[:, VIEW_SIZES], whole.mean(0)[MINIATURE_SIZES]]), 2)
    usual = 2 ** (_shares(LOG_ODDS * says) * (sizes + USUAL_SIZES + levels[:, None])).sum(0)
    chances = dict(zip(CLASSES, _shares((plain + negative)[:SIDE] / 2).tolist(), strict=True))
    return Impression(chances, float(plain[SIDE] - negative[SIDE]) / 2, *usual.tolist())
