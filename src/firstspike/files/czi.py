"""Zeiss's CZI through czifile, in the shape of a reader of `bioio`, whose own needs an older Python."""

from datetime import timedelta
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from czifile import CziFile


class CziReader:
    """It has the members that `instruments` uses. czifile joins a mosaic's tiles, and gives red first."""

    def __init__(self, file: CziFile) -> None:
        self.scenes = list(file.scenes.values())

    def set_scene(self, number: int) -> None:
        self._image = image = self.scenes[number]
        sizes, steps = {"Y": 1, "X": 1} | image.sizes, image.coord_scales
        self.dims = SimpleNamespace(order=list(sizes), shape=list(sizes.values()))
        self.physical_pixel_sizes = [1e6 * steps[axis] if axis in steps else None for axis in "ZYX"]
        self.time_interval = timedelta(seconds=steps["T"]) if "T" in steps else None
        self._starts = dict(zip(image.dims, image.start, strict=True))
        self.channel_names = list(image.channels)[self._starts.get("C", 0) :][: sizes.get("C", 1)]

    def get_image_data(self, order: str, **places: int) -> np.ndarray:
        """A plane. CZI's own coordinates need not start at 0."""
        plane = self._image(**{axis: self._starts[axis] + place for axis, place in places.items()})  # type: ignore[arg-type]
        return plane.asarray(maxworkers=1).reshape([plane.sizes.get(axis, 1) for axis in order])
