"""Every experiment of the 2015 paper, and the one that it lacks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firstspike.api import ModelLike
from firstspike.models.paper import Paper
from firstspike.reports.pages import Study
from firstspike.scores import f_measure
from firstspike.studies import pictures
from firstspike.studies.comparing import methods
from firstspike.studies.subject import Subject, grey_levels
from firstspike.studies.sweeping import Sweep, sweep

LENA = Paper(t_threshold=7.4)
SWEEPS: dict[str, list[float]] = {
    "field": [3, 5, 7],
    "v_threshold": [-65, -60, -55, -50],
    "t_threshold": [7.2, 7.3, 7.4, 7.5, 7.6],
}
# All that the paper's prose gives: where each entropy peaks, and two values.
PUBLISHED_PEAKS = {"field": 7, "v_threshold": -55, "t_threshold": 7.4}
PUBLISHED_ENTROPIES = {("field", 5): 0.999953, ("field", 7): 0.999984}
PAPER_NOISE = 0.05  # read as Gaussian with this sigma of full scale, plus this share of salt and pepper
NOISE_LEVELS = (0, 0.025, 0.05, 0.1, 0.15, 0.2)


class Experiment(NamedTuple):
    """A noisy image, and each method's mask with its scores."""

    subject: Subject
    results: dict[str, tuple[np.ndarray, dict[str, float]]]


@dataclass(frozen=True, eq=False)
class Reproduction(Study):
    """`noise_curves` maps each picture to each method's F-measure at `noise_levels`."""

    sweeps: Sweep
    rice: Experiment
    drawing: Experiment
    noise_curves: dict[str, dict[str, list[float]]]
    own_portrait: bool
    own_rice: bool
    template = "reproduce.html"
    noise_levels = NOISE_LEVELS
    published_peaks = PUBLISHED_PEAKS
    published_entropies = PUBLISHED_ENTROPIES

    def peak(self, parameter: str) -> float:
        return SWEEPS[parameter][int(np.argmax(self.sweeps.curve(parameter)))]


def _experiment(
    clean: np.ndarray, truth: np.ndarray | None, bright: bool, deadlines: list[float]
) -> Experiment:
    subject = Subject.of(pictures.with_noise(clean, PAPER_NOISE, PAPER_NOISE), truth)
    models: dict[str, ModelLike] = {f"Paper, {time} ms": Paper(t_threshold=time) for time in deadlines}
    models |= {"Paper, deadline by Otsu": Paper(t_threshold="otsu"), "Adaptive": "adaptive"}
    masks = {name: method(subject.plane) for name, method in methods(bright, models).items()}
    return Experiment(subject, {name: (mask, subject.scores(mask)) for name, mask in masks.items()})


def _noise_curves(clean: np.ndarray, truth: np.ndarray, bright: bool) -> dict[str, list[float]]:
    # A trace of noise even at level 0, or a picture with two grey levels would come back unchanged.
    images = [pictures.with_noise(clean, max(level, 0.004), level) for level in NOISE_LEVELS]
    return {
        name: [f_measure(method(image) == bright, truth) for image in images]
        for name, method in methods(bright).items()
    }


def reproduce(image: ArrayLike | None = None, rice: ArrayLike | None = None) -> Reproduction:
    """Run the paper's experiments on 256 x 256 Lena and clean rice, or on stand-ins of ours."""
    grains, even = pictures.grains(), pictures.drawing(even_light=True)
    field = grains if rice is None else (np.nan_to_num(grey_levels(Subject.of(rice).plane)), None)
    known = {
        "Drawing in even light": (*even, False),
        "Drawing in uneven light": (*pictures.drawing(), False),
        "Grains on an uneven ground": (*grains, True),
    }
    return Reproduction(
        sweep(pictures.still_life() if image is None else image, LENA, truth=None, **SWEEPS),
        _experiment(field[0], field[1], bright=True, deadlines=[6.3, 7.8]),
        _experiment(0.5 * even[0] - 24, even[1], bright=False, deadlines=[2.6]),
        {name: _noise_curves(*picture) for name, picture in known.items()},
        own_portrait=image is None,
        own_rice=rice is None,
    )
