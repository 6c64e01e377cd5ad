"""Pictures that are enlarged as they are read."""

from dataclasses import dataclass, replace

import numpy as np

from firstspike.files.picture import Document, Index, Picture, Window, check_size
from firstspike.pixels import frozen
from firstspike.scans.upscaling import REACH, enlarged
from firstspike.tiling import Region


@dataclass(frozen=True)
class _EnlargedWindow:
    window: Window
    size: tuple[int, ...]  # of the source's planes
    factor: int

    def __call__(self, index: Index, channel: int | None, region: Region) -> np.ndarray:
        source = tuple(
            slice(
                max(part.start // self.factor - REACH, 0), min(-(-part.stop // self.factor) + REACH, length)
            )
            for part, length in zip(region, self.size, strict=True)
        )
        wanted = tuple(
            slice(part.start - read.start * self.factor, part.stop - read.start * self.factor)
            for part, read in zip(region, source, strict=True)
        )
        return frozen(enlarged(self.window(index, channel, source), self.factor)[wanted])


def _picture(picture: Picture, factor: int, most_pixels: int) -> Picture:
    larger = picture.upscaled(factor)

    def read(index: Index, channel: int | None) -> np.ndarray:
        check_size(larger.shape[-2:], most_pixels, f"at {factor} times its size, it")
        return enlarged(picture.read(index, channel), factor)

    window = picture.window and _EnlargedWindow(picture.window, picture.shape[-2:], factor)
    return replace(larger, read=read, window=window)


def enlarge(document: Document, factor: int, most_pixels: int) -> Document:
    """The document with `factor` times as many rows and columns in each picture, over the same area."""
    if factor == 1:
        return document
    pictures = (_picture(picture, factor, most_pixels) for picture in document.pictures)
    return replace(document, pictures=pictures, layout=None)
