"""The default model: a first look at the whole image, and then one specialist."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firstspike.engine.blocks import Passes
from firstspike.engine.protocol import KINDS
from firstspike.errors import InputError
from firstspike.models import calibration
from firstspike.models.settings import grey_range, number, one_of
from firstspike.models.weights import Weights, load

NAMES = ("general", "pages", "objects", "document")
_SPECIALISTS = {"page": "pages", "objects": "objects"}
# The surround of a page reaches 192 pixels. A network that works at a smaller scale reaches further, and at
# the edge of a large image's block it makes do with this much.
_HALO = 256


@dataclass(frozen=True)
class Adaptive:
    """Learned spiking networks: a first look decides what the image is, and one specialist makes its mask.

    Attributes:
        weights: "general", which picks a specialist; "pages", "document" or "objects"; or a file's path.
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
        if self.weights == "general":
            return
        own = self.specialist("page")
        if "views" in own.networks:
            raise InputError(f"{self.weights} holds the weights of the first look, which makes no mask")
        if self.kind not in ("auto", own.kind or self.kind):
            raise InputError(f"the weights {self.weights} are for the kind {own.kind!r}, not {self.kind!r}")
        if self.foreground == "auto":
            object.__setattr__(self, "foreground", own.foreground)

    def specialist(self, kind: str) -> Weights:
        """The weights that fire on a page, or on objects."""
        return load(_SPECIALISTS[kind] if self.weights == "general" else self.weights)

    def _all_weights(self) -> list[Weights]:
        return [*dict.fromkeys(map(self.specialist, _SPECIALISTS))]

    @property
    def weights_version(self) -> str:
        return "+".join(weights.version for weights in self._all_weights())

    @property
    def checksum(self) -> str:
        """It changes with any weights that can change a mask, those of the first look too."""
        sums = "".join(weights.checksum() for weights in (load("look"), *self._all_weights()))
        return hashlib.sha256(sums.encode()).hexdigest()

    @property
    def halo(self) -> int:
        return _HALO

    def calibrate(self, image: Passes) -> Any:
        """The pipeline's first stage. To calibrate on an array, use `firstspike.calibrate`."""
        return calibration.calibrate(self, image)
