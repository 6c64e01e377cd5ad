"""Where the background lies and how far the foreground stands from it."""

import numpy as np

from firstspike.models.survey import LEVELS, Survey

# Pages and fields are mostly background, and two-phase materials are at least this much of each phase.
_BACKGROUND_SHARE = 0.15
_FOREGROUND_SHARE = 0.998  # above the odd blot, within the ink of a sparsely written page
_QUIET_SHARE = 0.2  # even dense print leaves this many cells without an edge
_NOISE_SPANS = 1.5  # quiet cells range over about two sigma, so bare noise stays within a third of the span
_MOST_CELLS = 40_000  # enough for these quantiles


def _sample(cells: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    stride = int(np.sqrt(cells.size / _MOST_CELLS)) | 1  # odd, so that it is out of step with JPEG blocks
    if inside is None:
        return cells[::stride, ::stride].ravel()
    return cells[inside][:: stride * stride]


def _quantiles(values: np.ndarray, *shares: float) -> list[int]:
    ordered = np.sort(values)
    return [int(ordered[round(share * (ordered.size - 1))]) for share in shares]


def measure_levels(cells: Survey, bright: bool, inside: np.ndarray | None = None) -> tuple[float, float]:
    """The background's pixel value, and the distance from it to strong foreground, over `inside`."""
    means = _sample(cells.mean, inside)
    (noise,) = _quantiles(_sample(cells.high, inside) - _sample(cells.low, inside), _QUIET_SHARE)
    everywhere = cells.mean if inside is None else cells.mean[inside]
    peak = int(everywhere.max()) if bright else LEVELS - 1 - int(everywhere.min())
    shares = 1 - _FOREGROUND_SHARE, _BACKGROUND_SHARE, _FOREGROUND_SHARE
    floor, level, strong = _quantiles(means if bright else ~means, *shares)
    # Half the peak serves a page with a single word, and the floor keeps a small bright page in range.
    span = max(strong - level, (peak - level) / 2, level - floor, _NOISE_SPANS * noise, 1)
    return cells.value(level if bright else LEVELS - 1 - level), span * cells.step
