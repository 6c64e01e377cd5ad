"""Microscope fields: nuclei, particles, heaps, fibres, two-phase materials and nothing at all."""

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes import marks
from firstspike.training.scenes.canvas import (
    SIZE,
    Scene,
    blur,
    clouds,
    filled,
    outline,
    ramp,
    scene,
    spread,
    waves,
)


def _places(rng: Generator, radius: float, heaped: float = 0.4) -> np.ndarray:
    """Object centres, scattered or in heaps."""
    count = int(np.clip(spread(rng, 0.01, 0.7) * SIZE**2 / (np.pi * radius**2), 1, 350))
    if rng.random() > heaped:
        return rng.uniform(0, SIZE, (count, 2))
    heaps = rng.uniform(0, SIZE, (rng.integers(1, 7), 2))
    width = radius * np.sqrt(count / len(heaps)) * rng.uniform(0.35, 0.8)
    return heaps[rng.integers(len(heaps), size=count)] + rng.normal(0, width, (count, 2))


def _objects(rng: Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """The light from objects of one kind, their coverage, and their usual radius."""
    radius = spread(rng, 3.5, 45) if rng.random() < 0.88 else spread(rng, 45, 130)
    rough, corners = rng.choice([0.0, 0.08, 0.15, 0.35]), rng.choice([48, 48, 48, 48, 4, 6])
    dimmest, sizes = spread(rng, 0.12, 0.75), rng.uniform(0.05, 0.45)
    dome, rim = (rng.uniform(0, 0.5) * (rng.random() < share) for share in (0.45, 0.25))
    flares = rng.choice([0, 0.03, 0.08])
    light, coverage = np.zeros((2, 3 * SIZE, 3 * SIZE), np.float32)
    for place in _places(rng, radius).clip(0, SIZE - 1):
        own = float(np.clip(radius * rng.lognormal(0, sizes), 2, 150))
        half = int(own * 1.7) + 3
        shape = filled(half + place % 1 + outline(rng, own, rough, corners), 2 * half)
        glow = np.float32(spread(rng, dimmest, 1) * (spread(rng, 2, 9) if rng.random() < flares else 1))
        if dome or rim:
            depth = cv2.distanceTransform((shape > 0.5).astype(np.uint8), cv2.DIST_L2, 3)
            glow = glow * (1 - dome * np.exp(-3 * depth / own) + 2 * rim * np.exp(-depth / (1 + 0.12 * own)))
        x, y = place.astype(int) + SIZE - half
        window = np.s_[y : y + 2 * half, x : x + 2 * half]
        light[window] += shape * (glow - light[window])
        coverage[window] = np.maximum(coverage[window], shape)
    middle = np.s_[SIZE : 2 * SIZE, SIZE : 2 * SIZE]
    return light[middle].copy(), coverage[middle].copy(), radius


def _two_phases(rng: Generator) -> tuple[np.ndarray, np.ndarray, float]:
    length = spread(rng, 10, 90)
    field = clouds(rng, length) if rng.random() < 0.4 else waves(rng, length, stretch=spread(rng, 0.5, 2))
    inside = field > rng.uniform(-0.2, 0.9) if rng.random() < 0.6 else np.abs(field) < rng.uniform(0.25, 0.6)
    coverage = blur(inside.astype(np.float32), 0.6)
    return coverage * (1 + rng.uniform(0, 1.2) * (1 - blur(coverage, 2.5))), coverage, length / 3


def heap(rng: Generator) -> Scene:
    """Crisp particles of unlike brightness that hide each other, as in an electron microscope."""
    radius, rough, dimmest = spread(rng, 6, 45), rng.choice([0.0, 0.0, 0.1, 0.3]), rng.uniform(0.15, 0.5)
    light, covered = np.zeros((2, SIZE, SIZE), np.uint8)
    for place in _places(rng, radius, heaped=0.85):
        corners = np.round(place + outline(rng, radius * rng.lognormal(0, 0.25), rough)).astype(np.int32)
        cv2.fillPoly(light, [corners], 255 * rng.uniform(dimmest, 1))
        cv2.fillPoly(covered, [corners], 1)
    shading = np.exp(spread(rng, 0.005, 0.15) * clouds(rng, radius))
    grey = spread(rng, 8, 70) + blur(light * shading, spread(rng, 0.4, 1.6)) * rng.uniform(0.35, 0.85)
    return scene(grey, covered > 0, None, bright=True)


def giant(rng: Generator) -> Scene:
    """A solid that is wider than the surround can see, or a plain ground with nothing on it."""
    coverage = filled(
        rng.uniform(0, SIZE, 2)
        + outline(rng, spread(rng, 130, 520), rng.choice([0, 0.2]), rng.choice([4, 200]))
    )
    coverage *= rng.random() < 0.75
    contrast = spread(rng, 50, 200)
    slope = contrast * spread(rng, 0.01, 0.15) * (ramp(rng) if rng.random() < 0.7 else waves(rng, 400) / 2)
    grey = spread(rng, 8, 250 - contrast) + contrast * blur(coverage, spread(rng, 0.4, 2)) + slope
    bright = bool(rng.random() < 0.5)
    return scene(grey if bright else 255 - grey, coverage > 0.5, None, bright)


def field(rng: Generator) -> Scene:
    """Objects that shine on a dark ground, or that shade a bright one."""
    kind = rng.random()
    if kind < 0.08:
        light, coverage, radius = *np.zeros((2, SIZE, SIZE), np.float32), 10.0
    elif kind < 0.13:
        coverage = marks.drawing(rng)
        light, radius = coverage * np.exp(0.3 * waves(rng, 100)), 4.0
    else:
        light, coverage, radius = _two_phases(rng) if kind < 0.23 else _objects(rng)
    truth = coverage > 0.5
    usual = float(np.quantile(light[truth], 0.25)) if truth.any() else 0.3
    if rng.random() < 0.55:
        light = light * np.exp(rng.uniform(0.04, 0.25) * clouds(rng, max(3, radius * spread(rng, 0.2, 1.2))))
    light = blur(light, spread(rng, 0.4, min(3.5, 0.5 + radius / 7)))
    if rng.random() < 0.35:
        light += rng.uniform(0.05, 0.3) * blur(np.minimum(light, 3 * usual), radius * rng.uniform(0.5, 2))
    if rng.random() < 0.6:
        light += (
            usual * spread(rng, 0.03, 1.2) * (ramp(rng) if rng.random() < 0.5 else waves(rng, 350) / 3 + 1)
        )
    if rng.random() < 0.4:  # the grain of a substrate
        light += usual * spread(rng, 0.015, 0.12) * clouds(rng, spread(rng, 4, 60))
    ground = spread(rng, 3, 90)
    grey = ground + light * (spread(rng, 50, 290) - ground / 2 + 20) / max(float(light.max()), 0.5)
    grey += np.sqrt(grey.clip(1)) * spread(rng, 0.03, 0.6) * waves(rng, rng.choice([1, 1, 1.6]))
    bright = bool(rng.random() < 0.75)
    return scene(grey if bright else 255 - grey, truth, None, bright)


def dots(rng: Generator) -> Scene:
    """A few sharp dots, just wider than a clump of hot pixels."""
    coverage = np.zeros((SIZE, SIZE), np.uint8)
    radius, style = spread(rng, 1.6, 3.5), cv2.LINE_AA if rng.random() < 0.5 else cv2.LINE_8
    for place in rng.uniform(0, 16 * SIZE, (int(spread(rng, 4, 80)), 2)).astype(int).tolist():
        cv2.circle(coverage, place, int(16 * radius * rng.uniform(1, 1.3)), 255, -1, style, 4)
    light = blur(coverage.astype(np.float32), spread(rng, 0.2, 1)) * spread(rng, 0.3, 0.8)
    return scene(
        spread(rng, 8, 60) + light + spread(rng, 0.5, 4) * waves(rng, 1), coverage > 127, None, bright=True
    )
