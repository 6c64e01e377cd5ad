"""Whole sheets in colour: a real layout, printed in several inks, with boxes, tints and pictures."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.first_look import BOXES, PICTURES
from firstspike.neurons.colour import LUMA
from firstspike.training.scenes import marks, pages
from firstspike.training.scenes.canvas import (
    SIZE,
    any_of,
    blur,
    clouds,
    colour_of,
    field_like,
    maybe,
    spread,
    step,
    waves,
)
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.sources import Sources

SIDE = 768
Region = tuple[slice, slice]


def layout(rng: Generator, sources: Sources) -> np.ndarray:
    """The ink coverage of a part of a PDF's page, or of made-up writing."""
    for _ in range(4 * (bool(sources.pdfs) and maybe(rng, 0.6))):
        if (ink := sources.printed(rng, SIDE)) is not None:
            return ink
    ink = (pages.writing if maybe(rng, 0.75) else pages.content)(rng, sources.fonts)
    if maybe(rng, 0.4):
        return cv2.resize(ink, (SIDE, SIDE))
    top, left, bottom, right = rng.integers(0, 110, 4) * maybe(rng, 0.8)
    sheet = np.zeros((SIDE, SIDE), np.float32)
    sheet[top : SIDE - bottom, left : SIDE - right] = np.tile(ink, (2, 2))[
        : SIDE - top - bottom, : SIDE - left - right
    ]
    return sheet


def _band(rng: Generator, ink: np.ndarray, tallest: float = 400, lowest: float = 16) -> Region:
    """A rectangle whose upper and lower edges pass between lines of text."""
    left, right = (
        (rng.integers(40), SIDE - rng.integers(40))
        if maybe(rng, 0.6)
        else np.sort(rng.integers(SIDE, size=2))
    )
    columns = slice(int(max(min(left, right - 80), 0)), int(max(right, 80)))
    busy = np.convolve(ink[:, columns].sum(1), np.hanning(9), "same")
    top = int(rng.integers(SIDE - 70))
    top += int(np.argmin(busy[top : top + 30]))
    bottom = min(top + int(spread(rng, lowest, tallest)), SIDE - 20)
    return slice(top, bottom + int(np.argmin(busy[bottom : bottom + 30]))), columns


def _screen(rng: Generator, share: np.ndarray) -> np.ndarray:
    """Halftone dots that cover this share of the paper."""
    y, x = (
        axis.astype(np.float32) * np.float32(2 * np.pi / 1.42)
        for axis in np.ogrid[: share.shape[0], : share.shape[1]]
    )
    period = spread(rng, 2.8, 10)
    wave = (
        np.cos(x / period) * np.cos(y / period)
        if maybe(rng, 0.6)
        else (np.cos(1.42 * x / period) + np.cos(1.42 * y / period)) / 2
    )
    return np.asarray(np.clip((wave - 0.9 + 1.8 * share) * 2.5 + 0.5, 0, 1))


def _painted(rng: Generator, photo: np.ndarray) -> np.ndarray:
    """As an illustrator would: outlines in pen, and washes of colour."""
    grey, width = cv2.transform(photo, LUMA[None]), spread(rng, 0.8, 2)
    ridges = blur(grey, 2 * width) - blur(grey, width)
    lines = (ridges / (np.quantile(ridges[::4, ::4], rng.uniform(0.85, 0.96)) + 1e-3) - 0.6).clip(0, 1)
    wash = cv2.medianBlur((photo * 255).astype(np.uint8), 5) / np.float32(255)
    wash = (wash + (wash - grey[..., None]) * rng.uniform(0, 1.2)).clip(0, 1) ** spread(rng, 0.35, 0.9)
    return np.asarray(wash * (1 - rng.uniform(0.4, 0.9) * lines[..., None]), np.float32)


def _worn(rng: Generator, ink: np.ndarray) -> np.ndarray:
    """What a typewriter, a needle printer, a thermal head or a soft press leaves of the ink."""
    kind = rng.random()
    if kind < 0.3:
        count, letters = cv2.connectedComponents((ink > 0.15).view(np.uint8))
        return ink * rng.uniform(rng.uniform(0.3, 0.7), 1, count).astype(np.float32).take(
            np.asarray(letters, int)
        )
    if kind < 0.45:
        return ink * (1 - rng.uniform(0.3, 0.7) * _screen(rng, np.full(ink.shape, 0.4, np.float32)))
    if kind < 0.6:
        return ink * (1 - rng.uniform(0.3, 0.7) * step(waves(rng, spread(rng, 2, 12), SIDE, 200) - 0.5, 0.5))
    if kind < 0.8:
        return ink * (1 - rng.uniform(0.3, 0.7) * step(waves(rng, spread(rng, 1.5, 8), SIDE), 0.8))
    return ink * (1 - rng.uniform(0.4, 0.75) * step(waves(rng, spread(rng, 30, 250), SIDE), 0.6))


