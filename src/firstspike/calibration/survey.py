"""One cheap pass that reduces a plane to the coarse grid on which it is calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstspike.neurons import centre
from firstspike.neurons.cells import CELL, survey_cells
from firstspike.neurons.coding import code

LEVELS = 65536
_MIDDLE = LEVELS // 2
# Nearly all the levels. It is no round number, so that grey values do not land on rounding ties, where
# the same picture in another dtype, or its negative, could round the other way.
_USED_LEVELS = 65000.318
# What fills less of the range than this is too faint for the network beside the rest.
_LEAST_FILL = 1 / 48
_OUTLIERS = 0.02  # of the cells, on each side
_DETAIL = 6  # times the median step between cells; in Gaussian noise, the steepest 2% start at 3.5 times
_LEAST_GREYS = 16
_SAMPLES = 200  # cells per side
_FINEST = 1e-300  # its inverse is still finite


@dataclass(frozen=True)
class Survey:
    """The mean, maximum and minimum of each cell after impulses are dropped, in 16-bit levels."""

    mean: np.ndarray
    high: np.ndarray
    low: np.ndarray
    middle: float  # the pixel value of the middle level
    step: float  # pixel value per level

    def value(self, level: Any) -> Any:
        """The pixel value of a level, or of an array of them."""
        return self.middle + (level - float(_MIDDLE)) * self.step


def some(cells: np.ndarray) -> np.ndarray:
    """A flat sample that is enough for quantiles."""
    return cells[:: len(cells) // _SAMPLES + 1, :: cells.shape[1] // _SAMPLES + 1].ravel()


def _scale(low: float, high: float) -> tuple[float, float]:
    return low / 2 + high / 2, max(high / _USED_LEVELS - low / _USED_LEVELS, _FINEST) if high > low else max(
        abs(low) / LEVELS**2, 1.0
    )


def _survey(plane: np.ndarray, low: float, high: float) -> Survey:
    rows, columns = -(-plane.shape[0] // CELL), -(-plane.shape[1] // CELL)
    middle, step = _scale(low, high)
    cells = np.empty((3, rows, columns), np.uint16)
    height = min(centre.strip_rows(columns * CELL), rows * CELL)
    layers = centre.empty_layers(height, columns * CELL)
    for top in range(0, rows * CELL, height):
        corner = top - centre.MARGIN, -centre.MARGIN
        code(plane, *corner, middle, 1 / step, float(_MIDDLE), LEVELS - 1.0, layers[centre.RAW])
        centre.fire_rank_neurons(layers)
        survey_cells(layers, top // CELL, cells)
    return Survey(cells[0], cells[1], cells[2], middle, step)


def _bulk(cells: Survey) -> tuple[int, int]:
    """The levels between which nearly all cells lie."""
    sample = np.s_[:: max(cells.mean.shape[0] // 64, 1), :: max(cells.mean.shape[1] // 64, 1)]
    lows, highs = (np.sort(one[sample].astype(np.int32), axis=None) for one in (cells.low, cells.high))
    return int(lows[int(_OUTLIERS * lows.size)]), int(highs[-1 - int(_OUTLIERS * highs.size)])


def _has_detail(cells: Survey) -> bool:
    """Whether there are edges well above the noise, and enough grey levels for that to mean something."""
    rows = np.s_[:: max(len(cells.mean) // 256, 1)]
    steps = np.abs(np.diff(cells.mean[rows].astype(np.int32)))
    if not steps.size or np.unique(cells.high[rows]).size < _LEAST_GREYS:
        return False
    usual, steep = np.quantile(steps, [0.5, 1 - _OUTLIERS])
    return bool(steep > _DETAIL * usual)


def _narrowed(plane: np.ndarray, cells: Survey, least: int, most: int) -> tuple[float, float] | None:
    """The range of the pixels between two levels."""
    within = plane[
        (plane >= np.float64(cells.value(least - 1))) & (plane <= np.float64(cells.value(most + 1)))
    ]
    return (float(within.min()), float(within.max())) if within.size else None


def survey(plane: np.ndarray, low: float, high: float) -> Survey:
    """Survey a finite, contiguous plane whose pixels lie from `low` to `high`.

    Hot pixels, saturated blobs and no-data values can dwarf a picture. Then they are clipped.
    """
    cells = _survey(plane, low, high)
    least, most = _bulk(cells)
    if low == high or most - least > _LEAST_FILL * LEVELS:
        return cells
    ends = int(cells.low.min()), int(cells.high.max())
    only_impulses = ends[1] - ends[0] <= _LEAST_FILL * LEVELS
    narrower = _narrowed(plane, cells, *(ends if only_impulses else (2 * least - most, 2 * most - least)))
    if narrower is None or narrower == (low, high):
        return cells
    closer = survey(plane, *narrower)
    # Without detail of its own, the bulk is bare paper, and what stands out from it is the picture.
    return closer if only_impulses or _has_detail(closer) else cells


def joined(surveys: Sequence[Survey]) -> Survey:
    """Several planes as one tall survey, on a scale that holds them all."""
    low = min(cells.value(int(cells.low.min())) for cells in surveys)
    high = max(cells.value(int(cells.high.max())) for cells in surveys)
    middle, step = _scale(low, high)
    parts = [
        np.vstack(
            [
                np.rint((cells.value(getattr(cells, name)) - middle) / step + _MIDDLE).astype(np.uint16)
                for cells in surveys
            ]
        )
        for name in ("mean", "high", "low")
    ]
    return Survey(parts[0], parts[1], parts[2], middle, step)
