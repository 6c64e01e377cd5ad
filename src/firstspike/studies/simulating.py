"""The plain simulator, open to other codings and other weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from firstspike.errors import InputError
from firstspike.models.deadlines import BINS, pick
from firstspike.models.paper import Paper
from firstspike.neurons import paper_reference as reference
from firstspike.studies.subject import grey_levels, one_plane

MOST_SYNAPSES = 200_000_000  # about five minutes
_PUBLISHED = Paper()


@dataclass(frozen=True, eq=False)
class Simulation:
    """What a run gave, and what it cost.

    Attributes:
        times: When each middle neuron fired, in ms; inf is silence.
        deadline: The model's `t_threshold`, or the time that its rule picked.
        input_spikes, middle_spikes, output_spikes: Spikes per layer. An output spike is a black pixel.
        synaptic_events: Spikes that reached a synapse of the middle layer.
        integrated_events: Those that came no later than their neuron fired.
    """

    times: np.ndarray
    deadline: float
    input_spikes: int
    synaptic_events: int
    integrated_events: int

    @property
    def mask(self) -> np.ndarray:
        return np.asarray(self.times > self.deadline * (1 + 1e-12))  # a spike on the deadline is in time

    @property
    def middle_spikes(self) -> int:
        return int(np.isfinite(self.times).sum())

    @property
    def output_spikes(self) -> int:
        return int((~self.mask).sum())


def _deadline(times: np.ndarray, model: Paper) -> float:
    if not isinstance(model.t_threshold, str):
        return model.t_threshold
    fired = times[np.isfinite(times)]
    end = max(model.t_max, fired.max(initial=0))
    counts = np.bincount(np.ceil(np.round(fired / end * BINS, 6)).astype(int), minlength=BINS + 1)
    return float(end * pick(model.t_threshold, counts, times.size - fired.size))


def simulate(
    image: ArrayLike,
    model: Paper = _PUBLISHED,
    *,
    input_times: Callable[[np.ndarray], ArrayLike] | None = None,
    weight: reference.Weight | None = None,
) -> Simulation:
    """Run the published network event by event in float64, at about 30 microseconds a pixel.

    Args:
        image: One plane, read on its full scale as grey values from 0 to 255.
        model: The constants, and the deadline or its rule.
        input_times: From the array of grey values to when each input fires, in ms. Inf is silence.
        weight: ``weight(own, other, down, across)`` in mV, from a neuron's own grey value, its input's grey
            value and that input's offset in pixels. It may be negative.
    """
    if not isinstance(model, Paper):
        raise InputError(f"the simulator takes a Paper, not {model!r}")
    plane = one_plane(image)
    if plane.size * model.field**2 > MOST_SYNAPSES:
        raise InputError(
            f"the simulator takes {MOST_SYNAPSES:,} synapses at most. Crop the image, or use a smaller field"
        )
    grey = grey_levels(plane, model.in_range)
    times = (
        reference.published_times(grey, model)
        if input_times is None
        else np.asarray(input_times(grey.copy()), float)
    )
    if times.shape != grey.shape or (times < 0).any():
        raise InputError(f"input_times must give an array of shape {grey.shape}, with no time below 0")
    fired, delivered, used = reference.simulate(
        grey, times, weight or reference.published_weight(model), model
    )
    return Simulation(
        fired, _deadline(fired, model), int((np.isfinite(times) & np.isfinite(grey)).sum()), delivered, used
    )
