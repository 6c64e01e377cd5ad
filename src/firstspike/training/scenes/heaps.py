"""Heaps of powder, gravel or beads: solids that lie on each other, lit as one surface."""

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import SIZE, blur, clouds, maybe, spread, waves
from firstspike.training.scenes.layouts import blobs
from firstspike.training.scenes.scene import Scene

_LEAST_SEEN = 0.3  # of a grain's area. People seldom outline one of which less shows.
_MOST_GRAINS = 1500


def _piled(rng: Generator, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels and the height of grains that are dropped one by one, and the whole area of each."""
    shape, mixed, dome = blobs(rng, angular=0.35), spread(rng, 0.05, 0.55), rng.uniform(0.3, 1)
    pad = int(5 * radius)
    labels, height = (np.zeros((SIZE + 2 * pad,) * 2, dtype) for dtype in (np.uint16, np.float32))
    count, areas = min(int(spread(rng, 0.35, 2.2) * SIZE**2 / np.pi / radius**2), _MOST_GRAINS), [1]
    land = waves(rng, spread(rng, 100, 400)) > (rng.uniform(-1, 0.3) if maybe(rng, 0.4) else -9)
    outlines = [shape(1.0) for _ in range(32)]
    for _ in range(count):
        own = min(radius * rng.lognormal(0, mixed), 3 * radius)
        corners = (outlines[rng.integers(len(outlines))] * own).clip(2 - pad, pad - 2)
        reach, tries = int(np.abs(corners).max()) + 2, rng.integers(SIZE, size=(6, 2))
        y, x = tries[np.argmin(height[tuple((tries + pad).T)] + 1e3 * ~land[tuple(tries.T)])]  # it rolls down
        near = np.s_[y + pad - reach : y + pad + reach, x + pad - reach : x + pad + reach]
        drawn = np.zeros(labels[near].shape, np.uint8)
        cv2.fillPoly(drawn, [np.rint((corners + reach) * 16).astype(np.int32)], 1, cv2.LINE_8, 4)
        distance, inside = cv2.distanceTransform(drawn, cv2.DIST_L2, 5), drawn.view(bool)
        top = (
            height[near][inside].mean() + own / 3 + dome * np.sqrt(distance * (2 * distance.max() - distance))
        )
        seen = inside & (top > height[near] - own / 2)
        labels[near][seen], height[near][seen] = len(areas), top[seen]
        areas.append(int(inside.sum()))
    return labels[pad:-pad, pad:-pad].copy(), height[pad:-pad, pad:-pad].copy(), np.array(areas)


def heap(rng: Generator) -> Scene:
    """In daylight or in an electron microscope. What lies deep is dark, and is mostly hidden."""
    radius = spread(rng, 8, 38)
    labels, height, areas = _piled(rng, radius)
    own = np.exp(rng.normal(0, spread(rng, 0.03, 0.35), areas.size)).astype(np.float32)
    own[0] = spread(rng, 0.1, 0.7)
    grain = (rng.random(areas.size, np.float32) * spread(rng, 0.02, 0.35))[labels]
    light = own[labels] * np.exp(grain * clouds(rng, max(2, radius * spread(rng, 0.08, 0.8))))
    rough = radius * spread(rng, 0.002, 0.06) * clouds(rng, radius * spread(rng, 0.3, 1))
    down, across = np.gradient(blur(height + rough, 0.7))
    upright, sun = 1 / np.sqrt(1 + down**2 + across**2), rng.normal(0, 0.35, 2).astype(np.float32)
    light *= (1 + (sun[0] * down + sun[1] * across) * upright).clip(0.2)
    light *= upright.clip(0.3) ** (rng.uniform(-0.7, -0.1) if maybe(rng, 0.4) else rng.uniform(0, 0.7))
    above = np.roll(blur(height, radius * rng.uniform(0.2, 0.7)), (sun * radius / 2).astype(int), (0, 1))
    light *= np.exp(-spread(rng, 1, 5) * (above - height).clip(0) / radius)
    light = blur(light, spread(rng, 0.4, 1.3))
    grey = spread(rng, 3, 50) + light * np.float32(rng.uniform(120, 220) / np.quantile(light[::4, ::4], 0.98))
    grey = (grey + spread(rng, 0.5, 8) * waves(rng, 1)).clip(0, 255).astype(np.float32)
    buried = np.bincount(labels.ravel(), minlength=areas.size) < _LEAST_SEEN * areas
    hues = rng.normal(0, spread(rng, 0.01, 0.12), (areas.size, 1)) * (-1, 0.7) + rng.normal(0, 0.06, 2)
    chroma = (hues.astype(np.float32)[labels] * grey[..., None]) if maybe(rng, 0.35) else None
    known = ~buried[labels] | (labels == 0)
    return Scene(grey, labels * known, known, True, chroma=chroma)
