"""Training the surround of `pages` and `document`: its crops, and its loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from firstspike.calibration.first_look import BOXES, OUTSIDE
from firstspike.calibration.levels import measure_levels
from firstspike.calibration.survey import survey
from firstspike.neurons import cells, centre, output, resampling
from firstspike.neurons.cells import CELL, PATCH
from firstspike.neurons.coding import REST_TICK, TICKS_PER_UNIT
from firstspike.neurons.context import CHROMA_CELL, Colour
from firstspike.neurons.network import Learned, add_context, colour_unit
from firstspike.training.crops import Crop
from firstspike.training.damage import as_guessed, capture, noise
from firstspike.training.losses import Target, distillation_loss, mask_loss
from firstspike.training.network import TorchNetwork, tensor, values_of
from firstspike.training.scenes.canvas import blur, maybe, spread, waves
from firstspike.training.scenes.pages import shadow, stains
from firstspike.training.scenes.scene import Scene

_SMALL_PIECE = 16  # pixels
_FOREGROUND_WEIGHT = 1.35  # erased content is worse than kept dirt
_BOX_WEIGHT = 1.5  # more, because a blotch in a thin bar has few pixels and is seen at once
_SPECK_COST = 20  # on a clean page a speck is seen at once, and it costs next to no F-measure
# What losing a whole stroke costs. Less on real pages, where the price is kept show-through.
_LOSS_COSTS = {True: 0.15, False: 0.6}


@dataclass(frozen=True)
class Sample:
    layers: np.ndarray
    features: np.ndarray
    bounds: np.ndarray
    colour: Colour | None
    target: Target


def _crop(rng: Generator, scene: Scene, side: int, zoom: float) -> Crop:
    """Mostly upright, and seldom mirrored, because mirrored writing is a sign of show-through."""
    angle = rng.choice(4, p=[0.7, 0.1, 0.1, 0.1]) * np.pi / 2 + rng.normal(0, 0.2) * (
        zoom != 1 and maybe(rng, 0.4)
    )
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * (-1 if maybe(rng, 0.12) else 1, 1) / zoom
    size = np.array(scene.image.shape[::-1])
    margin = np.minimum(side / zoom / 2, size / 2)
    middles = rng.uniform(margin / 2, size - margin / 2, (3, 2)).clip(margin, size - margin).astype(int)
    inked = [scene.labels[max(y - 40, 0) : y + 40, max(x - 40, 0) : x + 40].any() for x, y in middles]
    middle = middles[np.argmax(inked) * maybe(rng, 0.6)]
    return Crop(
        np.hstack([linear, np.rint(middle - linear @ (side / 2, side / 2))[:, None]]), side, scene.image.shape
    )


def _age(rng: Generator, image: np.ndarray, ink: np.ndarray, scene: Scene) -> np.ndarray:
    """Fading, stains, shadows and the writing on the back."""
    size = len(image)
    if scene.real and scene.maps is None and maybe(rng, 0.15):  # synthetic pages come faded already
        bare = (blur(ink, 1.5) < 0.1).astype(np.float32) + 1e-3
        paper = blur(image * bare, 12) / blur(bare, 12)
        image = paper + (image - paper) * np.clip(0.7 + 0.3 * waves(rng, spread(rng, 40, 250), size), 0.25, 1)
    if scene.real and maybe(rng, 0.12):
        back = _crop(rng, scene, size, 1).of(scene.labels)[:, ::-1].astype(np.float32)
        sigma = spread(rng, 1.2, 3.5)
        image = image - blur(back, sigma) * scene.contrast * rng.uniform(0.1, min(0.5, 0.22 * sigma))
    if scene.maps is None and maybe(rng, 0.12):
        image = image * stains(rng, size) ** min(1, scene.contrast / 90)
    return image * shadow(rng, size) ** rng.choice([1, 1, 0.3]).item() if maybe(rng, 0.18) else image


def _chroma(rng: Generator, chroma: np.ndarray, contrast: float) -> np.ndarray:
    """Another camera's colours, with their noise and blur."""
    chroma = cv2.transform(chroma, spread(rng, 0.7, 1.3) * np.eye(2) + rng.normal(0, 0.1, (2, 2)))
    grain = cv2.merge([noise(rng, chroma.shape[:2]) for _ in range(2)]) * np.float32(
        contrast * spread(rng, 0.003, 0.2)
    )
    return blur(chroma + grain, spread(rng, 0.3, 1))


