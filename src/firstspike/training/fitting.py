"""Fitting shipped weights to a user's images, within a budget of time."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from firstspike.api import Adaptive, analyze, calibrate
from firstspike.errors import InputError
from firstspike.models.weights import Weights, load
from firstspike.scores import f_measure
from firstspike.training.descent import Descent, loss_of
from firstspike.training.labelled import Labelled
from firstspike.training.mixture import Mixture
from firstspike.training.network import from_spiking, stimulus, to_spiking
from firstspike.training.refereeing import RefereeDescent
from firstspike.training.samples import Sample, draw_sample
from firstspike.training.scenes.canvas import Scene, scene, spread

_PEAK_RATE = 0.001  # a fifth of that from scratch, which adapts without forgetting
_REFEREE_RATE = 0.005  # as from scratch: it is small, and the start may have none
_WARM_UP = 0.03  # of the budget
_CHECKS = 8
_HELD_BACK = 5  # one image in so many
_CROPS, _SIDE = 10, 256
_SYNTHETIC = 0.2  # of the crops, so that blanks, solids and pale lines are not forgotten
_DAMAGED = 0.4  # of the user's crops; the rest are only turned, because the next images will look like these
_WINDOW_BATCHES = 8
_LUCK = 0.3  # points by which a few held-back images cannot tell two models apart


class Check(NamedTuple):
    share: float  # of the budget that is spent
    score: float
    weights: Weights
    kept: bool  # it is the best so far, or as good and trained for longer


def split(labelled: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """The images to learn from, and evenly spaced ones with foreground to hold back."""
    marked = [one for one in labelled if one.bright is not None]
    if len(marked) < 2:
        raise InputError("at least two of the masks must mark both foreground and background")
    count = max(len(marked) // _HELD_BACK, 1)
    held = [marked[(2 * index + 1) * len(marked) // (2 * count)] for index in range(count)]
    return [one for one in labelled if one not in held], held


def foreground_of(labelled: Sequence[Labelled]) -> str:
    sides = {one.bright for one in labelled} - {None}
    return "auto" if len(sides) > 1 else "bright" if True in sides else "dark"


def judge(model: Adaptive, labelled: Sequence[Labelled]) -> float:
    """The mean F-measure over the labelled pixels."""
    marked = [one for one in labelled if one.bright is not None]
    return fmean(
        f_measure((analyze(one.plane, model).mask == one.bright) & one.known, one.truth) for one in marked
    )


def _as_scene(one: Labelled, foreground: str) -> Scene:
    bright = foreground == "bright" if one.bright is None else one.bright
    grey = one.plane
    if grey.dtype != np.uint8:  # its range, with room on both sides, as 8-bit greys
        low, high = calibrate(grey, Adaptive(foreground="bright" if bright else "dark")).in_range or (0, 0)
        scaled = (grey - np.float64(low)) * (130 / (high - low or np.inf)) + (30 if bright else 95)
        grey = np.nan_to_num(scaled, nan=30 if bright else 225).clip(0, 255).astype(np.float32)
    return replace(scene(grey, one.truth, one.known, bright), paper=not bright)


class _Crops:
    def __init__(self, labelled: Sequence[Labelled], foreground: str, seed: int) -> None:
        self.synthetic = Mixture([], [], seed)
        self.rng = self.synthetic.rng
        self.scenes = [_as_scene(one, foreground) for one in labelled]
        self.places = [None if one.known.all() else np.flatnonzero(one.known) for one in labelled]

    def _own(self) -> Scene:
        """One of the scenes, cut to around a labelled pixel if only a part of it is labelled."""
        index = int(self.rng.integers(len(self.scenes)))
        whole, places = self.scenes[index], self.places[index]
        if places is None or whole.known is None:
            return whole
        middle = np.unravel_index(self.rng.choice(places), whole.image.shape)
        part = tuple(slice(max(at - 3 * _SIDE // 4, 0), at + 3 * _SIDE // 4) for at in middle)
        return replace(whole, image=whole.image[part], truth=whole.truth[part], known=whole.known[part])

    def _sample(self) -> Sample:
        if self.rng.random() < _SYNTHETIC:
            return draw_sample(self.rng, self.synthetic.pick()[0], _SIDE, 1)
        zoom = 1 if self.rng.random() < 0.6 else spread(self.rng, 0.75, 1.33)
        return draw_sample(self.rng, self._own(), _SIDE, zoom, damage=self.rng.random() < _DAMAGED)

    def batch(self) -> list[Sample]:
        return [self._sample() for _ in range(_CROPS)]


def fit(
    learn: Sequence[Labelled],
    held: Sequence[Labelled],
    start: str,
    seconds: float,
    scratch: Path,
    seed: int = 0,
) -> Iterator[Check]:
    """Checks on the held-back images, first of the weights to start from, and then at even times."""
    began, origin, foreground = time.monotonic(), load(start), foreground_of([*learn, *held])
    crops = _Crops(learn, foreground, seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    descent = Descent(from_spiking(origin.layers), device)
    referee = RefereeDescent(origin.referee_layers, crops.rng, device)
    weights, best = replace(origin, foreground=foreground), -1.0
    for index in range(_CHECKS + 1):
        if index:
            share = (time.monotonic() - began) / seconds
            while True:  # at least one step, however short the budget
                samples, pace = crops.batch(), max(min(share / _WARM_UP, 1 - share), 0.01)
                leads = descent.leads(samples)
                descent.down(loss_of(leads, samples), _PEAK_RATE * pace)
                referee.step(leads.detach(), samples, _REFEREE_RATE * pace)
                if (share := (time.monotonic() - began) / seconds) >= index / _CHECKS:
                    break
            batches = [crops.batch() for _ in range(_WINDOW_BATCHES)]
            weights = replace(
                weights,
                layers=to_spiking(descent.network, map(stimulus, batches)),
                referee_layers=referee.layers((descent.leads(one).detach(), one) for one in batches),
                version=f"{origin.version}+trained",
            )
        (path := scratch / f"{index}.safetensors").write_bytes(weights.to_bytes())
        score = judge(Adaptive(path), held)
        best = max(best, score)
        yield Check(index / _CHECKS, score, weights, kept=score >= best - _LUCK)