@dataclass
class _Print:
    """A sheet while it is printed. `light` is the share of each of red, green and blue that it reflects."""

    rng: Generator
    ink: np.ndarray
    light: np.ndarray
    truth: np.ndarray
    known: np.ndarray
    maps: np.ndarray

    @classmethod
    def blank(cls, rng: Generator, ink: np.ndarray) -> _Print:
        truth, maps = pages.inked(ink), np.zeros((SIDE, SIDE, 3), np.uint8)
        return cls(rng, ink, np.ones(maps.shape, np.float32), truth, np.ones_like(truth), maps)

    def scanned(self, light: np.ndarray) -> Scene:
        rgb = (light * np.float32(self.rng.uniform(170, 275))).clip(0, 255)
        return replace(Scene.of(rgb, self.truth, False, "page"), known=self.known, maps=self.maps)

    def lay(
        self, region: Region, ground: np.ndarray | float, colour: np.ndarray, ink: np.ndarray | None = None
    ) -> None:
        ink = self.ink[region] if ink is None else ink
        self.light[region] = ground + ink[..., None] * (colour - ground)
        self.truth[region], self.known[region], self.maps[region] = pages.inked(self.ink[region]), True, 0

    def other_ink(self, softest: float) -> None:
        """Lines in a coloured pen, or in pale, worn or soft print."""
        rng, region = self.rng, (_band(self.rng, self.ink, 500)[0], slice(None))
        ink = _worn(rng, self.ink)[region] if maybe(rng, 0.35) else self.ink[region]
        ink = blur(ink, rng.uniform(0.4, 1) * softest) if maybe(rng, 0.4) else ink
        self.lay(region, 1.0, colour_of(rng, 1 - spread(rng, 0.13, 0.7), 0.5), ink)

    def tint(self) -> None:
        rng, region = self.rng, _band(self.rng, self.ink)
        if maybe(rng, 0.45):
            dots = _screen(rng, np.full(self.ink[region].shape, rng.uniform(0.1, 0.5), np.float32))
            ground, colour = (
                1 - dots[..., None] * (1 - colour_of(rng, rng.uniform(0.1, 0.6), 0.3)),
                colour_of(rng, 0.1, 0),
            )
        elif maybe(rng, 0.5):  # the print differs from its ground in hue, and hardly in brightness
            grey = rng.uniform(0.4, 0.8)
            ground, colour = colour_of(rng, grey, 1), colour_of(rng, grey * rng.uniform(0.9, 1.04), 1)
            if np.abs(ground - colour).max() < 0.25:
                return
        else:
            grey = rng.uniform(0.42, 0.93)
            ground, colour = colour_of(rng, grey), colour_of(rng, grey * rng.uniform(0.05, 0.5), 0.3)
        self.lay(region, ground, colour)
        self.known[region] = self.truth[region].any()

    def box(self) -> None:
        rng, (lowest, tallest) = self.rng, any_of(self.rng, [(16, 20), (16, 600), (16, 600), (200, 600)])
        region = _band(rng, self.ink, tallest, lowest)
        whole = self.ink[region].copy()
        if maybe(rng, 0.35):  # a few words here and there, as in a form or the head of a table
            words = cv2.dilate((self.ink[region] > 0.1).view(np.uint8), np.ones((1, 5), np.uint8))
            count, numbers = cv2.connectedComponents(words)
            self.ink[region] *= (rng.random(count) < rng.uniform(0.25, 0.6)).take(np.asarray(numbers, int))
        rows = np.flatnonzero(self.ink[region].max(1) > 0.5)
        if rows.size < 5:
            self.ink[region] = whole
            return
        if maybe(rng, 0.55):  # a heading in a box that is otherwise empty
            self.ink[region][rows[0] + max(int(spread(rng, 0.08, 0.6) * rows.size), 30) :] = 0
        grey = rng.uniform(0.05, 0.8)
        self.lay(region, colour_of(rng, grey), colour_of(rng, rng.uniform(max(0.85, grey + 0.17), 1), 0.2))
        self.truth[region] ^= True
        self.maps[*region, BOXES] = 255

    def picture(self, sources: Sources, whole_page: bool = False) -> None:
        rng = self.rng
        size = np.array(
            [spread(rng, 90, 700), spread(rng, 130, 720)] if maybe(rng, 0.65) else rng.uniform(400, 700, 2),
            int,
        )
        size = rng.integers(450, 680, 2) if whole_page else size
        corner = (
            ((SIDE - size) * rng.uniform(0.3, 0.6, 2)).astype(int)
            if whole_page
            else rng.integers(SIDE - size)
        )
        region = tuple(slice(at, at + n) for at, n in zip(corner, size, strict=True))
        margin = tuple(slice(max(part.start - 9, 0), part.stop + 9) for part in region)
        self.ink[margin], self.light[margin], self.truth[margin], self.maps[margin] = 0, 1, False, 0
        photo = sources.photograph(rng, size.tolist()) * np.float32(
            spread(rng, 0.35, 1) ** maybe(rng, 0.3) / 255
        )
        photo = _painted(rng, photo) if maybe(rng, 0.3) else photo
        grey = cv2.transform(photo, LUMA[None])
        style = rng.random()
        shown = (
            photo
            if style < 0.5
            else grey[..., None]
            if style < 0.85
            else 1 - _screen(rng, 1 - grey)[..., None]
        )
        if maybe(rng, 0.25):  # an illustration with a ragged edge
            edge = np.minimum.outer(*(np.minimum(np.arange(n), np.arange(n)[::-1]) for n in size))
            kept = step(edge - 25 + 14 * field_like(rng, edge.shape, 40), spread(rng, 1, 8)).astype(
                np.float32
            )
            shown, grey = 1 - (1 - shown) * kept[..., None], 1 - (1 - grey) * kept
        self.light[region] = 0.04 + 0.96 * shown
        self.truth[region], self.known[region] = grey < 0.5, (np.abs(grey - 0.5) > 0.17) & (style < 0.85)
        self.maps[region][..., PICTURES] = 255

    def frame(self) -> None:
        """A rule around a part of the page, or around all of it like the edge of the paper."""
        rng, lines = self.rng, np.zeros((SIDE, SIDE), np.uint8)
        insets = rng.integers(0, 60, 4) if maybe(rng, 0.5) else rng.integers(0, 330, 4)
        cv2.rectangle(
            lines, insets[:2].tolist(), (SIDE - 1 - insets[2:]).tolist(), 1, int(spread(rng, 1, 12))
        )
        drawn = lines.view(bool)
        self.light[drawn], self.truth[drawn], self.known[drawn] = rng.uniform(0.05, 0.35), True, True

    def ruling(self) -> None:
        """The lines of a notebook may stay or go. The pale mesh of graph paper goes."""
        rng, mesh = self.rng, maybe(self.rng, 0.7)
        steps, pitch = np.arange(SIDE, dtype=np.float32), spread(rng, 12, 70)
        line = np.exp(-np.square((steps % pitch - pitch / 2) / spread(rng, 0.5, 0.7 + pitch / 30)))
        lines = np.maximum(line[:, None], line * mesh)
        colour = colour_of(rng, 1 - (spread(rng, 0.025, 0.12) if mesh else rng.uniform(0.07, 0.3)))
        self.light *= 1 - lines[..., None] * (1 - colour).clip(0, 0.3)
        self.known &= self.truth | (lines < 0.05) | mesh

    def _square(self, size: int) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray]:
        """A square somewhere on the sheet, and its pixels' y and x from -1 to 1."""
        y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
        return tuple(slice(at, at + size) for at in self.rng.integers(SIDE - size, size=2)), y, x

    def blots(self) -> None:
        """Bullets, swatches and scribbles. Unlike a stain, they have a sharp edge and no print under them."""
        rng, usual = self.rng, spread(self.rng, 14, 130)
        for _ in range(rng.integers(1, 7)):
            size = int(usual * rng.uniform(1, 1.4))
            region, y, x = self._square(size)
            reach = np.hypot(y, x) if maybe(rng, 0.8) else np.maximum(abs(y), abs(x))
            inside = reach + spread(rng, 0.01, 0.15) * field_like(rng, y.shape, size / 7) < 0.75
            mottle = 1 - np.abs(spread(rng, 0.01, 0.3) * field_like(rng, y.shape, spread(rng, 2, 8), 3))
            density = (inside * mottle)[..., None] * (1 - colour_of(rng, rng.uniform(0.05, 0.65), 0.7))
            self.light[region], self.truth[region], self.ink[region] = 1 - density.clip(0, 1), inside, 0

    def chart(self) -> None:
        """Bars, or the slices of a pie. With no print on them, their tone decides."""
        rng, (region, y, x) = self.rng, self._square(int(spread(self.rng, 90, 400)))
        count = int(rng.integers(2, 8))
        if maybe(rng, 0.5):
            cuts = np.sort(rng.uniform(-np.pi, np.pi, count - 1))
            parts = (np.digitize(np.arctan2(y, x), cuts) + 1) * (np.hypot(y, x) < 0.95)
        else:
            bars, gaps = np.divmod((x + 1) * 0.499 * count, 1)
            parts = (
                (bars.astype(int) + 1) * (gaps > 0.25) * (y > rng.uniform(-1, 0.6, count)[bars.astype(int)])
            )
        greys = np.append(1, rng.uniform(0.05, 0.9, count))
        colours = np.array([np.ones(3), *(colour_of(rng, grey, 0.8) for grey in greys[1:])], np.float32)
        self.light[region] = colours[parts]
        self.truth[region], self.known[region] = greys[parts] < 0.66, np.abs(greys[parts] - 0.66) > 0.03
        self.ink[region], self.maps[region] = 0, 0


