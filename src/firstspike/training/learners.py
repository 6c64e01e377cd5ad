"""Going on from given weights on a user's images, with one learner for each kind of specialist."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch

from firstspike.api import Adaptive, analyze
from firstspike.calibration.summary import around
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.models.weights import Weights
from firstspike.neurons import referee
from firstspike.neurons.cells import GREY_INPUTS, PATCH
from firstspike.neurons.coding import REST_TICK
from firstspike.neurons.context import MAP_INPUTS
from firstspike.neurons.wiring import Layer
from firstspike.objects.splitting import raw_labels
from firstspike.pixels import Planes
from firstspike.training import objects, pages, refereeing
from firstspike.training.labelled import MOST_OBJECTS, Labelled
from firstspike.training.losses import mask_loss
from firstspike.training.mixtures import ObjectsMixture, PagesMixture
from firstspike.training.network import TorchNetwork, from_spiking, to_spiking
from firstspike.training.optimizer import Optimizer
from firstspike.training.pool import Collections
from firstspike.training.scenes.canvas import any_of, maybe, spread
from firstspike.training.scenes.scene import Scene
from firstspike.training.scenes.sources import Sources

_PEAK_RATE = 0.001  # a sixth of that from scratch, which adapts without forgetting
_REFEREE_RATE = 0.005  # about as from scratch: it is small, and the start may have none
_SYNTHETIC = 0.2  # of the crops, so that blanks, solids and pale lines are not forgotten
_DAMAGED = 0.4  # of the user's crops; the rest are only turned, because the next images will look like these
_WINDOW_BATCHES = 8


def _eight_bit(plane: np.ndarray, in_range: tuple[float, float], bright: bool) -> np.ndarray:
    """A deeper image's range as 8-bit greys, with room on both sides."""
    if plane.dtype == np.uint8:
        return plane
    low, high = in_range
    scaled = (plane - np.float64(low)) * (130 / (high - low)) + (30 if bright else 95)
    return np.asarray(np.nan_to_num(scaled, nan=30 if bright else 225).clip(0, 255), np.float32)


def _numbered(one: Labelled, model: Adaptive) -> np.ndarray:
    """A painted mask does not say where objects touch, so it is parted where the start would part it."""
    if one.objects is not None:
        return one.objects
    labels = raw_labels(one.truth, analyze(one.plane, model).depth, (1, 1), split=True)
    return np.where(labels > 0, labels % MOST_OBJECTS + 1, 0)


class OwnImage:
    """One of the user's images as a scene, with the maps and the working scale that it gets in use."""

    def __init__(self, one: Labelled, start: Adaptive) -> None:
        bright = start.foreground == "bright" if one.bright is None else one.bright
        model, weights = replace(start, foreground="bright" if bright else "dark"), start.specialist("page")
        predictor = model.calibrate(Stack.of(Planes(one.plane), Executor(1)))
        pixels = _eight_bit(
            one.plane if "colour" in weights.input else one.grey, predictor.fixed.in_range, bright
        )
        counted = weights.kind == "objects"
        kind = "page" if not (counted or bright) else "objects"  # only a page is stained and faded
        maps = cv2.resize((predictor.maps.chances * 255).astype(np.uint8), one.truth.shape[::-1]) > 127
        whole, self.scale, self.maps = one.known.all(), predictor.specialist.scale, predictor.maps
        self.places = None if whole else np.flatnonzero(one.known)
        self.scene = replace(
            Scene.of(pixels, _numbered(one, model) if counted else one.truth, bright, kind),
            known=None if whole else one.known,
            maps=maps * np.uint8(255) if maps.any() else None,
            countable=one.objects is not None,
            real=True,
            keeps_colour=True,
            given_maps=self.maps.chances,
        )

    def part(self, rng: np.random.Generator, side: int) -> Scene:
        """The scene, cut to around a labelled pixel if only a part of it is labelled."""
        if self.places is None:
            return self.scene
        shape = self.scene.labels.shape
        middle = np.unravel_index(rng.choice(self.places), shape)
        near = around([int(at) for at in middle], int(1.5 * side * self.scale), shape)
        planes = {name: getattr(self.scene, name) for name in ("image", "labels", "known", "chroma", "maps")}
        parts = {name: one[near] for name, one in planes.items() if one is not None}
        return replace(self.scene, given_maps=self.maps.over(near, PATCH), **parts)


