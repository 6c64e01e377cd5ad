"""Our models beside other methods, on one image."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firstspike.api import ModelLike, analyze, resolve, segment
from firstspike.models.paper import Paper
from firstspike.pixels import value_range
from firstspike.reports.pages import Study
from firstspike.studies.baselines import otsu, pcnn, sauvola
from firstspike.studies.subject import Subject, grey_levels

Method = Callable[[np.ndarray], np.ndarray]
OURS: dict[str, ModelLike] = {
    "Adaptive": "adaptive",
    "Document": "document",
    "Paper, deadline by Otsu": Paper(t_threshold="otsu"),
    "Paper, deadline by entropy": Paper(),
}
_SMALL = 2_000_000  # pixels, up to which a method is warmed up on the whole image
_CORNER = np.s_[:512, :512]


class Entry(NamedTuple):
    mask: np.ndarray
    seconds: float
    scores: dict[str, float]


@dataclass(frozen=True, eq=False)
class Comparison(Study):
    """`results` maps each method's name to its `mask`, its `seconds` on one thread, and its `scores`."""

    subject: Subject
    results: dict[str, Entry]
    template = "compare.html"


def _as_ink(plane: np.ndarray) -> np.ndarray:
    """The negative, over the picture's own range, because Sauvola's method needs strong contrast."""
    low, high, _ = value_range(plane)
    return 1 - grey_levels(plane, (low, max(high, np.nextafter(low, np.inf)))) / 255


def methods(bright: bool, models: Mapping[str, ModelLike] = OURS) -> dict[str, Method]:
    """Sauvola's method only knows dark ink, so it is told the polarity."""
    ours = {name: partial(segment, model=resolve(model), workers=1) for name, model in models.items()}
    local: Method = (lambda plane: ~sauvola(_as_ink(plane))) if bright else sauvola
    return {**ours, "Otsu": otsu, "Sauvola": local, "PCNN": pcnn}


def compare(
    image: ArrayLike, truth: ArrayLike | None = None, *, models: Mapping[str, ModelLike] | None = None
) -> Comparison:
    """Run our models, and any further named `models`, beside Otsu, Sauvola and PCNN.

    `truth` is a bool array in which True is foreground.
    """
    subject, results = Subject.of(image, truth), {}
    plane = subject.plane
    bright = analyze(plane).foreground == "bright" if truth is None else subject.bright
    for name, method in methods(bright, {**OURS, **(models or {})}).items():
        method(plane if plane.size <= _SMALL else plane[_CORNER])  # imports and compiling are not timed
        start = time.perf_counter()
        mask = method(plane)
        seconds = time.perf_counter() - start
        results[name] = Entry(mask, seconds, subject.scores(mask))
    return Comparison(subject, results)
