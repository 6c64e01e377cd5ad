"""Checks that the models share."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from firstspike.errors import InputError


def number(name: str, value: object, *, positive: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    if positive and value <= 0:
        raise InputError(f"{name} must be above 0, not {value!r}")
    return float(value)


def one_of(name: str, value: object, known: Iterable[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise InputError(f"unknown {name} {value!r}: use one of {', '.join(map(repr, known))}")


def grey_range(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    ends = [number("in_range", end) for end in value] if isinstance(value, Iterable) else []
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(f"in_range must be two pixel values, the lower first, not {value!r}")
    return ends[0], ends[1]
