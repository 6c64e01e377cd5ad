"""Pages: ink on paper, with the furniture and the damage that real ones have."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes import marks
from firstspike.training.scenes.canvas import (
    SIZE,
    any_of,
    blur,
    box,
    clouds,
    filled,
    outline,
    ramp,
    spread,
    step,
    waves,
)
from firstspike.training.scenes.scene import Scene

Families = Sequence[Sequence[Path]]
_FAINTEST = 0.11  # of the paper's light; a truth that cannot be seen would teach the network to invent


def _scene(grey: np.ndarray, truth: np.ndarray, known: np.ndarray | None = None) -> Scene:
    return Scene(grey.astype(np.float32), truth.view(np.uint8), known, False, "page")


def writing(rng: Generator, fonts: Families) -> np.ndarray:
    return marks.type_set(rng, fonts) if rng.random() < 0.7 else marks.handwriting(rng)


def content(rng: Generator, fonts: Families) -> np.ndarray:
    kind = rng.random()
    if kind < 0.12:
        return marks.drawing(rng)
    if kind < 0.2:
        return np.maximum(marks.engraving(rng), writing(rng, fonts) * (waves(rng, 200) > 0.3))
    ink = writing(rng, fonts)
    if kind < 0.3:
        ink *= box(rng, (20, 120), (40, 300))
    elif kind < 0.55:
        ink *= box(rng, (200, 700), (300, 700))
    elif kind < 0.67:
        ink = np.where(ramp(rng, square=True) < rng.uniform(0.2, 0.8), ink, writing(rng, fonts))
    return np.maximum(ink, marks.drawing(rng)) if rng.random() < 0.1 else ink


def inked(coverage: np.ndarray) -> np.ndarray:
    """Half coverage, or a little over half the local peak where a stroke is thinner than a pixel."""
    peak = cv2.dilate(coverage, np.ones((3, 3), np.uint8))
    return coverage > np.clip(0.6 * peak, 0.3, 0.5)


def _strength(rng: Generator, coverage: np.ndarray) -> np.ndarray:
    """How much of the ink is left at each place: uneven pressure, a second pale ink, grain."""
    strength = np.ones((SIZE, SIZE), np.float32)
    if rng.random() < 0.4:
        strength -= rng.uniform(0.2, 0.7) * step(waves(rng, spread(rng, 8, 200)) - 0.4, 0.7)
    if rng.random() < 0.4:
        count, found = cv2.connectedComponents((blur(coverage, 1.0) > 0.08).astype(np.uint8))
        pieces = np.asarray(found, int)
        zone = waves(rng, spread(rng, 50, 300), stretch=spread(rng, 0.2, 1)) > rng.uniform(-0.5, 0.7)
        pale = np.bincount(pieces[zone], minlength=count) > 0.5 * np.bincount(pieces.ravel(), minlength=count)
        pale[0] = False
        strength[pale[pieces]] *= spread(rng, 0.14, 0.6)
    if rng.random() < 0.3:
        strength *= np.clip(1 + rng.uniform(0.05, 0.25) * waves(rng, spread(rng, 1, 4)), 0.2, 1.15)
    return strength


def _solid(rng: Generator) -> np.ndarray:
    if rng.random() < 0.55:
        return box(rng, (30, 420), (60, 700))
    return filled(rng.uniform(0, SIZE, 2) + outline(rng, spread(rng, 15, 220), any_of(rng, [0, 0.3]), 90))


def beside_print(front: np.ndarray) -> np.ndarray:
    """From 0 to 1. Only beside sharper print can show-through be told from print that is pale and soft."""
    return np.minimum(blur(front, 20) * 25, 1)


def stains(rng: Generator, size: int) -> np.ndarray:
    """The share of light that blots, tide lines and foxing let through."""
    field = clouds(rng, spread(rng, 40, 300), size) - rng.uniform(0.2, 1.3)
    passed = 1 - rng.uniform(0.1, 0.5) * step(field, spread(rng, 0.06, 1))
    if rng.random() < 0.25:
        passed *= 1 - rng.uniform(0.04, 0.16) * np.exp(-np.square(field * 9))
    if rng.random() < 0.3:
        passed *= 1 - rng.uniform(0.1, 0.3) * step(waves(rng, spread(rng, 6, 25), size) - 2, 0.5)
    if rng.random() < 0.25:  # mould
        passed *= 1 - rng.uniform(0.15, 0.45) * step(
            clouds(rng, spread(rng, 6, 40), size) - rng.uniform(0.3, 1.5), 0.6
        )
    return passed


def shadow(rng: Generator, size: int) -> np.ndarray:
    """Light that falls off across the page, into a gutter, or behind a hand, a phone or leaves."""
    kind = rng.random()
    if kind < 0.25:
        return 1 - rng.uniform(0.2, 0.8) * ramp(rng, size) ** spread(rng, 0.7, 3)
    if kind < 0.45:
        distance = np.abs(ramp(rng, size, square=True) - any_of(rng, [0, rng.random()])) * size
        return 1 - rng.uniform(0.3, 0.85) * np.exp(-((distance / spread(rng, 20, 130)) ** rng.uniform(1, 2)))
    edge = (ramp(rng, size) - rng.uniform(0.3, 0.8)) * size
    edge += spread(rng, 20, 140) * clouds(rng, spread(rng, 35, 250), size)
    return 1 - rng.uniform(0.2, 0.78) * step(edge, spread(rng, 3, 60))


def _paper(rng: Generator) -> np.ndarray:
    paper = 1 + spread(rng, 0.002, 0.04) * clouds(rng, spread(rng, 15, 250))
    if rng.random() < 0.5:
        fibres = waves(rng, spread(rng, 1.2, 5), stretch=any_of(rng, [1, 1, 1, 5]))
        paper += spread(rng, 0.004, 0.035) * fibres
    if rng.random() < 0.25:
        paper *= 1 - rng.uniform(0.15, 0.5) * blur(_solid(rng), spread(rng, 7, 30))
    return paper


def page(rng: Generator, fonts: Families) -> Scene:
    """A page, or now and then a blank one."""
    blank = rng.random() < 0.06
    coverage = np.zeros((SIZE, SIZE), np.float32) if blank else content(rng, fonts)
    truth, known = inked(coverage), np.ones((SIZE, SIZE), bool)
    density = rng.uniform(0.6, 0.95) if rng.random() < 0.75 else spread(rng, 0.15, 0.6)
    ink = coverage * np.maximum(_strength(rng, coverage), _FAINTEST / density)
    paper = _paper(rng) ** min(1, density * 1.5)
    furniture = 1.0 if blank else rng.uniform(0 if density > 0.5 else 0.24, 1)
    if furniture < 0.24:  # solids, and banners with the text reversed out
        for _ in range(rng.integers(1, 4)):
            solid = _solid(rng)
            if furniture < 0.1:
                ink, truth = ink * (1 - solid) + solid * (1 - coverage), truth ^ (solid > 0.5)
            else:
                clear = cv2.dilate(solid, np.ones((9, 9), np.uint8)) == 0
                ink, truth = ink * clear + solid * rng.uniform(0.8, 1), truth & clear | (solid > 0.5)
            coverage = np.abs(coverage - solid) if furniture < 0.1 else coverage
    elif furniture < 0.38:  # highlighter, table cells and the tints of a map
        for _ in range(rng.integers(1, 4)):
            tint = _solid(rng) * (paper > 0.8)
            paper *= 1 - tint * density * rng.uniform(0.1, 0.52)
            if not truth[tint > 0.5].any():
                known &= tint == 0
    if not blank and density > 0.5 and rng.random() < 0.3:
        back = blur(np.ascontiguousarray(writing(rng, fonts)[:, ::-1]), sigma := spread(rng, 1.2, 4))
        paper *= 1 - back * beside_print(coverage) * density * rng.uniform(0.1, min(0.7, 0.3 * sigma))
    image = paper * (1 - density * np.minimum(ink, 1))
    if rng.random() < 0.55:
        image = blur(image, spread(rng, 0.35, 0.7 if truth.sum() < 2 * edge_pixels(truth) else 1.6))
    grey = image * rng.uniform(150, 265)
    return _scene(grey, truth, known)


def snapshot(rng: Generator, fonts: Families) -> Scene:
    """A page out of focus in poor light. Its ink is as soft as show-through, and there is no other."""
    truth = inked(coverage := writing(rng, fonts))
    softest = 1.0 if truth.sum() < 2 * edge_pixels(truth) else 2.0  # more would leave thin print unreadable
    light = shadow(rng, SIZE) * (1 + spread(rng, 0.03, 0.25) * waves(rng, spread(rng, 200, 600))).clip(
        0.3, 1.4
    )
    sheet = blur(_paper(rng) ** 0.5 * (1 - rng.uniform(0.6, 0.9) * coverage), softest * rng.uniform(0.55, 1))
    grey = sheet * light * rng.uniform(70, 190) + spread(rng, 0.5, 5) * waves(rng, spread(rng, 1, 3))
    return _scene(grey, truth)


def flyleaf(rng: Generator, fonts: Families) -> Scene:
    """A few words or none, in light that falls off steeply. Dim paper is still paper."""
    coverage = writing(rng, fonts) * box(rng, (20, 80), (40, 250)) * (rng.random() < 0.7)
    light = 1 - rng.uniform(0.3, 0.8) * ramp(rng, square=rng.random() < 0.5)
    grey = light * (1 - rng.uniform(0.3, 0.8) * coverage) * rng.uniform(190, 255)
    return _scene(np.rint(grey + spread(rng, 0.1, 5) * waves(rng, 1)), inked(coverage)).resized(
        spread(rng, 1, 3)
    )


def caption(rng: Generator, fonts: Families) -> Scene:
    """A word or two, with little paper around them."""
    line = np.hstack(marks.words(rng, fonts, spread(rng, 16, 70))[: rng.integers(1, 3)])
    coverage = np.pad(line, int(len(line) * spread(rng, 0.5, 2)) + 20)
    grey = (1 - rng.uniform(0.25, 0.95) * blur(coverage, spread(rng, 0.3, 1.2))) * rng.uniform(120, 255)
    return _scene(grey + spread(rng, 0.3, 5) * rng.standard_normal(grey.shape, np.float32), inked(coverage))


def poster(rng: Generator, fonts: Families) -> Scene:
    """Clean print and blocks with hard edges, beside which a mask may ring with specks."""
    coverage = writing(rng, fonts) * (waves(rng, 300) > 0)
    for _ in range(rng.integers(3, 9)):
        solid = (_solid(rng) > 0.5).astype(np.float32)
        coverage = np.maximum(coverage * (cv2.dilate(solid, np.ones((25, 25), np.uint8)) == 0), solid)
        if coverage.mean() > 0.25:
            break
    sheet = blur(_paper(rng) * (1 - rng.uniform(0.6, 0.95) * coverage), rng.uniform(0.3, 1))
    if rng.random() < 0.5:
        sheet *= 1 - rng.uniform(0.15, 0.5) * blur(_solid(rng), spread(rng, 8, 40))
    grey = sheet * rng.uniform(170, 250) + spread(rng, 1, 9) * rng.standard_normal(sheet.shape, np.float32)
    return replace(_scene(grey, inked(coverage)), crisp=True)


def form(rng: Generator, fonts: Families) -> Scene:
    """A table or a label that is cropped to its ink, so that its frame or its banner lies on the edge."""
    rows, columns = (int(spread(rng, 150, SIZE)) for _ in range(2))
    coverage = writing(rng, fonts)[:rows, :columns] * np.float32(rng.random() < 0.75)
    if rng.random() < 0.45:
        banner = np.s_[: int(spread(rng, 10, rows / 3))]
        coverage[banner] = 1 - marks.type_set(rng, fonts, small=True)[banner, :columns][::-1]
        coverage = coverage[:: any_of(rng, [1, 1, 1, -1])]
    else:
        width = int(spread(rng, 1, 9))
        for rules in coverage, coverage.T:
            for at in np.linspace(0, len(rules) - width, rng.integers(3, 8)).astype(int):
                rules[at : at + width] = 1
    sheet = blur(_paper(rng)[:rows, :columns] * (1 - rng.uniform(0.6, 0.95) * coverage), spread(rng, 0.2, 1))
    return _scene(sheet * rng.uniform(170, 250), inked(coverage))


def bordered(rng: Generator, fonts: Families) -> Scene:
    """A drawing or a notice in a heavy rule. The paper goes on beyond it, so it is not the paper's edge."""
    pale = marks.drawing(rng, 2.5) if rng.random() < 0.6 else writing(rng, fonts)
    rule, inner = np.zeros((2, SIZE, SIZE), np.uint8)
    insets = (spread(rng, 6, 70) * rng.uniform(0.7, 1.3, 4)).astype(int)
    first, last = insets[:2], SIZE - 1 - insets[2:]
    cv2.rectangle(rule, first.tolist(), last.tolist(), 1, int(spread(rng, 2, 12)))
    cv2.rectangle(inner, (first + 12).tolist(), (last - 12).tolist(), 1, -1)
    ink = np.maximum(pale * inner * spread(rng, 0.25, 1), rule) * np.float32(rng.uniform(0.7, 0.95))
    sheet = blur(_paper(rng) ** 0.5 * (1 - ink), spread(rng, 0.2, 1))
    return _scene(sheet * rng.uniform(170, 250), inked(np.maximum(pale * inner, rule)))


