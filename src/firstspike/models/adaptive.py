"""The default network: fixed centre neurons under a learned surround."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from firstspike.calibration.coarse_border import CoarseBorder
from firstspike.calibration.levels import measure_levels
from firstspike.calibration.miniature import Miniature, Sketch, sketch
from firstspike.calibration.polarity import Moments, choose_side, skews
from firstspike.calibration.summary import Summary
from firstspike.calibration.survey import Survey, joined
from firstspike.engine.blocks import Block, Passes, Stack, is_large
from firstspike.engine.protocol import Decision
from firstspike.errors import InputError
from firstspike.models import weights as weights_file
from firstspike.models.doubts import Tally, total
from firstspike.models.firing import Network
from firstspike.models.ruling import NOTHING, Ruling
from firstspike.models.settings import grey_range, number, one_of
from firstspike.neurons import wiring

_FULL_SENSITIVITY = 4.0  # log odds: at 1, a chance of 2% counts as foreground
_LEAST_STEP = 0.25  # of the calibrated span; two levels that are closer are noise, and no mask
_LARGEST = 1e307  # two such still have a finite sum

# Fires a network within a border, and gives the tally and how many neurons that was.
Trial = Callable[[Network, np.ndarray | None], tuple[Tally, int]]


@dataclass(frozen=True)
class Adaptive:
    """A network whose deadline, and the weights of whose output neurons, are set by a learned surround.

    Attributes:
        weights: The name of shipped weights, or the path of a weights file.
        foreground: "dark", "bright", or "auto": the side that the weights record, or else found per plane.
        sensitivity: From -1 to 1. It shifts the deadline, so a higher value never removes foreground.
        in_range: The pixel values of the background and of strong foreground, the lower first.
            `calibrate` sets it. By default it is measured per plane.
    """

    weights: str | Path = "general"
    foreground: str = "auto"
    sensitivity: float = 0.0
    in_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, str | os.PathLike):
            raise InputError(f"weights must be a name or a path, not {self.weights!r}")
        one_of("foreground", self.foreground, ("auto", "dark", "bright"))
        if abs(number("sensitivity", self.sensitivity)) > 1:
            raise InputError(f"sensitivity must be from -1 to 1, not {self.sensitivity!r}")
        object.__setattr__(self, "in_range", grey_range(self.in_range))
        recorded = weights_file.load(self.weights).foreground
        if self.foreground == "auto":
            object.__setattr__(self, "foreground", recorded)

    @property
    def weights_version(self) -> str:
        return weights_file.load(self.weights).version

    def _fix(
        self, cells: Survey, inside: Callable[[bool], np.ndarray | None], detail: Moments | None = None
    ) -> tuple["Adaptive", float | None]:
        """This model with nothing left to measure, and the vote for a bright foreground if one was taken."""
        vote, bright = None, self.foreground == "bright"
        if self.foreground == "auto":
            vote, bright = choose_side(skews(cells, detail), weights_file.load(self.weights).votes)
        side = "bright" if bright else "dark"
        if self.in_range is not None:
            return replace(self, foreground=side), vote
        level, span = measure_levels(cells, bright, inside(bright))
        level = min(max(level, -_LARGEST), _LARGEST)
        span = min(max(span, math.ulp(level)), _LARGEST)
        measured = (level, level + span) if bright else (level - span, level)
        return replace(self, foreground=side, in_range=measured), vote

    @property
    def _halo(self) -> int:
        return wiring.halo(weights_file.load(self.weights).layers)

    def _network(self) -> Network:
        """Once this model is calibrated."""
        assert self.in_range is not None
        low, high = self.in_range
        level, span = (low, high - low) if self.foreground == "bright" else (high, low - high)
        return Network(weights_file.load(self.weights), level, span, self.sensitivity * _FULL_SENSITIVITY)

    def _rule(self, plane: Summary, trial: Trial) -> tuple[Ruling, Tally]:
        model, vote = self._fix(plane.cells, plane.inside, plane.detail)
        network, bright = model._network(), model.foreground == "bright"
        misfit = self.in_range is not None and (
            abs(measure_levels(plane.cells, bright, plane.inside(bright))[0] - network.level)
            > abs(network.span) / 2
        )
        ruling = Ruling(model, replace(model, in_range=self.in_range), None, vote, misfit)
        if plane.two_level and not misfit and plane.high - plane.low > _LEAST_STEP * abs(network.span):
            return replace(ruling, white=plane.high), NOTHING
        border = plane.border(bright)
        tally, neurons = (NOTHING, 0) if plane.featureless else trial(network, border)
        if not tally.is_blank(neurons):
            return replace(ruling, border=border), tally
        if bright and border is not None:
            plane.keep_border(bright)  # a field has no lid, so that was its only object
            return self._rule(plane, trial)
        if vote is not None and bright != plane.looks_dark():
            # The vote means little on a nearly empty picture, so its brightness picks the side to try.
            return replace(self, foreground="dark" if bright else "bright")._rule(plane, trial)
        blank = replace(
            ruling,
            border=border,
            featureless=plane.featureless,
            seems_blank=True,
            dots=plane.has_dots(bright),
        )
        return blank, tally._replace(found=0)

    def _rule_on_sketch(self, shape: tuple[int, int, int], whole: Sketch) -> Ruling:
        miniature = Miniature(whole, shape)

        def coarse_border(border: np.ndarray | None, bright: bool) -> CoarseBorder | None:
            """The planes of a stack find their own borders later."""
            if border is None or shape[0] > 1:
                return None
            return CoarseBorder.of(border, miniature.cells, miniature.spacing, bright)

        def trial(network: Network, border: np.ndarray | None) -> tuple[Tally, int]:
            tallies, probes = [NOTHING], miniature.probes(network.span > 0)
            coarse = coarse_border(border, network.span > 0)
            for probe in probes:
                piece, size = Summary(probe.pixels), probe.pixels.shape
                cleared = coarse.within(piece, probe.region) if coarse else None
                tallies.append(
                    network.fire(piece, cleared, network.tiles(size, 1), 1, np.empty(size, bool), None)
                )
            return total(tallies), sum(probe.pixels.size for probe in probes)

        ruling = self._rule(miniature, trial)[0]
        return replace(ruling, coarse=coarse_border(ruling.border, ruling.bright))

    def _plan(self, image: Passes) -> Any:
        return image.then(partial(self._rule_on_sketch, image.shape), sketch(image))

    def _decide(
        self, pixels: np.ndarray, workers: int, out: np.ndarray, sure: np.ndarray | None = None
    ) -> Decision["Adaptive"]:
        if is_large(pixels.shape):
            return self._decide_by_blocks(Stack.of(pixels, workers), out, sure)
        plane = Summary(pixels)

        def trial(network: Network, border: np.ndarray | None) -> tuple[Tally, int]:
            return network.fire(
                plane, border, network.tiles(out.shape, workers), workers, out, sure
            ), out.size

        ruling, tally = self._rule(plane, trial)
        if ruling.white is not None:
            ruling.pass_through(plane, out)
        elif ruling.seems_blank:
            out[:] = not ruling.bright
        return ruling.decision([tally], out.size)

    def _decide_by_blocks(
        self, plane: Stack, out: np.ndarray, sure: np.ndarray | None
    ) -> Decision["Adaptive"]:
        ruling: Ruling = self._plan(plane)

        def write(window: np.ndarray, block: Block) -> list[int]:
            painted = ruling.paint(window, block, sure is not None)
            out[block.tile.core] = painted.mask
            if sure is not None:
                sure[block.tile.core] = painted.sure
            return painted.tally

        return ruling.decision([plane.fold(write, total, self._halo)], out.size)

    def _calibrate_by_blocks(self, image: Passes) -> Any:
        return image.then(
            lambda ruling: ruling.if_blank if ruling.seems_blank else ruling.model, self._plan(image)
        )

    def _calibrate(self, stack: Stack) -> "Adaptive":
        if is_large(stack.shape):
            return self._calibrate_by_blocks(stack)
        planes, workers = list(stack.whole_planes()), stack.executor.local.threads

        def decide(model: Adaptive, plane: np.ndarray) -> Decision[Adaptive]:
            return model._decide(plane, workers, np.empty(plane.shape, bool))

        seen = [one for one in map(Summary, planes) if one.lost is None or not one.lost.all()]

        def inside(bright: bool) -> np.ndarray:
            parts = ((one.inside(bright), one.cells.mean.shape) for one in seen)
            return np.vstack([np.ones(shape, bool) if part is None else part for part, shape in parts])

        if len(planes) > 1 and seen:
            model, _ = self._fix(joined([one.cells for one in seen]), inside)
            if not all(decide(model, plane).blank for plane in planes):
                return model
        return decide(self, planes[0]).model

    def _spike_times(self, pixels: np.ndarray, workers: int, out: np.ndarray) -> None:
        if is_large(pixels.shape):
            stack = Stack.of(pixels, workers)
            ruling: Ruling = self._plan(stack)
            stack.fold(
                lambda window, block: np.copyto(out[block.tile.core], ruling.times(window, block)),
                len,
                self._halo,
            )
            return
        plane = Summary(pixels)
        network = self._fix(plane.cells, plane.inside)[0]._network()
        network.spike_times(plane, network.tiles(out.shape, workers), workers, out)
