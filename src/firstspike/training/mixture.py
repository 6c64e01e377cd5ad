"""The stream of batches on which the shipped weights are trained."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from firstspike.training.collections import Pair
from firstspike.training.recipes import GENERAL, Recipe
from firstspike.training.samples import Sample, draw_sample
from firstspike.training.scenes import fields, pages
from firstspike.training.scenes.canvas import Scene, scene, spread

_FONTLESS = (pages.photograph, pages.figure, fields.field, fields.heap, fields.giant, fields.dots)
_NEAR_SCALE = 7 / 13  # of the zoomed crops; the others stand for other resolutions
_POOL = 100  # synthetic scenes in memory
_USES = 8  # crops per scene; making one costs more than learning from a crop
# (side, crops) of about the same area. Large crops hold neurons that are far from any edge.
_BATCHES = ((192, 16), (256, 10), (256, 10), (256, 10), (384, 5), (512, 3))


def font_families(folder: Path) -> list[list[Path]]:
    """Text fonts by folder, so that a family with many styles is drawn no more often than the others."""
    families = defaultdict(list)
    for path in sorted(folder.rglob("*.[ot]t[fc]")):
        if not any(word in path.name.lower() for word in ("symbol", "d050000l", "initials", "math")):
            families[path.parent].append(path)
    return list(families.values())


class Mixture:
    def __init__(
        self, labelled: Iterable[Pair], fonts: Sequence[Sequence[Path]], seed: int, recipe: Recipe = GENERAL
    ) -> None:
        self.rng, self.fonts, self.recipe = np.random.default_rng(seed), fonts, recipe
        self.real: dict[str, dict[str, list[Scene]]] = defaultdict(lambda: defaultdict(list))
        for pair in (pair for pair in labelled if pair.group in recipe.groups):
            loaded = replace(scene(*pair.load(), None, pair.bright), paper=pair.paper)
            self.real[pair.group][pair.collection].append(loaded)
        self.pool: list[Scene] = []

    def restart(self, seed: Sequence[int]) -> None:
        self.rng, self.pool = np.random.default_rng(seed), []

    def _synthesise(self) -> Scene:
        makers: dict[str, Callable[[np.random.Generator], Scene]] = {
            **{
                make.__name__: partial(make, fonts=self.fonts)
                for make in (pages.page, pages.snapshot, pages.poster, pages.chart, pages.plan, pages.leaf)
            },
            **{make.__name__: make for make in _FONTLESS},
        }
        return makers[self._draw(self.recipe.scenes)](self.rng)

    def _draw(self, shares: Mapping[str, float]) -> str:
        return str(self.rng.choice(list(shares), p=list(shares.values())))

    def pick(self) -> tuple[Scene, float]:
        """A scene, and the zoom at which to crop it."""
        rng = self.rng
        group = self._draw(self.recipe.groups)
        if group not in self.real:
            if len(self.pool) < _POOL or rng.random() < 1 / _USES:
                self.pool = [*self.pool[1 - _POOL :], self._synthesise()]
            return self.pool[rng.integers(len(self.pool))], 1 if rng.random() < 0.8 else spread(rng, 1, 2.5)
        sets = list(self.real[group].values())
        sizes = np.sqrt([len(scenes) for scenes in sets])
        scenes = sets[rng.choice(len(sets), p=sizes / sizes.sum())]
        picked = scenes[rng.integers(len(scenes))]
        if group == "materials" and rng.random() < 0.5:  # either phase is a fair foreground
            picked = replace(picked, truth=~picked.truth, bright=True)
        luck, unscaled = rng.random(), self.recipe.unscaled
        zooms = (0.7, 1.4) if luck < unscaled + (1 - unscaled) * _NEAR_SCALE else (0.42, 3.4)
        return picked, 1 if luck < unscaled else spread(rng, *zooms)

    def batch(self) -> list[Sample]:
        side, count = _BATCHES[self.rng.integers(len(_BATCHES))]
        clean = round(self.recipe.undamaged * count)
        return [
            draw_sample(self.rng, picked, side, zoom, damage=index >= clean)
            for index, (picked, zoom) in enumerate(self.pick() for _ in range(count))
        ]
