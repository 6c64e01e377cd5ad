"""Labelled collections on disk, laid out as GROUP/SET/images and GROUP/SET/masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

GROUPS = ("pages", "hard-pages", "nuclei", "materials")
_TEST_SETS = ("dibco2013", "dibco2014")


@dataclass(frozen=True)
class Pair:
    path: Path
    group: str
    collection: str

    @property
    def bright(self) -> bool:
        return self.group == "nuclei"

    @property
    def paper(self) -> bool:
        return self.group.endswith("pages")

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """The image and its truth, where True is foreground."""
        with (
            Image.open(self.path) as image,
            Image.open(self.path.parents[1] / "masks" / self.path.name) as mask,
        ):
            return np.array(image), np.array(mask) > 0


def pairs(data: Path, *, test: bool) -> Iterator[Pair]:
    """The test part, which is two whole sets and every third image of the others, or all the rest."""
    for group in GROUPS:
        for folder in sorted((data / group).glob("*/images")):
            for index, name in enumerate(sorted(path.name for path in folder.iterdir())):
                if test == (folder.parent.name in _TEST_SETS or index % 3 == 2):
                    yield Pair(folder / name, group, folder.parent.name)
