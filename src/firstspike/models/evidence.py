"""Checking a mask against its image, on a sample of its rows and in each ninth of the plane."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from firstspike.engine.blocks import Block
from firstspike.neurons.coding import code
from firstspike.neurons.jit import kernel
from firstspike.neurons.output import FOREGROUND, SURE
from firstspike.pixels import frozen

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
_SPAN = 8000  # ticks. Tones reach four spans to each side of the background.
_FAR, _OUTLINE, _INNER = 0, 2, 4  # of five places along a row, from the background into the foreground


class Evidence(NamedTuple):
    pixels: int  # of foreground, in all rows
    counts: np.ndarray  # (GRID, GRID, COUNTS), scaled up from the sample


def _near(mask: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((1, 2 * pixels + 1), np.uint8)).view(bool)


@kernel
def _tally(
    out: np.ndarray,
    edge: float,
    weak: float,
    strong: float,
    grades: np.ndarray,
    tones: np.ndarray,
    steps: np.ndarray,
    depths: np.ndarray,
    places: np.ndarray,
) -> None:
    """Add the COUNTS of a part to `out`. An edge has a step of `edge`. `weak` and `strong` are tones."""
    for y in range(len(grades)):
        grade, tone, step, depth, place = grades[y], tones[y], steps[y], depths[y], places[y]
        found = close = wider = outline = edgeless = faint = ignored = pale = shallow = seams = 0
        for x in range(grade.size):
            own, far, rim = grade[x] >= FOREGROUND, place[x] == _FAR, place[x] == _OUTLINE
            found += own
            close += (grade[x] == FOREGROUND - 1) | (grade[x] == FOREGROUND)
            wider += (grade[x] > 0) & (grade[x] < SURE)
            outline += rim
            edgeless += rim & (step[x] < edge)
            faint += far & (grade[x] > 0)
            ignored += far & (tone[x] > strong)
            pale += own & (tone[x] < weak)
            shallow += own & (depth[x] > 90) & (depth[x] < 150)
            seams += (place[x] == _INNER) & (depth[x] < 90)
        out[0] += grade.size
        for index, count in enumerate(
            (found, close, wider, outline, edgeless, faint, ignored, pale, shallow, seams)
        ):
            out[1 + index] += count


@kernel
def _found(grades: np.ndarray) -> int:
    count = 0
    for x in range(grades.size):
        count += grades[x] >= FOREGROUND
    return count


def _median(values: np.ndarray, where: np.ndarray, usual: float) -> float:
    some = values[:, ::5][where[:, ::5]]
    return float(np.partition(some, some.size // 2)[some.size // 2]) if some.size else usual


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
    ticks = np.empty(grade.shape, np.uint16)
    code(frozen(pixels[rows]), 0, 0, levels[0], _SPAN / levels[1], 4.0 * _SPAN, 8.0 * _SPAN, ticks)
    tone, found = cv2.blur(ticks.astype(np.float32), (3, 1)), grade >= FOREGROUND
    step = cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, np.ones((1, 2 * _STEP + 1), np.uint8))
    near = _near(found, 4)
    places = near.view(np.uint8) + found + ~_near(~found, 1) + ~_near(~found, 3)
    ground, usual = _median(tone, ~found, 4.0 * _SPAN), _median(tone, found, 5.0 * _SPAN)
    edge, weak, strong = _GRAINS * _median(step, ~near, 0.0), (3 * ground + usual) / 4, (ground + usual) / 2
    planes = grade, tone, step, np.full_like(grade, 255) if depth is None else depth[rows].copy(), places
    downs, acrosses = (
        np.searchsorted(np.arange(core.start, core.stop)[some] * GRID // length, range(GRID + 1))
        for core, length, some in zip(block.tile.core, block.shape, (rows, slice(None)), strict=True)
    )
    counts = np.zeros((GRID, GRID, len(COUNTS)), np.int64)
    for y, x in np.ndindex(GRID, GRID):
        part = np.s_[downs[y] : downs[y + 1], acrosses[x] : acrosses[x + 1]]
        _tally(counts[y, x], edge, weak, strong, *(one[part].copy() for one in planes))
    return [_found(grades.ravel()), (every * counts).tolist()]


def total(tallies: Sequence[list[Any]]) -> Evidence:
    given = [tally for tally in tallies if tally]
    counts = sum((np.array(tally[1]) for tally in given), np.zeros((GRID, GRID, len(COUNTS))))
    return Evidence(sum(tally[0] for tally in given), counts)
