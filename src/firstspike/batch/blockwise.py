"""Masks of pictures that are never held whole: each block is read, decided and put away by one task."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from firstspike.api import Model
from firstspike.batch.planes import Settings
from firstspike.engine import blocks
from firstspike.engine.blocks import Block
from firstspike.engine.executors import Executor
from firstspike.engine.protocol import Decision, Painted, Plan
from firstspike.files.picture import Index, Picture
from firstspike.tiling import Region, shape_of

Keep = Callable[[Index, Region, np.ndarray, Painted], Any]  # runs beside the pixels, and returns little


class Step(NamedTuple):
    """A block that is done."""

    plane: Index
    core: Region
    share: float  # of its plane
    tally: list[Any]
    kept: Any
    decision: Decision[Model] | None  # with the last block of a plane

    @property
    def name(self) -> str:
        return _name(self.plane, self.core)


def _name(index: Index, core: Region) -> str:
    return repr((*index, *(part.start for part in core)))


@dataclass(frozen=True)
class _OneBlock:
    """The plan of a plane of ordinary size, whose tally is the whole decision."""

    model: Model

    def paint(self, window: np.ndarray, block: Block, with_sure: bool = False) -> Painted:
        mask, sure = np.empty(window.shape, bool), np.ones(window.shape, bool) if with_sure else None
        made = self.model._decide(window, block.workers, mask, sure)
        return Painted(mask, sure, made.foreground, [made.foreground, made.blank, made.doubts])

    def decision(self, tallies: Sequence[Sequence[Any]], pixels: int) -> Decision[Model]:
        ((foreground, blank, doubts),) = tallies
        return Decision(self.model, foreground, blank, tuple(doubts))


def _paint(
    plan: Plan | _OneBlock, with_sure: bool, keep: Keep, index: Index, window: np.ndarray, block: Block
) -> tuple[Any, ...]:
    painted = plan.paint(window, block, with_sure)
    return painted.tally, keep(index, block.tile.core, window[block.tile.inner], painted)


def paint_volumes(
    picture: Picture,
    volumes: Iterable[list[Index]],
    settings: Settings,
    executor: Executor,
    keep: Keep,
    done: Mapping[str, list[Any]] | None = None,
    with_sure: bool = False,
) -> Iterator[Step]:
    """Every block of every plane, in reading order. `done` has the tallies of blocks to leave out."""
    coming: deque[tuple[Index, Region, Plan | _OneBlock]] = deque()
    size = settings.cropped_size(picture)

    def calls() -> Iterator[Callable[[], tuple[Any, ...]]]:
        for indices in volumes:
            model = settings.calibrated(picture, indices, executor)
            for index in indices:
                plane = settings.stack(picture, [index], executor)
                plan = model._plan(plane) if blocks.is_large(size) else _OneBlock(model)
                if len(picture.shape) > 2:  # the threads go to several planes at once
                    plane = replace(plane, executor=Executor(1))
                for block, call in plane.calls(partial(_paint, plan, with_sure, keep, index), model._halo):
                    coming.append((index, block.tile.core, plan))
                    tally = (done or {}).get(_name(index, block.tile.core))
                    yield call if tally is None else partial(tuple, (tally, None))

    tallies = []
    for tally, kept in executor.run(calls()):
        index, core, plan = coming.popleft()
        tallies.append(tally)
        decision = None
        if tuple(part.stop for part in core) == size:
            decision, tallies = plan.decision(tallies, math.prod(size)), []
        yield Step(index, core, math.prod(shape_of(core)) / math.prod(size), tally, kept, decision)
