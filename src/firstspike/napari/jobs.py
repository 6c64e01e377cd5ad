"""The widget's work. It runs off the main thread, so it touches neither Qt nor a layer."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import firstspike as fs
from firstspike.api import Model, tuned
from firstspike.engine import blocks
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor, thread_count
from firstspike.engine.protocol import Decision
from firstspike.limits import MOST_PIXELS
from firstspike.objects.counting import label_image
from firstspike.objects.properties import Table
from firstspike.pixels import Planes


@dataclass(frozen=True, eq=False)
class Subject:
    """An Image layer's pixels at full resolution. It is made anew when they change."""

    pixels: Any
    rgb: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[: len(self.pixels.shape) - self.rgb])


class Choices(NamedTuple):
    model: str
    foreground: str
    sensitivity: float
    volume: bool


class Preview(NamedTuple):
    objects: np.ndarray  # with all the image's axes
    corner: tuple[int, ...]
    lines: list[str]


class Count(NamedTuple):
    labels: np.ndarray
    table: Table
    lines: list[str]


def _load(subject: Subject, part: tuple[Any, ...], shape: tuple[int, ...]) -> np.ndarray:
    if math.prod(shape) > MOST_PIXELS:
        raise fs.InputError(
            f"it has over {MOST_PIXELS:,} pixels. Use the command, which works block by block"
        )
    return np.asarray(subject.pixels[part])


@lru_cache(maxsize=1)  # so that moving through a volume, or the slider, does not calibrate again
def _calibrated(subject: Subject, volume: tuple[int, ...], model: Model) -> Model:
    return fs.calibrate(_load(subject, volume, subject.shape[-3:]), model, rgb=subject.rgb)


def _model(subject: Subject, plane: tuple[int, ...], choices: Choices) -> Model:
    model = tuned(choices.model, choices.foreground, choices.sensitivity)
    if not choices.volume:
        return model
    if isinstance(model, fs.Paper):
        return _calibrated(subject, plane[:-1], model)
    fixed = _calibrated(subject, plane[:-1], replace(model, sensitivity=0.0))
    assert isinstance(fixed, fs.Adaptive)
    return replace(fixed, sensitivity=model.sensitivity)


def _doubts(decision: Decision[Any], where: str = "") -> list[str]:
    return [f"Doubt{where}: {doubt}." for doubt in decision.doubts]


def preview(subject: Subject, at: tuple[int, ...], choices: Choices) -> Preview:
    """The plane at `at`. Of a large one, only a block around `at`."""
    plane, size, lines = at[:-2], subject.shape[-2:], []
    corner = [0, 0]
    if blocks.is_large(size):
        corner = [
            max(min(middle - blocks.SIDE // 2, n - blocks.SIDE), 0)
            for middle, n in zip(at[-2:], size, strict=True)
        ]
        size, lines = (blocks.SIDE,) * 2, ["Only the middle of the view is previewed, on its own."]
    window = [slice(start, start + length) for start, length in zip(corner, size, strict=True)]
    analysis = fs.analyze(
        _load(subject, (*plane, *window), size), _model(subject, plane, choices), rgb=subject.rgb
    )
    found = f"The foreground is {analysis.foreground}, and covers {analysis.objects.mean():.1%}."
    lines = ["It is blank." if analysis.blank else found, *lines, *_doubts(analysis)]
    return Preview(analysis.objects.view(np.uint8)[(None,) * len(plane)], (*plane, *corner), lines)


def count(
    subject: Subject, choices: Choices, spacing: tuple[float, ...], in_micrometres: bool, split: bool
) -> Count:
    """All planes or volumes. Labels run on from one to the next, so that each has its own row."""
    image, axes = _load(subject, (...,), subject.shape), 3 if choices.volume else 2
    labels, lines, total = np.empty(subject.shape, np.int32), [], 0
    for number, index in enumerate(np.ndindex(subject.shape[:-axes])):
        stack = Stack.of(Planes(image[index], subject.rgb), Executor(thread_count(None)))
        own, decision, _ = label_image(
            _model(subject, (*index, 0), choices), stack, spacing[-axes:], split, None
        )
        labels[index] = np.where(own, own + total, 0)
        total += int(own.max())
        lines += _doubts(decision, f" in plane {number}" if index else "")
    table = fs.measure(labels, image, pixel_size=spacing[-axes:])
    table = {name: column for name, column in table.items() if in_micrometres or "_um" not in name}
    return Count(labels, table, [f"{total:,} object{'s' * (total != 1)}.", *lines])
