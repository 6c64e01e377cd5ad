"""What the pipeline asks of a model, and what a model reports."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from firstspike.engine.blocks import Block, Passes

Box = tuple[int, int, int, int]  # top, left, bottom and right, in pixels

KINDS = ("page", "objects", "picture")
_MAPS = ("field", "pictures", "boxes")


@runtime_checkable
class Model(Protocol):
    """A way to make masks. It is picklable, because it may be sent to a cluster."""

    @property
    def halo(self) -> int:
        """How far, in pixels, the image around a block can change that block's prediction."""

    def calibrate(self, image: Passes) -> Any:
        """A `Predictor` for the image, as the result of its last pass.

        Of a stack's predictor only the `model` is used, which is then calibrated on each plane in turn.
        """


class Prediction(NamedTuple):
    """What a predictor gives for one block.

    Attributes:
        planes: Arrays of the size of the block's core, by name. A predictor leaves out those it lacks.
            "mask" is bool and True for white. "sure" is bool and True for foreground that is at least 95%
            sure. "times" is float32 ms. "depth" is uint8, from 0 at an object's edge to 255 in its middle.
            "tone" is float16: how far a pixel stands from the background, where strong foreground is 1.
        foreground: "dark" or "bright".
        tally: What `Predictor.decide` needs of the block. It is small and made of plain lists and numbers,
            because an interrupted run stores it as JSON.
    """

    planes: dict[str, np.ndarray]
    foreground: str
    tally: list[Any]


class Predictor(Protocol):
    """A model calibrated on one plane: all that a block needs to know of the rest. It is picklable."""

    @property
    def model(self) -> Any:
        """The `Model` with the choices fixed that should hold for a whole series."""

    def predict(self, window: np.ndarray, block: Block, names: Collection[str]) -> Prediction:
        """The planes with these names. `window` is read-only grey, or RGB on white, of any real dtype."""

    def decide(self, tallies: Sequence[list[Any]], shape: tuple[int, int]) -> Decision[Any]:
        """The report on a plane of this shape, from the tallies of all its blocks in reading order."""


@dataclass(frozen=True, eq=False)
class Decision[Model_co]:
    """What a model reports about a plane, beside its mask. `firstspike.Analysis` describes the fields."""

    model: Model_co
    foreground: str
    blank: bool
    doubts: tuple[str, ...] = ()
    kind: str | None = None
    size: float | None = None
    risk: float | None = None
    count_risk: float | None = None
    places: Mapping[str, Box] = dataclasses.field(default_factory=dict)
    field: np.ndarray | None = dataclasses.field(default=None, repr=False)
    pictures: np.ndarray | None = dataclasses.field(default=None, repr=False)
    boxes: np.ndarray | None = dataclasses.field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        """All but the model and the maps."""
        return {name: value for name, value in vars(self).items() if name not in ("model", *_MAPS)}

    @classmethod
    def from_json(cls, model: Any, stored: Mapping[str, Any]) -> Decision[Any]:
        places = {doubt: tuple(box) for doubt, box in stored["places"].items()}
        return cls(model, **{**stored, "doubts": tuple(stored["doubts"]), "places": places})


def label_names(image: Passes) -> tuple[str, ...]:
    """The planes of a prediction that labelling reads."""
    return "mask", "sure", "depth", *["tone"] * (image.shape[0] > 1)


def combine(decisions: Sequence[Decision[Any]]) -> Decision[Any]:
    """One decision for the planes of a stack: that of the first with content, with every plane's doubts.

    The risk is the highest. A stack has no places and no maps, because those belong to one plane.
    """
    first = min(decisions, key=lambda decision: decision.blank)
    if len(decisions) == 1:
        return first
    doubts = tuple(dict.fromkeys(doubt for decision in decisions for doubt in decision.doubts))
    risk, count_risk = (
        max((getattr(one, name) for one in decisions if getattr(one, name) is not None), default=None)
        for name in ("risk", "count_risk")
    )
    return replace(
        first,
        doubts=doubts,
        risk=risk,
        count_risk=count_risk,
        places={},
        field=None,
        pictures=None,
        boxes=None,
    )
