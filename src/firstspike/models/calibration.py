"""Calibrating an `Adaptive`: the first look settles the kind, side and size, then the range is measured."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from firstspike.calibration.first_look import OUTSIDE, FirstLook, Maps
from firstspike.calibration.levels import measure_levels, quantiles
from firstspike.calibration.miniature import Miniature, Samples, sample
from firstspike.calibration.summary import Summary
from firstspike.calibration.survey import Survey, joined, some
from firstspike.engine.blocks import Block, Passes, is_large
from firstspike.models import deadlines
from firstspike.models.gauging import gauged
from firstspike.models.predictor import AdaptivePredictor
from firstspike.models.risk import Hesitation
from firstspike.models.specialists import Objects, Pictures
from firstspike.models.weights import load
from firstspike.neurons.look import Impression

if TYPE_CHECKING:
    from firstspike.models.adaptive import Adaptive

_LEAST_STEP = 0.25  # of the calibrated span; two levels that are closer are noise, and no mask
_TONE_SAY = 2.0  # log odds of a side, which is more than the first look reads into bare noise
_LARGEST = 1e307  # two such still have a finite sum
_STRETCH = (0.002, 0.998)  # the quantiles of a picture that become black and white


def _choose(model: Adaptive, seen: Impression, dark_ground: bool) -> tuple[Adaptive, Hesitation]:
    """The model with its kind, side and size. The emptier an image looks, the more its tone says."""
    chances = dict(seen.chances)
    empty = chances.pop("empty")
    brightness = seen.brightness + empty * (_TONE_SAY if dark_ground else -_TONE_SAY)
    chances["objects" if dark_ground or brightness > 0 else "page"] += empty
    kind = model.kind if model.kind != "auto" else None
    kind = kind or (None if model.weights == "general" else model.specialist("page").kind)
    guess = max(model.kinds, key=chances.__getitem__)
    side = model.foreground if model.foreground != "auto" else "bright" if brightness > 0 else "dark"
    size = model.size or {"page": seen.stroke, "objects": seen.diameter}.get(kind or guess)
    hesitation = Hesitation(
        0.0 if kind else 1 - chances[guess] / (sum(chances[one] for one in model.kinds) + 1e-12),
        0.0 if model.foreground != "auto" else 1 / (1 + math.exp(min(abs(brightness), 50))),
        empty,
    )
    return replace(model, kind=kind or guess, foreground=side, size=size), hesitation


def _tones(cells: Survey, inside: np.ndarray | None) -> np.ndarray:
    tones = some(cells.mean)
    return tones if inside is None or not some(inside).any() else tones[some(inside)]


def _bounded(level: float, span: float, bright: bool) -> tuple[float, float]:
    level = min(max(level, -_LARGEST), _LARGEST)
    span = min(max(span, math.ulp(level)), _LARGEST)
    return (level, level + span) if bright else (level - span, level)


def _stretch(cells: Survey, tones: np.ndarray) -> tuple[float, float]:
    low, high = quantiles(tones, *_STRETCH)
    return _bounded(cells.value(low), max(high - low, 1) * cells.step, bright=True)


def _pictures(cells: Survey, tones: np.ndarray, ends: tuple[float, float], model: Adaptive) -> Pictures:
    """The published network with Otsu's deadline."""
    first, last = ends[::-1] if model.foreground == "bright" else ends
    shares = ((cells.value(tones) / 2 - first / 2) / (last / 2 - first / 2)).clip(0, 1)
    counts = np.bincount(np.rint(shares * deadlines.BINS).astype(int))
    cut = deadlines.pick("otsu", counts, 0)
    # Any cut in an empty gap between the tones is as good to Otsu, and its middle is the safest.
    return Pictures(
        first, last, (cut + shares.min(where=shares > cut + 1e-3, initial=1)) / 2, model.sensitivity
    )


