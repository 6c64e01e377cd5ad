"""The published three-layer network."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from firstspike import tiling
from firstspike.engine import executors
from firstspike.engine.blocks import Block, Passes
from firstspike.engine.protocol import Decision, Prediction
from firstspike.errors import InputError
from firstspike.models.deadlines import BINS, RULES, pick
from firstspike.models.settings import grey_range, number, one_of
from firstspike.neurons import leaky
from firstspike.neurons.coding import code
from firstspike.pixels import frozen, full_scale, to_grey, value_range

LARGEST_FIELD = 101  # 10,201 inputs per neuron, which take a millisecond a pixel to sort
_TILE_PIXELS = 1 << 19  # small enough to stay in cache, and large enough that threads seldom want the GIL
_TILE_COLUMNS = 8192


@dataclass(frozen=True)
class Paper:
    """The time-to-first-spike network of Lin, Zhang, Cui and Feng (2015).

    Grey value p fires at ``t_max * p / 255``. Each middle neuron is a leaky integrator over a square field,
    with weights ``w_max * exp(-|p_i - p_j| / 255) * exp(-|x_i - x_j|**2 / d)``. Its pixel is white if it
    reaches `v_threshold` later than `t_threshold`, or never.

    Attributes:
        field: Side of the receptive field in pixels, odd.
        v_threshold: Firing threshold in mV.
        t_threshold: The deadline in ms, or a rule that picks it: "entropy", "otsu" or "li".
        d: Spread of the distance term, in square pixels.
        t_max: When white fires, in ms.
        tau: Membrane time constant in ms.
        v_rest: Resting potential in mV.
        w_max: The largest weight in mV.
        in_range: The pixel values of black and white. By default the image's full scale.
    """

    field: int = 5
    v_threshold: float = -55.0
    t_threshold: float | str = "entropy"
    d: float = 3.0
    t_max: float = 15.0
    tau: float = 20.0
    v_rest: float = -70.0
    w_max: float = 5.0
    in_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.field, Integral) or self.field < 1 or self.field % 2 == 0:
            raise InputError(
                f"field must be an odd whole number, so that it has a centre, not {self.field!r}"
            )
        if self.field > LARGEST_FIELD:
            raise InputError(f"field is {self.field}, and the limit is {LARGEST_FIELD}")
        object.__setattr__(self, "field", int(self.field))
        for name in ("v_threshold", "v_rest", "d", "t_max", "tau", "w_max"):
            object.__setattr__(self, name, number(name, getattr(self, name), positive=name[0] != "v"))
        if isinstance(self.t_threshold, str):
            one_of("t_threshold rule", self.t_threshold, RULES)
        elif number("t_threshold", self.t_threshold) < 0:
            raise InputError(f"t_threshold is {self.t_threshold} ms, before any input can fire")
        object.__setattr__(self, "in_range", grey_range(self.in_range))
        self._check_that_it_can_fire()

    def _check_that_it_can_fire(self) -> None:
        if self.v_threshold <= self.v_rest:
            raise InputError(f"v_threshold ({self.v_threshold} mV) must be above v_rest ({self.v_rest} mV)")
        half = self.field // 2
        peak = self.v_rest + self.w_max * sum(math.exp(-x * x / self.d) for x in range(-half, half + 1)) ** 2
        if peak < self.v_threshold:
            raise InputError(
                f"no neuron could ever fire: a full {self.field} x {self.field} field reaches {peak:.2f} mV, "
                f"below v_threshold ({self.v_threshold} mV). Lower v_threshold, or raise w_max, d or field"
            )

    def _each_tile[Result](
        self,
        plane: np.ndarray,
        workers: int,
        use: Callable[[np.ndarray, leaky.Wiring, tiling.Region], Result],
        within: tiling.Region | None = None,
    ) -> list[Result]:
        """Call `use` with the input spikes of each tile, the wiring, and the tile's place."""
        black, white = self.in_range or full_scale(plane)
        key, step = leaky.key_type(self.field, plane.dtype == np.uint8 and (black, white) == (0, 255))
        last, nothing, half = leaky.FULL_TICKS / step, np.iinfo(key).max, self.field // 2
        wiring = leaky.wire(
            self.field, (self.v_threshold - self.v_rest) / self.w_max, self.t_max / self.tau, self.d
        )

        def run(tile: tiling.Tile) -> Result:
            window, (rows, columns) = plane[tile.window], tile.inner
            lost = ~np.isfinite(window) if window.dtype.kind == "f" else None
            if lost is not None and lost.any():
                window = np.where(lost, 0, window)
            top, left = half - rows.start, half - columns.start
            ticks = np.empty((rows.stop + top + half, columns.stop + left + half), key)
            code(frozen(window), -top, -left, black, last / 2 / (white / 2 - black / 2), 0.0, last, ticks)
            bottom, right = top + window.shape[0], left + window.shape[1]
            ticks[:top] = ticks[bottom:] = ticks[:, :left] = ticks[:, right:] = nothing
            if lost is not None:
                ticks[top:bottom, left:right][lost] = nothing
            return use(ticks, wiring, tile.core)

        columns = min(plane.shape[1], _TILE_COLUMNS)
        most = max(_TILE_PIXELS // (columns + 2 * half), 4 * self.field), columns
        return executors.run(run, tiling.tiles(plane.shape, most, half, within=within), workers)

    def _fire(self, ticks: np.ndarray, wiring: leaky.Wiring) -> np.ndarray:
        fired = np.empty((len(ticks) - self.field + 1, ticks.shape[1]), np.int32)
        leaky.fire(ticks, wiring, fired)
        return fired

    @property
    def halo(self) -> int:
        return self.field // 2

    def _count_block(self, window: np.ndarray, block: Block) -> np.ndarray:
        def count(ticks: np.ndarray, wiring: leaky.Wiring, core: tiling.Region) -> np.ndarray:
            counts, width = np.zeros(BINS + 2, np.int64), core[1].stop - core[1].start
            leaky.count_ticks(self._fire(ticks, wiring), width, leaky.FULL_TICKS // BINS, counts)
            return counts

        return np.asarray(
            np.sum(self._each_tile(block.once(to_grey, window), block.workers, count, block.tile.inner), 0)
        )

    def _with_range(self, ends: _Ends) -> Paper:
        blacks, whites = zip(*map(full_scale, ends.values()), strict=True)
        return replace(self, in_range=(min(blacks), max(whites)))

    def _with_deadline(self, counts: np.ndarray) -> Paper:
        return replace(
            self, t_threshold=self.t_max * pick(str(self.t_threshold), counts[:-1], int(counts[-1]))
        )

    def calibrate(self, image: Passes) -> Any:
        """The pipeline's first stage. To calibrate on an array, use `firstspike.calibrate`."""
        # Both passes give exact extremes and counts, so they do not depend on the blocks.
        if self.in_range is not None:
            model = image.then(lambda: self)
        elif image.dtype in (np.uint8, np.bool_):  # their full scale needs no look at the pixels
            model = image.then(partial(self._with_range, {0: np.zeros(1, image.dtype)}))
        else:
            model = image.then(self._with_range, image.fold(_ends_of, _widest, 0))
        if isinstance(self.t_threshold, str):
            model = image.then(
                Paper._with_deadline, model, image.fold(Paper._count_block, sum, self.halo, model)
            )
        return image.then(_Predictor, model)

    def spike_times(self, plane: np.ndarray, workers: int) -> np.ndarray:
        out = np.empty(plane.shape, np.float32)

        def write(ticks: np.ndarray, wiring: leaky.Wiring, core: tiling.Region) -> None:
            times = np.ascontiguousarray(out[core])
            leaky.to_times(self._fire(ticks, wiring), self.t_max, times)
            out[core] = times  # does nothing when the tile is as wide as the plane

        self._each_tile(plane, workers, write)
        return out

    def mask(self, plane: np.ndarray, workers: int) -> np.ndarray:
        out = np.empty(plane.shape, bool)
        # A spike on the deadline is in time, even if rounding put it a hair after.
        deadline = int(min(float(self.t_threshold) / self.t_max, 1) * leaky.FULL_TICKS + 0.25)

        def write(ticks: np.ndarray, wiring: leaky.Wiring, core: tiling.Region) -> None:
            late = np.empty((len(ticks) - self.field + 1, ticks.shape[1]), bool)
            leaky.fire_late(ticks, wiring, deadline, late)
            out[core] = late[:, : core[1].stop - core[1].start]

        self._each_tile(plane, workers, write)
        return out


_Ends = dict[int, np.ndarray]  # each plane's least and greatest finite pixel, or NaN


def _ends_of(window: np.ndarray, block: Block) -> _Ends:
    window = block.once(to_grey, window)
    ends = np.array([window.min(), window.max()])
    if not np.isfinite(ends).all():
        ends = np.array(value_range(window)[:2] if np.isfinite(window).any() else [np.nan] * 2, window.dtype)
    return {block.plane: ends}


def _widest(parts: list[_Ends]) -> _Ends:
    merged: _Ends = {}
    for plane, ends in (entry for part in parts for entry in part.items()):
        known = merged.get(plane, ends)
        merged[plane] = np.array([np.fmin(known[0], ends[0]), np.fmax(known[1], ends[1])])
    return merged


@dataclass(frozen=True)
class _Predictor:
    model: Paper  # with its range and its deadline

    def predict(self, window: np.ndarray, block: Block, names: Collection[str]) -> Prediction:
        grey, makers = (
            block.once(to_grey, window),
            {"mask": self.model.mask, "times": self.model.spike_times},
        )
        planes = {
            name: make(grey, block.workers)[block.tile.inner]
            for name, make in makers.items()
            if name in names
        }
        return Prediction(planes, "dark", [int(np.count_nonzero(planes.get("mask", 0)))])

    def decide(self, tallies: Sequence[list[int]], shape: tuple[int, int]) -> Decision[Paper]:
        white = sum(count for (count,) in tallies)
        # A plane that is all black is taken for an empty dark field, rather than for one solid object.
        return Decision(self.model, "dark" if white else "bright", blank=white in (0, math.prod(shape)))
