"""From the border of a miniature to that of a block. Ink that lies close to the lid must stay."""

from dataclasses import dataclass

import cv2
import numpy as np

from firstspike.calibration.border import grown
from firstspike.calibration.summary import Summary
from firstspike.calibration.survey import Survey
from firstspike.neurons.cells import CELL
from firstspike.tiling import Region

_RIM = 2  # entries by which a miniature's border may reach into the page
_LEAST_LID = 40  # cells long: more than a letter, and less than a halo


@dataclass(frozen=True, eq=False)
class CoarseBorder:
    outer: np.ndarray  # an entry for each `spacing` x `spacing` cells
    inner: np.ndarray  # surely lid
    spacing: int
    halfway: float  # the pixel value between lid and paper
    bright: bool

    @classmethod
    def of(cls, border: np.ndarray, cells: Survey, spacing: int, bright: bool) -> "CoarseBorder":
        inner = ~grown(~border, _RIM)
        lid = np.quantile(cells.mean[border], 0.75 if bright else 0.25)  # up to half of a thin one is rim
        paper = np.median(cells.mean[~border]) if not border.all() else lid
        return cls(border, inner, spacing, cells.value(float(lid + paper) / 2), bright)

    def within(self, window: Summary, place: Region) -> np.ndarray | None:
        """The cells of a window that are border."""
        rows, columns = (
            np.arange(part.start // CELL, -(-part.stop // CELL)) // self.spacing for part in place
        )
        if not self.outer[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].any():
            return None
        outer, inner = (grid[rows][:, columns] for grid in (self.outer, self.inner))
        lidlike = outer & ((window.cells.value(window.cells.mean) > self.halfway) == self.bright)
        _, pieces, sizes, _ = cv2.connectedComponentsWithStats(np.ascontiguousarray(lidlike).view(np.uint8))
        long = sizes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) >= _LEAST_LID
        return np.asarray(inner | (outer & grown(np.ascontiguousarray(lidlike & long[pieces]), 1)))
