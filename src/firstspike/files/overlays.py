"""Pictures with each object outlined and numbered, for checking a count by eye."""

from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin
from scipy import ndimage

from firstspike.errors import InputError

# Okabe and Ito's brightest colours, which stay apart for colour-blind eyes.
_COLOURS = np.array(
    [(230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (213, 94, 0), (204, 121, 167)], np.uint8
)
_LEAST_NUMBERED = 12  # pixels across; a number would hide a smaller object


def viewable(plane: np.ndarray) -> np.ndarray:
    """8 bits for display, stretched between the 0.1st and the 99.9th percentile."""
    sample = plane[:: max(len(plane) // 512, 1), :: max(plane.shape[1] // 512, 1)].astype(np.float64)
    finite = sample[np.isfinite(sample)]
    low, high = np.quantile(finite, [0.001, 0.999]) if finite.size else (0, 0)
    with np.errstate(invalid="ignore"):
        shown = (plane - low) * (255 / (high - low)) if high > low else plane.astype(np.float32)
        return np.nan_to_num(shown, copy=False).clip(0, 255).astype(np.uint8)


def overlay(plane: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw on an 8-bit plane."""
    picture = cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)
    around = np.pad(labels, 1)
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    outline = (labels > 0) & np.logical_or.reduce([labels != other for other in neighbours])
    picture[outline] = _COLOURS[labels[outline] % len(_COLOURS)]
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box and box[1].stop - box[1].start >= _LEAST_NUMBERED:
            corner = (
                (box[1].start + box[1].stop) // 2 - 3 * len(str(number)),
                (box[0].start + box[0].stop) // 2 + 4,
            )
            cv2.putText(
                picture, str(number), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255, 0, 60), 1, cv2.LINE_AA
            )
    return picture


class OverlayWriter:
    """A PNG, or a TIFF with a page per plane."""

    def __init__(self, file: BinaryIO, suffix: str) -> None:
        self.file = file
        self.pages = None if suffix == ".png" else TiffImagePlugin.AppendingTiffWriter(file)

    def add(self, plane: np.ndarray, labels: np.ndarray) -> None:
        image = Image.fromarray(overlay(plane, labels))
        if self.pages is not None:
            image.save(self.pages, "TIFF", compression="tiff_lzw")
            self.pages.newFrame()
        elif self.file.tell():
            raise InputError("it has several planes, but is not named as a TIFF")
        else:
            image.save(self.file, "PNG", compress_level=1)
