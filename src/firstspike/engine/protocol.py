"""What a model reports about a plane, beside the mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from firstspike.engine.blocks import Block

Model_co = TypeVar("Model_co", covariant=True)


@dataclass(frozen=True)
class Decision(Generic[Model_co]):
    model: Model_co  # calibrated
    foreground: str
    blank: bool
    doubts: tuple[str, ...] = ()


class Painted(NamedTuple):
    """One block's core."""

    mask: np.ndarray
    sure: np.ndarray | None
    foreground: str
    tally: list[Any]  # what its plan needs to report on the whole plane


class Plan(Protocol):
    """All that a block needs to know of the rest of a large plane."""

    def paint(self, window: np.ndarray, block: Block, with_sure: bool = False) -> Painted: ...

    def times(self, window: np.ndarray, block: Block) -> np.ndarray: ...

    def decision(self, tallies: Sequence[Sequence[Any]], pixels: int) -> Decision[Any]:
        """From the tallies of all blocks."""
