"""Other people's methods, for comparison. Each gives a mask in which True is white."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from firstspike.errors import InputError
from firstspike.scores import entropy
from firstspike.studies.subject import grey_levels, one_plane

_RING = np.array([[0.5, 1, 0.5], [1, 0, 1], [0.5, 1, 0.5]], np.float32)


def _grey(image: ArrayLike) -> np.ndarray:
    return np.nan_to_num(grey_levels(one_plane(image)), nan=255).astype(np.float32)


def otsu(image: ArrayLike) -> np.ndarray:
    """Otsu's global threshold, on the grey histogram."""
    from skimage.filters import threshold_otsu  # slow to import

    plane = one_plane(image)
    grey = plane if plane.dtype == np.uint8 else _grey(plane)
    return np.asarray(grey > threshold_otsu(grey))


def sauvola(image: ArrayLike, *, window: int = 75, k: float = 0.2) -> np.ndarray:
    """Sauvola's local threshold, for dark ink. The defaults are those of the Doxa library."""
    from skimage.filters import threshold_sauvola

    grey = _grey(image)
    return np.asarray(grey > threshold_sauvola(grey, window, k, r=128))


def pcnn(
    image: ArrayLike,
    *,
    a_f: float = 0.1,
    a_l: float = 1.0,
    a_e: float = 1.0,
    v_f: float = 0.03,
    v_l: float = 0.2,
    v_e: float = 20.0,
    beta: float = 0.1,
    iterations: int = 12,
) -> np.ndarray:
    """The maximum-entropy pulse-coupled neural network, with stimulus S from 0 to 1 and a 3 x 3 ring K.

    Each iteration takes ``F = exp(-a_f) F + v_f (K * Y) + S``, ``L = exp(-a_l) L + v_l (K * Y)``,
    ``Y = F (1 + beta L) > E`` and ``E = exp(-a_e) E + v_e Y``. The pulses Y with the highest entropy are the
    mask, with white for the brighter of their two classes.

    The defaults are the usual values but for `v_f`: at 0.5, waves of pulses run across edges, and even a
    clean image comes out wrong. More iterations only add chances to cut the background in half.
    """
    if iterations < 1:
        raise InputError(f"iterations must be at least 1, not {iterations}")
    stimulus = _grey(image) / np.float32(255)
    feeding, linking, pulses = np.zeros((3, *stimulus.shape), np.float32)
    threshold, best, most = np.full_like(stimulus, v_e), np.ones(stimulus.shape, bool), 0.0
    for _ in range(iterations):
        around = cv2.filter2D(pulses, -1, _RING)
        feeding = np.float32(np.exp(-a_f)) * feeding + v_f * around + stimulus
        linking = np.float32(np.exp(-a_l)) * linking + v_l * around
        fired = feeding * (1 + beta * linking) > threshold
        pulses = fired.astype(np.float32)
        threshold = np.float32(np.exp(-a_e)) * threshold + v_e * pulses
        if (bits := entropy(fired)) > most:
            best, most = fired, bits
    return ~best if most and stimulus[best].mean() < stimulus[~best].mean() else best
