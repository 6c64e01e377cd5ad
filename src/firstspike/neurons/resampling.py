"""Moving float32 planes between grids. Pooling is a ramp neuron, and the rest is ordinary arithmetic."""

from collections.abc import Sequence

import cv2
import numpy as np


def pooled(plane: np.ndarray, side: int) -> np.ndarray:
    """The mean of each square of `side` pixels. The plane is mirrored out to whole squares."""
    plane = mirrored_to(plane, [-(-length // side) * side for length in plane.shape[:2]])
    return cv2.resize(plane, (plane.shape[1] // side, plane.shape[0] // side), interpolation=cv2.INTER_AREA)


def mirrored_to(plane: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Extended below and to the right, or cut, to this many rows and columns."""
    below, right = max(shape[0] - plane.shape[0], 0), max(shape[1] - plane.shape[1], 0)
    if below or right:
        plane = cv2.copyMakeBorder(plane, 0, below, 0, right, cv2.BORDER_REFLECT)
    return plane[: shape[0], : shape[1]]


def enlarged(plane: np.ndarray, factor: int, rows: slice | None = None) -> np.ndarray:
    """Interpolated linearly to `factor` times its size, or only these rows of that."""
    start, stop = (0, len(plane) * factor) if rows is None else (rows.start, rows.stop)
    first = max(start // factor - 1, 0)
    part = plane[first : -(-stop // factor) + 1]
    return cv2.resize(part, None, fx=factor, fy=factor)[start - first * factor : stop - first * factor]


def log_like(values: np.ndarray, knee: float) -> np.ndarray:
    """Linear below `knee`, and logarithmic above it."""
    sizes = np.abs(values).reshape(-1)
    sizes *= np.float32(1 / knee)
    sizes += 1
    logs = cv2.log(sizes, sizes).reshape(values.shape)  # several times as fast as NumPy's
    return np.copysign(logs, values, logs)
