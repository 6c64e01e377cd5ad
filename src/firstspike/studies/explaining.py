"""Why one pixel came out as it did, from the plain simulations."""

import math
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from firstspike import tiling
from firstspike.api import Analysis, ModelLike, analyze, resolve
from firstspike.calibration.summary import Summary
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.errors import InputError
from firstspike.models.inference import piece_of
from firstspike.models.paper import Paper
from firstspike.models.predictor import AdaptivePredictor
from firstspike.models.specialists import LONGEST_LEAD, Objects, Pages, Pictures, Piece
from firstspike.neurons import objects, objects_reference, pages_reference, paper_reference
from firstspike.neurons.centre import MARGIN
from firstspike.neurons.output import WINDOW_MS
from firstspike.neurons.ramp_reference import Output, potentials
from firstspike.neurons.resampling import enlarged
from firstspike.pixels import Planes
from firstspike.reports.explanation import Explanation, Look, Neuron, Synapse
from firstspike.studies.subject import grey_levels, one_plane

_CURVE_POINTS = 12  # between two arrivals, to draw the leak


def _around(plane: np.ndarray, at: tuple[int, int], reach: int) -> tuple[np.ndarray, tuple[int, int]]:
    """The part of `plane` within `reach` of `at`, and where `at` lies in it."""
    top, left = (max(place - reach, 0) for place in at)
    return plane[top : at[0] + reach + 1, left : at[1] + reach + 1], (at[0] - top, at[1] - left)