class Learner[Sample](ABC):
    def __init__(self, labelled: Sequence[Labelled], start: Adaptive, seed: int) -> None:
        self.origin: Weights = start.specialist("page")
        self.images, self.rng = [OwnImage(one, start) for one in labelled], np.random.default_rng(seed)

    @abstractmethod
    def sample(self, own: OwnImage | None) -> Sample:
        """A crop of one of the user's images, or of a synthetic scene."""

    @abstractmethod
    def step(self, pace: float) -> None:
        """Learn from one batch, at this share of the peak rate."""

    @abstractmethod
    def networks(self) -> dict[str, tuple[Layer, ...]]:
        """What has been learnt, rounded to spike times."""

    def batch(self, count: int) -> list[Sample]:
        rng = self.rng
        return [
            self.sample(None if maybe(rng, _SYNTHETIC) else any_of(rng, self.images)) for _ in range(count)
        ]


class PagesLearner(Learner[pages.Sample]):
    _CROPS, _SIDE = 10, 256

    def __init__(self, labelled: Sequence[Labelled], start: Adaptive, seed: int) -> None:
        super().__init__(labelled, start, seed)
        networks, self.synthetic = self.origin.networks, PagesMixture(Collections([]), Sources(), plain=True)
        self.surround = from_spiking(networks["surround"])
        self.referee = (
            from_spiking(networks["referee"])
            if "referee" in networks
            else TorchNetwork(refereeing.PLAN, referee.INPUTS)
        )
        self.optimizers = [Optimizer(one) for one in (self.surround, self.referee)]

    def sample(self, own: OwnImage | None) -> pages.Sample:
        rng, side = self.rng, self._SIDE
        if own is None:
            sample = self.synthetic.sample(rng, side)
        else:
            zoom = (1 if maybe(rng, 0.6) else spread(rng, 0.75, 1.33)) / any_of(rng, [1, own.scale])
            sample = pages.draw_sample(rng, own.part(rng, side), side, zoom, maybe(rng, _DAMAGED))
        # The weights keep their input, so what that lacks stays at rest, as it will in use.
        if "maps" not in self.origin.input:
            sample.features[..., -MAP_INPUTS:] = REST_TICK
        if "colour" not in self.origin.input:
            sample.features[..., GREY_INPUTS:-MAP_INPUTS] = REST_TICK
            sample = replace(sample, colour=None)
        return sample

    def step(self, pace: float) -> None:
        samples = self.batch(self._CROPS)
        leads = pages.leads_of(self.surround, samples)
        calls = refereeing.close_calls(self.rng, leads, samples)
        self.optimizers[0].step(mask_loss(leads, [one.target for one in samples]), _PEAK_RATE * pace)
        self.optimizers[1].step(refereeing.loss_of(self.referee, calls), _REFEREE_RATE * pace)

    @torch.no_grad()
    def networks(self) -> dict[str, tuple[Layer, ...]]:
        batches = [self.batch(self._CROPS) for _ in range(_WINDOW_BATCHES)]
        calls = (refereeing.close_calls(self.rng, pages.leads_of(self.surround, one), one) for one in batches)
        return {
            "surround": to_spiking(self.surround, map(pages.stimulus, batches)),
            "referee": to_spiking(self.referee, (spikes for spikes, *_ in calls)),
        }


class ObjectsLearner(Learner[objects.Sample]):
    _CROPS, _SIDE = 10, 128

    def __init__(self, labelled: Sequence[Labelled], start: Adaptive, seed: int) -> None:
        super().__init__(labelled, start, seed)
        self.synthetic = ObjectsMixture(Collections([]), Sources()).pool
        self.network = from_spiking(self.origin.networks["objects"])
        self.optimizer = Optimizer(self.network)

    def sample(self, own: OwnImage | None) -> objects.Sample:
        rng, side = self.rng, self._SIDE
        if own is None:
            scene = self.synthetic.pick(rng)
            return objects.draw_sample(rng, scene, side, objects.zoom_for(rng, scene))
        # The first look may give the next image the scale above or below.
        zoom = (spread(rng, 0.8, 1.25) if maybe(rng, 0.7) else spread(rng, 0.5, 2)) / own.scale
        sample = objects.draw_sample(rng, own.part(rng, side), side, zoom, maybe(rng, _DAMAGED))
        if own.places is not None and not own.scene.countable:  # the edge of a scribble is no object's edge
            sample.depth_weight[:] = 0
        return sample

    def step(self, pace: float) -> None:
        self.optimizer.step(objects.loss_of(self.network, self.batch(self._CROPS)), _PEAK_RATE * pace)

    def networks(self) -> dict[str, tuple[Layer, ...]]:
        batches = (objects.stimulus(self.batch(self._CROPS)) for _ in range(_WINDOW_BATCHES))
        return {"objects": to_spiking(self.network, batches)}
