"""Checking a mask against its image, on a sample of its rows and in each ninth of the plane."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from firstspike.engine.blocks import Block
from firstspike.neurons.output import FOREGROUND, SURE

GRID = 3  # parts per side
COUNTS = (
    "pixels",
    "found",
    "close",  # within 1 of the deadline, in log odds
    "wider",  # within 3
    "outline",  # crossings of the mask's edge
    "edgeless",  # those where the image has no step above its grain
    "faint",  # nearly foreground, and away from any
    "ignored",  # as strong as the foreground, and not in it
    "weak",  # in the foreground, and no stronger than the ground
    "shallow",  # in the foreground, with a depth that is neither an edge's nor a middle's
    "seams",  # in the foreground, well inside, with the depth of an edge: where objects touch
)
_SAMPLED_PIXELS, _SAMPLED_ROWS = 80_000, 300  # per block
_STEP = 2  # pixels each way over which an edge is measured
_GRAINS = 4.0  # times the median step


class Evidence(NamedTuple):
    pixels: int  # of foreground, in all rows
    counts: np.ndarray  # (GRID, GRID, COUNTS), scaled up from the sample


def _near(mask: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((1, 2 * pixels + 1), np.uint8)).view(bool)


def gather(
    grades: np.ndarray,
    pixels: np.ndarray,
    depth: np.ndarray | None,
    levels: tuple[float, float],
    block: Block,
) -> list[Any]:
    """The evidence of one block's core, as plain numbers."""
    every = min(max(grades.size // _SAMPLED_PIXELS, len(grades) // _SAMPLED_ROWS) + 1, len(grades))
    rows = np.s_[every // 2 :: every]
    grade = np.ascontiguousarray(grades[rows])
    with np.errstate(over="ignore"):
        tone = ((pixels[rows] - np.float64(levels[0])) / levels[1]).clip(-4, 4).astype(np.float32)
    tone, found = cv2.blur(tone, (3, 1)), grade >= FOREGROUND
    step = cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, np.ones((1, 2 * _STEP + 1), np.uint8))
    outline, near = found & _near(~found, 1), _near(found, 4)
    some = np.s_[:, ::5]
    ground, strong, grain = (
        float(np.median(values[some][where[some]])) if where[some].any() else usual
        for values, where, usual in ((tone, ~found, 0.0), (tone, found, 1.0), (step, ~near, 0.0))
    )
    depth = np.full_like(grade, 255) if depth is None else depth[rows]
    layers = [
        np.ones_like(found),
        found,
        (grade == FOREGROUND - 1) | (grade == FOREGROUND),
        (grade > 0) & (grade < SURE),
        outline,
        outline & (step < _GRAINS * grain),
        (grade > 0) & ~near,
        (tone > (ground + strong) / 2) & ~near,
        found & (tone < (3 * ground + strong) / 4),
        found & (depth > 90) & (depth < 150),
        (depth < 90) & ~_near(~found, 3),
    ]
    top, left = (part.start for part in block.tile.core)
    downs = (top + np.arange(len(grades))[rows]) * GRID // block.shape[0] == np.arange(GRID)[:, None]
    acrosses = np.searchsorted((left + np.arange(grades.shape[1])) * GRID // block.shape[1], range(GRID + 1))
    by_column = np.stack(
        [
            np.add.reduce(np.stack([one[part] for one in layers]).view(np.uint8), 1, np.uint16)
            for part in downs
        ]
    )
    counts = every * np.stack([by_column[..., start:stop].sum(2) for start, stop in pairwise(acrosses)], 1)
    return [
        int(cv2.countNonZero(cv2.threshold(grades, FOREGROUND - 1, 1, cv2.THRESH_BINARY)[1])),
        counts.tolist(),
    ]


def total(tallies: Sequence[list[Any]]) -> Evidence:
    given = [tally for tally in tallies if tally]
    counts = sum((np.array(tally[1]) for tally in given), np.zeros((GRID, GRID, len(COUNTS))))
    return Evidence(sum(tally[0] for tally in given), counts)
