"""From numbered shapes to the grey levels of a field."""

import numpy as np
from numpy.random import Generator

from firstspike.shapes.sizes import distances
from firstspike.training.scenes import marks
from firstspike.training.scenes.canvas import SIZE, any_of, blur, clouds, maybe, ramp, spread, waves
from firstspike.training.scenes.scene import Scene


def per_object(rng: Generator, labels: np.ndarray, dimmest: float, flares: float = 0.0) -> np.ndarray:
    count = int(labels.max()) + 1
    glow = dimmest ** rng.random(count) * np.where(rng.random(count) < flares, spread(rng, 3, 150), 1)
    glow[0] = 0
    return np.asarray(glow.astype(np.float32)[labels])


def profile(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance from each object's edge, in pixels and as a share of the object's largest."""
    distance, largest = distances(labels)
    return distance, distance / largest[labels]


def vignette(rng: Generator) -> np.ndarray:
    offsets = np.arange(SIZE, dtype=np.float32) / SIZE - rng.normal(0.5, 0.08, (2, 1)).astype(np.float32)
    return np.outer(*np.exp(-np.square(offsets / rng.uniform(0.35, 0.8))))


def _ground(rng: Generator, usual: float, radius: float) -> np.ndarray:
    """Shading, the grain of a substrate, and scratches, in proportion to the usual object's contrast."""
    ground = np.zeros((SIZE, SIZE), np.float32)
    if maybe(rng, 0.6):
        ground += spread(rng, 0.03, 2) * (
            ramp(rng) if maybe(rng, 0.5) else waves(rng, spread(rng, 200, 500)) / 3 + 1
        )
    if maybe(rng, 0.15):
        ground += spread(rng, 0.3, 3) * vignette(rng) * any_of(rng, [-1, 1])
    if maybe(rng, 0.45):
        ground += spread(rng, 0.01, 0.1) * clouds(rng, spread(rng, 3, 8 * radius))
    if maybe(rng, 0.15):
        scratches = (
            marks.drawing(rng, 2.5) if maybe(rng, 0.4) else waves(rng, spread(rng, 2, 5), stretch=50) / 3
        )
        ground += rng.uniform(-0.25, 0.25) * scratches
    return ground * np.float32(usual)


def exposed(
    rng: Generator, light: np.ndarray, labels: np.ndarray, usual: float, radius: float, bright: float
) -> Scene:
    """Add a ground and shot noise, and bring light to grey levels. `bright` is the chance of that side."""
    light = light + _ground(rng, usual, radius)
    light += (
        usual
        * spread(rng, 0.01, 0.13)
        * np.sqrt(1 + light.clip(0, 9 * usual) / usual)
        * waves(rng, any_of(rng, [1, 1, 1.6]))
    )
    dark = spread(rng, 3, 90)
    grey = dark + (light - light.min()) * (
        (spread(rng, 60, 260) - dark / 2) / max(float(np.ptp(light)), usual * 1.5)
    )
    made = Scene(grey.astype(np.float32), labels, None, True)
    return made if maybe(rng, bright) else made.inverted()


def solids(rng: Generator, labels: np.ndarray, radius: float, dimmest: float, seam: float) -> Scene:
    """Light on solids. `seam` is the share of it that is left at their very edges."""
    distance, depth = profile(labels)
    light = per_object(rng, labels, dimmest) * (
        1 - (1 - seam) * np.exp(-distance / spread(rng, 1, 1 + radius / 3))
    )
    if maybe(rng, 0.6):
        height = blur(np.sqrt(depth * (2 - depth)) * distance / depth * (labels > 0), 0.8)
        slope = sum(rng.normal(0, 0.25) * part for part in np.gradient(height))
        light *= np.clip(1 + np.asarray(slope, np.float32), 0.25, 2)
    if maybe(rng, 0.7):
        light *= 1 + rng.uniform(-0.6, 1.0) * np.exp(-distance / spread(rng, 1, 1 + radius / 2))
    light *= np.exp(spread(rng, 0.01, 0.25) * clouds(rng, max(2.5, radius * spread(rng, 0.15, 1.5))))
    if maybe(rng, 0.3):  # a shadow, or the halo of phase contrast
        offset = rng.normal(0, radius / 5, 2).astype(int) * maybe(rng, 0.5)
        around = np.roll(
            blur((labels > 0).astype(np.float32), spread(rng, 1.5, 2 + radius / 2)), offset, (0, 1)
        )
        light -= rng.uniform(0.3, 1.6) * around * (labels == 0)
    return exposed(rng, blur(light, spread(rng, 0.4, 1.5)), labels, np.sqrt(dimmest), radius, 0.65)
