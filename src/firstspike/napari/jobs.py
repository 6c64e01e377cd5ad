"""The widget's work. It runs off the main thread, so it touches neither Qt nor a layer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np

import firstspike as fs
from firstspike.api import Model, tuned
from firstspike.engine import blocks
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor, thread_count
from firstspike.engine.protocol import Decision
from firstspike.limits import MOST_PIXELS
from firstspike.objects.counting import block_coverage, for_counting, inside, label_image, of_field
from firstspike.objects.properties import Table, joined
from firstspike.objects.regions import Regions, blanked
from firstspike.objects.selection import Limits
from firstspike.objects.summary import per_parent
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
    size: float | None = None
    kind: str = "auto"


# Gives labels of the image's shape, or of its last axes. It runs with the job, off the main thread.
RegionSource = Callable[[], np.ndarray]


class Preview(NamedTuple):
    objects: np.ndarray  # with all the image's axes
    corner: tuple[int, ...]
    lines: list[str]


class Count(NamedTuple):
    labels: np.ndarray
    table: Table
    lines: list[str]
    parents: Table  # empty without regions


def _load(subject: Subject, part: tuple[Any, ...], shape: tuple[int, ...]) -> np.ndarray:
    if math.prod(shape) > MOST_PIXELS:
        raise fs.InputError(
            f"it has over {MOST_PIXELS:,} pixels. Use the command, which works block by block"
        )
    return np.asarray(subject.pixels[part])


def _regions(within: RegionSource | None, shape: tuple[int, ...]) -> np.ndarray | None:
    if within is None:
        return None
    labels = within()
    if labels.shape != shape[-labels.ndim :]:
        raise fs.InputError(f"the regions have shape {labels.shape}, and the image {shape}")
    if not labels.any():
        raise fs.InputError("the layer of regions is empty. Draw or paint on it")
    return np.broadcast_to(labels, shape)


def _stack(pixels: np.ndarray, subject: Subject) -> Stack:
    return Stack.of(Planes(pixels, subject.rgb), Executor(thread_count(None)))


@lru_cache(maxsize=1)  # so that moving through a volume, or the slider, does not calibrate again
def _calibrated(
    subject: Subject, volume: tuple[int, ...], model: Model, within: RegionSource | None
) -> Model:
    stack, labels = (
        _stack(_load(subject, volume, subject.shape[-3:]), subject),
        _regions(within, subject.shape),
    )
    return cast(
        Model, model.calibrate(inside(stack, None if labels is None else Regions.of(labels[volume]))).model
    )


def _model(subject: Subject, plane: tuple[int, ...], choices: Choices, within: RegionSource | None) -> Model:
    """That of `count`, so that the preview shows what will be counted."""
    model = for_counting(
        tuned(choices.model, choices.foreground, choices.sensitivity, choices.size, choices.kind)
    )
    if not choices.volume:
        return model
    if isinstance(model, fs.Paper):
        return _calibrated(subject, plane[:-1], model, within)
    fixed = _calibrated(subject, plane[:-1], replace(model, sensitivity=0.0), within)
    assert isinstance(fixed, fs.Adaptive)
    return replace(fixed, sensitivity=model.sensitivity)


def _doubts(decision: Decision[Any], where: str = "") -> list[str]:
    return [f"Doubt{where}: {doubt}." for doubt in decision.doubts]


def _decided(decision: Decision[Any]) -> list[str]:
    facts = [
        decision.kind and f"Kind: {decision.kind}.",
        decision.size and f"Size: {decision.size:.1f} px.",
        decision.risk is not None and f"Risk: {decision.risk:.2f}.",
    ]
    return list(filter(None, [" ".join(fact for fact in facts if isinstance(fact, str))]))


def preview(subject: Subject, at: tuple[int, ...], choices: Choices, within: RegionSource | None) -> Preview:
    """The plane at `at`. Of a large one, only a block around `at`."""
    plane, size, lines = at[:-2], subject.shape[-2:], []
    corner = [0, 0]
    if blocks.is_large(size):
        corner = [
            max(min(middle - blocks.SIDE // 2, n - blocks.SIDE), 0)
            for middle, n in zip(at[-2:], size, strict=True)
        ]
        size, lines = (blocks.SIDE,) * 2, ["Only the middle of the view is previewed, on its own."]
    window: tuple[Any, ...] = (
        *plane,
        *(slice(start, start + length) for start, length in zip(corner, size, strict=True)),
    )
    pixels, labels = Planes(_load(subject, window, size), subject.rgb)[0], _regions(within, subject.shape)
    pixels = pixels if labels is None else blanked(pixels, labels[window])
    analysis = fs.analyze(pixels, _model(subject, plane, choices, within), rgb=subject.rgb)
    objects = analysis.objects if labels is None else analysis.objects & (labels[window] != 0)
    coverage = block_coverage(objects, pixels, None, 0, ())
    field, foreground = (of_field(coverage, analysis, objects.shape) if labels is None else coverage)[:, 0]
    found = f"The foreground is {analysis.foreground}, and covers {foreground / max(field, 1):.1%}."
    lines = ["It is blank." if analysis.blank else found, *_decided(analysis), *lines, *_doubts(analysis)]
    return Preview(objects.view(np.uint8)[(None,) * len(plane)], (*plane, *corner), lines)


def count(
    subject: Subject,
    choices: Choices,
    spacing: tuple[float, ...],
    in_micrometres: bool,
    split: bool,
    within: RegionSource | None,
) -> Count:
    """All planes or volumes. Labels run on from one to the next, so that each has its own row."""
    image, axes = _load(subject, (...,), subject.shape), 3 if choices.volume else 2
    labels, drawn = np.empty(subject.shape, np.int32), _regions(within, subject.shape)
    lines, total, left_out, findings = [], 0, 0, []
    for number, index in enumerate(np.ndindex(subject.shape[:-axes])):
        regions = None if drawn is None else Regions.of(drawn[index])
        model, stack = _model(subject, (*index, 0), choices, within), _stack(image[index], subject)
        own, found = label_image(model, stack, spacing[-axes:], split, Limits(), regions)
        labels[index] = np.where(own, own + total, 0)
        total, left_out = total + int(own.max()), left_out + found.left_out
        lines += _doubts(found.decision, f" in plane {number}" if index else "")
        findings += [(regions.labels[1:], found.coverage)] if regions else []
    table = fs.measure(labels, image, pixel_size=spacing[-axes:], within=drawn)
    table = {name: column for name, column in table.items() if in_micrometres or "_um" not in name}
    planes = table.get("plane", np.zeros_like(table["label"]))
    parents = [
        per_parent(table["parent"][planes == plane], *one, spacing[-axes:] if in_micrometres else None)
        for plane, one in enumerate(findings)
    ]
    head = f"{total:,} object{'s' * (total != 1)}." + f" {left_out:,} left out as debris." * bool(left_out)
    return Count(labels, table, [head, *lines], joined(parents, "plane" in table))
