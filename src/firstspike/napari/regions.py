"""A Shapes or Labels layer as the regions to count within."""

from functools import cache, partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Shapes
from skimage.draw import polygon

from firstspike.errors import InputError
from firstspike.limits import MOST_PIXELS
from firstspike.napari.jobs import RegionSource

_AREAS = ("rectangle", "ellipse", "polygon")  # lines and paths enclose nothing


def _drawn(shapes: list[tuple[int, np.ndarray, str]], shape: tuple[int, ...]) -> np.ndarray:
    """Shapes in the image's pixels, as labels: the first shape is 1."""
    if np.prod(shape, dtype=float) > MOST_PIXELS:
        raise InputError(f"regions are held in memory, and the image has over {MOST_PIXELS:,} pixels")
    labels = np.zeros(shape, np.min_scalar_type(max((number for number, _, _ in shapes), default=0)))
    for number, corners, kind in shapes:
        plane = tuple(np.rint(corners[0, :-2]).astype(int))
        if all(0 <= at < length for at, length in zip(plane, shape, strict=False)):
            rows, columns = _outline(corners[:, -2:], kind).T
            labels[plane][polygon(rows, columns, shape[-2:])] = number
    return labels


def _outline(corners: np.ndarray, kind: str) -> np.ndarray:
    """An ellipse is stored as the corners of its box."""
    if kind != "ellipse":
        return corners
    turns = np.linspace(0, 2 * np.pi, 180, endpoint=False)[:, None]
    axes = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
    return np.asarray(corners.mean(0) + np.cos(turns) * axes[0] + np.sin(turns) * axes[1])


def _misplaced() -> np.ndarray:
    raise InputError("the Labels layer of regions does not lie on the image's pixels")


def region_source(layer: Any, image: Image, shape: tuple[int, ...]) -> RegionSource:
    """Reads the layer now, on the main thread. What it returns touches no layer."""
    axes = min(layer.ndim, len(shape))

    def in_image(point: np.ndarray) -> np.ndarray:
        world = np.asarray(layer.data_to_world(point))[-axes:]
        return np.asarray(image.world_to_data(np.append(np.zeros(len(shape) - axes), world)))[-axes:]

    if isinstance(layer, Shapes):
        shapes = [
            (number, np.array([in_image(point) for point in corners]), kind)
            for number, (corners, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True), 1)
            if kind in _AREAS
        ]
        return cache(partial(_drawn, shapes, shape[-axes:]))
    assert isinstance(layer, Labels)
    labels = layer.data[0] if layer.multiscale else layer.data
    corners = np.array([np.zeros(layer.ndim), labels.shape])
    if not np.allclose([in_image(corner) for corner in corners], corners[:, -axes:], atol=0.5):
        return _misplaced
    return cache(partial(np.array, labels))
