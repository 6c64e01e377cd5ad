"""The default network: fixed centre neurons under a learned surround."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from firstspike import tiling
from firstspike.errors import InputError
from firstspike.models import weights as weights_file
from firstspike.models.decision import Decision
from firstspike.models.doubts import Tally, doubts
from firstspike.models.levels import measure_levels
from firstspike.models.polarity import choose_side
from firstspike.models.settings import grey_range, number, one_of
from firstspike.models.survey import Survey, joined
from firstspike.models.surveyed import Surveyed
from firstspike.neurons import centre, output, wiring
from firstspike.neurons.cells import CELL
from firstspike.neurons.network import Response, respond
from firstspike.pixels import frozen

Result = TypeVar("Result")

WINDOW_MS = 15.0  # the output layer's window, as long as the published network's
FULL_SENSITIVITY = 4.0  # log odds: at 1, a chance of 2% counts as foreground
_LEAST_STEP = 0.25  # of the calibrated span; two levels that are closer are noise, and no mask
_LARGEST = 1e307  # two such still have a finite sum
_TILE_PIXELS = 9_500_000  # an A4 page at 300 dpi is one tile and pays for no halo
_TILE_COLUMNS = 3584
_LEAST_TILE_ROWS = 768  # below this, the halo costs more than another thread saves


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
        self, cells: Survey, inside: Callable[[bool], np.ndarray | None]
    ) -> tuple["Adaptive", float | None]:
        """This model with nothing left to measure, and the vote for a bright foreground if one was taken."""
        vote, bright = None, self.foreground == "bright"
        if self.foreground == "auto":
            vote, bright = choose_side(cells, weights_file.load(self.weights).votes)
        side = "bright" if bright else "dark"
        if self.in_range is not None:
            return replace(self, foreground=side), vote
        level, span = measure_levels(cells, bright, inside(bright))
        level = min(max(level, -_LARGEST), _LARGEST)
        span = min(max(span, math.ulp(level)), _LARGEST)
        measured = (level, level + span) if bright else (level - span, level)
        return replace(self, foreground=side, in_range=measured), vote

    def _coding(self) -> tuple[float, float]:
        """The background's pixel value and the signed span, once this model is calibrated."""
        assert self.in_range is not None
        low, high = self.in_range
        return (low, high - low) if self.foreground == "bright" else (high, low - high)

    def _each_tile(
        self, plane: Surveyed, workers: int, use: Callable[[Response, tiling.Tile], Result]
    ) -> list[Result]:
        level, span = self._coding()
        weights = weights_file.load(self.weights)
        surround, stride = weights.surround, wiring.stride(weights.layers)
        rows, columns = plane.pixels.shape
        columns = min(columns, _TILE_COLUMNS)
        rows = min(_TILE_PIXELS // max(columns, stride), max(-(-rows // workers), _LEAST_TILE_ROWS))

        def run(tile: tiling.Tile) -> Result:
            return use(respond(frozen(plane.pixels[tile.window]), level, span, surround, stride), tile)

        cuts = tiling.tiles(plane.pixels.shape, (rows, columns), wiring.reach(weights.layers), stride)
        return tiling.run(run, cuts, workers)

    def _fire(self, plane: Surveyed, workers: int, out: np.ndarray, sure: np.ndarray | None) -> Tally:
        bright = self.foreground == "bright"
        border, referee = plane.border(bright), weights_file.load(self.weights).referee

        def write(response: Response, tile: tiling.Tile) -> np.ndarray:
            tally, (rows, columns) = np.zeros(len(Tally._fields), np.int64), tile.core
            for top, whole in response.leads(tile.inner[0], self.sensitivity * FULL_SENSITIVITY, referee):
                lead = np.ascontiguousarray(whole[:, tile.inner[1]])
                place = slice(rows.start + top, rows.start + top + len(lead)), columns
                if border is not None or plane.lost is not None:
                    lead[_outside(border, plane.lost, place)] = -np.inf
                if sure is not None:
                    np.greater(lead, output.TALLY_LEADS[-1], out=sure[place])
                white = np.ascontiguousarray(out[place])
                output.read_out(lead, bright, white, tally)
                out[place] = white  # does nothing when the tile is as wide as the plane
            return tally

        return Tally(*np.sum(self._each_tile(plane, workers, write), 0).tolist())

    def _judge(
        self, plane: Surveyed, workers: int, out: np.ndarray, sure: np.ndarray | None = None
    ) -> Decision["Adaptive"]:
        model, vote = self._fix(plane.cells, plane.inside)
        bright = model.foreground == "bright"
        misfit = self.in_range is not None and model._misfits(plane)
        if plane.two_level and not misfit and plane.high - plane.low > _LEAST_STEP * abs(model._coding()[1]):
            np.equal(plane.pixels, plane.high, out=out)
            if plane.lost is not None:
                out[plane.lost] = not bright
            return Decision(model, model.foreground, blank=False)
        tally = Tally(0, 0, 0, 0, 0) if plane.featureless else model._fire(plane, workers, out, sure)
        blank, border = tally.is_blank(out.size), plane.border(bright)
        if blank and bright and border is not None:
            plane.keep_border(bright)  # a field has no lid, so that was its only object
            return self._judge(plane, workers, out, sure)
        if blank and vote is not None and bright != plane.looks_dark():
            # The vote means little on a nearly empty picture, so its brightness picks the side to try.
            return replace(self, foreground="dark" if bright else "bright")._judge(plane, workers, out, sure)
        if blank:
            out[:] = not bright
            model = replace(model, in_range=self.in_range)  # bare noise has a range that suits nothing else
        cleared = 0.0 if border is None else float(border.mean())
        reasons = doubts(tally, out.size, vote, cleared, misfit, dots=blank and plane.has_dots(bright))
        return Decision(model, model.foreground, blank, reasons)

    def _misfits(self, plane: Surveyed) -> bool:
        """Whether a plane's own background is far from the calibrated one."""
        (level, span), bright = self._coding(), self.foreground == "bright"
        return abs(measure_levels(plane.cells, bright, plane.inside(bright))[0] - level) > abs(span) / 2

    def _decide(
        self, plane: np.ndarray, workers: int, out: np.ndarray, sure: np.ndarray | None = None
    ) -> Decision["Adaptive"]:
        return self._judge(Surveyed(plane), workers, out, sure)

    def _calibrate(self, planes: Iterable[np.ndarray], workers: int) -> "Adaptive":
        def decide(model: Adaptive, plane: np.ndarray) -> Decision[Adaptive]:
            return model._judge(Surveyed(plane), workers, np.empty(plane.shape, bool))

        def surveyed() -> Iterator[Surveyed]:
            return (one for one in map(Surveyed, planes) if one.lost is None or not one.lost.all())

        def inside(bright: bool) -> np.ndarray:
            parts = ((one.inside(bright), one.cells.mean.shape) for one in surveyed())
            return np.vstack([np.ones(shape, bool) if part is None else part for part, shape in parts])

        is_stack = len(list(islice(planes, 2))) > 1
        if is_stack and (surveys := [one.cells for one in surveyed()]):
            model, _ = self._fix(joined(surveys), inside)
            if not all(decide(model, plane).blank for plane in planes):
                return model
        return decide(self, next(iter(planes))).model

    def _spike_times(self, plane: np.ndarray, workers: int, out: np.ndarray) -> None:
        surveyed = Surveyed(plane)

        def write(response: Response, tile: tiling.Tile) -> None:
            for strip in response.strips(tile.inner[0], 0.0):
                ticks = strip.mixed_centre()[:, tile.inner[1]].clip(0, centre.LAST_TICK)
                times = np.where(ticks > 0, WINDOW_MS * (1 - ticks / centre.LAST_TICK), np.inf)
                out[tile.core][strip.top : strip.top + len(times)] = times

        self._fix(surveyed.cells, surveyed.inside)[0]._each_tile(surveyed, workers, write)
        if surveyed.lost is not None:
            out[surveyed.lost] = np.inf


def _outside(border: np.ndarray | None, lost: np.ndarray | None, place: tiling.Region) -> np.ndarray:
    """The pixels of `place`, which starts on a cell, that are border or not finite."""
    height, width = (part.stop - part.start for part in place)
    outside = np.zeros((height, width), bool) if lost is None else lost[place]
    if border is None:
        return outside
    cells = border[tuple(slice(part.start // CELL, -(-part.stop // CELL)) for part in place)]
    return outside | cells.repeat(CELL, 1).repeat(CELL, 0)[:height, :width]
