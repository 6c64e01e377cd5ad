"""Which of the labelled pieces of a mask are counted as objects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from firstspike.errors import InputError
from firstspike.objects.regions import at_rim
from firstspike.objects.splitting import first_places

SPECK_PIXELS = 3  # fewer cannot be told from a pair of hot pixels
_DEBRIS = 1 / 50  # of the usual area, so a seventh of the usual width
_FRAGMENT = 1 / 4  # of the usual area, so half the usual width
_SURE_SHARE = 0.25  # of an object's pixels; its rim is never sure


@dataclass(frozen=True)
class Limits:
    """What a user asks of an object. Areas are in pixels or voxels."""

    min_area: int | None = None  # None leaves out specks and debris
    max_area: int | None = None
    exclude_edge: bool = False

    def __post_init__(self) -> None:
        if self.min_area is not None and self.max_area is not None and self.min_area > self.max_area:
            raise InputError(f"no object has at least {self.min_area} pixels and at most {self.max_area}")


def _usual_area(areas: np.ndarray, ball: float) -> float:
    """The smaller of two estimates, so that neither one great clump nor a wrong size loses real objects.

    `ball` is the area of a round object of the usual size. A worm of that size has many times as much.
    """
    ordered = np.sort(areas)
    measured = ordered[np.searchsorted(np.cumsum(ordered), areas.sum() / 4)]  # by area, so specks have no say
    whole = ordered[ordered >= min(_FRAGMENT * ball, measured)]
    return float(min(measured, whole[(whole.size - 1) // 2]))


def select(
    areas: np.ndarray,
    sure_areas: np.ndarray,
    at_edge: Callable[[], np.ndarray],
    limits: Limits,
    size: float | None,
    spacing: Sequence[float],
) -> np.ndarray:
    """Which pieces count. `size` is the usual diameter in pixels, if the model reports one."""
    if limits.min_area is not None or not areas.size:
        kept = areas >= max(limits.min_area or 1, 1)
    else:
        axes = len(spacing)
        ball = math.pi / (2 * axes) * ((size or math.inf) * spacing[-1]) ** axes / math.prod(spacing)
        usual = _usual_area(areas, ball)
        debris, fragment = _DEBRIS ** (axes / 2) * usual, _FRAGMENT * min(usual, ball)
        certain = sure_areas >= np.maximum(_SURE_SHARE * areas, SPECK_PIXELS)
        kept = (areas >= SPECK_PIXELS) & ((areas >= fragment) | (certain & (areas >= debris)))
    if limits.max_area is not None:
        kept &= areas <= limits.max_area
    return np.asarray(kept & ~at_edge() if limits.exclude_edge else kept)


def number_objects(
    labels: np.ndarray,
    sure: np.ndarray,
    limits: Limits,
    size: float | None,
    spacing: Sequence[float],
    places: np.ndarray | None = None,
) -> int:
    """Renumber, in place, the pieces that count: from 1, as a scan meets them. Gives how many do not count.

    `places` are those of the regions, if there are any.
    """
    objects, firsts = labels > 0, first_places(labels)
    own = labels[objects]
    areas, sure_areas = (np.bincount(one, minlength=firsts.size) for one in (own, own[sure[objects]]))

    def at_edge() -> np.ndarray:
        cut = np.zeros(firsts.size, bool)
        for axis in range(labels.ndim):
            cut[labels.take([0, -1], axis)] = True
        if places is not None:
            cut[labels[at_rim(places)]] = True
        return cut

    kept = np.flatnonzero(select(areas, sure_areas, at_edge, limits, size, spacing))
    numbers = np.zeros(firsts.size, np.int32)
    numbers[kept[np.argsort(firsts[kept])]] = np.arange(1, kept.size + 1)
    labels[objects] = numbers[own]
    return int(np.count_nonzero(areas)) - kept.size
