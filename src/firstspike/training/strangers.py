"""Clear objects that are unlike the rest of a crop: a rod among discs, a crystal among cells.

Each collection and each scene holds one sort of object. Without these, a network erases every other sort.
"""

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.neurons.resampling import pooled
from firstspike.training.pool import draw
from firstspike.training.scenes.canvas import any_of, blur, maybe, outline, spread
from firstspike.training.scenes.layouts import rods

_FINER = 4  # shapes are drawn at this multiple of the resolution, so that the smallest have soft edges
_SORTS = {"bar": 6, "rod": 2, "block": 2.5, "lump": 2, "dots": 3}
_CLEAR = (4.0, 12.0)  # the least contrast, in deviations of the ground around the object


def _oblong(rng: Generator, length: float, width: float) -> np.ndarray:
    angle = rng.uniform(0, 180) if maybe(rng, 0.5) else 90.0 * rng.integers(2)
    return cv2.boxPoints(((0, 0), (length, width), angle))


def dots(rng: Generator, radii: tuple[float, float], most: int) -> list[np.ndarray]:
    """One outline or a crowd."""
    return [outline(rng, spread(rng, *radii), 0, 12) for _ in range(int(spread(rng, 1, most + 1)))]


def stranger(rng: Generator) -> list[np.ndarray]:
    """Outlines about the origin, in working pixels."""
    sort, side = draw(rng, _SORTS), spread(rng, 7, 80)
    if sort == "bar":
        return [_oblong(rng, spread(rng, 25, 1500), spread(rng, 2.5, 14))]
    if sort == "rod":
        return [rods(rng)(spread(rng, 2.5, 12))]
    if sort == "block":
        return [_oblong(rng, side, side * any_of(rng, [1, rng.uniform(0.3, 1)]))]
    if sort == "lump":
        return [outline(rng, 0.7 * side, any_of(rng, [0, 0.1, 0.35]), any_of(rng, [3, 5, 6, 40, 40]))]
    return dots(rng, (1.5, 5), 10)


def specks_of(image: np.ndarray) -> np.ndarray:
    """Around the pixels that stand clear of the noise above a whole ring of others, as no line does."""
    ring = np.pad(np.zeros((5, 5), np.uint8), 1, constant_values=1)
    grain = np.abs(image - blur(image, 1.5)).mean()
    peaks = image > cv2.dilate(image, ring) + _CLEAR[0] * grain
    return np.asarray(cv2.dilate(peaks.view(np.uint8), 1 - ring) > 0)


def with_strangers(
    rng: Generator,
    image: np.ndarray,
    labels: np.ndarray,
    free: np.ndarray,
    contrast: float,
    shapes: list[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """A square crop and its labels, with `shapes` on the ground where it is `free`.

    `contrast` is that of the usual object, and negative if it is dark. The image may be coarser than its
    labels.
    """
    image, labels, side = image.astype(np.float32), labels.copy(), len(labels)
    coarser = side // len(image)
    for corners in shapes:
        place = (corners + rng.uniform(0.1, 0.9, 2) * side) * _FINER
        drawn = cv2.fillPoly(np.zeros((_FINER * side,) * 2, np.uint8), [np.rint(place).astype(np.int32)], 255)
        ground = free & (cv2.dilate(labels, np.ones((any_of(rng, [1, 5]),) * 2, np.uint8)) == 0)
        whole = pooled(drawn, _FINER) / np.float32(255)
        cover = whole * ground
        near = ground & (cv2.dilate((cover > 0).view(np.uint8), np.ones((13, 13), np.uint8)) > 0)
        peak = max(float(cover.max()), 0.1)  # under 1 for a speck that is smaller than a pixel
        around, inside = image[near[::coarser, ::coarser]], cover >= 0.5 * peak
        if around.size < 20 or not inside.any() or cover.sum() < 0.5 * whole.sum():
            continue
        low, high = np.quantile(around, [0.16, 0.84])
        strength = max(
            abs(contrast) * spread(rng, 0.008, 1.5), (high - low) / 2 / peak * spread(rng, *_CLEAR)
        )
        light = blur(pooled(cover, coarser), spread(rng, 0.3, 0.5 if inside.sum() < 40 else 1.2) / coarser)
        image += np.float32(np.copysign(strength, contrast)) * light
        # Where other objects cut it, each part is an object.
        parts = cv2.connectedComponents(inside.view(np.uint8), ltype=cv2.CV_16U)[1]
        labels[inside] = parts[inside] + min(int(labels.max()), 60_000)
    return image, labels
