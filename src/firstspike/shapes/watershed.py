"""A watershed that needs no markers: every peak starts a basin, and basins merge unless a rule parts them."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np
import scipy  # its subpackages are slow to import, and load on first use

from firstspike.neurons.jit import inline, kernel


class Parting(NamedTuple):
    """When two basins that meet at a saddle stay apart. All must hold."""

    share: float  # the saddle lies at least this share of the lower peak below that peak
    drop: float  # and at least this far below it
    least_peak: float = 0.0  # the lower peak is above this
    most_saddle: float = 65535.0  # the saddle is not above this


def connected(objects: np.ndarray) -> np.ndarray:
    """Int32 labels of the pieces of a mask. Pixels that share a corner are connected."""
    if objects.ndim == 2:
        return cv2.connectedComponents(np.ascontiguousarray(objects).view(np.uint8), connectivity=8)[1]
    return np.asarray(scipy.ndimage.label(objects, np.ones((3, 3, 3)))[0])


@inline
def _root(parents: np.ndarray, basin: int) -> int:
    while parents[basin] != basin:
        parents[basin] = parents[parents[basin]]
        basin = parents[basin]
    return basin


@kernel
def _sort_by(keys: np.ndarray, places: np.ndarray, falling: bool, out: np.ndarray) -> np.ndarray:
    """A stable counting sort of `places` by their keys. Gives where the run of each key ends."""
    most = 0
    for place in places:
        most = max(most, int(keys[place]))
    ends = np.zeros(most + 2, np.int64)
    for place in places:
        ends[1 + (most - keys[place] if falling else keys[place])] += 1
    for key in range(1, ends.size):
        ends[key] += ends[key - 1]
    for place in places:
        key = most - keys[place] if falling else keys[place]
        out[ends[key]] = place
        ends[key] += 1
    return ends[:-1]


@kernel
def _flood(
    height: np.ndarray, order: np.ndarray, steps: np.ndarray, rule: np.ndarray, basins: np.ndarray, first: int
) -> int:
    """Label one piece from its highest pixel down, with labels after `first`. Gives how many it used."""
    share, drop, least_peak, most_saddle = rule[0], rule[1], rule[2], rule[3]
    # Few of these are ever used, and what is left untouched takes no memory.
    parents, peaks = np.empty(order.size + 1, np.int32), np.empty(order.size + 1, np.float32)
    parents[0] = count = 0
    for place in order:
        own, highest, mixed = 0, np.int64(-1), False
        for step in steps:
            beside = basins[place + step]
            if beside and own and beside != own:
                mixed = True
            if beside and height[place + step] > highest:
                own, highest = beside, np.int64(height[place + step])
        if own == 0:
            own = count = count + 1
            parents[own], peaks[own] = own, height[place]
        own = basins[place] = _root(parents, own)
        if not mixed:
            continue
        for step in steps:
            other = _root(parents, basins[place + step])
            if other and other != own:
                lesser, greater = (own, other) if peaks[own] < peaks[other] else (other, own)
                peak, saddle = peaks[lesser], height[place]
                if peak - saddle < max(share * peak, drop) or peak <= least_peak or saddle > most_saddle:
                    own = parents[lesser] = greater
    for place in order:
        basins[place] = first + _root(parents, basins[place])
    return count


@kernel
def _flood_pieces(
    height: np.ndarray,
    pieces: np.ndarray,
    places: np.ndarray,
    steps: np.ndarray,
    rule: np.ndarray,
    basins: np.ndarray,
) -> None:
    """Piece by piece, so that what a flood touches stays in cache."""
    grouped, start, labels = np.empty_like(places), 0, 0
    for end in _sort_by(pieces, places, False, grouped):
        _sort_by(height, grouped[start:end], True, places[start:end])
        labels += _flood(height, places[start:end], steps, rule, basins, labels)
        start = end


def watershed(height: np.ndarray, pieces: np.ndarray, rule: Parting) -> np.ndarray:
    """Part the `pieces` of a plane or volume along the valleys of `height`, which is uint8 or uint16.

    The labels are in no order, and have gaps. A piece's basins depend on nothing outside it.
    """
    height, pieces = np.pad(height.astype(np.uint16, copy=False), 1), np.pad(pieces, 1)
    around = np.array([step for step in itertools.product((-1, 0, 1), repeat=height.ndim) if any(step)])
    steps = around @ np.cumprod([1, *height.shape[:0:-1]])[::-1]
    places = np.flatnonzero(pieces > 0).astype(np.int32 if pieces.size < 2**31 else np.int64)
    labels = np.zeros(height.shape, np.int32)
    _flood_pieces(height.ravel(), pieces.ravel(), places, steps, np.array(rule, float), labels.reshape(-1))
    return labels[(slice(1, -1),) * height.ndim]
