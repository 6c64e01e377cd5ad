"""Where the scenes of a training run come from: labelled collections, and a pool of synthetic ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from firstspike.training.collections import Pair
from firstspike.training.scenes.canvas import any_of
from firstspike.training.scenes.scene import Scene

# Most sets show one specimen under one instrument. These hold many, and so are drawn more often.
_VARIETY = {
    "emps": 2.2,
    "dsb2018_stained": 1.4,
    "sbsst265": 1.5,
    "ecoli": 1.5,
    "bbbc050": 0.55,
    "nasa_superalloy": 1.6,
    "nih3t3": 1.5,
}


def draw[Thing](rng: Generator, shares: Mapping[Thing, float]) -> Thing:
    """One of the keys, in proportion to its value."""
    weights = np.array(list(shares.values()))
    return list(shares)[rng.choice(len(shares), p=weights / weights.sum())]


class Pool[Thing]:
    """The latest things that `make` gave. Each is used about `uses` times, since making one costs more."""

    def __init__(self, make: Callable[[Generator], Thing], most: int, uses: float) -> None:
        self.make, self.most, self.uses = make, most, uses
        self.things: list[Thing] = []

    def pick(self, rng: Generator) -> Thing:
        if len(self.things) < self.most / 20 or rng.random() < 1 / self.uses:
            self.things = [*self.things[1 - self.most :], self.make(rng)]
        return any_of(rng, self.things)


def scene_of(pair: Pair) -> Scene:
    side = False if pair.paper or pair.group == "materials" else None
    made = Scene.of(pair.image(colour=True), pair.labels(), side, "page" if pair.paper else "objects")
    return replace(made, real=True, countable=pair.group != "materials")


class Collections:
    """Labelled images. A set is drawn in proportion to its size raised to `power`, so small sets count."""

    def __init__(
        self,
        labelled: Iterable[Pair],
        power: float = 0.5,
        slices: Iterable[tuple[str, np.ndarray, np.ndarray]] = (),
    ) -> None:
        self.sets: dict[str, list[Scene]] = defaultdict(list)
        for pair in labelled:
            self.sets[pair.collection].append(scene_of(pair))
        for name, image, labels in slices:
            self.sets[name].append(replace(Scene.of(image, labels, True, "objects"), real=True))
        self.shares = {
            name: len(scenes) ** power * _VARIETY.get(name, 1) for name, scenes in self.sets.items()
        }

    def pick(self, rng: Generator) -> Scene:
        return any_of(rng, self.sets[draw(rng, self.shares)])