def _speck_costs(truth: np.ndarray) -> np.ndarray:
    """From 3 to 12 pixels off an edge, a cell's gains still hear the edge, and its range no longer does."""
    near, far = (
        cv2.morphologyEx(truth.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
        for side in (5, 25)
    )
    return np.where(far > near, np.float32(_SPECK_COST), np.float32(1))


def draw_sample(rng: Generator, scene: Scene, side: int, zoom: float, damage: bool = True) -> Sample:
    crop, source, sign = _crop(rng, scene, side, zoom), scene.level_for(zoom), 1 if scene.bright else -1
    image = crop.of(source.image, cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_LINEAR).astype(np.float32)
    ink = crop.of((scene.labels > 0).view(np.uint8) * np.uint8(255)) / np.float32(255)
    truth, exposure, contrast = ink >= 0.499, 1.0, scene.contrast
    weight = np.where(truth, np.float32(_FOREGROUND_WEIGHT), np.float32(1))
    if scene.known is not None:
        weight *= crop.of(scene.known.view(np.uint8), cv2.INTER_NEAREST)
    if scene.crisp:
        weight *= _speck_costs(truth)
    elif damage:
        if scene.maps is None and maybe(rng, 0.06):  # a short exposure leaves few grey levels
            exposure = min(1, spread(rng, 12, 50) / (contrast + 1))
        image = _age(rng, image, ink, scene) if scene.kind == "page" else image
        # Heavy noise would drown a sheet's pale inks, and a truth that cannot be seen teaches invention.
        pale = not scene.real and scene.maps is not None
        contrast = min(contrast / 2, 35) if pale else contrast
        image = capture(rng, image * exposure, contrast * exposure, 0.08 if pale else 0.33)
    maps = np.zeros((side // PATCH, side // PATCH, 3), np.float32)
    if scene.maps is not None:
        maps += crop.of(scene.maps, cell=PATCH) / np.float32(255)
        weight *= 1 + _BOX_WEIGHT * resampling.enlarged(np.ascontiguousarray(maps[..., BOXES]), PATCH)
    inside = cv2.resize(maps[..., OUTSIDE], None, fx=PATCH // CELL, fy=PATCH // CELL) < 0.5
    level, span = measure_levels(survey(image, 0, 255), scene.bright, inside if inside.mean() > 0.2 else None)
    # In use, the levels come from the whole image, which may hold stronger ink and cleaner paper.
    if maps.any():
        level, span = scene.levels[0] * exposure, scene.levels[1] * exposure
    if maybe(rng, 0.7 if truth.any() or not scene.labels.any() else 0.9):
        span = max(span * spread(rng, 0.85, 1.25), scene.levels[1] * exposure * spread(rng, 0.7, 1.4))
        level -= sign * span * rng.normal(0.02, 0.06)
    span *= sign * (spread(rng, 1, 3.5) if maybe(rng, 0.04) else 1)

    if not scene.real and scene.kind == "page" and maybe(rng, 0.3):  # from afar, a tint looks like a box
        ground = cv2.dilate(image, np.ones((PATCH, PATCH), np.uint8))[
            PATCH // 2 :: PATCH, PATCH // 2 :: PATCH
        ]
        maps[..., BOXES] = np.maximum(maps[..., BOXES], (ground < 0.85 * level) * (maps.max(2) == 0) * 0.9)

    layers = centre.empty_layers(side, side)
    centre.fire_centre(image, 0, level, span, layers)
    pools = np.empty((side // CELL, cells.POOLS, side // CELL), np.uint16)
    cells.pool(layers, pools)
    (features, bounds), chroma = cells.features_of(pools), None
    if source.chroma is not None and (scene.keeps_colour or maybe(rng, 0.5 if scene.real else 0.97)):
        chroma = _chroma(rng, crop.of(source.chroma, cell=CHROMA_CELL), contrast) * np.float32(
            exposure / span
        )
    if maybe(rng, 0.55):
        guessed = crop.of(scene.seen_maps, cell=PATCH)
    else:
        guessed = cv2.merge([as_guessed(rng, one, 5) for one in cv2.split(maps)])
    colour = add_context(features, chroma, guessed)
    pieces = cv2.connectedComponents(truth.view(np.uint8))[1]
    return Sample(
        layers, features, bounds, colour, Target.of(pieces, weight, _SMALL_PIECE, _LOSS_COSTS[scene.real])
    )


class _OutputNeurons(torch.autograd.Function):
    """From the surround's gains to each pixel's log odds, through the kernels that run in use."""

    @staticmethod
    def forward(context: Any, surround: Tensor, samples: Sequence[Sample]) -> Tensor:
        limit = REST_TICK / TICKS_PER_UNIT
        floors = np.maximum(output.GAIN_FLOORS / output.GAIN_SCALES, -limit)[:, None]
        values = surround.contiguous().numpy(force=True)
        context.samples, context.low, context.high = samples, values < floors, values > limit
        gains = values.clip(floors, limit) * output.GAIN_SCALES[:, None]
        lead = np.empty((len(samples), *samples[0].target.truth.shape), np.float32)
        for sample, own, out in zip(samples, gains, lead, strict=True):
            output.control_gains(own, sample.bounds)
            output.fire_output(sample.layers, own, 0, out)
        return tensor(lead)

    @staticmethod
    def backward(context: Any, *errors: Tensor) -> tuple[Tensor, None]:
        slopes = np.zeros(context.low.shape, np.float32)
        per_crop = errors[0].contiguous().numpy(force=True)
        for sample, error, slope in zip(context.samples, per_crop, slopes, strict=True):
            output.weigh_inputs(sample.layers, error, slope)
            high, low = sample.bounds.astype(np.float32).transpose(1, 0, 2)
            slope[:, 1] -= slope[:, 0] * (high + low) / 2
            slope[:, 1:] /= (high - low + cells.RANGE_FLOOR)[:, None]
        slopes *= output.GAIN_SCALES[:, None]
        # A clipped gain still learns, but only towards its range.
        slopes *= ~((context.low & (slopes > 0)) | (context.high & (slopes < 0)))
        return tensor(slopes), None


def stimulus(samples: Sequence[Sample]) -> Tensor:
    return values_of([sample.features for sample in samples])


def _enlarged(plane: Tensor, factor: int) -> Tensor:
    return functional.interpolate(plane[None, None], scale_factor=factor, mode="bilinear")[0, 0]


def leads_of(network: Callable[[Tensor], Tensor], samples: Sequence[Sample]) -> Tensor:
    """Each pixel's log odds of ink."""
    # From patches of 2 x 2 cells to (crop, cell row, gain, cell column).
    gains = (
        network(stimulus(samples)).unflatten(1, (2, 2, -1)).permute(0, 4, 1, 3, 5, 2).flatten(4).flatten(1, 2)
    )
    leads = list(_OutputNeurons.apply(gains[:, :, : output.GAINS], samples).unbind())
    for index, (sample, gain) in enumerate(zip(samples, gains[:, :, -1].clamp(-4, 4).unbind(), strict=True)):
        if sample.colour is not None:
            weight = _enlarged(gain * tensor(colour_unit(sample.colour, sample.bounds)), CELL // CHROMA_CELL)
            leads[index] = leads[index] + _enlarged(weight * tensor(sample.colour.distance), CHROMA_CELL)
    return torch.stack(leads)


def _taught(teacher: Learned, samples: Sequence[Sample]) -> Tensor:
    """A teacher's leads. It fires in whole ticks, which is several times as fast as in PyTorch."""
    said = values_of(teacher(np.stack([sample.features for sample in samples])))
    return leads_of(lambda _: said, samples)


def loss_of(network: TorchNetwork, teachers: Sequence[Learned], samples: Sequence[Sample]) -> Tensor:
    """With `teachers`, it also learns how sure they are of each pixel that they have right."""
    leads, targets = leads_of(network, samples), [sample.target for sample in samples]
    loss = mask_loss(leads, targets)
    if teachers:
        taught = torch.stack([_taught(teacher, samples) for teacher in teachers]).mean(0)
        loss += distillation_loss(leads, taught, targets)
    return loss
