"""Where the objects of a field lie, as numbered shapes."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import (
    SIZE,
    any_of,
    maybe,
    outline,
    spread,
    waves,
)

Shape = Callable[[float], np.ndarray]  # from a radius to the corners of an outline about the origin
_MOST_OBJECTS = 700


def blobs(rng: Generator, angular: float = 0.0) -> Shape:
    rough, corners = (
        any_of(rng, [0.0, 0.05, 0.1, 0.15, 0.28]),
        int(rng.integers(3, 9)) if maybe(rng, angular) else 28,
    )
    squash = rng.uniform(0.6, 1) if maybe(rng, 0.5) else 1.0

    def shape(radius: float) -> np.ndarray:
        return _turned(rng, outline(rng, radius, rough, corners) * (1 / np.sqrt(squash), np.sqrt(squash)))

    return shape


def _turned(rng: Generator, corners: np.ndarray) -> np.ndarray:
    angle = rng.uniform(0, 7)
    return corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def rods(rng: Generator, worms: float = 0.5) -> Shape:
    """Straight rods with round ends, or by the chance `worms` long bent ones with pointed ends."""
    long, bend, blunt = (spread(rng, 6, 18), 1.2, 3) if maybe(rng, worms) else (spread(rng, 2, 6), 0.15, 8)
    along = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 24))

    def shape(radius: float) -> np.ndarray:
        heading = np.exp(1j * bend * (rng.normal(0, 0.7) * along + rng.normal(0, 0.5) * np.sin(3 * along)))
        spine = np.cumsum(heading * np.gradient(along)) * radius / 2 * long * rng.uniform(0.7, 1.3)
        side = 1j * heading * radius / 2 * np.sqrt(1.02 - np.abs(along) ** blunt)
        points = np.concatenate([spine + side, (spine - side)[::-1]]) - spine.mean()
        return _turned(rng, np.stack([points.real, points.imag], 1))

    return shape


def scatter(
    rng: Generator, shape: Shape, radius: float, overlap: float, mixed: float, densest: float = 1.6
) -> np.ndarray:
    """Labels of objects, of which each may cover a share `overlap` of itself or of an earlier one."""
    labels, areas = np.zeros((SIZE, SIZE), np.uint16), [SIZE * SIZE]
    cover = densest * (spread(rng, 0.06, 1) if maybe(rng, 0.8) else spread(rng, 0.001, 0.06))
    count = int(np.clip(cover * SIZE**2 / (np.pi * radius**2), 1, _MOST_OBJECTS))
    places = rng.uniform(0, SIZE, (count, 2))
    if maybe(rng, 0.45) or count == _MOST_OBJECTS:
        heaps = rng.uniform(0, SIZE, (rng.integers(1, 8), 2))
        width = radius * np.sqrt(count / len(heaps)) * rng.uniform(0.4, 0.9)
        places = heaps[rng.integers(len(heaps), size=count)] + rng.normal(0, width, (count, 2))
    outlines = [shape(1.0) for _ in range(min(count, 24))]
    for place in places[((places >= 0) & (places < SIZE)).all(1)] if count > 1 else places.clip(0, SIZE - 1):
        own = np.clip(radius * rng.lognormal(0, mixed), 1.5, 6 * radius)
        corners = place + outlines[rng.integers(len(outlines))] * own
        (left, top), (right, bottom) = corners.min(0).astype(int).clip(0), corners.max(0).astype(int) + 2
        window = labels[top:bottom, left:right]
        if not window.size:
            continue
        drawn = np.zeros(window.shape, np.uint8)
        cv2.fillPoly(drawn, [np.rint((corners - (left, top)) * 16).astype(np.int32)], 1, cv2.LINE_8, 4)
        under = window[drawn.view(bool)]
        hidden = under[under > 0]
        if hidden.size and (hidden.size > overlap * under.size or hidden.size > overlap * areas[hidden[0]]):
            continue
        window[drawn.view(bool)] = len(areas)
        areas.append(under.size)
    return labels


def discs(rng: Generator, radius: float, mixed: float, count: float) -> np.ndarray:
    """Labels of discs that are spread evenly. One that would fall on another is left out."""
    labels = np.zeros((SIZE, SIZE), np.uint16)
    for number, (x, y) in enumerate(rng.uniform(0, SIZE, (int(count), 2)), 1):
        own = max(radius * rng.lognormal(0, mixed), 1.2)
        rows, columns = (slice(max(int(at - own / 2), 0), int(at + own / 2) + 1) for at in (y, x))
        if not labels[rows, columns].any():
            cv2.circle(labels, (int(16 * x), int(16 * y)), int(16 * own), number, -1, cv2.LINE_8, 4)
    return labels


def with_debris(rng: Generator, labels: np.ndarray, radius: float) -> np.ndarray:
    free = cv2.dilate((labels > 0).view(np.uint8), np.ones((9, 9), np.uint8)) == 0
    for number, (x, y) in enumerate(rng.integers(SIZE, size=(int(spread(rng, 3, 120)), 2)), labels.max() + 1):
        if free[y, x]:
            cv2.circle(labels, (int(x), int(y)), int(spread(rng, 1, max(2.2, radius / 4))), int(number), -1)
    return labels


def any_radius(rng: Generator) -> float:
    return spread(rng, 7, 22) if maybe(rng, 0.8) else spread(rng, 2, 90)


def crowd(seeds: np.ndarray, reach: float) -> np.ndarray:
    """Labels that grow from numbered seeds until they meet, or by `reach` pixels."""
    distance, nearest = cv2.distanceTransformWithLabels(
        (seeds == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(
        np.append(0, seeds[seeds > 0]).take(nearest, mode="clip") * (distance < reach), np.uint16
    )


def lattice(
    rng: Generator,
    radius: float,
    pitch: float,
    long: float,
    disorder: float,
    upright: bool = False,
    islands: float = 0.6,
) -> np.ndarray:
    """Numbered points, or lines if `long` is above 0, in rows that fill the field or an island in it."""
    count, stagger = int(SIZE / radius / 2) + 2, 0.5 * maybe(rng, 0.1 if upright else 0.7)
    rows, columns = (axis.ravel() for axis in np.mgrid[-count:count, -count:count])
    across = (columns + stagger * (rows % 2) + rng.normal(0, disorder, rows.size)) * (
        2 * radius * pitch + long
    )
    down = (
        2
        * radius
        * pitch
        * (rows if long else (rows + rng.normal(0, disorder, rows.size)) * (1 - 0.26 * stagger))
    )
    places = across + 1j * down + long * rng.random(2 * count)[rows + count]
    turn = np.exp(1j * rng.uniform(0, 7) * maybe(rng, 0.8 * (not upright)))
    island = waves(rng, spread(rng, 80, 300)) > (
        rng.uniform(-0.8, 0.6) if maybe(rng, 0.15 if upright else islands) else -9
    )
    seeds = np.zeros((SIZE, SIZE), np.uint16)
    for number, middle in enumerate(places[np.abs(places) < 0.72 * SIZE] * turn + SIZE * (0.5 + 0.5j), 1):
        one, other = middle - turn * long / 2, middle + turn * long / 2
        if 0 <= middle.real < SIZE and 0 <= middle.imag < SIZE and island[int(middle.imag), int(middle.real)]:
            cv2.line(seeds, (int(one.real), int(one.imag)), (int(other.real), int(other.imag)), number)
    return seeds
