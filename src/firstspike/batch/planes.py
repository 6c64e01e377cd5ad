"""From a picture in a file to an analysis of each of its planes."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from firstspike import __version__
from firstspike.api import Analysis, Model, analyze_stack
from firstspike.batch.inputs import Inputs
from firstspike.batch.running import Note
from firstspike.engine import pipeline
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.errors import InputError
from firstspike.files.picture import Document, Index, Picture
from firstspike.limits import MOST_PIXELS
from firstspike.models.adaptive import Adaptive
from firstspike.pixels import frozen


@dataclass(frozen=True)
class Settings:
    model: Model
    channel: str | None = None
    ink: str = "keep"
    crop: tuple[int, int, int, int] = (0, 0, 0, 0)  # pixels left out at the top, right, bottom and left
    most_pixels: int = MOST_PIXELS
    bitonal: bool = False  # a PDF keeps no tones
    as_scanned: bool = False  # a PDF keeps every page as it is
    grey: bool = False  # cleaned grey takes the mask's place
    upscale: int | None = None  # by default only the thin print of a PDF is enlarged

    @cached_property
    def record(self) -> str:
        """All that decides a mask, as JSON. It names weights by version and checksum, never by path."""
        model = asdict(self.model)
        if isinstance(self.model, Adaptive):
            model["weights"] = f"{self.model.weights_version} {self.model.checksum[:12]}"
        kind = type(self.model).__name__.lower()
        chosen = {
            name: getattr(self, name)
            for name in ("bitonal", "as_scanned", "grey", "upscale")
            if getattr(self, name)
        }
        return json.dumps(
            {"firstspike": __version__, "model": kind, **model, "channel": self.channel, "ink": self.ink}
            | chosen
        )

    @property
    def origin(self) -> tuple[int, int]:
        return self.crop[0], self.crop[3]

    def _left_of(self, rows: int, columns: int) -> tuple[int, int]:
        top, right, bottom, left = self.crop
        if top + bottom >= rows or left + right >= columns:
            raise InputError(f"--crop leaves nothing of its {rows} rows and {columns} columns")
        return rows - top - bottom, columns - left - right

    def cropped_size(self, picture: Picture) -> tuple[int, int]:
        return self._left_of(*picture.shape[-2:])

    def cropped(self, plane: np.ndarray) -> np.ndarray:
        (top, left), (rows, columns) = self.origin, self._left_of(*plane.shape[:2])
        return frozen(plane[top : top + rows, left : left + columns])

    def stack(self, picture: Picture, indices: Sequence[Index], executor: Executor) -> Stack:
        """These planes of a picture, cropped. Each pass reads them again."""
        channel = picture.pick(self.channel)
        return Stack(
            (len(indices), *self.cropped_size(picture)),
            lambda number: picture.plane(indices[number], channel, self.origin),
            executor,
            name=lambda number: picture.plane_name(indices[number]),
        )

    def read(
        self, picture: Picture, indices: Sequence[Index], executor: Executor
    ) -> tuple[list[np.ndarray], Stack]:
        """The same, but read once and held: the planes, and their stack."""
        planes = [self.cropped(picture.read(index, picture.pick(self.channel))) for index in indices]
        stack = self.stack(picture, indices, executor.local)
        return planes, replace(stack, plane=planes.__getitem__, dtype=planes[0].dtype)


def inked(mask: np.ndarray, foreground: str, ink: str) -> np.ndarray:
    return mask if ink == "keep" or (ink == "white") == (foreground == "bright") else ~mask


def share_of_file(document: Document, picture: Picture) -> float:
    """How much of a file's progress one plane is."""
    return 1 / (document.count * math.prod(picture.shape[:-2]))


def analyze_volume(
    picture: Picture, indices: list[Index], settings: Settings, executor: Executor
) -> Iterator[tuple[np.ndarray, Analysis]]:
    """Each plane, in grey or RGB, and its analysis, under one calibration."""
    model = pipeline.shared_model(settings.model, settings.stack(picture, indices, executor))
    for index in indices:
        (plane,), stack = settings.read(picture, [index], executor)
        yield plane, analyze_stack(model, stack, plane.shape[:2], ["mask"])
    executor.check()


def passed_pages(document: Document) -> list[Note]:
    return [Note(f"page {number}", passed=reason) for number, reason in sorted(document.passed.items())]


def is_later_part(document: Document, source: Path, inputs: Inputs) -> bool:
    """A data set in several files is done once, under the first of them that is an input."""
    named = [part for part in document.parts if inputs.holds(part)]
    return bool(named) and not named[0].samefile(source)
