"""Pictures with each object outlined and numbered, for checking a count by eye."""

from typing import BinaryIO

import cv2
import numpy as np
import scipy  # its subpackages are slow to import, and load on first use
from PIL import Image, PngImagePlugin, TiffImagePlugin

from firstspike.errors import InputError
from firstspike.files.writing import SOFTWARE

# Okabe and Ito's brightest colours, which stay apart for colour-blind eyes.
_COLOURS = np.array(
    [(230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (213, 94, 0), (204, 121, 167)], np.uint8
)
_LEAST_NUMBERED = 12  # pixels across; a number would hide a smaller object


def overlay(plane: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw on an 8-bit plane, grey or RGB."""
    picture = plane.copy() if plane.ndim == 3 else cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)
    outline = np.ones(labels.shape, bool)
    middle = labels[1:-1, 1:-1]
    outline[1:-1, 1:-1] = middle != labels[:-2, 1:-1]
    for other in labels[2:, 1:-1], labels[1:-1, :-2], labels[1:-1, 2:]:
        outline[1:-1, 1:-1] |= middle != other
    outline &= labels > 0
    picture[outline] = _COLOURS[labels[outline] % len(_COLOURS)]
    for number, box in enumerate(scipy.ndimage.find_objects(labels), 1):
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
            image.save(self.pages, "TIFF", compression="tiff_lzw", software=SOFTWARE)
            self.pages.newFrame()
        elif self.file.tell():
            raise InputError("it has several planes, but is not named as a TIFF")
        else:
            text = PngImagePlugin.PngInfo()
            text.add_text("Software", SOFTWARE)
            image.save(self.file, "PNG", pnginfo=text, compress_level=1)
