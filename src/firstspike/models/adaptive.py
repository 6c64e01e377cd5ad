"""The default model: fixed centre neurons under a learned surround."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firstspike.engine.blocks import Passes
from firstspike.engine.protocol import KINDS
from firstspike.errors import InputError
from firstspike.models import trials
from firstspike.models import weights as weights_file
from firstspike.models.settings import grey_range, number, one_of
from firstspike.neurons import wiring


@dataclass(frozen=True)
class Adaptive:
    """A network whose deadline, and the weights of whose output neurons, are set by a learned surround.

    Attributes:
        weights: The name of shipped weights, or the path of a weights file.
        foreground: "dark", "bright", or "auto": the side that the weights record, or else found per plane.
        sensitivity: From -1 to 1. It shifts the deadline, so a higher value never removes foreground.
        in_range: The pixel values of the background and of strong foreground, the lower first.
            `calibrate` sets it. By default it is measured per plane.
        size: The usual diameter of an object, or width of a stroke, in pixels. By default it is measured.
        kind: "page", "objects", "picture", or "auto" to decide per plane.
        kinds: Those among which "auto" may choose.
    """

    weights: str | Path = "general"
    foreground: str = "auto"
    sensitivity: float = 0.0
    in_range: tuple[float, float] | None = None
    size: float | None = None
    kind: str = "auto"
    kinds: tuple[str, ...] = KINDS

    def __post_init__(self) -> None:
        if not isinstance(self.weights, str | os.PathLike):
            raise InputError(f"weights must be a name or a path, not {self.weights!r}")
        one_of("foreground", self.foreground, ("auto", "dark", "bright"))
        if abs(number("sensitivity", self.sensitivity)) > 1:
            raise InputError(f"sensitivity must be from -1 to 1, not {self.sensitivity!r}")
        object.__setattr__(self, "in_range", grey_range(self.in_range))
        if self.size is not None:
            object.__setattr__(self, "size", number("size", self.size, positive=True))
        one_of("kind", self.kind, ("auto", *KINDS))
        if isinstance(self.kinds, str) or not isinstance(self.kinds, Iterable) or not self.kinds:
            raise InputError(f"kinds must be a tuple of one or more of {KINDS}, not {self.kinds!r}")
        object.__setattr__(self, "kinds", tuple(self.kinds))
        for kind in self.kinds:
            one_of("kind", kind, KINDS)
        recorded = weights_file.load(self.weights).foreground
        if self.foreground == "auto":
            object.__setattr__(self, "foreground", recorded)

    @property
    def weights_version(self) -> str:
        return weights_file.load(self.weights).version

    @property
    def halo(self) -> int:
        return wiring.halo(weights_file.load(self.weights).layers)

    def calibrate(self, image: Passes) -> Any:
        """The pipeline's first stage. To calibrate on an array, use `firstspike.calibrate`."""
        return trials.calibrate(self, image)