def _aged(rng: Generator, front: np.ndarray, density: float, softest: float) -> np.ndarray:
    """The light that bare paper reflects, with its colour, its stains and the print on its back."""
    dirt = spread(rng, 0.002, 0.03) * clouds(rng, spread(rng, 15, 250), SIDE)
    dirt += spread(rng, 0.003, 0.025) * waves(rng, spread(rng, 1.2, 4), SIDE)
    if maybe(rng, 0.3):
        dirt += (1 - pages.stains(rng, SIDE)) * density
    if maybe(rng, 0.25):
        back = np.roll(front[:, ::-1], rng.integers(-60, 60, 2), (0, 1))
        back = blur(back, softest * rng.uniform(1, 2.2)) * pages.beside_print(front)
        dirt += density * rng.uniform(0.08, 0.45) * back
    brown = np.array([0.75, 1, 1.5], np.float32) ** rng.uniform(0, 1.3)
    paper = np.array([1, 0.93, 0.75]) ** rng.uniform(0, 2) if maybe(rng, 0.6) else colour_of(rng, 0.92, 0.4)
    return cv2.merge([(1 - dirt * np.float32(b)) * np.float32(p) for b, p in zip(brown, paper, strict=True)])


def sheet(rng: Generator, sources: Sources, pictures: float = 0.3) -> Scene:
    """`pictures` is the chance that it has some."""
    ink = layout(rng, sources)
    if maybe(rng, 0.16):  # a few words alone
        kept = np.zeros_like(ink)
        kept[_band(rng, ink, 80)] = 1
        ink *= kept
    made = _Print.blank(rng, ink)
    truth = made.truth
    softest = float(np.clip(0.45 * truth.sum() / max(pages.edge_pixels(truth), 1), 0.6, 2.2))

    density = rng.uniform(0.65, 0.95) if maybe(rng, 0.75) else spread(rng, 0.2, 0.65)
    made.lay(
        (slice(None),) * 2, 1.0, colour_of(rng, 1 - density, 0.3), _worn(rng, ink) if maybe(rng, 0.3) else ink
    )
    pale = rng.integers(1, 9) * maybe(rng, 0.45)
    for _ in range(pale):
        made.other_ink(softest)
    chances = {made.blots: 0.4, made.chart: 0.15, made.tint: 0.42, made.box: 0.35, made.frame: 0.12}
    for furnish, chance in chances.items():
        for _ in range(rng.integers(1, 6) * maybe(rng, chance)):
            furnish()
    if maybe(rng, 0.12):
        made.ruling()
    for _ in range(rng.integers(1, 4) * (bool(sources.photographs) and maybe(rng, pictures))):
        made.picture(sources)
    light = (
        made.light * _aged(rng, made.ink, 0.3 if pale else density, softest)
        if maybe(rng, 0.85)
        else made.light
    )
    if maybe(rng, 0.3):
        light *= cv2.resize(pages.shadow(rng, SIZE), (SIDE, SIDE))[..., None]
    return made.scanned(blur(light, softest * rng.uniform(0.4, 1)) if maybe(rng, 0.75) else light)


