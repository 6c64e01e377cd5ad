"""The adaptive network, calibrated on one plane."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstspike.calibration.coarse_border import CoarseBorder
from firstspike.calibration.summary import Summary
from firstspike.engine.blocks import Block, is_large
from firstspike.engine.protocol import Decision, Prediction
from firstspike.models.doubts import NOTHING, Tally, doubts, total
from firstspike.models.firing import Network
from firstspike.tiling import Tile

Fired = tuple[np.ndarray, np.ndarray, Tally]  # the mask, where it is sure, and the tally


@dataclass(frozen=True, eq=False)
class AdaptivePredictor:
    fixed: Any  # the `Adaptive`, with its side and range
    if_blank: Any  # the same without a measured range, because that of bare noise suits no other image
    white: float | None = None  # the upper level, if a two-level image passes through
    vote: float | None = None
    misfit: bool = False
    border: np.ndarray | None = None
    coarse: CoarseBorder | None = None  # the border, for the blocks of a large plane
    featureless: bool = False
    seems_blank: bool = False  # where the network was tried: everywhere, or on the probes of a large plane
    dots: bool = False
    trial: Fired | None = None  # of a plane of one block, which need not fire again

    @property
    def model(self) -> Any:
        return self.if_blank if self.seems_blank else self.fixed

    @property
    def bright(self) -> bool:
        return bool(self.fixed.foreground == "bright")

    def _fire(self, plane: Summary, block: Block, network: Network, tiles: list[Tile]) -> Fired:
        shape, inner = plane.pixels.shape, block.tile.inner
        if self.white is not None:
            mask = plane.pixels == self.white
            if plane.lost is not None:
                mask[plane.lost] = not self.bright
            return mask, np.ones(shape, bool), NOTHING
        if self.trial is not None:
            mask, sure, tally = self.trial
        elif self.featureless or (plane.lost is not None and plane.lost[inner].all()):
            return np.full(shape, not self.bright), np.zeros(shape, bool), NOTHING
        else:
            border = self.coarse.within(plane, block.tile.window) if self.coarse else None
            mask, sure, tally = network.fire(plane, border, tiles, block.workers)
        # The probes may have missed content, so each block must be blank by itself to be cleared.
        if self.seems_blank and tally.is_blank(mask[inner].size):
            return np.full(shape, not self.bright), sure, tally._replace(found=0)
        return mask, sure, tally

    def predict(self, window: np.ndarray, block: Block, names: Collection[str]) -> Prediction:
        plane, network, inner = block.once(Summary, window), Network.of(self.fixed), block.tile.inner
        whole = tuple(slice(0, length) for length in window.shape[:2])
        tiles = (
            [Tile(inner, whole, inner)]
            if is_large(block.shape)
            else network.tiles(block.shape, block.workers)
        )
        planes, tally = {}, NOTHING
        if "times" in names:
            planes["times"] = network.spike_times(plane, tiles, block.workers)
        if "mask" in names:
            planes["mask"], planes["sure"], tally = self._fire(plane, block, network, tiles)
        wanted = {name: values[inner] for name, values in planes.items() if name in names}
        return Prediction(wanted, self.fixed.foreground, list(tally))

    def decide(self, tallies: Sequence[list[int]], shape: tuple[int, int]) -> Decision[Any]:
        """A tally counts as found only what stayed in the mask."""
        side = self.fixed.foreground
        if self.white is not None:
            return Decision(self.fixed, side, blank=False)
        counts, cleared = total(tallies), 0.0 if self.border is None else float(self.border.mean())
        reasons = doubts(counts, shape[0] * shape[1], self.vote, cleared, self.misfit, self.dots)
        return Decision(self.fixed if counts.found else self.if_blank, side, not counts.found, reasons)
