"""From a picture in a file to an analysis of each of its planes."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from firstspike import __version__
from firstspike.api import Analysis, Model, analyze, calibrate_planes
from firstspike.batch.plan import Inputs
from firstspike.batch.running import Note, Pace
from firstspike.errors import InputError
from firstspike.files.picture import Document, Index, Picture
from firstspike.limits import MOST_PIXELS
from firstspike.models.adaptive import Adaptive
from firstspike.models.weights import load
from firstspike.pixels import frozen


@dataclass(frozen=True)
class Settings:
    model: Model
    channel: str | None = None
    ink: str = "keep"
    crop: tuple[int, int, int, int] = (0, 0, 0, 0)  # pixels left out at the top, right, bottom and left
    most_pixels: int = MOST_PIXELS

    @cached_property
    def record(self) -> str:
        """All that decides a mask, as JSON. It names weights by version and checksum, never by path."""
        model = asdict(self.model)
        if isinstance(self.model, Adaptive):
            weights = load(self.model.weights)
            model["weights"] = f"{weights.version} {weights.checksum()[:12]}"
        kind = type(self.model).__name__.lower()
        return json.dumps(
            {"firstspike": __version__, "model": kind, **model, "channel": self.channel, "ink": self.ink}
        )

    def cropped(self, plane: np.ndarray) -> np.ndarray:
        top, right, bottom, left = self.crop
        if top + bottom >= plane.shape[0] or left + right >= plane.shape[1]:
            raise InputError(
                f"--crop leaves nothing of its {plane.shape[0]} rows and {plane.shape[1]} columns"
            )
        return frozen(plane[top : plane.shape[0] - bottom, left : plane.shape[1] - right])


@dataclass(frozen=True)
class _Reread:
    """Planes that are decoded again for each pass, so that a deep stack need not fit in memory."""

    picture: Picture
    indices: list[Index]
    settings: Settings

    def __iter__(self) -> Iterator[np.ndarray]:
        channel = self.picture.pick(self.settings.channel)
        return (self.settings.cropped(self.picture.read(index, channel)) for index in self.indices)


def share_of_file(document: Document, picture: Picture) -> float:
    """How much of a file's progress one plane is."""
    return 1 / (document.count * math.prod(picture.shape[:-2]))


def analyze_volume(
    picture: Picture, indices: list[Index], settings: Settings, pace: Pace
) -> Iterator[tuple[np.ndarray, Analysis]]:
    """Each plane and its analysis, under one calibration."""
    planes, model = _Reread(picture, indices, settings), settings.model
    if len(indices) > 1:
        model = calibrate_planes(planes, model, pace.workers)
    pace.check()
    for plane in planes:
        yield plane, analyze(plane, model, workers=pace.workers)
        pace.check()


def passed_pages(document: Document) -> list[Note]:
    return [Note(f"page {number}", passed=reason) for number, reason in sorted(document.passed.items())]


def is_later_part(document: Document, source: Path, inputs: Inputs) -> bool:
    """A data set in several files is done once, under the first of them that is an input."""
    named = [part for part in document.parts if inputs.holds(part)]
    return bool(named) and not named[0].samefile(source)
