"""What the adaptive model settles for a whole plane, and how one block of a large plane follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from firstspike.calibration.coarse_border import CoarseBorder
from firstspike.calibration.summary import Summary
from firstspike.engine.blocks import Block
from firstspike.engine.protocol import Decision, Painted
from firstspike.models.doubts import Tally, doubts, total
from firstspike.tiling import Tile

if TYPE_CHECKING:
    from firstspike.models.adaptive import Adaptive

NOTHING = Tally(0, 0, 0, 0, 0)


def _alone(block: Block, window: np.ndarray) -> list[Tile]:
    return [Tile(block.tile.inner, tuple(slice(0, length) for length in window.shape), block.tile.inner)]


@dataclass(frozen=True, eq=False)
class Ruling:
    model: "Adaptive"  # calibrated
    if_blank: "Adaptive"  # without a measured range, because that of bare noise suits nothing else
    white: float | None = None  # the upper level, if a two-level image passes through
    vote: float | None = None
    misfit: bool = False
    border: np.ndarray | None = None
    coarse: CoarseBorder | None = None  # the same, for the blocks of a large plane
    featureless: bool = False
    seems_blank: bool = False  # where the network was tried: everywhere, or on the probes of a large plane
    dots: bool = False

    @property
    def bright(self) -> bool:
        return self.model.foreground == "bright"

    def pass_through(self, plane: Summary, out: np.ndarray) -> None:
        assert self.white is not None
        np.equal(plane.pixels, self.white, out=out)
        if plane.lost is not None:
            out[plane.lost] = not self.bright

    def paint(self, window: np.ndarray, block: Block, with_sure: bool = False) -> Painted:
        plane, tally, inner = Summary(window), NOTHING, block.tile.inner
        mask, sure = np.empty(window.shape, bool), np.ones(window.shape, bool) if with_sure else None
        if self.white is not None:
            self.pass_through(plane, mask)
        elif self.featureless or (plane.lost is not None and plane.lost[inner].all()):
            mask[:] = not self.bright
        else:
            border = self.coarse.within(plane, block.tile.window) if self.coarse else None
            tally = self.model._network().fire(plane, border, _alone(block, window), 1, mask, sure)
            # The probes may have missed content, so each block must be blank by itself to be cleared.
            if self.seems_blank and tally.is_blank(mask[inner].size):
                mask[:], tally = not self.bright, tally._replace(found=0)
        return Painted(mask[inner], None if sure is None else sure[inner], self.model.foreground, list(tally))

    def times(self, window: np.ndarray, block: Block) -> np.ndarray:
        times = np.empty(window.shape, np.float32)
        self.model._network().spike_times(Summary(window), _alone(block, window), 1, times)
        return times[block.tile.inner]

    def decision(self, tallies: Sequence[Sequence[int]], pixels: int) -> Decision["Adaptive"]:
        """A tally counts as found only what stayed in the mask."""
        if self.white is not None:
            return Decision(self.model, self.model.foreground, blank=False)
        counts, cleared = total(tallies), 0.0 if self.border is None else float(self.border.mean())
        reasons = doubts(counts, pixels, self.vote, cleared, self.misfit, self.dots)
        return Decision(
            self.model if counts.found else self.if_blank, self.model.foreground, not counts.found, reasons
        )
