"""What lies outside a microscope's field: a dish's rim, missing tiles, padding, or a data bar."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.first_look import OUTSIDE
from firstspike.training.scenes.canvas import any_of, blur, field_like, maybe, spread, step
from firstspike.training.scenes.scene import Scene


def _beyond(rng: Generator, shape: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """How far each pixel lies outside a round dish or an oblong one, and the half of its width."""
    middle, round_ = np.array(shape) * rng.normal(0.5, 0.02, 2), maybe(rng, 0.55)
    half = np.array([min(shape)] * 2 if round_ or maybe(rng, 0.3) else shape) * rng.uniform(0.3, 0.52)
    half *= 1 if round_ else rng.uniform(0.85, 1.05, 2)
    corner = half.min() * (1 if round_ else spread(rng, 0.03, 0.5))
    y, x = (
        (np.abs(np.arange(n) - at) - (side - corner)).astype(np.float32)
        for n, at, side in zip(shape, middle, half, strict=True)
    )
    return np.hypot(y.clip(0)[:, None], x.clip(0)) - np.float32(corner), float(half.min())


def in_dish(rng: Generator, scene: Scene, clear: float = 0.7) -> Scene:
    """`clear` is the chance of a clear wall. It has about the tone of what is in it, and shines in arcs."""
    shape, ground, contrast = scene.image.shape, scene.levels[0], max(scene.contrast, 15)
    beyond, half = _beyond(rng, shape)
    bench = spread(rng, 1, 70) if maybe(rng, 0.7) else rng.uniform(70, 255)
    fill = bench * (
        1 + spread(rng, 0.01, 0.3 if bench < 90 else 0.03) * field_like(rng, shape, spread(rng, 1, 12))
    )
    fill *= np.exp(rng.uniform(0, 0.35) * field_like(rng, shape, half))
    wall, is_clear = half * spread(rng, 0.03, 0.22), maybe(rng, clear)
    if is_clear:
        fill += step(wall - beyond, spread(rng, 0.5, 3)) * (ground * rng.uniform(0.6, 1.15) - fill)
    near = (beyond > -8) & (beyond < wall + 16)
    for _ in range(rng.integers(2, 8) if is_clear else rng.integers(3)):
        ring = np.exp(-np.square((beyond[near] - rng.uniform(2, wall + 2)) / spread(rng, 0.7, 1 + wall / 8)))
        arcs = np.exp(rng.uniform(0.1, 1) * field_like(rng, shape, half * spread(rng, 0.05, 0.8))[near])
        fill[near] += (
            (spread(rng, 8, 90) if is_clear else contrast / 4) * any_of(rng, [-0.6, 1, 1]) * ring * arcs
        )
    light = np.exp(rng.uniform(0, 0.15) * field_like(rng, shape, half))
    return _covered(replace(scene, image=scene.image * light), beyond > 0, fill, spread(rng, 0.5, 4))


def _gaps(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Tiles that a mosaic lacks, or the padding around a cropped or turned image."""
    if maybe(rng, 0.5):
        grid = rng.integers(3, 9, 2)
        missing = field_like(rng, tuple(grid), any_of(rng, [1, 2.5])) > rng.uniform(0.3, 1)
        return cv2.resize(missing.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    size = np.array(shape[::-1])
    rectangle = tuple(size * rng.uniform(0.35, 0.65, 2)), tuple(size * rng.uniform(0.6, 1.3, 2))
    corners = cv2.boxPoints((*rectangle, rng.normal(0, 12) * maybe(rng, 0.4)))
    return cv2.fillPoly(np.ones(shape, np.uint8), [corners.astype(np.int32)], 0).view(bool)


def _data_bar(rng: Generator, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    height, ground = int(shape[0] * rng.uniform(0.05, 0.16)) + 4, int(any_of(rng, [0, 0, 255, 40]))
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


def _covered(scene: Scene, outside: np.ndarray, fill: np.ndarray, softness: float = 0) -> Scene:
    # An empty dish could not be told from one large object.
    if outside.mean() > 0.75 or np.count_nonzero(np.bincount(scene.labels[~outside])) < 4:
        return scene
    cover = blur(outside.astype(np.float32), softness) if softness else outside
    maps = np.zeros((*outside.shape, 3), np.uint8)
    maps[outside, OUTSIDE] = 255
    return replace(
        scene,
        image=(scene.image + cover * (fill.clip(0, 255) - scene.image)).astype(np.float32),
        labels=scene.labels * ~outside,
        chroma=None if scene.chroma is None else scene.chroma * ~outside[..., None],
        maps=maps,
    )


def framed(rng: Generator, scene: Scene) -> Scene:
    """The same field, with something around it that is background whatever its tone."""
    shape, kind = scene.image.shape, rng.random()
    if kind < 0.45:
        return in_dish(rng, scene, 0.5)
    if kind > 0.8:
        return _covered(scene, *_data_bar(rng, shape))
    low, high = np.quantile(scene.image[::4, ::4], [0.3, 0.999])
    tone = float(any_of(rng, [0, 255, low * rng.uniform(0.1, 0.7), high]))
    return _covered(scene, _gaps(rng, shape), np.full(shape, tone, np.float32))
