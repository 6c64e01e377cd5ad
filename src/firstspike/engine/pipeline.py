"""The one way to make a mask: calibrate on a plane, predict its blocks, and decide from their tallies."""

import logging
import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from firstspike.engine.blocks import Block, OneBlock, Stack, is_large
from firstspike.engine.protocol import Decision, Model, Prediction, Predictor
from firstspike.tiling import Region, shape_of

# Is given a plane's number, a block's core, its pixels and its prediction. It runs in the block's task, which
# may be on a cluster, so it should store or encode the prediction and return little.
Keep = Callable[[int, Region, np.ndarray, Prediction], Any]

log = logging.getLogger("firstspike")
source: ContextVar[str] = ContextVar("source", default="")  # the file that the log speaks of


class Step(NamedTuple):
    """A block that is done."""

    plane: int
    core: Region
    kept: Any  # what `keep` returned
    state: Any  # JSON. Given back in `done` under `name`, it lets a later run leave this block out.
    decision: Decision[Any] | None  # comes with the last block of a plane

    @property
    def name(self) -> str:
        return _name(self.plane, self.core)

    @property
    def pixels(self) -> int:
        return math.prod(shape_of(self.core))


class _Result(NamedTuple):
    state: Any
    kept: Any = None
    seconds: tuple[float, float] = (0, 0)  # of calibration and of prediction
    decision: Decision[Any] | None = None


def _name(plane: int, core: Region) -> str:
    return repr((plane, *(part.start for part in core)))


def _predict_block(
    predictor: Predictor, names: Collection[str], keep: Keep, plane: int, window: np.ndarray, block: Block
) -> _Result:
    start = perf_counter()
    prediction = predictor.predict(window, block, names)
    seconds = 0, perf_counter() - start
    return _Result(
        prediction.tally, keep(plane, block.tile.core, window[block.tile.inner], prediction), seconds
    )


def _predict_plane(
    model: Model, names: Collection[str], keep: Keep, plane: int, window: np.ndarray, block: Block
) -> _Result:
    """A plane of one block goes through all three stages in one task, so that it is read only once."""
    start, block = perf_counter(), replace(block, cache={})
    predictor = model.calibrate(OneBlock(window, block))
    calibrated = perf_counter()
    prediction = predictor.predict(window, block, names)
    decision = predictor.decide([prediction.tally], block.shape)
    seconds = calibrated - start, perf_counter() - calibrated
    kept = keep(plane, block.tile.core, window, prediction._replace(foreground=decision.foreground))
    return _Result(decision.to_json(), kept, seconds, decision)


def _report(name: str, decision: Decision[Any], calibrating: float, predicting: float) -> None:
    facts = [
        decision.kind,
        f"{decision.foreground} foreground",
        decision.blank and "blank",
        decision.size and f"size {decision.size:.3g} px",
        decision.risk is not None and f"risk {decision.risk:.2f}",
        *decision.doubts,
    ]
    log.info(
        "%s: %s. Calibration took %.3f s, and prediction %.3f s.",
        ", ".join(filter(None, [source.get(), name])) or "image",
        ", ".join(fact for fact in facts if isinstance(fact, str)),
        calibrating,
        predicting,
    )


def shared_model(model: Model, image: Stack) -> Any:
    """The model with its choices fixed on several planes together. A single plane needs no such step."""
    return model.calibrate(image).model if image.shape[0] > 1 else model


def run(
    model: Model,
    image: Stack,
    names: Collection[str],
    keep: Keep,
    together: int = 1,
    done: Mapping[str, Any] | None = None,
) -> Iterator[Step]:
    """Predict every block of every plane, and give the steps in reading order.

    Args:
        model: The model. It need not be calibrated.
        image: The planes, and who works on them.
        names: The planes that are wanted of each prediction.
        keep: What to do with each prediction.
        together: How many successive planes share a calibration, as the slices of a volume do.
        done: The states of the steps that an earlier run finished, by name. `keep` is not called for them.
    """
    size, (executor, workers) = image.shape[1:], image.threads()
    waiting: deque[tuple[int, Region, Any, float]] = deque()

    def calls() -> Iterator[Callable[[], _Result]]:
        shared = model
        for number in range(image.shape[0]):
            start, plane = perf_counter(), image.part(number, 1)
            if number % together == 0:
                shared = shared_model(model, image.part(number, together))
            predictor: Any = shared.calibrate(plane) if large else shared
            task = _predict_block if large else _predict_plane
            seconds = perf_counter() - start
            for block, call in plane.calls(
                partial(task, predictor, names, keep, number), model.halo, workers
            ):
                waiting.append((number, block.tile.core, predictor, seconds))
                state = (done or {}).get(_name(number, block.tile.core))
                yield call if state is None else partial(_Result, state)

    large, tallies, spent = is_large(size), [], np.zeros(2)
    for state, kept, seconds, decision in executor.run(calls()):
        number, core, predictor, calibrating = waiting.popleft()
        tallies.append(state)
        spent += seconds
        if tuple(part.stop for part in core) == size:
            if decision is None:
                decision = predictor.decide(tallies, size) if large else Decision.from_json(predictor, state)
            if log.isEnabledFor(logging.INFO):
                _report(image.name(number), decision, calibrating + spent[0], spent[1])
            tallies, spent = [], np.zeros(2)
        yield Step(number, core, kept, state, decision)


def predict(
    model: Model, image: Stack, names: Collection[str], together: int = 1
) -> tuple[dict[str, np.ndarray], list[Decision[Any]]]:
    """`run`, into arrays of the image's shape. Gives those by name, and each plane's decision.

    A name that no block gave is left out. Where only some blocks gave it, the rest is 0.
    """
    arrays: dict[str, np.ndarray] = {}

    def keep(plane: int, core: Region, _: np.ndarray, prediction: Prediction) -> None:
        for name, values in prediction.planes.items():
            if (1, *values.shape) == image.shape:
                arrays[name] = values[None]
                continue
            if name not in arrays:
                arrays.setdefault(name, np.zeros(image.shape, values.dtype))  # another thread may be first
            arrays[name][plane][core] = values

    steps = run(model, replace(image, executor=image.executor.local), names, keep, together)
    return arrays, [step.decision for step in steps if step.decision is not None]
