"""A plane made ready for the adaptive network: finite, surveyed, and checked for two grey levels."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from firstspike.calibration.glimpse import miniature_of, views_of
from firstspike.calibration.survey import Survey, some, survey
from firstspike.neurons.cells import CELL
from firstspike.neurons.look import View, miniature_level
from firstspike.pixels import frozen, full_scale, to_grey, value_range
from firstspike.tiling import Region

_PLACES = 12  # per side of an excerpt, at which it may lie
_ROUNDING_STEPS = 2  # one grey level up and one down
_OUTSIDE = 0.6  # the chance from which a place does not count for the range
# Integers that start at 0 or 1 and stay below 16 are classes or 4-bit greys, and each step is meant.
_FIRST_CLASS, _LEAST_WHITE = 1, 16


class Excerpt(NamedTuple):
    pixels: np.ndarray  # grey and finite
    rgb: np.ndarray | None
    region: Region  # in the whole plane


def around(middle: Sequence[int], side: int, shape: Sequence[int]) -> Region:
    """A square about `middle`, moved to lie inside a plane of `shape`, and cut if it is larger."""
    down, across = (
        slice(start := max(min(at - side // 2, length - side), 0), min(start + side, length))
        for at, length in zip(middle, shape[:2], strict=True)
    )
    return down, across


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
    """What calibration knows of a grey or RGB plane. Each part is worked out when it is first asked for."""

    def __init__(self, plane: np.ndarray) -> None:
        self.rgb, plane = plane if plane.ndim == 3 else None, to_grey(plane)
        self.low, self.high, finite = value_range(plane)
        self.lost = None if finite else ~np.isfinite(plane)
        self.pixels = frozen(plane if self.lost is None else _fill(plane, self.lost))
        self.miniature_level = miniature_level(plane.shape)

    @cached_property
    def cells(self) -> Survey:
        return survey(self.pixels, self.low, self.high)

    @cached_property
    def miniature(self) -> np.ndarray:
        return miniature_of(self.cells, self.rgb)

    def views(self) -> list[View]:
        return views_of(self.pixels, self.cells)

    def excerpt(self, side: int, level: float, span: float) -> Excerpt | None:
        """A square of this side at full resolution, where most is about `span` away from `level`."""
        step = max(side // (CELL * _PLACES), 1)
        cover = ((self.cells.value(self.cells.mean[::step, ::step]) - level) / span).clip(0, 1)
        fullest = cv2.blur(cover, (side // (CELL * step),) * 2, borderType=cv2.BORDER_CONSTANT)
        middle = np.multiply(np.unravel_index(fullest.round(2).argmax(), cover.shape), CELL * step)
        region = around(middle.tolist(), side, self.pixels.shape)
        return Excerpt(frozen(self.pixels[region]), None if self.rgb is None else self.rgb[region], region)

    def inside(self, outside: np.ndarray) -> np.ndarray | None:
        """The cells in which the range is measured, or None for all. `outside` is a coarse map of chances."""
        if outside.max() < _OUTSIDE and self.lost is None:
            return None
        inside = cv2.resize(np.ascontiguousarray(outside), self.cells.mean.shape[::-1]) < _OUTSIDE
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
            classes = self.low / step <= _FIRST_CLASS and self.high / step < _LEAST_WHITE
            if whole and not classes and self.high / step <= (65535 if is_float else np.inf):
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

    def looks_dark(self) -> bool:
        """Whether a blank plane is an empty field and not an empty page."""
        pixels = self.pixels
        white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else full_scale(pixels)[1]
        return bool(self.cells.value(float(np.median(some(self.cells.mean)))) <= white / 4)
