"""What lies around a page: a desk, a scanner's lid, the edges of a book, rulers, or padding."""

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.first_look import OUTSIDE
from firstspike.training.scenes.canvas import any_of, blur, field_like, maybe, spread
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.sources import Sources


def _desk(rng: Generator, shape: tuple[int, ...], sources: Sources) -> tuple[np.ndarray, np.ndarray]:
    """Its grey levels, and its chroma per grey level."""
    kind, hue = rng.random(), rng.normal([-0.15, 0.1], 0.15).astype(np.float32) * maybe(rng, 0.5)
    hue *= np.float32(spread(rng, 1, 4) ** maybe(rng, 0.4))
    if kind < 0.1:
        return np.full(shape, any_of(rng, [0, 0, 255]), np.float32), 0 * hue
    if kind < 0.18 and sources.photographs:
        return sources.photograph(rng, shape)[..., 1] * np.float32(rng.uniform(0.3, 0.9)), hue
    grain = field_like(rng, shape, length := spread(rng, 1.5, 60), any_of(rng, [1, 1, 0.03, 30]))
    grain += 0.5 * field_like(rng, shape, 5 * length)
    tone = spread(rng, 5, 60) if maybe(rng, 0.55) else rng.uniform(60, 245)
    return tone * (1 + spread(rng, 0.003, 0.25 if tone < 150 else 0.04) * grain), hue


def _clutter(rng: Generator, desk: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """Rulers, grey scales and book covers: strips of patches beside the page, which lies `beyond` away."""
    desk, (rows, columns) = desk.copy(), np.nonzero((beyond[::4, ::4] > 0) & (beyond[::4, ::4] < 80))
    for place in rng.integers(rows.size, size=rng.integers(1, 5)) if rows.size else ():
        y, x = 4 * rows[place], 4 * columns[place]
        down, across = (abs(float(one[rows[place], columns[place]])) for one in np.gradient(beyond[::4, ::4]))
        length, width = int(len(desk) * spread(rng, 0.05, 0.5)), int(spread(rng, 5, 45))
        (high, wide), grid = (length, width), (int(spread(rng, 2, 60)), int(rng.integers(1, 4)))
        if down > across:
            (high, wide), grid = (width, length), (grid[1], grid[0])
        strip = desk[max(y - high, 0) : y + high, max(x - wide, 0) : x + wide]
        tones = rng.uniform(5, 250, 2 if maybe(rng, 0.6) else 9).astype(np.float32)
        strip[:] = cv2.resize(rng.choice(tones, grid), strip.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return blur(desk, spread(rng, 0.4, 1.5))


def _book(rng: Generator, desk: np.ndarray, beyond: np.ndarray, paper: float) -> np.ndarray:
    """The edges of a book's other leaves, and perhaps of its cover, which may have a pattern."""
    thickness = spread(rng, 5, 250)
    if maybe(rng, 0.4):
        cover = np.full(desk.shape, paper * rng.uniform(0.15, 1), np.float32)
        cover = _clutter(rng, cover, beyond) if maybe(rng, 0.5) else cover
        cover *= 1 - 0.9 * np.exp(-np.abs(beyond - thickness) / spread(rng, 1, 8))
        desk = np.where(beyond < thickness + spread(rng, 10, 60), cover, desk)
    leaves = paper * (0.7 + spread(rng, 0.05, 0.25) * rng.standard_normal(64, np.float32))
    stripes = leaves[(beyond / spread(rng, 1, 4)).astype(int) % leaves.size] * spread(rng, 0.35, 1.1)
    return np.where(beyond < thickness, stripes, desk).astype(np.float32)


def _corners(rng: Generator, size: np.ndarray, far: bool) -> np.ndarray:
    """Where a page's corners lie in its image. Unless it is seen from `far`, it may run off some sides."""
    widest = spread(rng, 0.03, 0.35)
    margins = np.where(rng.random((2, 2)) < 0.7, widest * rng.uniform(0.3, 1, (2, 2)), -0.02)
    if maybe(rng, 0.25):  # a scan that reaches past one edge alone
        margins = np.where(np.arange(4).reshape(2, 2) == rng.integers(4), spread(rng, 0.04, 0.3), -0.04)
        widest = 0.05
    elif maybe(rng, 0.2):  # one that lies in a corner of the scanner's glass
        margins, widest = (
            np.where(np.eye(2)[rng.integers(2, size=2)].T, rng.uniform(0.03, 0.2, 2), -0.04),
            0.02,
        )
    if far:
        widest, margins = 0.35, rng.uniform(0.15, 0.36) + rng.uniform(-0.06, 0.06, (2, 2))
    (left, top), (right, bottom) = margins[0], 1 - margins[1]
    corners = (np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) - 0.5) * size
    angle = rng.normal(0, widest * any_of(rng, [0, 0.15, 0.8]))
    corners = corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.asarray(
        corners + size * (0.5 + rng.normal(0, (0.04 if far else 0.1) * widest, (4, 2)) * maybe(rng, 0.3)),
        np.float32,
    )


def on_desk(rng: Generator, scene: Scene, sources: Sources) -> Scene:
    size = np.array(scene.image.shape[::-1])
    far = bool(scene.labels.any()) and maybe(rng, 0.3)  # from afar, a blank page is like one large object
    canvas = (size * rng.uniform(1, 1.25, 2) * (1.5 if far else 1)).astype(int)
    own = (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size).astype(np.float32)
    matrix, shape = cv2.getPerspectiveTransform(own, _corners(rng, canvas, far)), tuple(canvas[::-1])

    def moved(plane: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        return cv2.warpPerspective(plane, matrix, canvas.tolist(), borderMode=border)

    paper = moved(np.ones(scene.image.shape, np.uint8), cv2.BORDER_CONSTANT)
    if maybe(rng, 0.3):  # torn or curled
        fringe = spread(rng, 1, 6) * np.abs(field_like(rng, shape, spread(rng, 10, 150)))
        paper = (cv2.distanceTransform(paper, cv2.DIST_L2, 3) > fringe).view(np.uint8)
    (desk, hue), beyond = _desk(rng, shape, sources), cv2.distanceTransform(1 - paper, cv2.DIST_L2, 3)
    desk = _clutter(rng, desk, beyond) if maybe(rng, 0.2) else desk
    desk = _book(rng, desk, beyond, scene.levels[0]) if maybe(rng, 0.35) else desk
    if maybe(rng, 0.5):
        desk *= 1 - rng.uniform(0.3, 0.9) * np.exp(-beyond / spread(rng, 1, 12))
    cover = blur(paper.astype(np.float32), spread(rng, 0.4, 2.5))
    image = desk.clip(0, 255) * (1 - cover) + moved(scene.image).astype(np.float32) * cover
    chroma = None
    if scene.chroma is not None:
        chroma = np.where(paper[..., None], moved(scene.chroma), desk[..., None] * hue).astype(np.float32)
    maps = np.zeros((*shape, 3), np.uint8) if scene.maps is None else moved(scene.maps) * paper[..., None]
    maps[..., OUTSIDE] = 255 * (1 - paper)
    known = None if scene.known is None else (moved(scene.known.view(np.uint8)) | 1 - paper).view(bool)
    return Scene(
        image.astype(np.float32),
        moved(scene.labels) * paper,
        known,
        False,
        "page",
        chroma,
        maps,
        real=scene.real,
    )
