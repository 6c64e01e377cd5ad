"""Office pages that were spilt on, folded and crumpled. The damage reaches into their empty margins."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from firstspike.training.scenes import pages
from firstspike.training.scenes.canvas import any_of, blur, clouds, maybe, ramp, spread, step, waves
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.sheets import SIDE, layout
from firstspike.training.scenes.sources import Sources


def _spill(rng: Generator) -> np.ndarray:
    """The share of light that it takes. It dries to a ragged, often darker edge."""
    field = clouds(rng, spread(rng, 70, 400), SIDE) - rng.uniform(0.1, 1.2)
    field += rng.uniform(0, 0.2) * waves(rng, spread(rng, 8, 40), SIDE)
    body = step(field, spread(rng, 0.015, 0.25)) * np.exp(rng.uniform(0, 0.2) * clouds(rng, 60, SIDE))
    rim = np.exp(-np.square(field / np.float32(spread(rng, 0.03, 0.12))))
    return np.asarray(
        rng.uniform(0.08, 0.45) * body + rng.uniform(0, 0.14) * maybe(rng, 0.6) * rim, np.float32
    )


def _creases(rng: Generator) -> np.ndarray:
    """Soft valleys, with one side in the light and the other in the shade."""
    shade = np.zeros((SIDE, SIDE), np.float32)
    for _ in range(rng.integers(1, 5)):
        length = spread(rng, 80, 300)
        straight = (ramp(rng, SIDE, maybe(rng, 0.6)) - rng.uniform(0.1, 0.9)) * SIDE + 3 * waves(
            rng, 90, SIDE
        )
        distance = straight if maybe(rng, 0.5) else waves(rng, length, SIDE) * np.float32(length / 1.5)
        valley = np.exp(-np.abs(distance) / spread(rng, 5, 25))
        side = np.tanh(distance / 2) * any_of(rng, [0, 0.5, 1])
        shade += rng.uniform(0.04, 0.2) * valley * (1 + side) * (1 + 0.3 * waves(rng, 150, SIDE)).clip(0)
    return shade.clip(0, 0.35)


def soiled(rng: Generator, sources: Sources) -> Scene:
    ink, kept = layout(rng, sources), np.zeros((SIDE, SIDE), np.float32)
    top, left = rng.integers(0, 420, 2) * [maybe(rng, 0.7), maybe(rng, 0.7)]
    kept[top:, left:] = 1
    ink *= kept[:: any_of(rng, [-1, 1]), :: any_of(rng, [-1, 1])]
    if ink.mean() < 0.005:  # without print, nothing shows that a stain is paler than ink
        return soiled(rng, sources)
    kind, brown = rng.random(), np.array([0.75, 1, 1.5], np.float32) ** rng.uniform(0, 1.3)
    light = (1 - rng.uniform(0.7, 0.95) * ink) * (1 - (kind < 0.65) * _creases(rng))
    rgb = light[..., None] * (1 - (kind > 0.3) * _spill(rng)[..., None] * brown).clip(0.15)
    rgb = blur(rgb.astype(np.float32), rng.uniform(0.3, 0.8)) * np.float32(rng.uniform(180, 255))
    made = Scene.of(rgb, pages.inked(ink), False, "page")
    return replace(
        made, maps=np.zeros((SIDE, SIDE, 3), np.uint8), chroma=made.chroma if maybe(rng, 0.5) else None
    )
