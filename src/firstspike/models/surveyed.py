"""A plane made ready for the adaptive network: finite, surveyed, and checked for two grey levels."""

from functools import cached_property

import cv2
import numpy as np

from firstspike.models.border import find_border
from firstspike.models.survey import Survey, survey
from firstspike.neurons.cells import CELL
from firstspike.pixels import frozen, full_scale, value_range

_ROUNDING_STEPS = 2  # one grey level up and one down
_LEAST_WHITE = 16  # below this, integers are classes or 4-bit greys, and each step is meant


def _fill(plane: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Give lost pixels their nearest finite value, so that their rim is no edge."""
    if lost.all():
        return np.zeros_like(plane)
    _, nearest = cv2.distanceTransformWithLabels(
        lost.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled = plane.copy()
    filled[lost] = plane[~lost][nearest[lost] - 1]
    return filled


class Surveyed:
    def __init__(self, plane: np.ndarray) -> None:
        self.low, self.high, finite = value_range(plane)
        self.lost = None if finite else ~np.isfinite(plane)
        self.pixels = frozen(plane if self.lost is None else _fill(plane, self.lost))
        self._borders: dict[bool, np.ndarray | None] = {}

    @cached_property
    def cells(self) -> Survey:
        return survey(self.pixels, self.low, self.high)

    def border(self, bright: bool) -> np.ndarray | None:
        if bright not in self._borders:
            self._borders[bright] = find_border(self.cells, bright)
        return self._borders[bright]

    def inside(self, bright: bool) -> np.ndarray | None:
        """The cells that calibration should count, or None for all."""
        border = self.border(bright)
        if border is None and self.lost is None:
            return None
        inside = np.ones(self.cells.mean.shape, bool) if border is None else ~border
        if self.lost is not None:
            inside &= ~self.lost[::CELL, ::CELL]
        return inside if inside.any() else None

    @cached_property
    def two_level(self) -> bool:
        # Neighbouring integers above zero, such as 254 and 255, are the grain of a blank page.
        if self.low == self.high or (
            self.pixels.dtype.kind in "iu" and self.low > 0 and self.high - self.low == 1
        ):
            return False
        strips = (self.pixels[top : top + 64] for top in range(0, len(self.pixels), 64))
        return all(((strip == self.low) | (strip == self.high)).all() for strip in strips)

    @cached_property
    def featureless(self) -> bool:
        """Whether it is flat but for the steps of rounding, which calibration would blow up into edges."""
        if self.low == self.high:
            return True
        if self.pixels.dtype.kind not in "iu" or self.high < _LEAST_WHITE:
            return False
        most = (_ROUNDING_STEPS + 0.5) / self.cells.step
        if (self.cells.high[::8] - self.cells.low[::8]).max() > most:  # settles nearly all pictures at once
            return False
        field = np.ones((3, 3), np.uint8)
        return bool((cv2.dilate(self.cells.high, field) - cv2.erode(self.cells.low, field)).max() <= most)

    def looks_dark(self) -> bool:
        """Whether a blank plane is an empty field and not an empty page."""
        pixels = self.pixels
        white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else full_scale(pixels)[1]
        return bool(self.cells.value(float(np.median(self.cells.mean))) <= white / 4)