def plate(rng: Generator, sources: Sources) -> Scene:
    """A picture that has a page to itself, with a line or two of print in the margin."""
    ink, words = np.zeros((SIDE, SIDE), np.float32), marks.words(rng, sources.fonts, spread(rng, 9, 24))
    for top in SIDE - 70 + 28 * np.arange(rng.integers(3)):
        line = np.hstack(words[rng.integers(10) :])[:, : SIDE - 100]
        ink[top : top + len(line), (SIDE - line.shape[1]) // 2 :][:, : line.shape[1]] = line
    made = _Print.blank(rng, ink)
    made.lay((slice(None),) * 2, 1.0, colour_of(rng, rng.uniform(0.05, 0.4), 0.3))
    made.picture(sources, whole_page=True)
    return made.scanned(made.light * _aged(rng, made.ink, 0.3, 1) if maybe(rng, 0.5) else made.light)


def shaded(rng: Generator, sources: Sources) -> Scene:
    """Notes in several pens, with filled marks, as a phone sees them in its own shadow."""
    made = _Print.blank(rng, layout(rng, sources) * (waves(rng, 400, SIDE) > rng.uniform(-1.5, 0.3)))
    made.lay((slice(None),) * 2, 1.0, colour_of(rng, rng.uniform(0.05, 0.4), 0.3))
    for _ in range(rng.integers(6)):
        made.other_ink(0.8)
    groups, ruled = rng.integers(2, 5), maybe(rng, 0.3)
    for _ in range(groups):
        made.blots()
    if ruled:
        made.ruling()
    light = np.prod([pages.shadow(rng, SIZE) for _ in range(2)], 0).clip(0.18)
    light = made.light * _aged(rng, made.ink, 0.2, 1) * cv2.resize(light, (SIDE, SIDE))[..., None]
    return made.scanned(blur(light, spread(rng, 0.4, 1.3)))


def banded(rng: Generator, sources: Sources) -> Scene:
    """A clean form or leaflet that is mostly tints and boxes."""
    ink = layout(rng, sources)
    ink = (
        ink
        if maybe(rng, 0.5)
        else cv2.resize(ink[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4], (SIDE, SIDE))
    )
    made = _Print.blank(rng, ink)
    made.lay((slice(None),) * 2, 1.0, colour_of(rng, 0.12, 0))
    for _ in range(12):
        (made.tint if maybe(rng, 0.85) else made.box)()
    return made.scanned(blur(made.light, rng.uniform(0.4, 1)))


def faded(rng: Generator, sources: Sources) -> Scene:
    """Print that is only just legible: pale and soft under a darker heading, or pale between black lines."""
    ink, dark = layout(rng, sources), np.zeros((SIDE, 1), np.float32)
    truth, alternate = ink > 0.3, maybe(rng, 0.35)  # a bold truth keeps hairlines joined
    width = float(np.clip(truth.sum() / max(pages.edge_pixels(truth), 1), 1, 5))
    if alternate:
        busy = ink.sum(1) > 0.15 * ink.sum(1).mean()
        line = np.cumsum(np.diff(busy, prepend=False) & busy)
        dark[line % rng.integers(2, 4) == 0] = 1
    for _ in range(rng.integers(3) * (not alternate)):
        dark[_band(rng, ink, 90)[0]] = 1
    pale = _worn(rng, ink) if maybe(rng, 0.6) else ink
    pale = blur(pale, spread(rng, 0.4, 0.9) if alternate else rng.uniform(0.5, 0.8 + 0.6 * width))
    density = spread(rng, 0.07, 0.4) / max(float(np.quantile(pale[truth], 0.8)) if truth.any() else 1, 0.35)
    sharp = rng.uniform(0.3, 0.9) * blur(ink, spread(rng, 0.4, 1.1))
    if not alternate and maybe(rng, 0.4):  # a microfilm goes pale and soft towards its edges
        dark = np.maximum(dark, step(waves(rng, spread(rng, 300, 900), SIDE) - 0.6, 0.6))
    light = 1 - density * pale * (1 - dark) - sharp * dark
    light *= 1 + spread(rng, 0.002, 0.05) * waves(rng, spread(rng, 100, 500), SIDE)
    grey = light * np.float32(rng.uniform(160, 255)) + spread(rng, 0.5, 2.5) * waves(
        rng, spread(rng, 1, 2.5), SIDE
    )
    return Scene(grey, truth.view(np.uint8), None, False, "page", maps=np.zeros((SIDE, SIDE, 3), np.uint8))


def photograph(rng: Generator, sources: Sources) -> Scene:
    """Only what is clearly dark or clearly light has a truth."""
    shape = [int(side * spread(rng, 0.7, 1.4)) for side in [spread(rng, 200, 800)] * 2]
    scene = Scene.of(sources.photograph(rng, shape), np.zeros(shape, bool), False, "picture")
    low, high = np.quantile(scene.image[::4, ::4], [0.01, 0.99])
    grey = (scene.image - low) / (high - low + 1)
    maps = np.zeros((*shape, 3), np.uint8)
    maps[..., PICTURES] = 255
    return Scene(
        scene.image,
        (grey < 0.45).view(np.uint8),
        np.abs(grey - 0.45) > 0.2,
        False,
        "picture",
        scene.chroma,
        maps,
    )
