"""Running the calibrated adaptive network over the tiles of a plane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from firstspike import tiling
from firstspike.calibration.summary import Summary
from firstspike.engine import executors
from firstspike.models.doubts import Tally, total
from firstspike.models.weights import Weights, load
from firstspike.neurons import centre, output, wiring
from firstspike.neurons.cells import CELL
from firstspike.neurons.network import Response, respond
from firstspike.pixels import frozen
from firstspike.tiling import Tile

Result = TypeVar("Result")

WINDOW_MS = 15.0  # the output layer's window, as long as the published network's
_FULL_SENSITIVITY = 4.0  # log odds: at 1, a chance of 2% counts as foreground
_TILE_PIXELS = 9_500_000  # an A4 page at 300 dpi is one tile and pays for no halo
_TILE_COLUMNS = 3584
_LEAST_TILE_ROWS = 768  # below this, the halo costs more than another thread saves


@dataclass(frozen=True)
class Network:
    weights: Weights
    level: float  # the background's pixel value
    span: float  # from there to strong foreground, so negative if that is dark
    shift: float  # of every deadline, in log odds

    @classmethod
    def of(cls, model: Any) -> "Network":
        """From an `Adaptive` whose side and range are fixed."""
        low, high = model.in_range
        level, span = (low, high - low) if model.foreground == "bright" else (high, low - high)
        return cls(load(model.weights), level, span, model.sensitivity * _FULL_SENSITIVITY)

    def tiles(self, shape: Sequence[int], workers: int) -> list[Tile]:
        stride, columns = wiring.stride(self.weights.layers), min(shape[1], _TILE_COLUMNS)
        rows = min(_TILE_PIXELS // max(columns, stride), max(-(-shape[0] // workers), _LEAST_TILE_ROWS))
        return tiling.tiles(shape, (rows, columns), wiring.halo(self.weights.layers), stride)

    def _each(
        self, plane: Summary, tiles: Sequence[Tile], workers: int, use: Callable[[Response, Tile], Result]
    ) -> list[Result]:
        wired = self.level, self.span, self.weights.surround, wiring.stride(self.weights.layers)
        return executors.run(
            lambda tile: use(respond(frozen(plane.pixels[tile.window]), *wired), tile), tiles, workers
        )

    def fire(
        self,
        plane: Summary,
        border: np.ndarray | None,
        tiles: Sequence[Tile],
        workers: int,
    ) -> tuple[np.ndarray, np.ndarray, Tally]:
        """The mask and its sure foreground, both set only in the tiles' cores, and their tally."""
        referee, out, sure = (
            self.weights.referee,
            np.empty(plane.pixels.shape, bool),
            np.empty(plane.pixels.shape, bool),
        )

        def write(response: Response, tile: Tile) -> np.ndarray:
            tally, (rows, columns) = np.zeros(len(Tally._fields), np.int64), tile.core
            for top, whole in response.leads(tile.inner[0], self.shift, referee):
                lead = np.ascontiguousarray(whole[:, tile.inner[1]])
                place = slice(rows.start + top, rows.start + top + len(lead)), columns
                if border is not None or plane.lost is not None:
                    lead[_outside(border, plane.lost, place)] = -np.inf
                np.greater(lead, output.TALLY_LEADS[-1], out=sure[place])
                white = np.ascontiguousarray(out[place])
                output.read_out(lead, self.span > 0, white, tally)
                out[place] = white  # does nothing when the tile is as wide as the plane
            return tally

        return out, sure, total(self._each(plane, tiles, workers, write))

    def spike_times(self, plane: Summary, tiles: Sequence[Tile], workers: int) -> np.ndarray:
        out = np.empty(plane.pixels.shape, np.float32)

        def write(response: Response, tile: Tile) -> None:
            for strip in response.strips(tile.inner[0], 0.0):
                ticks = strip.mixed_centre()[:, tile.inner[1]].clip(0, centre.LAST_TICK)
                times = np.where(ticks > 0, WINDOW_MS * (1 - ticks / centre.LAST_TICK), np.inf)
                out[tile.core][strip.top : strip.top + len(times)] = times

        self._each(plane, tiles, workers, write)
        if plane.lost is not None:
            out[plane.lost] = np.inf
        return out


def _outside(border: np.ndarray | None, lost: np.ndarray | None, place: tiling.Region) -> np.ndarray:
    """The pixels of `place`, which starts on a cell, that are border or not finite."""
    height, width = tiling.shape_of(place)
    outside = np.zeros((height, width), bool) if lost is None else lost[place]
    if border is None:
        return outside
    cells = border[tuple(slice(part.start // CELL, -(-part.stop // CELL)) for part in place)]
    return outside | cells.repeat(CELL, 1).repeat(CELL, 0)[:height, :width]
