"""Fitting given weights to a user's images, within a budget of time."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, mode
from typing import NamedTuple

from firstspike.api import Adaptive, analyze, calibrate
from firstspike.errors import InputError
from firstspike.models.weights import Weights
from firstspike.objects.measuring import label
from firstspike.scores import f_measure, object_f
from firstspike.training.labelled import Labelled
from firstspike.training.learners import ObjectsLearner, PagesLearner

_SPECIALISTS = ("pages", "document", "objects")
_COUNTED = ("page", "objects")  # the kinds that have a specialist to train
_WARM_UP = 0.03  # of the budget
_CHECKS = 8
_HELD_BACK = 5  # one image in so many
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


def _score(model: Adaptive, one: Labelled) -> float:
    if one.objects is None:
        return f_measure((analyze(one.plane, model).mask == one.bright) & one.known, one.truth)
    return object_f(label(analyze(one.plane, replace(model, kinds=_COUNTED))) * one.known, one.objects)


def judge(model: Adaptive, labelled: Sequence[Labelled]) -> float:
    """The mean F-measure over the labelled pixels, or that of the objects if the user numbered them."""
    return fmean(_score(model, one) for one in labelled if one.bright is not None)


def choose_start(wanted: str | None, learn: Sequence[Labelled]) -> str:
    """The weights to go on from. "general" asks the first look, and None takes those that do best."""
    if wanted not in (None, "general"):
        return wanted
    if learn[0].objects is not None:
        return "objects"
    if wanted is None:
        return max(_SPECIALISTS, key=lambda name: judge(Adaptive(name, foreground_of(learn)), learn))
    marked = [one for one in learn if one.bright is not None]
    seen = (calibrate(one.plane, Adaptive(kinds=_COUNTED)) for one in marked)
    return "objects" if mode(getattr(model, "kind", None) for model in seen) == "objects" else "pages"


def fit(
    learn: Sequence[Labelled],
    held: Sequence[Labelled],
    start: str,
    seconds: float,
    scratch: Path,
    seed: int = 0,
) -> Iterator[Check]:
    """Checks on the held-back images, first of the weights to start from, and then at even times."""
    began, foreground = time.monotonic(), foreground_of([*learn, *held])
    model = Adaptive(start, foreground)
    origin = model.specialist("page")
    learner = (ObjectsLearner if origin.kind == "objects" else PagesLearner)(learn, model, seed)
    weights, best = replace(origin, foreground=foreground), -1.0
    for index in range(_CHECKS + 1):
        if index:
            share = (time.monotonic() - began) / seconds
            while True:  # at least one step, however short the budget
                learner.step(max(min(share / _WARM_UP, 1 - share), 0.01))
                if (share := (time.monotonic() - began) / seconds) >= index / _CHECKS:
                    break
            weights = replace(weights, networks=learner.networks(), version=f"{origin.version}+trained")
        (path := scratch / f"{index}.safetensors").write_bytes(weights.to_bytes())
        score = judge(Adaptive(path), held)
        best = max(best, score)
        yield Check(index / _CHECKS, score, weights, kept=score >= best - _LUCK)
