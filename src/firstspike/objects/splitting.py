"""Labelling objects in a plane or a volume, and parting those that touch: by depth, or else at necks."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import scipy  # its subpackages are slow to import, and load on first use

from firstspike.neurons.jit import kernel
from firstspike.shapes.depth import split_by_depth
from firstspike.shapes.watershed import Parting, connected, watershed

# A neck must be this much narrower than the smaller of its two bodies. Two equal discs part when they
# overlap by less than 45% of their width, and the waist of a bean-shaped nucleus does not count.
_NECK = 0.15
_LEAST_NECK = 0.6  # pixels; less is the roughness of a digital outline
_SMOOTHING = 0.8  # pixels, for the same reason
_STEPS = 64  # per pixel; distances beyond 1,023 pixels count as equal
_CONVEX = 0.92  # of its hull: an ellipse fills more, and three discs around a gap fill less
_LARGEST_SPOT = 0.15  # of its object; a larger hole makes a ring


def without_spots(objects: np.ndarray) -> np.ndarray:
    """Fill the dim spots in objects, which would make necks around them. Gaps between objects stay."""
    if objects.ndim == 3:  # there, a gap between objects is never enclosed
        return np.asarray(scipy.ndimage.binary_fill_holes(objects))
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


def _distance(objects: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The smoothed distance to the background, in steps of the finest spacing over _STEPS.

    In integers, an object's distances do not depend on where it lies in the array, and it sorts quickly.
    """
    if objects.ndim == 2 and spacing[0] == spacing[1]:
        distance = cv2.distanceTransform(objects.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        steps = cv2.addWeighted(distance, _STEPS, distance, 0, 0, dtype=cv2.CV_16U)
        return cv2.GaussianBlur(steps, (0, 0), _SMOOTHING)
    distance = scipy.ndimage.distance_transform_edt(objects, spacing)
    smooth = scipy.ndimage.gaussian_filter(distance, _SMOOTHING / spacing, output=np.float32)
    return np.asarray(np.rint(smooth * _STEPS).clip(max=65535), np.uint16)


def basins(solid: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """Labels that part `solid` at its necks. They are in no order, and have gaps."""
    distance = _distance(np.ascontiguousarray(solid), np.divide(spacing, min(spacing)))
    return watershed(distance, connected(solid), Parting(_NECK, _LEAST_NECK * _STEPS))


def raw_labels(
    objects: np.ndarray, depth: np.ndarray | None, spacing: Sequence[float], split: bool
) -> np.ndarray:
    """A label for every object, specks too. They are in no order, and have gaps."""
    objects = np.ascontiguousarray(objects)
    if not objects.any():
        return np.zeros(objects.shape, np.int32)
    if split and depth is not None:
        return split_by_depth(objects, depth)
    if split and not objects.all():
        return np.asarray(basins(without_spots(objects), spacing) * objects)
    return connected(objects)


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
