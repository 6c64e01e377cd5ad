"""Labelling objects in a plane or a volume, and parting those that touch at a neck."""

import itertools
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from scipy import ndimage

from firstspike.neurons.jit import inline, kernel

# A neck must be this much narrower than the smaller of its two bodies. Two equal discs part when they
# overlap by less than 45% of their width, and the waist of a bean-shaped nucleus does not count.
_NECK = 0.15
_LEAST_NECK = 0.6  # pixels; less is the roughness of a digital outline
_SMOOTHING = 0.8  # pixels, for the same reason
_STEPS = 64  # of depth per pixel; depths beyond 1,023 pixels count as equal
_SPECK_PIXELS = 3  # fewer cannot be told from a pair of hot pixels
_FRAGMENT = 0.25  # of the usual area, so half the usual width
_SURE_SHARE = 0.25  # of an object's pixels; its rim is never sure
_CONVEX = 0.92  # of its hull: an ellipse fills more, and three discs around a gap fill less
_LARGEST_SPOT = 0.15  # of its object; a larger hole makes a ring


def connected(objects: np.ndarray) -> np.ndarray:
    if objects.ndim == 2:
        return cv2.connectedComponents(objects.view(np.uint8), connectivity=8)[1]
    return np.asarray(ndimage.label(objects, np.ones((3, 3, 3)))[0])


def without_spots(objects: np.ndarray) -> np.ndarray:
    """Fill the dim spots in objects, which would make necks around them. Gaps between objects stay."""
    if objects.ndim == 3:  # there, a gap between objects is never enclosed
        return np.asarray(ndimage.binary_fill_holes(objects))
    solid = objects.astype(np.uint8)
    outlines, family = cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)

    @cache
    def size_and_convexity(index: int) -> tuple[float, float]:
        area = cv2.contourArea(outlines[index])
        return area, area / cv2.contourArea(cv2.convexHull(outlines[index]))

    for hole, parent in zip(outlines, family[0, :, 3], strict=True):
        if parent >= 0:
            area, convexity = size_and_convexity(parent)
            if convexity > _CONVEX and cv2.contourArea(hole) < _LARGEST_SPOT * area:
                cv2.fillPoly(solid, [hole], 1)
    return solid.view(bool)


