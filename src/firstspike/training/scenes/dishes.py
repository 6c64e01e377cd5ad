"""A dish, a well or a core on a bench. Its field ends at the innermost line of its wall."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import any_of, blur, field_like, maybe, spread, step
from firstspike.training.scenes.scene import Scene


def _beyond(rng: Generator, shape: tuple[int, ...]) -> tuple[np.ndarray, float]:
    """How far each pixel lies outside a round dish or an oblong one, and the half of its width."""
    middle, round_ = np.array(shape) * rng.normal(0.5, 0.02, 2), maybe(rng, 0.55)
    half = np.array([min(shape)] * 2 if round_ or maybe(rng, 0.3) else shape) * rng.uniform(0.3, 0.48)
    half *= 1 if round_ else rng.uniform(0.8, 1.05, 2)
    corner = half.min() * (1 if round_ else spread(rng, 0.03, 0.5))
    y, x = (
        (np.abs(np.arange(n) - at) - (side - corner)).astype(np.float32)
        for n, at, side in zip(shape, middle, half, strict=True)
    )
    return np.hypot(y.clip(0)[:, None], x.clip(0)) - np.float32(corner), float(half.min())


def _dust(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Specks from 0 to about 1."""
    return (field_like(rng, shape, spread(rng, 1.5, 9)) - rng.uniform(1.3, 2.3)).clip(0, 0.5) * 2


def _bench(rng: Generator, shape: tuple[int, ...], half: float) -> np.ndarray:
    tone = spread(rng, 1, 70) if maybe(rng, 0.7) else rng.uniform(70, 255)
    grain = spread(rng, 0.01, 0.4 if tone < 110 else 0.03) * field_like(rng, shape, spread(rng, 1, 12))
    bench = tone * (1 + grain) * np.exp(rng.uniform(0, 0.35) * field_like(rng, shape, half))
    if maybe(rng, 0.5):
        bench += spread(rng, 8, 90) * (1 if tone < 130 else -1) * _dust(rng, shape)
    return np.asarray(bench, np.float32)


def _glare(rng: Generator, beyond: np.ndarray, wall: float, half: float, lines: int) -> np.ndarray:
    """The lines, glints and mould marks of a wall, each about as strong as 1."""
    near, glare = (beyond > -8) & (beyond < wall + 16), np.zeros_like(beyond)
    across = beyond[near]

    def along(length: float) -> np.ndarray:
        return field_like(rng, beyond.shape, length)[near]

    for line in range(lines):
        width = spread(rng, 0.6, 1 + wall / (8 if line else 30))  # the edge of the floor is a fine line
        # The camera is off the axis, so the higher lines are not concentric with the floor.
        place = np.abs(rng.uniform(0, wall) + along(2 * half) * wall / 6) * bool(line) + 1 + 1.5 * width
        arcs = along(half * spread(rng, 0.05, 0.8))
        arcs = np.exp(rng.uniform(0.1, 1) * arcs) if maybe(rng, 0.7) else 2.5 * step(arcs - 0.7, 0.3)
        arcs *= spread(rng, 0.3, 3) * any_of(rng, [-0.6, 1, 1])
        for echo in range(any_of(rng, [1, 1, 2, 3])):
            glare[near] += arcs * np.exp(-np.square((across - place) / width - 3.5 * echo))
    if maybe(rng, 0.5):
        marks = _dust(rng, beyond.shape)[near] * step(along(half / 3), 0.3)
        glare[near] += spread(rng, 0.5, 3) * marks * ((across > 3) & (across < wall))
    return glare


def in_dish(rng: Generator, scene: Scene, clear: float = 0.7) -> Scene:
    """`clear` is the chance of a clear wall. It has about the tone of what is in it, and shines in arcs."""
    shape, ground, contrast = scene.image.shape, scene.levels[0], max(scene.contrast, 15)
    beyond, half = _beyond(rng, shape)
    if not scene.outlasts(beyond > 0):
        return scene
    fill, wall, is_clear = _bench(rng, shape, half), half * rng.uniform(0.03, 0.3), maybe(rng, clear)
    if is_clear:
        fill += step(wall - beyond, spread(rng, 0.5, 3)) * (ground * rng.uniform(0.6, 1.15) - fill)
    known = scene.known
    if is_clear and maybe(rng, 0.6):  # the agar goes on under the wall, and some colonies with it
        under = beyond < wall * rng.uniform(0.1, 0.7)
        kept = rng.random(int(scene.labels.max()) + 1) < rng.uniform(0, 0.8)
        kept[scene.labels[beyond <= 0]], kept[0] = True, False
        shown = blur(kept[scene.labels].astype(np.float32), 1.5)
        fill = np.where(under, ground + (scene.image - ground) * (2 * shown).clip(0, 1), fill)
        known = ((shown < 0.1) | ~under | (beyond <= 0)) & (known is None or known)
    glare = _glare(rng, beyond, wall, half, int(rng.integers(2, 7) if is_clear else rng.integers(3)))
    fill += glare * np.float32(np.sqrt(contrast * spread(rng, 15, 70)) if is_clear else contrast / 4)
    meniscus = np.exp(beyond.clip(max=0) / (half * spread(rng, 0.01, 0.1))) * rng.normal(0, 0.08)
    light = np.exp(rng.uniform(0, 0.15) * field_like(rng, shape, half) + meniscus * is_clear)
    lit = replace(scene, image=scene.image * light, known=known)
    made = lit.covered(beyond > 0, fill * light, spread(rng, 0.5, 1.5 if is_clear else 4))
    if made.chroma is not None and maybe(rng, 0.5):  # a wall splits the light, and a bench has a colour
        tint = cv2.merge([field_like(rng, shape, spread(rng, 5, half)) for _ in range(2)])
        made.chroma[...] += tint * ((beyond > 0) * (fill * 0.06 + glare * rng.uniform(0, 8)))[..., None]
    return made
