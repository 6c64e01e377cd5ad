"""The one image that a study is about, and its truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firstspike.errors import InputError
from firstspike.pixels import Planes, frozen, full_scale, to_grey
from firstspike.scores import entropy, score

MOST_PIXELS = 40_000_000  # an A4 page at 600 dpi; a browser holds every mask of a study at once


def one_plane(image: ArrayLike) -> np.ndarray:
    planes = Planes(image)
    if len(planes.shape) > 2:
        raise InputError(f"a study takes one plane, and the image has shape {planes.shape}")
    return frozen(to_grey(planes[0]))


def grey_levels(plane: np.ndarray, in_range: tuple[float, float] | None = None) -> np.ndarray:
    """Float64 from 0 to 255, with NaN where a pixel is not finite."""
    black, white = in_range or full_scale(plane)
    scaled = (plane.astype(np.float64) - black) * 255 / (white - black)
    return np.where(np.isfinite(plane), scaled.clip(0, 255), np.nan)


@dataclass(frozen=True, eq=False)
class Subject:
    plane: np.ndarray
    truth: np.ndarray | None  # True is foreground

    @classmethod
    def of(cls, image: ArrayLike, truth: ArrayLike | None = None) -> Subject:
        plane, known = one_plane(image), None if truth is None else np.asarray(truth)
        if plane.size > MOST_PIXELS:
            raise InputError(
                f"the image has {plane.size:,} pixels, and a study takes {MOST_PIXELS:,}. Crop it first"
            )
        if known is not None and known.dtype != bool:
            raise InputError(f"the truth must be bool, with True for foreground, not {known.dtype}")
        if known is not None and known.shape != plane.shape:
            raise InputError(f"the truth's size, {known.shape}, is not that of the image, {plane.shape}")
        return cls(plane, known)

    @property
    def bright(self) -> bool:
        """Whether the truth marks the brighter part of the image. No mask has a say in this."""
        if self.truth is None or self.truth.all() or not self.truth.any():
            return False
        grey = grey_levels(self.plane)
        return bool(np.nanmean(grey[self.truth]) > np.nanmean(grey[~self.truth]))

    def scores(self, mask: np.ndarray) -> dict[str, float]:
        return {"entropy": entropy(mask)} if self.truth is None else score(mask == self.bright, self.truth)
