"""A plane made ready for the adaptive network: finite, surveyed, and checked for two grey levels."""

from functools import cached_property

import cv2
import numpy as np

from firstspike.calibration.border import find_border
from firstspike.calibration.polarity import Moments
from firstspike.calibration.survey import Survey, survey
from firstspike.neurons.cells import CELL
from firstspike.pixels import frozen, full_scale, to_grey, value_range

_ROUNDING_STEPS = 2  # one grey level up and one down
_DOT = 10  # times the usual range within a cell; Gaussian grain stays below 4
_LEAST_WHITE = 16  # below this, integers are classes or 4-bit greys, and each step is meant


def _fill(plane: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Mirror the picture into its lost pixels, so that their rim is no edge and their grain is real."""
    if lost.all():
        return np.zeros_like(plane)
    _, labels = cv2.distanceTransformWithLabels(
        lost.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = np.unravel_index(np.flatnonzero(~lost)[labels[lost].astype(np.intp) - 1], plane.shape)
    places = zip(nearest, np.nonzero(lost), plane.shape, strict=True)
    mirrored = plane[tuple((2 * rim - own).clip(0, size - 1) for rim, own, size in places)]
    filled = plane.copy()
    filled[lost] = np.where(np.isfinite(mirrored), mirrored, plane[nearest])
    return filled


class Summary:
    detail: Moments | None = None  # where its own cells cannot give it

    def __init__(self, plane: np.ndarray) -> None:
        plane = to_grey(plane)
        self.low, self.high, finite = value_range(plane)
        self.lost = None if finite else ~np.isfinite(plane)
        self.pixels = frozen(plane if self.lost is None else _fill(plane, self.lost))
        self._borders: dict[bool, np.ndarray | None] = {}

    @cached_property
    def cells(self) -> Survey:
        return survey(self.pixels, self.low, self.high)

    def border(self, bright: bool) -> np.ndarray | None:
        if bright not in self._borders:
            self._borders[bright] = None if self.featureless else find_border(self.cells, bright)
        return self._borders[bright]

    def keep_border(self, bright: bool) -> None:
        self._borders[bright] = None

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
    def _rounding(self) -> float:
        """The step to which the pixels were rounded, even if 8 bits were since scaled, or else 0."""
        is_float = self.pixels.dtype.kind == "f"
        sample = np.append(self.pixels[len(self.pixels) // 2], [self.low, self.high]).astype(np.float64)
        for step in (1 / 255 if self.high <= 1 else 1.0,) if is_float else (257.0, 1.0):
            counts = sample.clip(-1e18, 1e18) / step
            whole = np.abs(counts - np.rint(counts)).max() < 1e-3
            if whole and _LEAST_WHITE <= self.high / step <= (65535 if is_float else np.inf):
                return step
        return 0.0

    @cached_property
    def holds_only_its_ends(self) -> bool:
        strips = (self.pixels[top : top + 64] for top in range(0, len(self.pixels), 64))
        return all(((strip == self.low) | (strip == self.high)).all() for strip in strips)

    @property
    def two_level(self) -> bool:
        # Neighbouring greys, such as 254 and 255, are the grain of a blank page.
        return self.holds_only_its_ends and self.high - self.low > 1.5 * self._rounding

    @cached_property
    def featureless(self) -> bool:
        """Whether it is flat but for the steps of rounding, which calibration would blow up into edges."""
        if self.low == self.high:
            return True
        if not self._rounding:
            return False
        most = (_ROUNDING_STEPS + 0.5) * self._rounding / self.cells.step
        if (self.cells.high[::8] - self.cells.low[::8]).max() > most:  # settles nearly all pictures at once
            return False
        field = np.ones((3, 3), np.uint8)
        return bool((cv2.dilate(self.cells.high, field) - cv2.erode(self.cells.low, field)).max() <= most)

    def has_dots(self, bright: bool) -> bool:
        """Whether a few cells stand far out of the grain. A sharp dot can pass for a clump of hot pixels."""
        ranges, inside = self.cells.high - self.cells.low, self.inside(bright)
        ranges = ranges if inside is None else ranges[inside]
        return not self.featureless and bool(ranges.max() > _DOT * np.median(ranges))

    def looks_dark(self) -> bool:
        """Whether a blank plane is an empty field and not an empty page."""
        pixels = self.pixels
        white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else full_scale(pixels)[1]
        return bool(self.cells.value(float(np.median(self.cells.mean))) <= white / 4)
