"""Invoices and timetables as an office program sets them: ruled tables, header bars and filled boxes."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.first_look import BOXES
from firstspike.training.scenes import marks
from firstspike.training.scenes.canvas import any_of, blur, colour_of, maybe, spread
from firstspike.training.scenes.pages import inked
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.sources import Sources

_WHITE = np.ones(3, np.float32)


@dataclass
class _Form:
    """A page that is filled from the top. `light` is the share of red, green and blue that it reflects."""

    rng: Generator
    words: list[np.ndarray]
    black: np.ndarray
    accent: np.ndarray
    light: np.ndarray
    truth: np.ndarray
    maps: np.ndarray
    top: int

    def cell(self, columns: slice, lines: int, pitch: int, fill: np.ndarray, reverse: bool) -> None:
        """A few words per line. In `reverse` they are white, and the fill is the ink."""
        rng, region = self.rng, (slice(self.top, self.top + lines * pitch), columns)
        height, width = self.truth[region].shape
        ink, most = (
            np.zeros((height + 2 * pitch, width), np.float32),
            int(spread(rng, 1, 4 if lines == 1 else 12)),
        )
        for line in range(lines):
            if line == 0 or maybe(rng, 0.7):
                text = np.hstack([any_of(rng, self.words) for _ in range(rng.integers(most) + 1)])[:, :width]
                left = (width - text.shape[1]) * any_of(rng, [0, 0, 0, 1, 2]) // 2
                ink[line * pitch + (pitch - len(text)) // 2 :][: len(text), left:][:, : text.shape[1]] = text
        ink = ink[:height]
        self.light[region] = fill + ink[..., None] * ((_WHITE if reverse else self.black) - fill)
        self.truth[region], self.maps[*region, BOXES] = inked(ink) ^ reverse, 255 * reverse

    def banner(self, words: list[np.ndarray]) -> None:
        """A title on a fill that runs off the top of the page, and is no desk."""
        pitch = min(int(len(words[0]) * spread(self.rng, 1.2, 4)), len(self.truth) // 2)
        replace(self, words=words, top=0).cell(slice(None), 1, pitch, self.accent, True)
        self.top = pitch + self.top // 2

    def block(self, edges: np.ndarray) -> None:
        """A paragraph, a box or a table between these column edges."""
        rng, start = self.rng, self.top
        pitch, style = int(len(self.words[0]) * spread(rng, 1, 1.3 if maybe(rng, 0.5) else 2.2)), rng.random()
        tint = _WHITE - (1 - self.accent) * np.float32(rng.uniform(0.1, 0.45))
        reverse, lines = maybe(rng, 0.7), int(spread(rng, 1, 10))
        head = self.accent if reverse else tint, reverse
        rows = [(lines, _WHITE, False) if style < 0.15 else (lines, *head)]
        if style > 0.35:
            bands = [_WHITE, tint if maybe(rng, 0.35) else _WHITE]
            rows = [(1, *head)] + [(any_of(rng, [1, 1, 2, 3]), bands[n % 2], False) for n in range(lines)]
        breaks = [start]
        for count, fill, reverse in rows:
            if self.top + count * pitch < len(self.truth) - pitch:
                for left, right in pairwise(edges):
                    self.cell(slice(left, right), count, pitch, fill, reverse)
                self.top += count * pitch
                breaks.append(self.top)
        if style > 0.15 and maybe(rng, 0.7) and len(breaks) > 1:
            rules, width = np.zeros_like(self.truth), max(len(self.words[0]) // 16, 1)
            for y in breaks:
                rules[y : y + width, edges[0] : edges[-1]] = True
            for x in edges[:: any_of(rng, [1, len(edges) - 1])] if maybe(rng, 0.7) else ():
                rules[start : self.top, x : x + width] = True
            self.light[rules] = any_of(rng, [self.black, self.black, self.accent])
            self.truth |= rules
        self.top += int(pitch * spread(rng, 0.5, 4))


def form(rng: Generator, sources: Sources) -> Scene:
    size = spread(rng, 8, 26)
    width = int(min(size * rng.uniform(35, 75), 1100))
    shape, grey = (int(width * rng.uniform(0.7, 1.42)), width), rng.triangular(0.05, 0.55, 0.75)
    made = _Form(
        rng,
        marks.words(rng, sources.fonts, size),
        colour_of(rng, rng.uniform(0.01, 0.25), 0.1),
        colour_of(rng, grey, 0.8),
        np.ones((*shape, 3), np.float32),
        np.zeros(shape, bool),
        np.zeros((*shape, 3), np.uint8),
        int(rng.integers(width // 8)),
    )
    if maybe(rng, 0.2):
        made.banner(marks.words(rng, sources.fonts, size * spread(rng, 1, 3)))
    margin = int(rng.integers(2, width // 8))
    while made.top < shape[0] - 4 * size:
        shares = np.cumsum([0, *rng.uniform(1, 3, rng.integers(1, 7))])
        wide = (width - 2 * margin) * (1 if maybe(rng, 0.75) else rng.uniform(0.4, 1))
        made.block(margin + (shares / shares[-1] * wide).astype(int))
    light = blur(made.light, spread(rng, 0.3, 0.4 + size / 25)) if maybe(rng, 0.5) else made.light
    rgb = cv2.convertScaleAbs(light, alpha=255 if maybe(rng, 0.5) else rng.uniform(180, 255))
    return replace(Scene.of(rgb, made.truth, False, "page"), maps=made.maps)
