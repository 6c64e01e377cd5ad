"""What lies outside a microscope's field: a dish's rim, missing tiles, padding, or a data bar."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.first_look import OUTSIDE
from firstspike.training.scenes.canvas import blur, field_like, maybe, spread
from firstspike.training.scenes.scene import Scene


def _dish(
    rng: Generator, shape: tuple[int, ...], tone: float, within: float, contrast: float
) -> tuple[np.ndarray, np.ndarray]:
    """A round dish, or a well with round corners. Its wall may shine in rings."""
    middle, round_ = np.array(shape) * rng.normal(0.5, 0.02, 2), maybe(rng, 0.6)
    half = np.array([min(shape)] * 2 if round_ else shape) * rng.uniform(0.33, 0.54, 1 if round_ else 2)
    corner = half.min() * (1 if round_ else spread(rng, 0.03, 0.5))
    y, x = (
        np.abs(np.arange(n) - at) - (side - corner) for n, at, side in zip(shape, middle, half, strict=True)
    )
    beyond = (np.hypot(y.clip(0)[:, None], x.clip(0)) - corner).astype(np.float32)
    fill = tone + contrast * spread(rng, 0.01, 0.1) * field_like(rng, shape, spread(rng, 1, 80))
    if maybe(rng, 0.5):  # a clear wall has about the tone of what is in it
        fill = np.where(beyond < spread(rng, 5, 50), np.float32(within), fill)
    for _ in range(rng.integers(6)):
        ring = np.exp(-np.square((beyond - spread(rng, 2, 45)) / spread(rng, 0.7, 5)))
        fill += contrast * rng.uniform(-1, 2) * ring * (1 + rng.uniform(0, 0.5) * field_like(rng, shape, 70))
    return beyond > 0, fill


def _gaps(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Tiles that a mosaic lacks, or the padding around a cropped or turned image."""
    if maybe(rng, 0.5):
        grid = rng.integers(3, 9, 2)
        missing = field_like(rng, tuple(grid), rng.choice([1, 2.5])) > rng.uniform(0.3, 1)
        return cv2.resize(missing.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    size = np.array(shape[::-1])
    rectangle = tuple(size * rng.uniform(0.35, 0.65, 2)), tuple(size * rng.uniform(0.6, 1.3, 2))
    corners = cv2.boxPoints((*rectangle, rng.normal(0, 12) * maybe(rng, 0.4)))
    return cv2.fillPoly(np.ones(shape, np.uint8), [corners.astype(np.int32)], 0).view(bool)


def _data_bar(rng: Generator, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    height, ground = int(shape[0] * rng.uniform(0.05, 0.16)) + 4, int(rng.choice([0, 0, 255, 40]))
    bar, rows, ink = np.full(shape, ground, np.uint8), int(rng.integers(1, 4)), 255 * (ground < 128)
    for row in range(rows):
        text = "".join(rng.choice(list("0123456789   kVmWDxSE=.HMag"), 90))
        base = shape[0] - int(height * (row + 0.2) / rows)
        cv2.putText(bar, text, (4, base), int(rng.integers(3)), height / rows / 42, ink, 1, cv2.LINE_AA)
    left = int(rng.integers(shape[1]))
    cv2.line(bar, (left, shape[0] - height + 3), (left + shape[1] // 5, shape[0] - height + 3), ink, 2)
    outside = np.zeros(shape, bool)
    outside[-height:] = True
    return outside, bar.astype(np.float32)


def framed(rng: Generator, scene: Scene) -> Scene:
    """The same field, with something around it that is background whatever its tone."""
    shape, kind = scene.image.shape, rng.random()
    low, high = np.quantile(scene.image[::4, ::4], [0.3, 0.999])
    tone = float(rng.choice([0, 255, low * rng.uniform(0.1, 0.7), high]))
    if kind < 0.5:
        outside, fill = _dish(rng, shape, tone, float(low), max(scene.contrast, 15))
    elif kind < 0.8:
        outside, fill = _gaps(rng, shape), np.full(shape, tone, np.float32)
    else:
        outside, fill = _data_bar(rng, shape)
    if outside.mean() > 0.7:
        return scene
    cover = blur(outside.astype(np.float32), spread(rng, 0.5, 5)) if kind < 0.5 else outside
    maps = np.zeros((*shape, 3), np.uint8)
    maps[outside, OUTSIDE] = 255
    return replace(
        scene,
        image=(scene.image + cover * (fill.clip(0, 255) - scene.image)).astype(np.float32),
        labels=scene.labels * ~outside,
        chroma=None if scene.chroma is None else scene.chroma * ~outside[..., None],
        maps=maps,
    )
