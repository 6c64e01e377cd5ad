"""The expected error of a result, and the doubts that say what may be wrong and where.

The risk is a logistic regression on the `evidence`. It is ordinary arithmetic, and `training.risk` fits it.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from firstspike.engine.protocol import Box
from firstspike.models.evidence import COUNTS, GRID, Evidence

FITTED = Path(__file__).with_name("shipped") / "risk.json"
DOUBTFUL = 0.17  # the risk from which a result has a doubt: midway between an F-measure of 75 and one of 88
_UNSURE = 0.25  # the chance of another kind or side from which that is a doubt
_FAINT_MARKS = 5e-4  # of a blank image
_PLACES = (
    ("at the upper left", "at the top", "at the upper right"),
    ("at the left", "in the middle", "at the right"),
    ("at the lower left", "at the bottom", "at the lower right"),
)
# What each count is a sign of, on a page and among objects.
_FAULTS = {
    "faint": ("text may be missing", "faint objects may be missing"),
    "edgeless": ("stains or noise may have been kept as ink", "background may have been taken for objects"),
    "close": ("the ink is hard to tell from the paper", "the outlines of objects are unclear"),
}


class Hesitation(NamedTuple):
    """What calibration was unsure of."""

    kind: float = 0.0  # the chance that it is another
    side: float = 0.0
    empty: float = 0.0  # the chance that there is nothing in the image
    misfit: bool = False  # a range that was given does not suit the image


class Verdict(NamedTuple):
    risk: float | None
    count_risk: float | None
    doubts: tuple[str, ...]
    places: dict[str, Box]


@cache
def _fitted() -> dict[str, list[float]]:
    return dict(json.loads(FITTED.read_text()))


def features(found: Evidence, hesitation: Hesitation) -> np.ndarray:
    """A constant, and the logarithms of shares that tend to grow with the error."""
    count = dict(zip(COUNTS, found.counts.sum((0, 1)), strict=True))
    per_found = ("close", "wider", "outline", "faint", "ignored", "weak", "shallow", "seams")
    shares = [
        *(count[name] / (count["found"] + 1) for name in per_found),
        count["close"] / (count["outline"] + 1),
        count["edgeless"] / (count["outline"] + 1),
        count["found"] / (count["pixels"] + 1),
        hesitation.side,
    ]
    return np.append(1, np.log(np.clip(shares, 0, 10) + 0.01))


def _risk(name: str, measured: np.ndarray) -> float:
    return float(1 / (1 + np.exp(-measured @ _fitted()[name])))


def _worst(found: Evidence, kind: str, shape: tuple[int, int]) -> dict[str, Box]:
    """The fault that has the most signs, in the part of the plane that has the most of them."""
    signs = found.counts[..., [COUNTS.index(name) for name in _FAULTS]]
    fault = int(signs.sum((0, 1)).argmax())
    row, column = map(int, np.unravel_index(signs[..., fault].argmax(), (GRID, GRID)))
    top, bottom, left, right = (
        n * (at + end) // GRID for n, at in zip(shape, (row, column), strict=True) for end in (0, 1)
    )
    return {
        f"{list(_FAULTS.values())[fault][kind != 'page']} {_PLACES[row][column]}": (top, left, bottom, right)
    }


def _misfit(hesitation: Hesitation) -> list[str]:
    return ["its grey levels are far from those that the model was calibrated on"] * hesitation.misfit


def certain(kind: str, hesitation: Hesitation) -> Verdict:
    """For a mask that an exact rule gave."""
    return Verdict(None if kind == "picture" else 0.0, None, tuple(_misfit(hesitation)), {})


def assess(kind: str, found: Evidence, hesitation: Hesitation, shape: tuple[int, int]) -> Verdict:
    doubts = _misfit(hesitation)
    if not found.pixels:
        marks, pixels = (found.counts[..., COUNTS.index(name)].sum() for name in ("faint", "pixels"))
        places = _worst(found, kind, shape) if marks > _FAINT_MARKS * pixels else {}
        return Verdict(1 - hesitation.empty if places else 0.0, None, (*places, *doubts), places)
    if hesitation.kind > _UNSURE:
        doubts.append(
            f"it was taken for {'objects' if kind == 'objects' else f'a {kind}'}, but that is unsure"
        )
    if kind == "picture":
        return Verdict(None, None, tuple(doubts), {})
    if hesitation.side > _UNSURE:
        doubts.append("it is unclear which side is foreground")
    measured = features(found, hesitation)
    risk, has_depth = _risk(kind, measured), found.counts[..., COUNTS.index("shallow")].any()
    places = _worst(found, kind, shape) if risk > DOUBTFUL else {}
    return Verdict(risk, _risk("count", measured) if has_depth else None, (*places, *doubts), places)