def _depth(objects: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The smoothed distance to the background, in steps of the finest spacing over _STEPS.

    In integers, an object's depth does not depend on where it lies in the array, and it sorts quickly.
    """
    if objects.ndim == 2 and spacing[0] == spacing[1]:
        distance = cv2.distanceTransform(objects.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        steps = cv2.addWeighted(distance, _STEPS, distance, 0, 0, dtype=cv2.CV_16U)
        return cv2.GaussianBlur(steps, (0, 0), _SMOOTHING)
    distance = ndimage.distance_transform_edt(objects, spacing)
    smooth = ndimage.gaussian_filter(distance, _SMOOTHING / spacing, output=np.float32)
    return np.asarray(np.rint(smooth * _STEPS).clip(max=65535), np.uint16)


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
    ends = np.cumsum(ends)
    for place in places:
        key = most - keys[place] if falling else keys[place]
        out[ends[key]] = place
        ends[key] += 1
    return ends[:-1]


@kernel
def _flood(depth: np.ndarray, order: np.ndarray, steps: np.ndarray, basins: np.ndarray, first: int) -> int:
    """A watershed from the deepest pixel outwards, in which basins merge unless they meet at a neck.

    It labels one piece, from `first` on, and gives the number of labels that it used.
    """
    parents, peaks, count = np.zeros(order.size + 1, np.int32), np.zeros(order.size + 1, np.float32), 0
    for place in order:
        own, deepest, mixed = 0, np.int64(-1), False
        for step in steps:
            beside = basins[place + step]
            if beside and own and beside != own:
                mixed = True
            if beside and depth[place + step] > deepest:
                own, deepest = beside, np.int64(depth[place + step])
        if own == 0:
            own = count = count + 1
            parents[own], peaks[own] = own, depth[place]
        own = basins[place] = _root(parents, own)
        if not mixed:
            continue
        for step in steps:
            other = _root(parents, basins[place + step])
            if other and other != own:
                lesser, greater = (own, other) if peaks[own] < peaks[other] else (other, own)
                if peaks[lesser] - depth[place] < max(_NECK * peaks[lesser], _LEAST_NECK * _STEPS):
                    own = parents[lesser] = greater
    for place in order:
        basins[place] = first + _root(parents, basins[place])
    return count


@kernel
def _flood_pieces(
    depth: np.ndarray, pieces: np.ndarray, places: np.ndarray, steps: np.ndarray, basins: np.ndarray
) -> None:
    """Piece by piece, so that what a flood touches stays in cache."""
    grouped, start, labels = np.empty_like(places), 0, 0
    for end in _sort_by(pieces, places, False, grouped):
        _sort_by(depth, grouped[start:end], True, places[start:end])
        labels += _flood(depth, places[start:end], steps, basins, labels)
        start = end


def basins(solid: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Labels that part `solid` at its necks. They are in no order, and have gaps."""
    depth = np.pad(_depth(np.ascontiguousarray(solid), np.divide(spacing, min(spacing))), 1)
    padded, labels = np.pad(solid, 1), np.zeros(depth.shape, np.int32)
    around = np.array([step for step in itertools.product((-1, 0, 1), repeat=depth.ndim) if any(step)])
    steps = around @ np.array(depth.strides) // depth.itemsize
    _flood_pieces(depth.ravel(), connected(padded).ravel(), np.flatnonzero(padded), steps, labels.reshape(-1))
    return labels[(slice(1, -1),) * depth.ndim]


@kernel
def _find_firsts(labels: np.ndarray, firsts: np.ndarray) -> None:
    for place in range(labels.size - 1, -1, -1):
        if labels[place]:
            firsts[labels[place]] = place


def first_places(labels: np.ndarray) -> np.ndarray:
    """The flat place at which a scan first meets each label, or -1."""
    firsts = np.full(labels.max() + 1, -1)
    _find_firsts(labels.ravel(), firsts)
    return firsts


def real_objects(areas: np.ndarray, sure_areas: np.ndarray, min_area: int | None) -> np.ndarray:
    """Which are no specks: those that the network is sure of, and those of about the usual size."""
    if min_area is not None:
        return areas >= min_area
    certain = sure_areas >= np.maximum(_SURE_SHARE * areas, _SPECK_PIXELS)
    ordered = np.sort(areas)
    usual = ordered[np.searchsorted(np.cumsum(ordered), areas.sum() / 4)]  # by area, so specks have no say
    return np.asarray((areas >= _SPECK_PIXELS) & (certain | (areas >= _FRAGMENT * usual)))


def label_objects(
    objects: np.ndarray, sure: np.ndarray, spacing: Sequence[float], split: bool, min_area: int | None
) -> np.ndarray:
    """Number the objects of a 2-D or 3-D mask from 1, in the order in which a scan meets them."""
    objects = np.ascontiguousarray(objects)
    if not objects.any():
        return np.zeros(objects.shape, np.int32)
    parted = split and not objects.all()
    labels = basins(without_spots(objects), spacing) * objects if parted else connected(objects)
    inside, firsts = labels[objects], first_places(labels)
    areas, sure_areas = (np.bincount(one, minlength=firsts.size) for one in (inside, inside[sure[objects]]))
    kept = np.flatnonzero(real_objects(areas, sure_areas, min_area) & (areas > 0))
    numbers = np.zeros(firsts.size, np.int32)
    numbers[kept[np.argsort(firsts[kept])]] = np.arange(1, kept.size + 1)
    labels[objects] = numbers[inside]
    return labels
