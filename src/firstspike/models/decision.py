"""What a model reports about one plane, beside the mask."""

from dataclasses import dataclass
from typing import Generic, TypeVar

Model_co = TypeVar("Model_co", covariant=True)


@dataclass(frozen=True)
class Decision(Generic[Model_co]):
    model: Model_co  # calibrated
    foreground: str
    blank: bool
    doubts: tuple[str, ...] = ()
