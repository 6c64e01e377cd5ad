"""Calibrating the adaptive network: rules pick a side, a range and a border, and a trial firing checks them.

`model` is always an `Adaptive`.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from firstspike.calibration.coarse_border import CoarseBorder
from firstspike.calibration.levels import measure_levels
from firstspike.calibration.miniature import Miniature, Samples, sample
from firstspike.calibration.polarity import Moments, choose_side, skews
from firstspike.calibration.summary import Summary
from firstspike.calibration.survey import Survey, joined
from firstspike.engine.blocks import Block, Passes, is_large
from firstspike.models.doubts import NOTHING, Tally, total
from firstspike.models.firing import Network
from firstspike.models.predictor import AdaptivePredictor, Fired
from firstspike.models.weights import load

_LEAST_STEP = 0.25  # of the calibrated span; two levels that are closer are noise, and no mask
_LARGEST = 1e307  # two such still have a finite sum

# Fires a network within a border. Gives the tally, its number of pixels, and any result to reuse.
Trial = Callable[[Network, np.ndarray | None], tuple[Tally, int, Fired | None]]


def fix(
    model: Any, cells: Survey, inside: Callable[[bool], np.ndarray | None], detail: Moments | None = None
) -> tuple[Any, float | None]:
    """The model with nothing left to measure, and the vote for a bright foreground if one was taken."""
    vote, bright = None, model.foreground == "bright"
    if model.foreground == "auto":
        vote, bright = choose_side(skews(cells, detail), load(model.weights).votes)
    side = "bright" if bright else "dark"
    if model.in_range is not None:
        return replace(model, foreground=side), vote
    level, span = measure_levels(cells, bright, inside(bright))
    level = min(max(level, -_LARGEST), _LARGEST)
    span = min(max(span, math.ulp(level)), _LARGEST)
    measured = (level, level + span) if bright else (level - span, level)
    return replace(model, foreground=side, in_range=measured), vote


def _try(model: Any, plane: Summary, trial: Trial) -> AdaptivePredictor:
    fixed, vote = fix(model, plane.cells, plane.inside, plane.detail)
    network, bright = Network.of(fixed), fixed.foreground == "bright"
    misfit = model.in_range is not None and (
        abs(measure_levels(plane.cells, bright, plane.inside(bright))[0] - network.level)
        > abs(network.span) / 2
    )
    predictor = partial(
        AdaptivePredictor, fixed, replace(fixed, in_range=model.in_range), vote=vote, misfit=misfit
    )
    if plane.two_level and not misfit and plane.high - plane.low > _LEAST_STEP * abs(network.span):
        return predictor(white=plane.high)
    border = plane.border(bright)
    tally, pixels, fired = (NOTHING, 0, None) if plane.featureless else trial(network, border)
    if not tally.is_blank(pixels):
        return predictor(border=border, trial=fired)
    if bright and border is not None:
        plane.keep_border(bright)  # on a dark ground, what looked like a border was the only object
        return _try(model, plane, trial)
    if vote is not None and bright != plane.looks_dark():
        # The vote means little on a nearly empty picture, so its brightness picks the side to try.
        return _try(replace(model, foreground="dark" if bright else "bright"), plane, trial)
    dots = plane.has_dots(bright)
    return predictor(border=border, trial=fired, featureless=plane.featureless, seems_blank=True, dots=dots)


def _on_plane(model: Any, window: np.ndarray, block: Block) -> AdaptivePredictor:
    plane = block.once(Summary, window)

    def trial(network: Network, border: np.ndarray | None) -> tuple[Tally, int, Fired]:
        fired = network.fire(plane, border, network.tiles(block.shape, block.workers), block.workers)
        return fired[2], plane.pixels.size, fired

    return _try(model, plane, trial)


def _on_stack(model: Any, planes: list[tuple[np.ndarray, Block]]) -> AdaptivePredictor:
    planes = sorted(planes, key=lambda pair: pair[1].plane)
    seen = [
        one for one in (Summary(window) for window, _ in planes) if one.lost is None or not one.lost.all()
    ]

    def inside(bright: bool) -> np.ndarray:
        parts = ((one.inside(bright), one.cells.mean.shape) for one in seen)
        return np.vstack([np.ones(shape, bool) if part is None else part for part, shape in parts])

    if seen:
        fixed, _ = fix(model, joined([one.cells for one in seen]), inside)
        if not all(_on_plane(fixed, *plane).seems_blank for plane in planes):
            return AdaptivePredictor(fixed, fixed)
    return _on_plane(model, *planes[0])


def _on_miniature(model: Any, shape: tuple[int, int, int], samples: Samples) -> AdaptivePredictor:
    miniature = Miniature(samples, shape)

    def coarse_border(border: np.ndarray | None, bright: bool) -> CoarseBorder | None:
        """The planes of a stack find their own borders later."""
        if border is None or shape[0] > 1:
            return None
        return CoarseBorder.of(border, miniature.cells, miniature.spacing, bright)

    def trial(network: Network, border: np.ndarray | None) -> tuple[Tally, int, None]:
        tallies, probes = [NOTHING], miniature.probes(network.span > 0)
        coarse = coarse_border(border, network.span > 0)
        for probe in probes:
            piece = Summary(probe.pixels)
            cleared = coarse.within(piece, probe.region) if coarse else None
            tallies.append(network.fire(piece, cleared, network.tiles(probe.pixels.shape, 1), 1)[2])
        return total(tallies), sum(probe.pixels.size for probe in probes), None

    predictor = _try(model, miniature, trial)
    return replace(predictor, coarse=coarse_border(predictor.border, predictor.bright))


def _listed(window: np.ndarray, block: Block) -> list[tuple[np.ndarray, Block]]:
    return [(window, block)]


def calibrate(model: Any, image: Passes) -> Any:
    if is_large(image.shape):
        return image.then(partial(_on_miniature, model, image.shape), sample(image))
    if image.shape[0] == 1:
        return image.fold(partial(_on_plane, model), itemgetter(0), 0)
    return image.then(partial(_on_stack, model), image.fold(_listed, lambda parts: [*chain(*parts)], 0))
