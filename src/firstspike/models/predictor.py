"""An `Adaptive` that is calibrated on one plane."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstspike.calibration.first_look import BOXES, OUTSIDE, PICTURES, Maps
from firstspike.calibration.summary import Summary
from firstspike.engine.blocks import Block, is_large
from firstspike.engine.protocol import Decision, Prediction
from firstspike.models import evidence, inference, risk
from firstspike.models.specialists import Objects, Pages, Pictures, Specialist
from firstspike.neurons.output import FOREGROUND, SURE

_FULL_SENSITIVITY = 4.0  # log odds: at 1, a chance of 2% counts as foreground
_LEAST_PRIOR = 0.05  # so that a clear mark survives a first look that missed it


@dataclass(frozen=True, eq=False)
class AdaptivePredictor:
    fixed: Any  # the `Adaptive`, with nothing left to decide
    if_blank: Any  # with its side alone fixed, because what bare noise gives suits no other image
    maps: Maps
    pictures: Pictures
    hesitation: risk.Hesitation
    white: float | None  # the upper level, if a two-level image passes through
    featureless: bool

    @property
    def model(self) -> Any:
        return self.if_blank if self.hesitation.empty > 0.5 else self.fixed

    @property
    def bright(self) -> bool:
        return bool(self.fixed.foreground == "bright")

    @property
    def levels(self) -> tuple[float, float]:
        """The background's pixel value, and the signed distance from there to strong foreground."""
        low, high = self.fixed.in_range
        return (low, high - low) if self.bright else (high, low - high)

    @property
    def specialist(self) -> Specialist:
        model = self.fixed
        if model.kind == "picture" and model.weights == "general":
            return self.pictures
        weights = model.specialist(model.kind)
        # The specialists know nothing of the image as a whole, so its chance of being empty is their prior.
        shift = _FULL_SENSITIVITY * model.sensitivity + math.log(max(1 - self.hesitation.empty, _LEAST_PRIOR))
        settings = weights, *self.levels, shift, model.size or 1, self.maps
        return Objects(*settings) if weights.kind == "objects" else Pages(*settings, self.pictures)

    def _exact_grades(self, plane: Summary, block: Block) -> np.ndarray | None:
        """Those of an image that needs no network: it has two levels or none, or the block has no data."""
        pixels, lost = plane.pixels[block.tile.inner], plane.lost is not None and plane.lost[block.tile.inner]
        if self.white is not None:
            return np.where(
                ((pixels == self.white) == self.bright) & ~np.asarray(lost), np.uint8(SURE), np.uint8(0)
            )
        return np.zeros(pixels.shape, np.uint8) if self.featureless or np.all(lost) else None

    def _side(self, found: int, shape: Sequence[int]) -> str:
        """A blank plane takes its side from its tone, unless it is large and so was written already."""
        blank = not found and self.white is None and not is_large(shape)
        return str((self.if_blank if blank else self.fixed).foreground)

    def predict(self, window: np.ndarray, block: Block, names: Collection[str]) -> Prediction:
        plane = block.once(Summary, window)
        exact, wanted = self._exact_grades(plane, block), {"times"} & set(names)
        if exact is None and "mask" in names:
            wanted |= {"lead"} | {"depth", "tone"} & set(names)
        planes = inference.fire(self.specialist, plane, block, wanted) if wanted else {}
        grades, tally = planes.pop("lead", exact), []
        if grades is not None and "mask" in names:
            pixels = plane.pixels[block.tile.inner]
            tally = evidence.gather(grades, pixels, planes.get("depth"), self.levels, block)
            side = self._side(tally[0], block.shape)
            planes["mask"] = grades >= FOREGROUND if side == "bright" else grades < FOREGROUND
            if "sure" in names:
                planes["sure"] = grades == SURE
        return Prediction(planes, self.fixed.foreground, tally)

    def decide(self, tallies: Sequence[list[Any]], shape: tuple[int, int]) -> Decision[Any]:
        found, kind, chances = evidence.total(tallies), self.fixed.kind, self.maps.chances
        blank = self.white is None and not found.pixels
        exact = self.white is not None or self.featureless
        verdict = (
            risk.certain(kind, self.hesitation) if exact else risk.assess(kind, found, self.hesitation, shape)
        )
        return Decision(
            self.if_blank if blank else self.fixed,
            self._side(found.pixels, shape),
            blank,
            kind=kind,
            size=None if blank else self.fixed.size,
            field=None if exact or kind == "picture" else 1 - chances[..., OUTSIDE],
            pictures=chances[..., PICTURES] if kind == "page" else None,
            boxes=chances[..., BOXES] if kind == "page" else None,
            **verdict._asdict(),
        )
