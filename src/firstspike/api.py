"""The public functions. Each takes any image, splits it into grey planes, and hands them to a model."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from firstspike.engine import executors
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.engine.protocol import Decision
from firstspike.errors import InputError
from firstspike.limits import MOST_PIXELS
from firstspike.models.adaptive import Adaptive
from firstspike.models.paper import Paper
from firstspike.models.weights import SHIPPED
from firstspike.pixels import Planes

Model: TypeAlias = Paper | Adaptive
ModelLike: TypeAlias = Model | str | os.PathLike[str]
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Analysis:
    """A mask and what was decided on the way to it.

    Attributes:
        mask: True is white, as from `segment`.
        foreground: "dark" or "bright".
        blank: Whether nothing was found.
        doubts: Short reasons to look at the result. Most images have none.
        model: The model, calibrated. It gives the same mask again.
    """

    mask: np.ndarray
    foreground: str
    blank: bool
    doubts: tuple[str, ...]
    model: Model
    _sure: np.ndarray = field(repr=False)  # False where the network is less than 95% sure of foreground

    @property
    def objects(self) -> np.ndarray:
        """True is foreground."""
        return self.mask if self.foreground == "bright" else ~self.mask

    @property
    def weights_version(self) -> str | None:
        """The version of the learned weights, or None for a model that has none."""
        return self.model.weights_version if isinstance(self.model, Adaptive) else None


def resolve(model: ModelLike) -> Model:
    if isinstance(model, Paper | Adaptive):
        return model
    names = ["adaptive", "paper", *(name for name in SHIPPED if name != "general")]
    if isinstance(model, str) and model in (*names, *SHIPPED):
        return Paper() if model == "paper" else Adaptive("general" if model == "adaptive" else model)
    if isinstance(model, str | os.PathLike) and Path(model).is_file():
        return Adaptive(Path(model))
    known = ", ".join(map(repr, names))
    raise InputError(f"unknown model {model!r}: use {known} or the path of a weights file")


def portable(model: ModelLike) -> Model:
    """The model for a worker that runs in another folder."""
    chosen = resolve(model)
    if isinstance(chosen, Adaptive) and chosen.weights not in SHIPPED:
        return replace(chosen, weights=Path(chosen.weights).absolute())
    return chosen


def tuned(model: ModelLike, foreground: str = "auto", sensitivity: float = 0.0) -> Model:
    """A model from the three settings that the command and the plugins offer."""
    chosen = portable(model)
    if isinstance(chosen, Adaptive):
        return replace(chosen, foreground=foreground, sensitivity=sensitivity)
    if foreground != "auto" or sensitivity:
        raise InputError("the paper model has no foreground or sensitivity, only a deadline")
    return chosen


def _is_lazy(image: object) -> TypeGuard[Any]:
    return isinstance(image, getattr(sys.modules.get("dask.array"), "Array", ()))


def _stack(planes: Planes, workers: int | None) -> Stack:
    indices, executor = planes.indices(), Executor(executors.thread_count(workers))
    dtype = None if planes.colour else planes.array.dtype
    return Stack(
        (len(indices), planes.shape[-2], planes.shape[-1]), lambda at: planes[indices[at]], executor, dtype
    )


def _each_plane(
    planes: Planes, workers: int | None, fill: Callable[..., Result], *outs: np.ndarray
) -> list[Result]:
    """Share the threads among the planes when there are enough of them, and else among each one's tiles."""
    indices, threads = planes.indices(), executors.thread_count(workers)
    across, within = (threads, 1) if len(indices) >= threads else (1, threads)
    return executors.run(
        lambda index: fill(planes[index], within, *(out[index] for out in outs)), indices, across
    )


def segment(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> np.ndarray:
    """Turn an image into a black and white mask.

    Args:
        image: (..., rows, columns) grey or (..., rows, columns, 3 or 4) colour, of any real dtype.
            Leading axes are planes, and each is segmented on its own. A Dask array gives a lazy one.
        model: "adaptive", "document", "paper", a `Paper` or `Adaptive`, or the path of a weights file.
        rgb: Whether the last axis is colour. By default it is if it has 3 or 4 entries.
        workers: Threads, by default one per core. It never changes the result. Dask has its own.

    Returns:
        A bool array without the colour axis. True is white, like ``image > threshold``.

    Examples:
        >>> page = np.full((60, 80), 220, np.uint8)
        >>> page[20:24, 10:70] = 40
        >>> int((~segment(page)).sum())
        240
    """
    if _is_lazy(image):
        from firstspike.engine import lazy

        return lazy.segment(image, portable(model), rgb)  # type: ignore[return-value]
    planes = Planes(image, rgb)
    mask = np.empty(planes.shape, bool)
    _each_plane(planes, workers, resolve(model)._decide, mask)
    return mask


def spike_times(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> np.ndarray:
    """When the layer that is held against the deadline fires, in ms as float32. Silent neurons give inf.

    That is the middle layer for `Paper`, where dark pixels fire first, and the mixed centre for
    `Adaptive`, where foreground fires first. The arguments are those of `segment`.
    """
    if _is_lazy(image):
        from firstspike.engine import lazy

        return lazy.spike_times(image, portable(model), rgb)  # type: ignore[return-value]
    planes = Planes(image, rgb)
    times = np.empty(planes.shape, np.float32)
    _each_plane(planes, workers, resolve(model)._spike_times, times)
    return times


def calibrate(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> Model:
    """Fix a model's choices on one image or stack, so that a whole series is treated alike.

    For `Adaptive` these are the foreground and the range, and for `Paper` the range and the deadline.
    A blank image fixes no range for `Adaptive`. The arguments are those of `segment`.
    """
    if _is_lazy(image):
        from firstspike.engine import lazy

        if fixed := lazy.calibrate(image, portable(model), rgb):
            return fixed
    return resolve(model)._calibrate(_stack(Planes(image, rgb), workers))


def analyze(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> Analysis:
    """Segment an image and report what was decided. The arguments are those of `segment`.

    A stack gets one calibration for all its planes, so that it has one foreground and one model.
    """
    if _is_lazy(image) and image.size > MOST_PIXELS:
        raise InputError(
            f"analyze holds an image in memory, and this Dask array has over {MOST_PIXELS:,} values. "
            "Use segment, which is lazy, or the count command"
        )
    chosen, planes = resolve(model), Planes(image, rgb)
    if len(planes.indices()) > 1:
        chosen = chosen._calibrate(_stack(planes, workers))
    mask, sure = np.empty(planes.shape, bool), np.ones(planes.shape, bool)
    decide: Callable[..., Decision[Model]] = chosen._decide
    decisions = _each_plane(planes, workers, decide, mask, sure)
    reasons = tuple(dict.fromkeys(reason for decision in decisions for reason in decision.doubts))
    first = min(decisions, key=lambda decision: decision.blank)  # a blank plane has no say in the side
    fixed = first.model if len(decisions) == 1 else chosen
    return Analysis(
        mask, first.foreground, all(decision.blank for decision in decisions), reasons, fixed, sure
    )
