"""Labelled collections on disk, laid out as GROUP/SET/images beside GROUP/SET/labels or GROUP/SET/masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

PAGE_GROUPS = ("pages", "hard-pages", "more-pages")
OBJECT_GROUPS = ("nuclei", "materials", "objects")
TRAINING_VOLUMES = 6  # of each set; the rest are its test part
_TEST_SETS = ("dibco2013", "dibco2014")
_SLAB, _Z_STRETCH = 3, 1.6  # of a side view: its thickness in pixels, and its rows per plane


def _read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image)


@dataclass(frozen=True)
class Pair:
    path: Path
    group: str
    collection: str

    @property
    def paper(self) -> bool:
        return self.group in PAGE_GROUPS

    def _beside(self, folder: str) -> Path | None:
        return next((self.path.parents[1] / folder).glob(f"{self.path.stem}.*"), None)

    def image(self, colour: bool = False) -> np.ndarray:
        """Grey or RGB. With `colour`, the colour original of a grey page, if there is one."""
        return _read((colour and self._beside("colour")) or self.path)

    def labels(self) -> np.ndarray:
        """The number of each pixel's object, and 0 for background. A plain mask's objects are its pieces."""
        path = self._beside("labels") or self._beside("masks")
        assert path is not None
        labels = _read(path).astype(np.int32)
        if labels[labels > 0].min(initial=labels.max()) < labels.max():
            return labels
        return cv2.connectedComponents((labels > 0).view(np.uint8))[1]


def pairs(data: Path, groups: Sequence[str], *, test: bool | None) -> Iterator[Pair]:
    """The test part (two whole sets and every third image of the others), the rest, or for None all."""
    for group in groups:
        for folder in sorted((data / group).glob("*/images")):
            for index, name in enumerate(sorted(path.name for path in folder.iterdir())):
                if test in (None, folder.parent.name in _TEST_SETS or index % 3 == 2):
                    yield Pair(folder / name, group, folder.parent.name)


def _side_views(volume: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Slabs across each axis of the planes, stretched along Z to about the shape that they have in use."""
    for axis in 1, 2:
        pixels, truth = np.moveaxis(volume, axis, 0), np.moveaxis(labels, axis, 0).astype(np.uint16)
        size = pixels.shape[2], round(_Z_STRETCH * pixels.shape[1])
        for first in range(0, len(pixels) - _SLAB, _SLAB):
            slab = cv2.resize(pixels[first : first + _SLAB].mean(0), size).astype(volume.dtype)
            yield slab, cv2.resize(truth[first + _SLAB // 2], size, interpolation=cv2.INTER_NEAREST_EXACT)


def slices(data: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The set, image and labels of each slice or side view with objects, in the volumes' training part."""
    for folder in sorted((data / "volumes").glob("*/images")):
        for path in sorted(folder.iterdir())[:TRAINING_VOLUMES]:
            volume, labels = tifffile.imread(path), tifffile.imread(folder.parent / "labels" / path.name)
            views = *zip(volume, labels, strict=True), *_side_views(volume, labels)
            yield from ((folder.parent.name, *pair) for pair in views if pair[1].any())
