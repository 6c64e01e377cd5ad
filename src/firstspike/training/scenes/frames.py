"""What lies outside a microscope's field: a dish's rim, missing tiles, padding, or a data bar."""

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import any_of, field_like, maybe
from firstspike.training.scenes.dishes import in_dish
from firstspike.training.scenes.scene import Scene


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


def framed(rng: Generator, scene: Scene) -> Scene:
    """The same field, with something around it that is background whatever its tone."""
    shape, kind = scene.image.shape, rng.random()
    if kind < 0.45:
        return in_dish(rng, scene, 0.5)
    if kind > 0.8:
        return scene.covered(*_data_bar(rng, shape))
    low, high = np.quantile(scene.image[::4, ::4], [0.3, 0.999])
    tone = float(any_of(rng, [0, 255, low * rng.uniform(0.1, 0.7), high]))
    return scene.covered(_gaps(rng, shape), np.full(shape, tone, np.float32))
