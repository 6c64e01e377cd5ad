"""Why one pixel came out as it did, from the plain simulations."""

import math
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from firstspike import tiling
from firstspike.api import Analysis, ModelLike, analyze
from firstspike.calibration.summary import Summary
from firstspike.errors import InputError
from firstspike.models.adaptive import Adaptive
from firstspike.models.firing import WINDOW_MS, Network
from firstspike.models.paper import Paper
from firstspike.models.trials import fix
from firstspike.neurons import adaptive_reference, paper_reference, wiring
from firstspike.neurons.cells import CELL
from firstspike.neurons.centre import LAST_TICK, MARGIN
from firstspike.reports.explanation import Explanation, Synapse
from firstspike.studies.subject import grey_levels, one_plane

_CURVE_POINTS = 12  # between two arrivals, to draw the leak


def _around(plane: np.ndarray, at: tuple[int, int], reach: int) -> tuple[np.ndarray, tuple[int, int]]:
    """The part of `plane` within `reach` of `at`, and where `at` lies in it."""
    top, left = (max(place - reach, 0) for place in at)
    return plane[top : at[0] + reach + 1, left : at[1] + reach + 1], (at[0] - top, at[1] - left)


def _paper(plane: np.ndarray, at: tuple[int, int], analysis: Analysis, model: Paper) -> Explanation:
    window, inner = _around(plane, at, model.field // 2)
    grey = grey_levels(window, model.in_range)
    times, weight = paper_reference.published_times(grey, model), paper_reference.published_weight(model)
    spikes = sorted(paper_reference.inputs(grey, times, *inner, model.field, weight))
    events, fired = list(paper_reference.integrate(spikes, model)), paper_reference.firing_time(spikes, model)
    starts, curve = [(0.0, model.v_rest), *events], list[tuple[float, float]]()
    for (start, v), stop in zip(starts, [*(t for t, _ in events), min(fired, model.t_max)], strict=True):
        steps = np.linspace(start, stop, _CURVE_POINTS)
        curve += zip(
            steps, model.v_rest + (v - model.v_rest) * np.exp((start - steps) / model.tau), strict=True
        )
    synapses = [Synapse("input", spike.down, spike.across, spike.time, spike.weight) for spike in spikes]
    return Explanation(
        *("paper", plane, at, model.field // 2, synapses, np.array(curve), "mV"),
        *(model.v_threshold, fired, float(model.t_threshold), bool(analysis.mask[at])),
    )


def _adaptive(plane: np.ndarray, at: tuple[int, int], analysis: Analysis, model: Adaptive) -> Explanation:
    surveyed = Summary(plane)
    network = Network.of(fix(model, surveyed.cells, surveyed.inside)[0])
    layers = network.weights.layers
    tile = tiling.tile_at(plane.shape, at, wiring.halo(layers), wiring.stride(layers))
    coded = surveyed.pixels[tile.window], network.level, network.span
    output = adaptive_reference.simulate(*coded, layers)
    output = adaptive_reference.refereed(*coded, output, network.weights.referee_layers)
    times, strengths, bias = (
        part[at[0] - tile.window[0].start, at[1] - tile.window[1].start] for part in output
    )
    # With weights that sum to 1, the potential is a mean of the inputs' leads, in ms.
    ms, total = WINDOW_MS / LAST_TICK, float(strengths.sum())
    times, strengths = times * ms, strengths / total
    curve = [
        (0.0, 0.0),
        *((float(t), float(v)) for t, v in adaptive_reference.potentials(times, strengths, WINDOW_MS)),
    ]
    reached = curve[-1][1]
    fired = 2 * WINDOW_MS - min(reached, WINDOW_MS) if reached > 0 else math.inf
    curve.append((min(fired, 2 * WINDOW_MS), reached + min(fired, 2 * WINDOW_MS) - WINDOW_MS))
    deadline = 2 * WINDOW_MS + (float(bias) + network.shift) / total * ms
    border = surveyed.border(model.foreground == "bright")
    overrides = {
        "the pixel is not a number": not np.isfinite(plane[at]),
        "the image has two levels": surveyed.two_level,
        "the image is blank": analysis.blank,
        "the pixel lies in a plain border": border is not None and border[at[0] // CELL, at[1] // CELL],
    }
    note = next((f"The neuron has no say: {reason}." for reason, holds in overrides.items() if holds), "")
    sources = zip(adaptive_reference.SOURCES, times.tolist(), strengths.tolist(), strict=True)
    synapses = sorted(
        (Synapse(*source, time, weight) for source, time, weight in sources), key=lambda one: one.time
    )
    return Explanation(
        *("adaptive", plane, at, MARGIN, synapses, np.array(curve), "ms of lead"),
        *(WINDOW_MS, fired, deadline, bool(analysis.mask[at]), note),
    )


def explain(image: ArrayLike, at: tuple[int, int], model: ModelLike = "adaptive") -> Explanation:
    """Simulate the neuron of the pixel `at` (row, column), spike by spike. `.figure()` draws the result."""
    plane = one_plane(image)
    inside = len(at) == 2 and all(
        isinstance(p, Integral) and 0 <= p < n for p, n in zip(at, plane.shape, strict=True)
    )
    if not inside:
        raise InputError(
            f"{at} is no (row, column), counted from 0, in an image of {plane.shape[0]} x {plane.shape[1]}"
        )
    analysis, place = analyze(plane, model), (int(at[0]), int(at[1]))
    if isinstance(analysis.model, Paper):
        return _paper(plane, place, analysis, analysis.model)
    return _adaptive(plane, place, analysis, analysis.model)