def _pictures_on_page(cells: Survey, tones: np.ndarray, model: Adaptive) -> Pictures:
    """Its deadline is midway between ink and paper. Otsu's would part the paper from all that is printed."""
    low, high = _stretch(cells, tones)
    if model.foreground == "bright":
        return Pictures(max(high, _stretch(cells, some(cells.high))[1]), low, 0.5, model.sensitivity)
    return Pictures(min(low, _stretch(cells, some(cells.low))[0]), high, 0.5, model.sensitivity)


def _calibrate(model: Adaptive, planes: Sequence[Summary], shape: Sequence[int]) -> AdaptivePredictor:
    planes = [one for one in planes if one.lost is None or not one.lost.all()] or planes[:1]
    weights, plane = load("look"), planes[0]
    look = FirstLook(planes, weights.network("views"), weights.network("miniature"))
    seen = look.impression()
    seen = seen._replace(stroke=min(seen.stroke, *shape), diameter=min(seen.diameter, *shape))
    if all(one.featureless for one in planes):
        seen = seen._replace(chances=dict.fromkeys(seen.chances, 0.0) | {"empty": 1.0})
    blank_side = "bright" if plane.looks_dark() else "dark"
    fixed, hesitation = _choose(model, seen, blank_side == "bright")
    bright, cells = fixed.foreground == "bright", plane.cells
    chances = look.chances(bright)
    insides = [one.inside(own[..., OUTSIDE]) for one, own in zip(planes, chances, strict=True)]
    inside = insides[0]
    if len(planes) > 1:
        cells = joined([one.cells for one in planes])
        inside = np.vstack([np.ones(plane.cells.mean.shape, bool) if one is None else one for one in insides])
    tones, as_picture = _tones(cells, inside), fixed.kind == "picture" and model.weights == "general"
    measured = (
        _stretch(cells, tones) if as_picture else _bounded(*measure_levels(cells, bright, inside), bright)
    )
    low, high = model.in_range or measured
    misfit = not as_picture and abs(measured[not bright] - (low, high)[not bright]) > (high - low) / 2
    two_level = plane.two_level and not misfit and plane.high - plane.low > _LEAST_STEP * (high - low)
    predictor = AdaptivePredictor(
        replace(fixed, in_range=(low, high)),
        replace(model, foreground=blank_side if model.foreground == "auto" else model.foreground),
        Maps(chances[0], shape),
        _pictures(cells, tones, (low, high), fixed) if as_picture else _pictures_on_page(cells, tones, fixed),
        hesitation._replace(misfit=misfit),
        plane.high if two_level else None,
        plane.featureless,
    )
    if model.size is None and isinstance(specialist := predictor.specialist, Objects):
        first = look.voters[0]
        size = gauged(replace(specialist, maps=Maps(chances[first], shape)), planes[first])
        predictor = replace(predictor, fixed=replace(predictor.fixed, size=size))
    return predictor


def _on_plane(model: Adaptive, window: np.ndarray, block: Block) -> AdaptivePredictor:
    return _calibrate(model, [block.once(Summary, window)], block.shape)


def _on_stack(model: Adaptive, shape: Sequence[int], planes: list[tuple[int, Summary]]) -> AdaptivePredictor:
    return _calibrate(model, [plane for _, plane in sorted(planes, key=itemgetter(0))], shape)


def _on_miniature(model: Adaptive, shape: tuple[int, int, int], samples: Samples) -> AdaptivePredictor:
    return _calibrate(model, [Miniature(samples, shape)], shape[1:])


def _numbered(window: np.ndarray, block: Block) -> list[tuple[int, Summary]]:
    return [(block.plane, Summary(window))]


def calibrate(model: Adaptive, image: Passes) -> Any:
    if is_large(image.shape):
        return image.then(partial(_on_miniature, model, image.shape), sample(image))
    if image.shape[0] == 1:
        return image.fold(partial(_on_plane, model), itemgetter(0), 0)
    planes = image.fold(_numbered, lambda parts: [*chain(*parts)], 0)
    return image.then(partial(_on_stack, model, image.shape[1:]), planes)
