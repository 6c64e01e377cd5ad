"""Training the `objects` network: its crops, and its loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from firstspike.calibration.first_look import OUTSIDE
from firstspike.neurons import objects, resampling
from firstspike.neurons.objects import CELL, WORKING_SIZE
from firstspike.neurons.resampling import pooled
from firstspike.pixels import frozen
from firstspike.shapes.sizes import distances
from firstspike.training.crops import Crop
from firstspike.training.damage import as_guessed, capture, few_photons
from firstspike.training.losses import Target, mask_loss
from firstspike.training.network import TorchNetwork, tensor, values_of
from firstspike.training.scenes.canvas import any_of, blur, maybe, spread, waves
from firstspike.training.scenes.scene import Scene
from firstspike.training.strangers import dots, specks_of, stranger, with_strangers

PLAN = "3x16 2x32 3x32 2x64 3x64 2x96 3x96 2x96 3x96 +1x96 3x64 +1x64 3x48 +1x32 3x32 +1x16 3x16 1x8"
_SMALL_PIECE = {True: 3, False: 1}  # working pixels, in a real crop and in a synthetic one
_LOSS_COST = 0.5
_SEAM_WEIGHT = 4.0  # of depth where two objects touch, which decides the count
_DEPTH_WEIGHT = 5.0
_AT_THE_RIM = 0.6  # of the crops of a scene that has one
_HINT, _HINT_CELLS = 0.1, 41  # a chance of outside that points to a rim, and the square in which it does
_RIM_WEIGHT = 2.5  # of all in that square
_STRANGER_WEIGHT = 2.5  # a clear rod and a scratch can look alike, and erasing is the worse mistake
_STRANGERS = {True: 0.33, False: 0.45}  # the chance of them in a real crop, and in a synthetic one
_OUTSHONE = 0.2  # of the bright crops that have more than 8 bits
_SHRINKS = 0.7  # the zoom below which a crop stands for a shrunk image
_SPECKLED = 0.3  # of the shrunk crops
_AS_IF_SHRUNK = 0.3  # of the synthetic crops, whose scenes seldom have large objects


@dataclass(frozen=True)
class Sample:
    stimulus: objects.Stimulus
    tone: np.ndarray
    target: Target
    depth: np.ndarray
    depth_weight: np.ndarray


def zoom_for(rng: Generator, scene: Scene) -> float:
    """Mostly to any size between two working scales, and now and then as far off as a wrong guess is."""
    if scene.size is None:
        return 1.0
    wanted = WORKING_SIZE * (spread(rng, 0.55, 1.7) if maybe(rng, 0.8) else spread(rng, 0.35, 5))
    if scene.size > 4 * WORKING_SIZE and not scene.real and maybe(rng, 0.5):
        wanted = spread(rng, 60, 600)  # a solid must stay even where a crop shows none of its edge
    return float(np.clip(wanted / scene.size, 1 / 20, 2.2 if maybe(rng, 0.8) else 1))


def _placement(rng: Generator, scene: Scene, side: int, zoom: float) -> np.ndarray:
    """The matrix of a crop that is turned, mirrored and a little squashed."""
    angle = rng.uniform(0, 7) if maybe(rng, 0.5) else rng.integers(4) * np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    squash = rng.lognormal(0, 0.1) if maybe(rng, 0.5) else 1
    linear = turn * (rng.choice([-1, 1]) * squash / zoom, 1 / squash / zoom)
    size = np.array(scene.image.shape[::-1])
    margin = np.minimum(0.35 * side / zoom, size / 2)
    tries = rng.uniform(margin, size - margin + 1e-6, (12 if maybe(rng, 0.85) else 1, 2))
    marked = [scene.labels[int(y), int(x)] > 0 for x, y in np.minimum(tries, size - 1)]
    middle = tries[np.argmax(marked)]
    if scene.maps is not None and len(scene.rim) and maybe(rng, _AT_THE_RIM):
        middle = rng.choice(scene.rim) * size
    return np.hstack([linear, (middle - linear @ (side / 2, side / 2))[:, None]])


def _colours(rng: Generator, chroma: np.ndarray | None, tone: np.ndarray) -> np.ndarray | None:
    """A colour image with its hue shifted or lost, or a grey one shown in a false colour."""
    if chroma is not None:
        mix = spread(rng, 0.6, 1.5) * np.eye(2) + rng.normal(0, 0.15, (2, 2))
        return (
            None
            if maybe(rng, 0.2)
            else cv2.transform(chroma, mix) + rng.normal(0, 0.05, 2).astype(np.float32)
        )
    if maybe(rng, 0.85):
        return None
    hue = np.array(
        [(7.8, -1), (-1, -1), (-1, 2.3), (0.4, -1), rng.normal(0, 0.4, 2)][rng.integers(5)], np.float32
    )
    return pooled(tone, CELL)[..., None] * hue + rng.normal(0, 0.15, 2).astype(np.float32)


def _field(rng: Generator, scene: Scene, crop: Crop) -> tuple[np.ndarray, np.ndarray]:
    """The first look's chance of lying outside the field per cell, and the weight of each pixel."""
    outside, weight = np.zeros((crop.side // CELL,) * 2, np.float32), np.ones((crop.side,) * 2, np.float32)
    if scene.known is not None:
        weight *= crop.of(scene.known.view(np.uint8), cv2.INTER_NEAREST)
    if scene.maps is not None:
        outside += crop.of(scene.maps, cell=CELL)[..., OUTSIDE] / np.float32(255)
    # Mostly its own map. If that were often imagined, the network would learn to ignore it.
    seen = maybe(rng, 0.85 if scene.maps is None else 0.6)
    guessed = crop.of(scene.seen_maps[..., OUTSIDE], cell=CELL) if seen else as_guessed(rng, outside, 14)
    # A rim that the first look missed is like any fibre. To teach that it goes would erase fibres too.
    hinted = cv2.dilate(guessed, np.ones((_HINT_CELLS,) * 2, np.uint8)) > _HINT
    return guessed, weight * resampling.enlarged(np.where(hinted, _RIM_WEIGHT, 1 - outside), CELL)


def _flared(rng: Generator, light: np.ndarray, labels: np.ndarray, gain: float) -> np.ndarray:
    """With some of its objects, or none, `gain` times as bright. The light may be coarser than its labels."""
    chosen = rng.random(int(labels.max()) + 1) < rng.uniform(-0.3, 1)
    cover = pooled((chosen[labels] & (labels > 0)).astype(np.float32), len(labels) // len(light))
    return np.asarray(light + (gain - 1) * blur(cover * light.clip(0), spread(rng, 0.4, 1)), np.float32)


@dataclass(frozen=True)
class _Camera:
    """How a crop is taken, and how it comes to the working size."""

    shrunk: bool  # in use, the rank neurons have fired before that, so an object can be a single pixel
    enlarged: bool  # with its noise
    counts_photons: bool
    deep: bool  # it has more than 8 bits

    @classmethod
    def of(cls, rng: Generator, scene: Scene, zoom: float, damage: bool) -> _Camera:
        photons = damage and scene.bright and maybe(rng, 0.22 if zoom > 1.4 else 0.11)
        shrunk = not photons and (
            zoom < _SHRINKS or (not scene.real and zoom < 1.4 and maybe(rng, _AS_IF_SHRUNK))
        )
        enlarged = damage and not shrunk and maybe(rng, 0.8 if zoom > 1.4 else 0.12)
        return cls(shrunk, enlarged, photons, shrunk or (not scene.real and maybe(rng, 0.5)))


def _damaged(
    rng: Generator, image: np.ndarray, labels: np.ndarray, scene: Scene, camera: _Camera
) -> tuple[np.ndarray, float, float]:
    """The crop out of focus, shaded and noisy, with the level and span that calibration might find."""
    (level, span), contrast, side = scene.levels, scene.contrast, len(labels)
    if maybe(rng, 0.12):
        image = blur(image, spread(rng, 0.5, 1.8))
    if maybe(rng, 0.25):
        image = level + (image - level) * np.exp(0.35 * waves(rng, spread(rng, 60, 200), side))
    if maybe(rng, 0.25):
        image += contrast * spread(rng, 0.05, 0.6) * waves(rng, spread(rng, 90, 300), side)
    faint = np.abs(image[labels > 0] - level) if labels.any() else np.array([contrast])
    dimmest = min(contrast, 1.5 * float(np.quantile(faint[:: faint.size // 200 + 1], 0.3)))
    deep, image = camera.deep or dimmest < 6, pooled(image, 2) if camera.enlarged else image
    if camera.counts_photons and labels.any():
        image = few_photons(rng, image, level, dimmest + 1e-3)
    else:
        least = dimmest if labels.any() else span / 3
        image = capture(rng, image, least, 0.06 if camera.shrunk else 0.2, deep, salt=not camera.shrunk)
    found, span = level + span * rng.normal(0, 0.04), span * spread(rng, 0.7, 1.4)
    if deep and scene.bright and maybe(rng, _OUTSHONE):
        gain = spread(rng, 3, 160)
        image, span = _flared(rng, image - level, labels, gain) + level, span * gain ** rng.uniform(0.6, 1)
    return image, found, span


def draw_sample(rng: Generator, scene: Scene, side: int, zoom: float, damage: bool = True) -> Sample:
    (level, span), sign, contrast = scene.levels, 1 if scene.bright else -1, scene.contrast
    # Where objects are hardly lighter or darker than their ground, the first look may pick either side.
    either_side = scene.real and scene.countable and contrast < 0.12 * span
    crop = Crop(_placement(rng, scene, side, zoom), side, scene.image.shape)
    camera, (guessed, known) = _Camera.of(rng, scene, zoom, damage), _field(rng, scene, crop)
    labels, source = crop.of(scene.labels, cv2.INTER_NEAREST), scene.level_for(zoom)
    image = crop.of(source.image, any_of(rng, [cv2.INTER_LINEAR, cv2.INTER_CUBIC])).astype(np.float32)
    doubt = resampling.enlarged(guessed, CELL)
    known *= 1 + doubt * (labels > 0)  # an object that the map would clear is the one most easily erased
    if scene.real and zoom < _SHRINKS and scene.maps is None:  # people label no debris, but it is to stay
        known[specks_of(sign * image) & (labels == 0)] = 0
    if damage:
        image, level, span = _damaged(rng, image, labels, scene, camera)
    if either_side and maybe(rng, 0.5):
        level, sign = float(np.quantile(image[::4, ::4], 0.5 + 0.35 * sign)), -sign
    elif damage:
        free = (doubt < _HINT) & (known > 0) & (labels == 0)
        shapes = stranger(rng) if maybe(rng, _STRANGERS[scene.real]) else []
        shapes += dots(rng, (0.3, 2), 50) if camera.shrunk and maybe(rng, _SPECKLED) else []
        image, labels = with_strangers(rng, image, labels, free, sign * contrast, shapes)
        known[free & (labels > 0)] *= _STRANGER_WEIGHT
    if camera.shrunk:
        tone = ((image - level) / (sign * span)).clip(-1, 3).astype(np.float32)
    else:
        tone = objects.fire_input(frozen(image.astype(np.float32)), level, sign * span)
    tone = objects.at_working_size(tone, 0.5 if camera.enlarged else 1)
    chroma = None if source.chroma is None else crop.of(source.chroma, cell=CELL) / np.float32(sign * span)
    chroma = chroma if scene.keeps_colour else _colours(rng, chroma, tone)
    seen = objects.stimulus(tone, chroma, guessed)
    return Sample(
        seen,
        tone,
        Target.of(labels, known, _SMALL_PIECE[scene.real], _LOSS_COST),
        *_depth(labels, known, scene),
    )


def _depth(labels: np.ndarray, known: np.ndarray, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The depth of each pixel, and how much it matters: most in small objects and where two touch."""
    distance, largest = distances(labels)
    inside = labels > 0
    depth = (distance / largest[labels]) ** np.float32(objects.DEPTH_POWER) * inside
    field = np.ones((5, 5), np.uint8)
    seam = cv2.dilate(labels, field) > cv2.erode(labels - np.uint16(1), field).astype(np.int32) + 1
    per_label = (WORKING_SIZE / 2 / largest).clip(0.4, 2)
    per_label[0] = 0.3
    weight = per_label[labels] * np.where(seam, np.float32(_SEAM_WEIGHT), np.float32(1))
    return depth, weight * known * np.float32(1 if scene.countable else 0.3)


def stimulus(samples: Sequence[Sample]) -> Tensor:
    return values_of([sample.stimulus.spikes for sample in samples])


def loss_of(network: TorchNetwork, samples: Sequence[Sample]) -> Tensor:
    out = network(stimulus(samples)).contiguous()
    excess = (out.abs() - 3.9).relu().square().mean()  # spikes carry values from -4 to 4
    mean, contrast = (
        tensor([getattr(one.stimulus, name) for one in samples]) for name in ("mean", "contrast")
    )
    coarse = torch.stack([out[:, 0], out[:, 1] / contrast, mean], 1)
    deadline, weight, ground = functional.interpolate(coarse, scale_factor=CELL, mode="bilinear").unbind(1)
    lead = objects.LEAD_SCALE * (deadline + weight * (tensor([one.tone for one in samples]) - ground))
    depth = objects.DEPTH_SCALE * functional.pixel_shuffle(out[:, 2:6], CELL)[:, 0]
    wanted, matters = tensor([one.depth for one in samples]), tensor([one.depth_weight for one in samples])
    missed = functional.binary_cross_entropy_with_logits(depth, wanted, matters)
    return mask_loss(lead, [one.target for one in samples]) + _DEPTH_WEIGHT * missed + excess
