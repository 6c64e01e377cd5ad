"""Print, handwriting and drawings, as ink coverage from 0 to 1."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from firstspike.training.scenes.canvas import SIZE, any_of, filled, outline, spread, waves

_LATIN = "eeeeettttaaaooooiiinnnssshhrrddlllcumwfgypbvkxzq" * 2 + "ABCDEGHMNRSTW0123456789.,;-()"
# A font is used for the script that a part of its file name points to, and otherwise for Latin.
_SCRIPTS = {
    "amiri": (0x628, 0x63A),
    "deva": (0x915, 0x939),
    "sileot": (0x5D0, 0x5EA),
    "wqy": (0x4E00, 0x6000),
    "ukai": (0x4E00, 0x6000),
    "kinnari": (0xE01, 0xE2E),
    "porson": (0x3B1, 0x3C9),
    "oldstandard-bold": (0x430, 0x44F),
}


def _alphabet(font: Path) -> str:
    for name, (first, last) in _SCRIPTS.items():
        if name in font.name.lower():
            return "".join(map(chr, range(first, last + 1)))
    return _LATIN


def _font(
    rng: Generator, families: Sequence[Sequence[Path]], size: float
) -> tuple[ImageFont.FreeTypeFont | ImageFont.ImageFont, str]:
    """A font, and the letters of its script."""
    if families and rng.random() < 0.95:
        path = any_of(rng, any_of(rng, families))
        return ImageFont.truetype(path, size), _alphabet(path)
    return ImageFont.load_default(size), _LATIN


def words(rng: Generator, families: Sequence[Sequence[Path]], size: float) -> list[np.ndarray]:
    """Made-up words of one height, each with a space around it."""
    (font, letters), made = _font(rng, families, size), []
    bold = rng.uniform(0, size / 30) * (rng.random() < 0.3)
    for length in rng.integers(2, 11, 12):
        text = "".join(letters[pick] for pick in rng.integers(len(letters), size=length))
        word = Image.new("L", (int(font.getlength(text) + size / 2), int(1.05 * size)))
        ImageDraw.Draw(word).text((size / 4, 0.82 * size), text, 255, font, "ls", stroke_width=bold)
        made.append(np.asarray(word, np.float32) / 255)
    return made


def type_set(rng: Generator, families: Sequence[Sequence[Path]], small: bool = False) -> np.ndarray:
    """Lines of made-up words, from fine print to headlines."""
    size = spread(rng, 8, 48) if rng.random() < 0.85 else spread(rng, 48, 170)
    size = spread(rng, 7.5, 16) if small else size
    font, letters = _font(rng, families, size)
    bold, tall = int(size > 20 and rng.random() < 0.2), int(2 * size)
    lines = []
    for _ in range(3):  # setting type is slow, so a few lines are used again with a shift
        picks = rng.integers(len(letters), size=int(2.4 * SIZE / size))
        text = "".join(" " if rng.random() < 0.15 else letters[pick] for pick in picks)
        line = Image.new("L", (SIZE, tall))
        ImageDraw.Draw(line).text((0, 0), text, 255, font, stroke_width=bold)
        lines.append(np.asarray(line))
    canvas = np.zeros((SIZE + 2 * tall, SIZE), np.uint8)
    for y in range(rng.integers(tall), SIZE + tall, int(size * spread(rng, 1.0, 2.4))):
        shifted = np.roll(lines[rng.integers(len(lines))], rng.integers(SIZE), axis=1)
        canvas[y : y + tall] = np.maximum(canvas[y : y + tall], shifted)
    return canvas[tall:-tall].astype(np.float32) / 255


def _trace(canvas: np.ndarray, points: np.ndarray, width: float, closed: bool = False) -> None:
    """Draw on a canvas of three times the size, so that widths need not be whole pixels."""
    cv2.polylines(canvas, [np.round(points * 3).astype(np.int32)], closed, 255, max(2, round(3 * width) - 1))


def _shrink(canvas: np.ndarray) -> np.ndarray:
    return cv2.resize(canvas, (SIZE, SIZE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def handwriting(rng: Generator) -> np.ndarray:
    """Cursive loops from a pen that is round or has a broad nib."""
    canvas = np.zeros((3 * SIZE, 3 * SIZE), np.uint8)
    height, slant = spread(rng, 7, 50), rng.normal(0.3, 0.4)
    width, nib = (
        max(1, height * spread(rng, 0.05, 0.2)),
        rng.normal(0, height * 0.06, 2) * (rng.random() < 0.6),
    )
    for y in np.arange(rng.uniform(0, 2 * height), SIZE, height * rng.uniform(2.2, 5)):
        x = -height * rng.uniform(0, 3)
        while x < SIZE:
            count = int(rng.integers(3, 22))
            rises = (-1.0) ** np.arange(count) * rng.choice([0.3, 0.5, 0.6, 1.6], count) * height
            knots = np.stack([x + 0.35 * height * (np.arange(count) + rng.normal(0, 0.9, count)), rises], 1)
            word = cv2.resize(knots, (2, count * 8), interpolation=cv2.INTER_CUBIC)
            word = word @ np.array([[1, 0], [-slant, 1]]) + (0, y)
            for shift in np.linspace(0, 1, 4 if nib.any() else 1):
                _trace(canvas, word + shift * nib, width)
            x += height * (0.35 * count + rng.uniform(0.6, 2))
    return _shrink(canvas)


def drawing(rng: Generator, heaviest: float = 10) -> np.ndarray:
    """Rules, curves, outlines, dashes and dots, from hairlines up."""
    canvas = np.zeros((3 * SIZE, 3 * SIZE), np.uint8)
    heaviest = spread(rng, 1, heaviest)
    for _ in range(int(spread(rng, 2, 45))):
        width, kind = spread(rng, 1, heaviest), rng.integers(5)
        points = rng.uniform(-40, SIZE + 40, (2, 2))
        if kind == 0:
            axis = rng.integers(2)
            points[1, axis] = points[0, axis]
        elif kind == 1:
            points = points[0] + outline(rng, spread(rng, 5, 200), any_of(rng, [0, 0.3]), 80)
        elif kind == 2:
            knots = points[0] + np.cumsum(rng.normal(0, spread(rng, 8, 90), (10, 2)), 0)
            points = cv2.resize(knots, (2, 150), interpolation=cv2.INTER_CUBIC)
        if kind == 3 and rng.random() < 0.4:
            dashes = np.linspace(points[0], points[1], 2 * int(rng.integers(8, 40)))
            for dash in dashes.reshape(-1, 2, 2):
                _trace(canvas, dash, width)
        else:
            _trace(canvas, points, width, closed=bool(kind == 1))
    return _shrink(canvas)


def engraving(rng: Generator) -> np.ndarray:
    """A drawing with patches of hatching or of halftone dots."""
    ink = drawing(rng)
    y, x = np.mgrid[:SIZE, :SIZE].astype(np.float32)
    for _ in range(rng.integers(1, 5)):
        period, turn = spread(rng, 3, 12), np.exp(1j * rng.uniform(0, 7))
        along = (x * float(turn.real) + y * float(turn.imag) + 4 * waves(rng, 90)) * (2 * np.pi / period)
        wave = np.cos(along)
        if rng.random() < 0.35:
            wave = (wave + np.cos((y * float(turn.real) - x * float(turn.imag)) * (2 * np.pi / period))) / 2
        lines = np.clip((wave - 0.25 + 0.25 * waves(rng, 80)) * (period / 5) + 0.5, 0, 1)
        ink = np.maximum(
            ink, lines * filled(rng.uniform(0, SIZE, 2) + outline(rng, spread(rng, 40, 250), 0.4))
        )
    return ink
