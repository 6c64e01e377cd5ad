"""A page in 8 bits, and the paper beneath its ink."""

import cv2
import numpy as np

from firstspike.pixels import full_scale, value_range

_LEAST_USE = 1 / 16  # of the full scale; pixels that span less have a scale of their own
_CELL = 4  # pixels


def in_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB. Pixels that are not finite come out white."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    (black, white), (low, high, _) = full_scale(pixels), value_range(pixels)
    if 0 < high - low < _LEAST_USE * (white - black):
        black, white = low, high
    scaled = (pixels.astype(np.float64) - black) * (255 / (white - black or 1))
    return np.nan_to_num(scaled, copy=False, nan=255).clip(0, 255).round().astype(np.uint8)


def disc(radius: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def grown(area: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(area.view(np.uint8), disc(radius)).view(bool)


def stretched(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def resized(area: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    size = shape[1], shape[0]
    return cv2.resize(area.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def marked(
    chances: np.ndarray | None, shape: tuple[int, ...], least: float = 0.5, unknown: bool = False
) -> np.ndarray:
    """Where one of an analysis's coarse maps is above `least`. Without the map, all is `unknown`."""
    if chances is None:
        return np.full(shape[:2], unknown)
    return stretched(chances.astype(np.float32), shape) > least


def shrunk(values: np.ndarray, factor: float) -> np.ndarray:
    size = [max(round(length / factor), 1) for length in values.shape[1::-1]]
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def stroke_width(ink: np.ndarray) -> float:
    """The median, over the middle lines of all strokes, so that a black box weighs little. No ink gives 0."""
    depth = cv2.distanceTransform(ink.view(np.uint8), cv2.DIST_L2, 3)
    middles = ink & (depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8)))
    if not middles.any():
        return 0.0
    # Depths come in whole pixels. The share of ink around a middle tells the fraction.
    side = 2 * round(float(np.median(depth[middles]))) + 3
    share = cv2.blur(ink.view(np.uint8) * np.uint8(255), (side, side))[middles]
    return float(np.median(share)) / 255 * side


def _filled(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean. Where weight is missing, ever coarser copies make up for it."""
    if max(weights.shape[:2]) == 1:
        return np.where(weights > 0, sums / np.maximum(weights, 1e-12), 255).astype(np.float32)
    coarse = _filled(cv2.pyrDown(sums), cv2.pyrDown(weights))
    trust = np.minimum(2 * weights, 1)
    return trust * sums / np.maximum(weights, 1e-12) + (1 - trust) * stretched(coarse, sums.shape)


def paper_under(pixels: np.ndarray, hidden: np.ndarray, cell: float = _CELL) -> np.ndarray:
    """8-bit grey or RGB, averaged over cells, with what is `hidden` filled in from around it."""
    bare = (~hidden).view(np.uint8) * np.uint8(255)
    weights = shrunk(bare.astype(np.float32), cell) / 255
    planes = [
        _filled(shrunk(np.bitwise_and(plane, bare).astype(np.float32), cell), weights)
        .round()
        .clip(0, 255)
        .astype(np.uint8)
        for plane in cv2.split(pixels)
    ]
    return stretched(cv2.merge(planes), pixels.shape)
