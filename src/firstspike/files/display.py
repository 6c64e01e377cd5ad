"""Any plane as 8 bits, for people to look at."""

import cv2
import numpy as np

_SAMPLES = 512  # along a side


def viewable(plane: np.ndarray) -> np.ndarray:
    """Stretched between the 0.1st and the 99.9th percentile. Pixels that are not finite come out black."""
    sample = plane[:: max(len(plane) // _SAMPLES, 1), :: max(plane.shape[1] // _SAMPLES, 1)].astype(
        np.float64
    )
    finite = sample[np.isfinite(sample)]
    low, high = np.quantile(finite, [0.001, 0.999]).tolist() if finite.size else (0, 0)
    gain, low = (255 / (high - low), low) if high > low else (1, 0)
    known = plane if plane.dtype in (np.uint8, np.uint16, np.float32) else plane.astype(np.float64)
    return np.asarray(cv2.addWeighted(known, gain, known, 0, -low * gain, dtype=cv2.CV_8U))