def chart(rng: Generator, fonts: Families) -> Scene:
    """A map or form at low resolution: tinted areas, some outlined, under thin lines and small labels."""
    coverage = marks.drawing(rng, heaviest=2.5) * np.float32(rng.uniform(0.6, 1))
    labels = marks.type_set(rng, fonts, small=True) * (
        waves(rng, spread(rng, 25, 200)) > rng.uniform(-1, 0.7)
    )
    coverage = np.maximum(coverage, labels)
    paper = _paper(rng)
    for _ in range(rng.integers(0, 4)):
        area = (
            clouds(rng, spread(rng, 100, 400)) > rng.uniform(0, 1)
            if rng.random() < 0.6
            else _solid(rng) > 0.5
        )
        paper *= 1 - area * np.float32(rng.uniform(0.08, 0.25))
        if rng.random() < 0.5:
            coverage = np.maximum(coverage, cv2.Canny(area.view(np.uint8), 0, 1).astype(np.float32) / 255)
    ink = coverage * np.maximum(_strength(rng, coverage), 0.3) * rng.uniform(0.45, 0.9)
    grey = blur(paper * (1 - ink), rng.uniform(0.3, 0.8)) * rng.uniform(150, 260)
    return _scene(grey, inked(coverage))


def plan(rng: Generator, fonts: Families) -> Scene:
    """Pale lines of one pixel, many of them nearly level or upright, beside black ones."""
    lines = np.zeros((SIZE, SIZE), np.uint8)
    style = cv2.LINE_AA if rng.random() < 0.4 else cv2.LINE_8
    for _ in range(int(spread(rng, 4, 40))):
        angle = rng.integers(2) * np.pi / 2 + rng.normal(0, any_of(rng, [0.01, 0.1, 1]))
        middle, half = (
            rng.uniform(0, SIZE, 2),
            spread(rng, 30, SIZE) * np.array([np.cos(angle), np.sin(angle)]),
        )
        cv2.line(
            lines, (middle - half).astype(int).tolist(), (middle + half).astype(int).tolist(), 255, 1, style
        )
    pale = lines.astype(np.float32) / 255
    black = (marks.drawing(rng) if rng.random() < 0.6 else writing(rng, fonts)) * (waves(rng, 250) > 0.3)
    image = _paper(rng) ** 0.5 * (1 - np.maximum(pale * rng.uniform(0.18, 0.6), black * 0.85))
    grey = blur(image, spread(rng, 0.2, 0.7)) * rng.uniform(170, 255)
    truth = inked(np.maximum(pale, black))
    return _scene(grey, truth)


def leaf(rng: Generator, fonts: Families) -> Scene:
    """Thin paper: sharp print, and the same print from the back, strong but blurred."""
    front = marks.type_set(rng, fonts)
    width = inked(front).sum() / max(edge_pixels(inked(front)), 1)
    back = blur(
        np.roll(front[:, ::-1], rng.integers(SIZE, size=2), (0, 1)), max(1.2, width * rng.uniform(0.18, 0.5))
    )
    density = rng.uniform(0.6, 0.9)
    image = _paper(rng) * (1 - density * front) * (1 - density * rng.uniform(0.3, 0.75) * back)
    grey = blur(image, spread(rng, 0.3, 0.8)) * rng.uniform(170, 255)
    return _scene(grey, inked(front))


def edge_pixels(truth: np.ndarray) -> int:
    return int((truth[1:] != truth[:-1]).sum() + (truth[:, 1:] != truth[:, :-1]).sum()) // 2
