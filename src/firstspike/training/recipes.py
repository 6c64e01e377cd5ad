"""What differs between the shipped weights: the wiring, the length of training, and what they are shown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """Real images teach where people draw an edge. Synthetic scenes teach all that the collections lack."""

    plan: str  # a word per layer: its field, "x", and its neurons per place; "+" marks one that joins
    steps: int
    groups: Mapping[str, float]  # shares of the crops
    scenes: Mapping[str, float]  # shares of the synthetic ones
    rate: float = 0.005  # at its peak; the best of those tried from 0.005 to 0.02
    unscaled: float = 0.35  # of the real crops
    undamaged: float = 0.0


GENERAL = Recipe(
    "1x48 2x48 3x48 2x64 3x64 2x64 3x64 +1x64 3x48 +1x48 3x32 +3x32 1x64 1x32",
    52_000,
    {"pages": 0.27, "hard-pages": 0.15, "nuclei": 0.12, "materials": 0.03, "synthetic": 0.43},
    {
        "page": 0.39,
        "chart": 0.08,
        "plan": 0.06,
        "photograph": 0.04,
        "field": 0.25,
        "heap": 0.1,
        "giant": 0.08,
    },
)
# The finest grid costs the most time, and the referee does much of its job, so its layers are narrow.
DOCUMENT = Recipe(
    "1x48 3x48 2x96 3x96 2x128 3x128 2x128 3x128 +1x128 3x96 +1x96 3x48 +3x32 1x96 1x32",
    26_000,
    {"pages": 0.47, "hard-pages": 0.21, "synthetic": 0.32},
    {"page": 0.68, "chart": 0.08, "plan": 0.09, "photograph": 0.03, "field": 0.04, "giant": 0.08},
)
# Pictures that look much like others with the opposite truth come last, once the rest is learnt.
_FINISH = replace(
    GENERAL,
    steps=5000,
    scenes={
        "page": 0.31,
        "leaf": 0.07,
        "chart": 0.07,
        "plan": 0.05,
        "photograph": 0.04,
        "figure": 0.08,
        "field": 0.23,
        "heap": 0.07,
        "giant": 0.05,
        "dots": 0.03,
    },
    rate=0.001,
)
_DOCUMENT_FINISH = replace(
    DOCUMENT,
    steps=16_000,
    groups={"pages": 0.38, "hard-pages": 0.3, "synthetic": 0.32},
    scenes={
        "page": 0.5,
        "snapshot": 0.13,
        "leaf": 0.11,
        "chart": 0.07,
        "plan": 0.08,
        "figure": 0.04,
        "field": 0.02,
        "giant": 0.05,
    },
    rate=0.003,
)
_DOCUMENT_POLISH = replace(
    _DOCUMENT_FINISH,
    steps=9000,
    groups={"pages": 0.32, "hard-pages": 0.35, "synthetic": 0.33},
    scenes={name: 0.88 * share for name, share in _DOCUMENT_FINISH.scenes.items()} | {"poster": 0.12},
    rate=0.0015,
)
STAGES = {"general": (GENERAL, _FINISH), "document": (DOCUMENT, _DOCUMENT_FINISH, _DOCUMENT_POLISH)}
# Resampling blurs where a mask's author put the edge, and that is what a referee learns.
REFEREES = {
    "document": replace(
        _DOCUMENT_FINISH,
        steps=6000,
        groups={"pages": 0.55, "hard-pages": 0.33, "synthetic": 0.12},
        rate=0.005,
        unscaled=1,
        undamaged=0.35,
    )
}
