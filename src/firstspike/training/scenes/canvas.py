"""Random sizes, smooth random fields and simple shapes, from which scenes are drawn."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.neurons.colour import LUMA

SIZE = 512


def spread(rng: Generator, low: float, high: float) -> float:
    """A log-uniform draw, for sizes and strengths that matter by ratio."""
    return float(low * (high / low) ** rng.random())


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 6:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(blur(small, sigma / 4), image.shape[::-1])


def waves(rng: Generator, length: float, size: int = SIZE, stretch: float = 1.0) -> np.ndarray:
    """A smooth field of mean 0 and spread near 1 that varies over `length` pixels."""
    shape = [min(size, int(size / side) + 2) for side in (length * stretch, length)]
    knots = rng.standard_normal(shape, np.float32)
    return cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)


def clouds(rng: Generator, length: float, size: int = SIZE) -> np.ndarray:
    """Waves with rough detail."""
    rough = rng.uniform(0.2, 0.5)
    return (
        waves(rng, length, size)
        + rough * waves(rng, length / 3, size)
        + rough**2 * waves(rng, length / 9, size)
    )


def warped(
    rng: Generator, plane: np.ndarray, bend: float, length: float, method: int, border: int
) -> np.ndarray:
    """With its pixels moved by about `bend`, in waves of `length`."""
    y, x = (
        axis + np.float32(bend) * waves(rng, length) for axis in np.mgrid[:SIZE, :SIZE].astype(np.float32)
    )
    return cv2.remap(plane, x, y, method, None, border)


def ramp(rng: Generator, size: int = SIZE, square: bool = False) -> np.ndarray:
    """A slope from 0 to 1 in a random direction, or roughly along an axis."""
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.02) if square else rng.uniform(0, 2 * np.pi)
    steps = np.arange(size, dtype=np.float32)
    slope = steps[:, None] * np.float32(np.sin(angle)) + steps * np.float32(np.cos(angle))
    return (slope - slope.min()) / np.ptp(slope)


def step(field: np.ndarray, width: float) -> np.ndarray:
    """A soft step from 0 to 1 where `field` crosses 0."""
    return 0.5 + 0.5 * np.tanh(field / np.float32(width))


def outline(rng: Generator, radius: float, rough: float, corners: int = 40) -> np.ndarray:
    """The (x, y) corners of a lumpy, stretched and turned disc about the origin."""
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    lumps = sum(rng.normal(0, rough / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in (2, 3, 4, 5))
    squash = rng.uniform(max(0.35, 1 - 4 * rough), 1)
    points = radius * np.exp(lumps) * (np.cos(angles) + 1j * squash * np.sin(angles))
    points = points * np.exp(1j * rng.uniform(0, 7))
    return np.stack([points.real, points.imag], axis=1)


def filled(corners: np.ndarray, size: int = SIZE) -> np.ndarray:
    """The coverage, 0 to 1, of a polygon."""
    canvas = np.zeros((size, size), np.uint8)
    cv2.fillPoly(canvas, [np.round(corners * 16).astype(np.int32)], 255, cv2.LINE_AA, 4)
    return canvas.astype(np.float32) / 255


def box(rng: Generator, heights: tuple[float, float], widths: tuple[float, float]) -> np.ndarray:
    """The coverage of an upright rectangle, which may run off the canvas."""
    half = np.array([spread(rng, *widths), spread(rng, *heights)]) / 2
    return filled(rng.uniform(0.1, 0.9, 2) * SIZE + half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]))


def field_like(rng: Generator, shape: tuple[int, ...], length: float, stretch: float = 1.0) -> np.ndarray:
    """`waves` of any shape."""
    knots = [min(n, int(n / side) + 2) for n, side in zip(shape, (length * stretch, length), strict=False)]
    return cv2.resize(rng.standard_normal(knots, np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def colour_of(rng: Generator, grey: float, vivid: float = 0.6) -> np.ndarray:
    """A colour of this brightness from 0 to 1. `vivid` is the chance that it has a hue."""
    hue = rng.normal(0, 1, 3)
    hue -= hue @ LUMA
    most = np.where(hue > 0, (1 - grey) / hue, -grey / hue).min()
    return np.asarray(grey + hue * most * rng.uniform(0.25, 1) * maybe(rng, vivid), np.float32)


def maybe(rng: Generator, chance: float) -> bool:
    return bool(rng.random() < chance)


def any_of[Thing](rng: Generator, things: Sequence[Thing]) -> Thing:
    return things[int(rng.integers(len(things)))]
