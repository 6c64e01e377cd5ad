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
# If the cells fill less of the range than this, outliers set it and the survey is taken again.
_LEAST_FILL = 1 / 64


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


def _scale(low: float, high: float) -> tuple[float, float]:
    return low / 2 + high / 2, (high / _USED_LEVELS - low / _USED_LEVELS) or max(abs(low), 1.0)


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


def survey(plane: np.ndarray, low: float, high: float) -> Survey:
    """Survey a finite, contiguous plane whose pixels lie from `low` to `high`."""
    cells = _survey(plane, low, high)
    least, most = int(cells.low.min()), int(cells.high.max())
    if low == high or most - least > _LEAST_FILL * LEVELS:
        return cells
    usual = plane[
        (plane >= np.float64(cells.value(least - 1))) & (plane <= np.float64(cells.value(most + 1)))
    ]
    narrower = (float(usual.min()), float(usual.max())) if usual.size else (low, high)
    return cells if narrower == (low, high) else survey(plane, *narrower)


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
