"""The public functions. Each splits an image into planes, and hands them to the pipeline with a model."""

import os
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from firstspike.engine import pipeline, protocol
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor, thread_count
from firstspike.engine.protocol import KINDS, Decision, combine, label_names
from firstspike.errors import InputError
from firstspike.limits import MOST_PIXELS
from firstspike.models.adaptive import NAMES, Adaptive
from firstspike.models.paper import Paper
from firstspike.pixels import Planes

type Model = Paper | Adaptive
type ModelLike = Model | str | os.PathLike[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis(Decision[Model]):
    """A mask and what was decided on the way to it. What a model does not report is None.

    Attributes:
        mask: True is white, as from `segment`.
        foreground: "dark" or "bright".
        blank: Whether nothing was found.
        doubts: Short reasons to look at the result. Most images have none.
        model: The model, calibrated. It gives the same mask again.
        kind: "page", "objects" or "picture".
        size: The usual width of a stroke, or diameter of an object, in pixels.
        risk: The expected error, from 0 to 1. For a stack it is that of the worst plane.
        count_risk: The same for the objects that `label` finds, where the network gives their depth.
        places: For each doubt that has a place, a box (top, left, bottom, right) in pixels.
        field: A coarse map, to be stretched over the plane, of the chance of being on the page or the
            specimen, and not on a desk or a rim. Like `places` and the next two, a stack has none.
        pictures: The same for the pictures on a page.
        boxes: The same for light text on a darker box.
        depth: Uint8 like the mask, from 0 at an object's own edge to 255 in its middle. `label` uses it.
    """

    mask: np.ndarray
    depth: np.ndarray | None = field(default=None, repr=False)
    _sure: np.ndarray | None = field(default=None, repr=False)  # foreground that is at least 95% sure
    _tone: np.ndarray | None = field(default=None, repr=False)  # of a stack, for its side views

    @property
    def objects(self) -> np.ndarray:
        """True is foreground."""
        return self.mask if self.foreground == "bright" else ~self.mask

    @property
    def weights_version(self) -> str | None:
        """The version of the learned weights, or None for a model that has none."""
        return self.model.weights_version if isinstance(self.model, Adaptive) else None


def resolve(model: ModelLike) -> Model:
    """The model that a name or a path stands for."""
    if isinstance(model, Paper | Adaptive | protocol.Model):
        return model
    names = ["adaptive", "paper", *(name for name in NAMES if name != "general")]
    if isinstance(model, str) and model in (*names, *NAMES):
        return Paper() if model == "paper" else Adaptive("general" if model == "adaptive" else model)
    if isinstance(model, str | os.PathLike) and Path(model).is_file():
        return Adaptive(Path(model))
    known = ", ".join(map(repr, names))
    raise InputError(f"unknown model {model!r}: use {known} or the path of a weights file")


def portable(model: ModelLike) -> Model:
    """The model for a worker that runs in another folder."""
    chosen = resolve(model)
    if isinstance(chosen, Adaptive) and chosen.weights not in NAMES:
        return replace(chosen, weights=Path(chosen.weights).absolute())
    return chosen


def tuned(
    model: ModelLike,
    foreground: str = "auto",
    sensitivity: float = 0.0,
    size: float | None = None,
    kind: str = "auto",
    kinds: tuple[str, ...] = KINDS,
) -> Model:
    """A model from the settings that the command and the plugins offer. They are those of `Adaptive`."""
    chosen = portable(model)
    if isinstance(chosen, Adaptive):
        return replace(
            chosen, foreground=foreground, sensitivity=sensitivity, size=size, kind=kind, kinds=kinds
        )
    if foreground != "auto" or sensitivity:
        raise InputError("the paper model has no foreground or sensitivity, only a deadline")
    if size is not None or kind != "auto":
        raise InputError("the paper model has no size or kind, only a deadline")
    return chosen


def for_pages(model: Model) -> Model:
    """The same model, but its first look never takes a page for objects."""
    if not isinstance(model, Adaptive) or model.kind != "auto":
        return model
    return replace(model, kinds=tuple(kind for kind in model.kinds if kind != "objects") or model.kinds)


def _is_lazy(image: object) -> TypeGuard[Any]:
    return isinstance(image, getattr(sys.modules.get("dask.array"), "Array", ()))


def _output(
    name: str, dtype: type, image: Any, model: ModelLike, rgb: bool | None, workers: int | None
) -> Any:
    """One named output, with each plane calibrated on its own."""
    if _is_lazy(image):
        from firstspike.engine import lazy

        return lazy.predict(portable(model), image, rgb, name, dtype)
    planes = Planes(image, rgb)
    stack = Stack.of(planes, Executor(thread_count(workers)))
    return pipeline.predict(resolve(model), stack, [name])[0][name].reshape(planes.shape)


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
    return _output("mask", bool, image, model, rgb, workers)


def spike_times(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> np.ndarray:
    """When the layer that is held against the deadline fires.

    That is the middle layer for `Paper`, where dark pixels fire first, and the mixed centre for
    `Adaptive`, where foreground fires first.

    Args:
        image: (..., rows, columns) grey or (..., rows, columns, 3 or 4) colour, of any real dtype.
            Each plane is calibrated on its own. A Dask array gives a lazy one.
        model: A name, a model or the path of a weights file, as for `segment`.
        rgb: Whether the last axis is colour. By default it is if it has 3 or 4 entries.
        workers: Threads, by default one per core.

    Returns:
        Float32 ms, without the colour axis. A neuron that stays silent gives inf.

    Examples:
        >>> float(spike_times(np.full((9, 9), 102, np.uint8), "paper")[4, 4])
        6.0
    """
    chosen = resolve(model)
    if isinstance(chosen, Paper):
        chosen = replace(chosen, t_threshold=0.0)  # saves the pass that would pick a deadline
    return _output("times", np.float32, image, chosen, rgb, workers)


def calibrate(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> Model:
    """Fix a model's choices on one image or stack, so that a whole series is treated alike.

    For `Adaptive` these are the foreground and the range, and for `Paper` the range and the deadline.
    A blank image fixes no range for `Adaptive`.

    Args:
        image: (..., rows, columns) grey or (..., rows, columns, 3 or 4) colour, of any real dtype.
            All its planes count. A Dask array is computed block by block.
        model: A name, a model or the path of a weights file, as for `segment`.
        rgb: Whether the last axis is colour. By default it is if it has 3 or 4 entries.
        workers: Threads, by default one per core.

    Returns:
        A model of the same class, to give to `segment` or `analyze`.

    Examples:
        >>> frame = np.full((60, 80), 20, np.uint8)
        >>> frame[20:30, 10:20] = 200
        >>> calibrate(frame).foreground
        'bright'
    """
    if _is_lazy(image):
        from firstspike.engine import lazy

        return lazy.calibrate(portable(model), image, rgb)
    return resolve(model).calibrate(Stack.of(Planes(image, rgb), Executor(thread_count(workers)))).model


def analyze(
    image: ArrayLike, model: ModelLike = "adaptive", *, rgb: bool | None = None, workers: int | None = None
) -> Analysis:
    """Segment an image, and report what was decided.

    Args:
        image: (..., rows, columns) grey or (..., rows, columns, 3 or 4) colour, of any real dtype.
            A stack gets one calibration for all its planes, so that it has one foreground and one model.
        model: A name, a model or the path of a weights file, as for `segment`.
        rgb: Whether the last axis is colour. By default it is if it has 3 or 4 entries.
        workers: Threads, by default one per core.

    Returns:
        An `Analysis`, whose mask has the image's shape without the colour axis.

    Examples:
        >>> page = np.full((60, 80), 220, np.uint8)
        >>> page[20:24, 10:70] = 40
        >>> result = analyze(page)
        >>> result.foreground, result.blank, int(result.objects.sum())
        ('dark', False, 240)
    """
    if _is_lazy(image) and image.size > MOST_PIXELS:
        raise InputError(
            f"analyze holds an image in memory, and this Dask array has over {MOST_PIXELS:,} values. "
            "Use segment, which is lazy, or the count command"
        )
    planes = Planes(image, rgb)
    stack = Stack.of(planes, Executor(thread_count(workers)))
    return analyze_stack(resolve(model), stack, planes.shape, label_names(stack))


def analyze_stack(model: Model, stack: Stack, shape: tuple[int, ...], names: Collection[str]) -> Analysis:
    """`analyze` for planes from any source. It asks the model only for `names`, and gives them `shape`."""
    shared = pipeline.shared_model(model, stack)
    arrays, decisions = pipeline.predict(shared, stack, names)
    decision = replace(combine(decisions), model=shared) if len(decisions) > 1 else decisions[0]
    shaped = {name: values.reshape(shape) for name, values in arrays.items()}
    return Analysis(
        **vars(decision),
        mask=shaped["mask"],
        depth=shaped.get("depth"),
        _sure=shaped.get("sure"),
        _tone=shaped.get("tone"),
    )