def _paper(plane: np.ndarray, at: tuple[int, int], model: Paper) -> Neuron:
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
    return Neuron(
        *("paper", model.field // 2, synapses, np.array(curve), "mV"),
        *(model.v_threshold, fired, float(model.t_threshold)),
    )


def _picture(pictures: Pictures, plane: Summary, at: tuple[int, int]) -> Neuron:
    model = pictures.paper()
    window, inner = _around(plane.pixels, at, model.field // 2)
    return _paper(pictures.greys(window), inner, model)


def _ramp(
    output: Output, at: tuple[int, ...], unit: float, start: float, threshold: float, rise: float
) -> tuple[list[Synapse], np.ndarray, float]:
    """The synapses, the course and the spike of an output neuron whose potential is in `unit` log odds.

    It starts at `start`, sums its inputs for one window, and in the next rises by `rise` per ms.
    """
    ms = WINDOW_MS / output.end
    times, weights = output.times[at] * ms, output.weights[at] / ms / unit
    curve = [(float(t), start + float(v)) for t, v in potentials(times, weights, WINDOW_MS)]
    reached = curve[-1][1]
    wait = max(threshold - reached, 0) / rise
    last = min(wait, WINDOW_MS)
    curve = [(min(curve[0][0], 0), start), *curve, (WINDOW_MS + last, reached + rise * last)]
    sources = zip(output.sources, times.tolist(), weights.tolist(), strict=True)
    synapses = sorted(
        (Synapse(*one, time, weight) for one, time, weight in sources), key=lambda one: one.time
    )
    return synapses, np.array(curve), WINDOW_MS + wait if wait < WINDOW_MS else math.inf


def _page(pages: Pages, piece: Piece, at: tuple[int, int]) -> Neuron:
    inputs, weights, delays = pages.inputs(piece), pages.weights, pages.delays(piece)
    output = pages_reference.simulate(inputs, weights.network("surround"), pages.stride)
    if "referee" in weights.networks:
        output = pages_reference.refereed(inputs, output, weights.network("referee"))
    # With grey weights that sum to 1, the potential is a mean of the inputs' leads, in ms.
    grey = [layer != "colour" for layer, *_ in output.sources]
    unit = float(output.weights[at][grey].sum()) * output.end / WINDOW_MS
    synapses, curve, fired = _ramp(output, at, unit, 0.0, WINDOW_MS, 1.0)
    delay = pages.shift + (0.0 if delays is None else float(enlarged(delays, pages.scale)[at]))
    deadline = 2 * WINDOW_MS + (float(output.bias[at]) + delay) / unit
    return Neuron("pages", MARGIN, synapses, curve, "ms of lead", WINDOW_MS, fired, deadline)


def _object(specialist: Objects, piece: Piece, at: tuple[int, int]) -> Neuron:
    coded = piece.pixels, specialist.level, specialist.span
    response = specialist.respond(piece, objects.fire_input(*coded))
    pixel, rise = tuple(slice(place, place + 1) for place in at), 2 * LONGEST_LEAD / WINDOW_MS
    output = objects_reference.simulate(*coded, response, specialist.scale, pixel)
    synapses, curve, fired = _ramp(output, (0, 0), 1.0, output.bias.item(), LONGEST_LEAD, rise)
    reach, deadline = int(specialist.scale) // 2 + 1, 1.5 * WINDOW_MS + specialist.shift / rise
    return Neuron("objects", reach, synapses, curve, "log odds", LONGEST_LEAD, fired, deadline)


def _specialist(predictor: AdaptivePredictor, plane: Summary, at: tuple[int, int]) -> tuple[Neuron, str]:
    """The neuron that decides a pixel, and what else a reader needs to know."""
    specialist = predictor.specialist
    if not isinstance(specialist, Pages | Objects):
        return _picture(predictor.pictures, plane, at), ""
    stride = int(specialist.stride * specialist.scale)
    halo = math.ceil(specialist.reach / specialist.stride) * stride
    tile = tiling.tile_at(plane.pixels.shape, at, halo, stride)
    piece, inner = piece_of(plane, tile), (at[0] - tile.window[0].start, at[1] - tile.window[1].start)
    if isinstance(specialist, Objects):
        return _object(specialist, piece, inner), ""
    mapped = specialist.with_maps(piece, inner[0], np.zeros((1, piece.pixels.shape[1])))[0, inner[1]]
    if mapped > 0:
        return _picture(predictor.pictures, plane, at), "It lies in a picture on the page."
    neuron = _page(specialist, piece, inner)
    if mapped < 0:
        return neuron, "The neuron has no say: the pixel lies outside the page."
    shared = f"The page is also fired at 1/{specialist.scale} size, which moves this neuron's deadline."
    return neuron, shared * (specialist.scale > 1)


def _look(analysis: Analysis) -> Look:
    outside = None if analysis.field is None else 1 - analysis.field
    maps = {"Outside the field": outside, "Pictures": analysis.pictures, "Boxes": analysis.boxes}
    known = {name: chances for name, chances in maps.items() if chances is not None}
    return Look(str(analysis.kind), analysis.foreground, analysis.size, known)


def explain(image: ArrayLike, at: tuple[int, int], model: ModelLike = "adaptive") -> Explanation:
    """Simulate the neuron that decides one pixel, spike by spike.

    Args:
        image: (rows, columns) grey or (rows, columns, 3 or 4) colour, of any real dtype.
        at: The pixel's row and column, counted from 0.
        model: A name, a model or the path of a weights file, as for `firstspike.segment`.

    Returns:
        An `Explanation`. Its `verdict` is a sentence or two, and its `figure()` draws it.

    Examples:
        >>> explain(np.full((9, 9), 102, np.uint8), (4, 4), "paper").fired
        6.0
    """
    grey = one_plane(image)
    inside = len(at) == 2 and all(
        isinstance(p, Integral) and 0 <= p < n for p, n in zip(at, grey.shape, strict=True)
    )
    if not inside:
        raise InputError(
            f"{at} is no (row, column), counted from 0, in an image of {grey.shape[0]} x {grey.shape[1]}"
        )
    planes, analysis, place = Planes(image), analyze(image, model), (int(at[0]), int(at[1]))
    white = bool(analysis.mask[place])
    if isinstance(analysis.model, Paper):
        return Explanation(**vars(_paper(grey, place, analysis.model)), plane=grey, at=place, white=white)
    predictor, plane = resolve(model).calibrate(Stack.of(planes, Executor(1))), Summary(planes[0])
    neuron, note = _specialist(predictor, plane, place)
    overrides = {
        "the pixel is not a number": not np.isfinite(grey[place]),
        "the image has two levels": predictor.white is not None,
        "the image is flat": predictor.featureless,
    }
    note = next((f"The neuron has no say: {reason}." for reason, holds in overrides.items() if holds), note)
    return Explanation(
        **vars(neuron), plane=grey, at=place, white=white, note=note, rgb=plane.rgb, look=_look(analysis)
    )
