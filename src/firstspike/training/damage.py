"""What cameras, scanners and the first look do to a crop."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import blur, field_like, maybe, spread

_NOISE_SIDE = 1536


@cache
def _noise_bank() -> tuple[np.ndarray, np.ndarray]:
    """Windows of one big draw cost far less than fresh noise for every crop."""
    rng, shape = np.random.default_rng(0), (_NOISE_SIDE, _NOISE_SIDE)
    return rng.standard_normal(shape, np.float32), rng.random(shape, np.float32)


def noise(rng: Generator, shape: tuple[int, ...], uniform: bool = False) -> np.ndarray:
    y, x = (rng.integers(_NOISE_SIDE - length) for length in shape)
    return _noise_bank()[uniform][y : y + shape[0], x : x + shape[1]]


def capture(
    rng: Generator,
    image: np.ndarray,
    contrast: float,
    heavy: float = 0.25,
    deep: bool = False,
    salt: bool = True,
) -> np.ndarray:
    """Tone curve, sharpening, noise, with `salt` impulses, and unless it is `deep`, 8 bits and JPEG.

    `heavy` is the chance of noise that is about a third of the contrast.
    """
    if maybe(rng, 0.35) and not deep:
        low, high = float(image.min()), float(image.max()) + 1
        image = low + (high - low) * ((image - low) / (high - low)) ** spread(rng, 0.7, 1.4)
    if maybe(rng, 0.06):
        image = image + rng.uniform(0.3, 1.2) * (image - blur(image, spread(rng, 0.8, 2)))
    noisy, impulses = maybe(rng, heavy), spread(rng, 1e-4, 0.01) * maybe(rng, 0.12)
    if noisy:
        image = image + noise(rng, image.shape) * (contrast * rng.triangular(0.12, 0.35, 0.6))
        impulses = rng.uniform(0.01, 0.035) * maybe(rng, 0.85)
    elif maybe(rng, 0.55):
        grain = noise(rng, image.shape)
        grain = grain if maybe(rng, 0.7) else 2 * blur(grain, rng.uniform(0.5, 0.9))
        image = image + grain * (contrast * spread(rng, 0.008, 0.12))
    grey = image.astype(np.float32) if deep else np.rint(image.clip(0, 255)).astype(np.uint8)
    if impulses and salt:
        luck = noise(rng, image.shape, uniform=True)
        grey[luck < impulses], grey[luck > 1 - impulses] = 0, 255
    if maybe(rng, 0.15) and not (noisy or deep):
        packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])[1]
        grey = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return grey


def few_photons(rng: Generator, image: np.ndarray, level: float, contrast: float) -> np.ndarray:
    """A bright foreground in dim light, where each pixel counts a handful of photons."""
    photon = contrast / spread(rng, 1, 25)
    light = ((image - level) / photon).clip(0, 1e4) + spread(rng, 0.05, 3)
    counts = rng.poisson(light).astype(np.float32)
    if maybe(rng, 0.5):  # a photomultiplier gives each photon a gain of its own, and adds read noise
        evenness = spread(rng, 1.5, 8)
        counts = rng.gamma(evenness * counts, 1 / evenness) + rng.uniform(0, 0.5) * noise(rng, image.shape)
    return np.asarray(level + photon * counts, np.float32)


def as_guessed(rng: Generator, truth: np.ndarray, widest: float) -> np.ndarray:
    """A map from 0 to 1 as the first look might give it: blurred, moved, unsure, missed or imagined.

    A specialist that is trained on these takes a map as a hint, and places its edge by the image.
    """
    if maybe(rng, 0.15):
        stray = field_like(rng, truth.shape, widest * 8) - rng.uniform(-1, 1)
        truth = np.maximum(truth, stray.clip(0, 1) * np.float32(spread(rng, 0.1, 0.95)))
    if not truth.any() or maybe(rng, 0.08):
        return np.zeros_like(truth)
    sigma = spread(rng, widest / 8, widest)
    soft = blur(truth, sigma)
    soft += soft * (1 - soft) * (field_like(rng, truth.shape, 6 * sigma) + np.float32(rng.normal(0, 0.7)))
    return soft.clip(0, 1) * np.float32(1 if maybe(rng, 0.6) else rng.uniform(0.4, 1))
