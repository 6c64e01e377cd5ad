"""What differs between the shipped weights: the wiring, the length of training, and what they are shown."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """Real images teach where people draw an edge. Synthetic scenes teach all that the collections lack."""

    plan: str  # a word per layer: its field, "x", and its neurons per place; "+" marks one that joins
    steps: int
    groups: Mapping[str, float]  # shares of the crops
    scenes: Mapping[str, float]  # shares of the synthetic ones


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
DOCUMENT = Recipe(
    "1x64 3x64 2x96 3x96 2x128 3x128 2x128 3x128 +1x128 3x96 +1x96 3x64 +3x64 1x96 1x32",
    26_000,
    {"pages": 0.47, "hard-pages": 0.21, "synthetic": 0.32},
    {"page": 0.68, "chart": 0.08, "plan": 0.09, "photograph": 0.03, "field": 0.04, "giant": 0.08},
)
RECIPES = {"general": GENERAL, "document": DOCUMENT}
