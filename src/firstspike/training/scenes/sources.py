"""Raw material for scenes: fonts, born-digital PDFs and photographs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from firstspike.training.scenes.canvas import any_of, maybe, spread

_PHOTOGRAPH_SIDE = 1400
_MOST_TINT = 0.003  # of a page. More is a figure or a shaded box, whose ink is not known.


def font_families(folder: Path) -> list[list[Path]]:
    """Text fonts by folder, so that a family with many styles is drawn no more often than the others."""
    families = defaultdict(list)
    for path in sorted(folder.rglob("*.[ot]t[fc]")):
        if not any(word in path.name.lower() for word in ("symbol", "d050000l", "initials", "math")):
            families[path.parent].append(path)
    return list(families.values())


def files_in(folders: Iterable[Path], *suffixes: str) -> list[Path]:
    found = (path for folder in folders for path in sorted(folder.rglob("*")) if not path.is_symlink())
    return [path for path in found if path.suffix.lower() in suffixes]


@cache
def _photograph(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        image.thumbnail((_PHOTOGRAPH_SIDE,) * 2, Image.Resampling.BOX, 1.0)
        return np.array(image.convert("RGB"))


@dataclass(frozen=True)
class Sources:
    fonts: Sequence[Sequence[Path]] = ()
    pdfs: Sequence[Path] = ()
    photographs: Sequence[Path] = ()

    def photograph(self, rng: Generator, shape: Sequence[int]) -> np.ndarray:
        """A part of a photograph as 8-bit RGB of this shape, in other tones."""
        whole = _photograph(self.photographs[int(rng.integers(len(self.photographs)))])
        zoom = min(whole.shape[0] / shape[0], whole.shape[1] / shape[1]) * min(spread(rng, 0.35, 1.3), 1)
        rows, columns = (max(int(length * zoom), 1) for length in shape[:2])
        top, left = rng.integers(whole.shape[0] - rows + 1), rng.integers(whole.shape[1] - columns + 1)
        part = whole[
            top : top + rows, left : left + columns, rng.permutation(3) if maybe(rng, 0.1) else [0, 1, 2]
        ]
        part = cv2.resize(part[:, :: any_of(rng, [-1, 1])], (shape[1], shape[0]))
        tones = 255 * np.linspace(0, 1, 256) ** spread(rng, 0.6, 1.6)
        return np.asarray(cv2.LUT(part, tones.astype(np.uint8)))

    def printed(self, rng: Generator, side: int) -> np.ndarray | None:
        """The ink coverage of a square of a PDF's page at 75 to 330 dpi, or None if that page will not do."""
        import pypdfium2

        with pypdfium2.PdfDocument(self.pdfs[int(rng.integers(len(self.pdfs)))]) as document:
            page = document[int(rng.integers(len(document)))]
            scale, size = spread(rng, 75, 330) / 72, np.array(page.get_size())
            spare = (size - side / scale).clip(0)
            before = spare * rng.beta(2, 2, 2)
            ink = 255 - page.render(scale, crop=(*before, *(spare - before)), grayscale=True).to_numpy()
        ink = ink.reshape(ink.shape[:2])[:side, :side]
        tints = cv2.erode(cv2.inRange(ink, 8, 200), np.ones((3, 3), np.uint8))
        if not 1 < ink.mean() < 70 or tints.mean() > 255 * _MOST_TINT:
            return None
        margins = [(spare // 2, spare - spare // 2) for spare in side - np.array(ink.shape)]
        return np.pad(ink, margins).astype(np.float32) / 255
