"""One parameter at a time, over one image."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from firstspike.api import Model, ModelLike, analyze, calibrate, resolve, segment, spike_times
from firstspike.errors import InputError
from firstspike.models.paper import Paper
from firstspike.models.settings import one_of
from firstspike.reports.pages import Study
from firstspike.studies.subject import Subject

MOST_MASKS = 200
_TIME_STEPS = 255 * 4  # of the slider; every 8-bit grey value is one of them
_SENSITIVITIES = np.linspace(-1, 1, 21)


class Trial(NamedTuple):
    value: Any
    mask: np.ndarray | None  # None where the model refuses the value
    scores: dict[str, float]
    error: str = ""


class Slider(NamedTuple):
    """All the masks that moving the deadline gives: at step n, foreground is where `steps` <= n."""

    parameter: str
    values: list[float]
    start: int
    steps: np.ndarray  # the high and the low byte, as red and green
    bright: bool


@dataclass(frozen=True, eq=False)
class Sweep(Study):
    """`trials` maps each parameter to a `value`, a `mask` and its `scores` for each of its values."""

    subject: Subject
    model: Model
    trials: dict[str, list[Trial]]
    template = "sweep.html"

    def curve(self, parameter: str, score: str = "entropy") -> list[float]:
        one_of("parameter", parameter, self.trials)
        one_of("score", score, next(trial.scores for trial in self.trials[parameter] if trial.scores))
        return [trial.scores.get(score, math.nan) for trial in self.trials[parameter]]

    def slider(self) -> Slider:
        plane, model = self.subject.plane, self.model
        if isinstance(model, Paper):
            values, bright = np.linspace(0, model.t_max, _TIME_STEPS + 1), False
            parameter, start = "t_threshold", float(model.t_threshold)
            steps = np.searchsorted(values.astype(np.float32), spike_times(plane, model))
        else:
            values, bright = _SENSITIVITIES, model.foreground == "bright"
            parameter, start = "sensitivity", model.sensitivity
            steps = np.sum(
                [~analyze(plane, replace(model, sensitivity=value)).objects for value in values], 0
            )
        coded = np.dstack([steps >> 8, steps & 255, np.zeros_like(steps)]).astype(np.uint8)
        return Slider(
            parameter, values.round(6).tolist(), int(np.searchsorted(values, start + 1e-9) - 1), coded, bright
        )


def _usual_sweeps(model: Model) -> dict[str, Iterable[Any]]:
    """The paper's three, around this model's deadline, or else the sensitivity."""
    if not isinstance(model, Paper):
        return {"sensitivity": [-1, -0.5, 0, 0.5, 1]}
    times = (round(float(model.t_threshold) + step, 2) for step in (-2, -1, 0, 1, 2))
    return {
        "field": [3, 5, 7],
        "v_threshold": [-65, -60, -55, -50],
        "t_threshold": [t for t in times if t >= 0],
    }


def check_parameters(model: Model, names: Iterable[str]) -> None:
    known = [field.name for field in fields(model)]
    for name in names:
        if name not in known:
            raise InputError(
                f"{type(model).__name__} has no parameter {name!r}: use one of {', '.join(known)}"
            )


def sweep(
    image: ArrayLike, model: ModelLike = "paper", *, truth: ArrayLike | None = None, **values: Iterable[Any]
) -> Sweep:
    """Vary one parameter at a time, as in ``sweep(image, field=[3, 5, 7], tau=[5, 20])``.

    The other parameters stay as `model` has them once it is calibrated, so its deadline is held still.
    `truth` is a bool array in which True is foreground. With no parameters, the usual ones are swept.
    """
    subject, base = Subject.of(image, truth), resolve(model)
    check_parameters(base, values)
    fixed = calibrate(subject.plane, base)
    listed = {
        name: [one] if np.isscalar(one) else list(one)
        for name, one in (values or _usual_sweeps(fixed)).items()
    }
    if not all(listed.values()) or sum(map(len, listed.values())) > MOST_MASKS:
        raise InputError(f"a sweep takes at least one value per parameter, and at most {MOST_MASKS} in all")

    def attempt(name: str, value: Any) -> Trial:
        value = value.item() if isinstance(value, np.generic) else value
        # Another side or other weights need a range of their own.
        start = base if name in ("foreground", "weights") else fixed
        try:
            mask = segment(subject.plane, replace(start, **{name: value}))
        except InputError as error:
            return Trial(value, None, {}, str(error))
        return Trial(value, mask, subject.scores(mask))

    trials = {name: [attempt(name, value) for value in one] for name, one in listed.items()}
    for row in trials.values():
        if all(trial.error for trial in row):
            raise InputError(row[0].error)
    return Sweep(subject, fixed, trials)
