"""Microscope fields with numbered objects: nuclei, particles, rods, spots, tissue, fibres and phases."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes import marks
from firstspike.training.scenes.canvas import SIZE, blur, clouds, maybe, outline, ramp, spread, step, waves
from firstspike.training.scenes.scene import Scene, distances

Shape = Callable[[float], np.ndarray]  # from a radius to the corners of an outline about the origin
_MOST_OBJECTS = 700


def _blobs(rng: Generator, angular: float = 0.0) -> Shape:
    rough, corners = (
        rng.choice([0.0, 0.05, 0.1, 0.15, 0.28]),
        int(rng.integers(3, 9)) if maybe(rng, angular) else 28,
    )
    squash = rng.uniform(0.6, 1) if maybe(rng, 0.5) else 1.0

    def shape(radius: float) -> np.ndarray:
        return _turned(rng, outline(rng, radius, rough, corners) * (1 / np.sqrt(squash), np.sqrt(squash)))

    return shape


def _turned(rng: Generator, corners: np.ndarray) -> np.ndarray:
    angle = rng.uniform(0, 7)
    return corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _rods(rng: Generator) -> Shape:
    """Straight rods with round ends, or long bent worms with pointed ones."""
    long, bend, blunt = (spread(rng, 2, 6), 0.15, 8) if maybe(rng, 0.5) else (spread(rng, 6, 18), 1.2, 3)
    along = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 24))

    def shape(radius: float) -> np.ndarray:
        heading = np.exp(1j * bend * (rng.normal(0, 0.7) * along + rng.normal(0, 0.5) * np.sin(3 * along)))
        spine = np.cumsum(heading * np.gradient(along)) * radius / 2 * long * rng.uniform(0.7, 1.3)
        side = 1j * heading * radius / 2 * np.sqrt(1.02 - np.abs(along) ** blunt)
        points = np.concatenate([spine + side, (spine - side)[::-1]]) - spine.mean()
        return _turned(rng, np.stack([points.real, points.imag], 1))

    return shape


def _scatter(rng: Generator, shape: Shape, radius: float, overlap: float, mixed: float) -> np.ndarray:
    """Labels of objects, of which each may cover a share `overlap` of itself or of an earlier one."""
    labels, areas = np.zeros((SIZE, SIZE), np.uint16), [SIZE * SIZE]
    cover = spread(rng, 0.1, 1.6) if maybe(rng, 0.8) else spread(rng, 0.002, 0.1)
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


def _with_debris(rng: Generator, labels: np.ndarray, radius: float) -> np.ndarray:
    free = cv2.dilate((labels > 0).view(np.uint8), np.ones((9, 9), np.uint8)) == 0
    for number, (x, y) in enumerate(rng.integers(SIZE, size=(int(spread(rng, 3, 120)), 2)), labels.max() + 1):
        if free[y, x]:
            cv2.circle(labels, (int(x), int(y)), int(spread(rng, 1, max(2.2, radius / 4))), int(number), -1)
    return labels


def _radius(rng: Generator) -> float:
    return spread(rng, 7, 22) if maybe(rng, 0.8) else spread(rng, 2, 90)


def _per_object(rng: Generator, labels: np.ndarray, dimmest: float, flares: float = 0.0) -> np.ndarray:
    count = int(labels.max()) + 1
    glow = dimmest ** rng.random(count) * np.where(rng.random(count) < flares, spread(rng, 3, 150), 1)
    glow[0] = 0
    return np.asarray(glow.astype(np.float32)[labels])


def _profile(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance from each object's edge, in pixels and as a share of the object's largest."""
    distance, largest = distances(labels)
    return distance, distance / largest[labels]


def _vignette(rng: Generator) -> np.ndarray:
    offsets = np.arange(SIZE, dtype=np.float32) / SIZE - rng.normal(0.5, 0.08, (2, 1)).astype(np.float32)
    return np.outer(*np.exp(-np.square(offsets / rng.uniform(0.35, 0.8))))


def _ground(rng: Generator, usual: float, radius: float) -> np.ndarray:
    """Shading, the grain of a substrate, and scratches, in proportion to the usual object's contrast."""
    ground = np.zeros((SIZE, SIZE), np.float32)
    if maybe(rng, 0.6):
        ground += spread(rng, 0.03, 2) * (
            ramp(rng) if maybe(rng, 0.5) else waves(rng, spread(rng, 200, 500)) / 3 + 1
        )
    if maybe(rng, 0.15):
        ground += spread(rng, 0.3, 3) * _vignette(rng) * rng.choice([-1, 1])
    if maybe(rng, 0.45):
        ground += spread(rng, 0.01, 0.1) * clouds(rng, spread(rng, 3, 8 * radius))
    if maybe(rng, 0.15):
        scratches = (
            marks.drawing(rng, 2.5) if maybe(rng, 0.4) else waves(rng, spread(rng, 2, 5), stretch=50) / 3
        )
        ground += rng.uniform(-0.25, 0.25) * scratches
    return ground * np.float32(usual)


def _exposed(
    rng: Generator, light: np.ndarray, labels: np.ndarray, usual: float, radius: float, bright: float
) -> Scene:
    """Add a ground and shot noise, and bring light to grey levels. `bright` is the chance of that side."""
    light = light + _ground(rng, usual, radius)
    light += (
        usual
        * spread(rng, 0.01, 0.13)
        * np.sqrt(1 + light.clip(0, 9 * usual) / usual)
        * waves(rng, rng.choice([1, 1, 1.6]))
    )
    dark = spread(rng, 3, 90)
    grey = dark + (light - light.min()) * (
        (spread(rng, 60, 260) - dark / 2) / max(float(np.ptp(light)), usual * 1.5)
    )
    made = Scene(grey.astype(np.float32), labels, None, True)
    return made if maybe(rng, bright) else made.inverted()


def nuclei(rng: Generator) -> Scene:
    """Objects that shine: even, domed, textured, hollow or only a membrane, some in a dim cytoplasm."""
    radius, dimmest = _radius(rng), spread(rng, 0.15, 0.85) if maybe(rng, 0.8) else 1.0
    shape = _rods(rng) if maybe(rng, 0.1) else _blobs(rng)
    labels = _scatter(rng, shape, radius, rng.choice([0.0, 0.05, 0.12, 0.2, 0.27]), spread(rng, 0.05, 0.45))
    labels = _with_debris(rng, labels, radius) if maybe(rng, 0.25) else labels
    light = _per_object(rng, labels, dimmest, spread(rng, 0.02, 0.3) * maybe(rng, 0.2))
    haze = blur(light.clip(0, 1), radius * rng.uniform(0.5, 1.5))
    distance, depth = _profile(labels)
    style = rng.random()
    if style < 0.4:
        light *= 1 - rng.uniform(0.1, 0.6) * np.exp(-3 * depth)
    elif style < 0.68 and radius > 5:
        inside = rng.uniform(0.3, 0.8) if maybe(rng, 0.35) else rng.uniform(0, 0.3)
        light *= inside + (1 - inside) * step(spread(rng, 1.5, 1.5 + radius / 3) - distance, 1.0)
    if maybe(rng, 0.6):
        light *= np.exp(rng.uniform(0.04, 0.5) * clouds(rng, max(2.5, radius * spread(rng, 0.05, 1.2))))
    if maybe(rng, 0.25):  # nucleoli, or bright foci
        light *= 1 + rng.choice([-0.7, 1.2]) * step(waves(rng, max(3, radius / 3)) - 1.3, 0.3) * (
            depth > 0.35
        )
    if maybe(rng, 0.08):  # one large nucleolus
        light *= 1 + rng.uniform(0.5, 2.5) * step(
            np.roll(depth, int(radius / 5), 0) - rng.uniform(0.6, 0.8), 0.05
        )
    light = blur(light, spread(rng, 0.4, min(3.5, 0.5 + radius / 7)))
    if maybe(rng, 0.4):
        light += rng.uniform(0.05, 0.5) * dimmest * haze * np.exp(rng.uniform(0, 0.4) * clouds(rng, radius))
    return _exposed(rng, light, labels, np.sqrt(dimmest) * 0.7, radius, 0.8)


def cells(rng: Generator) -> Scene:
    """Whole cells or patches of them: ragged and mottled, often with a dim nucleus or in two colours."""
    radius = spread(rng, 9, 40)
    labels = _scatter(rng, lambda size: outline(rng, size, 0.4), radius, 0.2, rng.uniform(0.15, 0.6))
    depth = _profile(labels)[1]
    light = _per_object(rng, labels, rng.uniform(0.35, 0.9)) * (1 - rng.uniform(0, 0.7) * np.exp(-3 * depth))
    light *= 1 - rng.uniform(0.2, 0.7) * maybe(rng, 0.6) * step(depth - 0.65, 0.06)
    light *= np.exp(rng.uniform(0.05, 0.3) * clouds(rng, spread(rng, 2.5, 12)))
    other = spread(rng, 0.03, 0.3) * maybe(rng, 0.6) * np.abs(clouds(rng, spread(rng, 3, 12)))
    made = _exposed(rng, blur(light + other, spread(rng, 0.5, 1.5)), labels, 0.5, radius, 0.9)
    hues = np.array([(-1, -1), (-1, 2.3), (4, -1), (-1, 0.1)], np.float32)[rng.permutation(4)[:2]]
    stains = np.dstack([blur(light, 1), other + other.mean()]) * np.float32(made.contrast)
    return (
        replace(made, chroma=(stains @ hues).astype(np.float32)) if made.bright and maybe(rng, 0.4) else made
    )


def particles(rng: Generator) -> Scene:
    """Solids that hide each other, with relief and glowing edges, as in an electron microscope."""
    radius, dimmest = _radius(rng), rng.uniform(0.2, 0.9)
    shape = _rods(rng) if maybe(rng, 0.15) else _blobs(rng, angular=0.35)
    labels = _scatter(rng, shape, radius, rng.choice([0.03, 0.15, 0.35, 0.5]), spread(rng, 0.04, 0.8))
    return _solids(rng, labels, radius, dimmest, 1)


def _solids(rng: Generator, labels: np.ndarray, radius: float, dimmest: float, seam: float) -> Scene:
    """Light on solids. `seam` is the share of it that is left at their very edges."""
    distance, depth = _profile(labels)
    light = _per_object(rng, labels, dimmest) * (
        1 - (1 - seam) * np.exp(-distance / spread(rng, 1, 1 + radius / 3))
    )
    if maybe(rng, 0.6):
        height = blur(np.sqrt(depth * (2 - depth)) * distance / depth * (labels > 0), 0.8)
        slope = sum(rng.normal(0, 0.25) * part for part in np.gradient(height))
        light *= np.clip(1 + np.asarray(slope, np.float32), 0.25, 2)
    if maybe(rng, 0.7):
        light *= 1 + rng.uniform(-0.6, 1.0) * np.exp(-distance / spread(rng, 1, 1 + radius / 2))
    light *= np.exp(spread(rng, 0.01, 0.25) * clouds(rng, max(2.5, radius * spread(rng, 0.15, 1.5))))
    if maybe(rng, 0.3):  # a shadow, or the halo of phase contrast
        offset = rng.normal(0, radius / 5, 2).astype(int) * maybe(rng, 0.5)
        around = np.roll(
            blur((labels > 0).astype(np.float32), spread(rng, 1.5, 2 + radius / 2)), offset, (0, 1)
        )
        light -= rng.uniform(0.3, 1.6) * around * (labels == 0)
    return _exposed(rng, blur(light, spread(rng, 0.4, 1.5)), labels, np.sqrt(dimmest), radius, 0.65)


def bacteria(rng: Generator) -> Scene:
    """Rods or worms, crowded, and often dark inside a bright halo."""
    radius = spread(rng, 5, 18)
    labels = _scatter(rng, _rods(rng), radius, rng.choice([0.02, 0.08]), 0.1)
    body = _per_object(rng, labels, rng.uniform(0.5, 0.9)) * (
        1 - rng.uniform(0.2, 0.8) * np.exp(-3 * _profile(labels)[1])
    )
    body *= np.exp(spread(rng, 0.01, 0.25) * clouds(rng, radius))
    halo = rng.uniform(0.2, 0.9) * maybe(rng, 0.6) * blur(body, spread(rng, 3, 14))
    return _exposed(rng, blur(body, spread(rng, 0.5, 1.2)) - halo, labels, 0.5, radius, 0.3)


def _crowd(seeds: np.ndarray, reach: float) -> np.ndarray:
    """Labels that grow from numbered seeds until they meet, or by `reach` pixels."""
    distance, nearest = cv2.distanceTransformWithLabels(
        (seeds == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(
        np.append(0, seeds[seeds > 0]).take(nearest, mode="clip") * (distance < reach), np.uint16
    )


def _lattice(rng: Generator, radius: float, pitch: float, long: float, disorder: float) -> np.ndarray:
    """Numbered points, or lines if `long` is above 0, in rows that fill the field or an island in it."""
    count, stagger = int(SIZE / radius / 2) + 2, 0.5 * maybe(rng, 0.7)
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
    turn = np.exp(1j * rng.uniform(0, 7) * maybe(rng, 0.8))
    island = waves(rng, spread(rng, 80, 300)) > (rng.uniform(-0.8, 0.6) if maybe(rng, 0.6) else -9)
    seeds = np.zeros((SIZE, SIZE), np.uint16)
    for number, middle in enumerate(places[np.abs(places) < 0.72 * SIZE] * turn + SIZE * (0.5 + 0.5j), 1):
        one, other = middle - turn * long / 2, middle + turn * long / 2
        if 0 <= middle.real < SIZE and 0 <= middle.imag < SIZE and island[int(middle.imag), int(middle.real)]:
            cv2.line(seeds, (int(one.real), int(one.imag)), (int(other.real), int(other.imag)), number)
    return seeds


def packed(rng: Generator) -> Scene:
    """Spheres, grains or cells side by side, with little ground between them; or spots in a regular array."""
    radius, apart = spread(rng, 7, 45), maybe(rng, 0.2)
    seeds = _lattice(
        rng, radius, rng.uniform(1.2, 2) if apart else rng.uniform(0.85, 1.1), 0, spread(rng, 0.01, 0.2)
    )
    labels = _crowd(seeds, radius * (1 if maybe(rng, 0.65) else 1.3))
    return _solids(rng, labels, radius, rng.uniform(0.5, 0.95), 1 if apart else rng.uniform(0.1, 0.6))


def colony(rng: Generator) -> Scene:
    """Rods side by side in phase contrast: dark, with bright gaps and a halo."""
    radius = spread(rng, 3.5, 9)
    seeds = _lattice(rng, radius, rng.uniform(1, 1.25), radius * rng.uniform(3, 9), 0.06)
    y, x = (axis + np.float32(14) * waves(rng, 130) for axis in np.mgrid[:SIZE, :SIZE].astype(np.float32))
    labels = cv2.remap(_crowd(seeds, radius), x, y, cv2.INTER_NEAREST)
    body = blur(
        (1 - np.exp(-_profile(labels)[0] / np.float32(0.4 * radius))) * _per_object(rng, labels, 0.75), 0.8
    )
    return _exposed(
        rng, body - rng.uniform(0.3, 1.1) * blur(body, spread(rng, 5, 18)), labels, 0.3, radius, 0.1
    )


def spots(rng: Generator) -> Scene:
    """Dots of a few pixels, on a ground that may be far brighter than they are."""
    radius = spread(rng, 1.5, 8)
    labels = np.zeros((SIZE, SIZE), np.uint16)
    for number, place in enumerate(rng.integers(16 * SIZE, size=(int(spread(rng, 1, 500)), 2)).tolist(), 1):
        cv2.circle(labels, place, int(16 * radius * rng.uniform(0.8, 1.2)), number, -1, cv2.LINE_8, 4)
    light = blur(_per_object(rng, labels, spread(rng, 0.3, 1)), spread(rng, 0.3, 0.6 * radius))
    light += (
        spread(rng, 0.05, 2) * maybe(rng, 0.6) * step(waves(rng, spread(rng, 60, 250)), rng.uniform(0.6, 2))
    )
    light += spread(rng, 1, 15) * maybe(rng, 0.4) * _vignette(rng)
    return _exposed(rng, light, labels, 0.5, radius, 0.8)


def tissue(rng: Generator) -> Scene:
    """Nuclei in haematoxylin, in pink or brown tissue with fibres, holes and an edge."""
    radius = spread(rng, 3.5, 16)
    flesh = step(clouds(rng, spread(rng, 60, 400)) + rng.uniform(-0.6, 2), spread(rng, 0.01, 0.2))
    labels = _scatter(rng, _blobs(rng), radius, rng.choice([0.0, 0.08, 0.15]), spread(rng, 0.1, 0.35))
    labels[~np.isin(labels, labels[flesh > 0.9])] = 0
    distance, _ = _profile(labels)
    nuclear = _per_object(rng, labels, spread(rng, 0.35, 0.9)) * spread(rng, 0.6, 1.6)
    if maybe(rng, 0.5):  # vesicular nuclei are pale inside
        nuclear *= 1 - rng.uniform(0.2, 0.7) * step(distance - 2.5, 1.0) * step(waves(rng, 3 * radius), 0.5)
    nuclear *= np.exp(spread(rng, 0.03, 0.35) * clouds(rng, spread(rng, 2.5, 7)))
    fibres = waves(rng, spread(rng, 2.5, 9), stretch=spread(rng, 1, 7)) + clouds(rng, spread(rng, 10, 70))
    stroma = flesh * np.exp(spread(rng, 0.05, 0.4) * fibres) * spread(rng, 0.15, 0.9)
    stroma *= 1 - maybe(rng, 0.5) * step(clouds(rng, spread(rng, 8, 40)) - rng.uniform(0.5, 1.5), 0.2)
    nuclear += stroma * rng.uniform(0, 0.25)
    stroma *= 1 - rng.uniform(0.3, 1) * (labels > 0)
    blue = np.array([0.65, 0.70, 0.29]) + rng.normal(0, 0.08, 3)
    other = np.array([0.1, 0.9, 0.3] if maybe(rng, 0.6) else [0.27, 0.57, 0.78]) + rng.normal(0, 0.07, 3)
    density = cv2.transform(
        blur(np.dstack([nuclear, stroma]), spread(rng, 0.5, 1.3)), np.stack([blue, other], 1).clip(0)
    )
    rgb = np.exp(-1.5 * density) * (rng.uniform(200, 250) + rng.normal(0, 5, 3)).astype(np.float32)
    return Scene.of(rgb + spread(rng, 1, 5) * waves(rng, 1)[..., None], labels, False, "objects")


def _uncountable(rng: Generator, light: np.ndarray, truth: np.ndarray, radius: float, bright: float) -> Scene:
    labels = cv2.connectedComponents(truth.view(np.uint8), ltype=cv2.CV_16U)[1]
    return replace(_exposed(rng, light, labels, 0.8, radius, bright), countable=False)


def phases(rng: Generator) -> Scene:
    """Pores, lamellae or patches of a second phase."""
    length = spread(rng, 10, 90)
    field = clouds(rng, length) if maybe(rng, 0.5) else waves(rng, length, stretch=spread(rng, 0.3, 3))
    inside = field > rng.uniform(0.1, 1.3) if maybe(rng, 0.7) else np.abs(field) < rng.uniform(0.2, 0.5)
    coverage = blur(inside.astype(np.float32), spread(rng, 0.5, 1.5))
    light = coverage * (1 + rng.uniform(0, 1.2) * maybe(rng, 0.4) * (1 - blur(coverage, 2.5)))
    light += spread(rng, 0.01, 0.15) * np.tanh(3 * waves(rng, length * 1.5))
    return _uncountable(rng, light, coverage > 0.5, length / 3, 0.4)


def fibres(rng: Generator) -> Scene:
    """Filaments that cross each other."""
    light, width = np.zeros((SIZE, SIZE), np.uint8), spread(rng, 1.5, 14)
    for _ in range(int(spread(rng, 3, 300 / width))):
        heading = rng.uniform(0, 7) + np.cumsum(
            rng.normal(0, spread(rng, 0.01, 0.2), int(spread(rng, 8, 60)))
        )
        path = rng.uniform(0, SIZE, 2) + 10 * np.cumsum(np.stack([np.cos(heading), np.sin(heading)], 1), 0)
        thickness = max(round(width * rng.uniform(0.6, 1.3)), 2)
        cv2.polylines(
            light, [(path * 16).astype(np.int32)], False, rng.uniform(110, 255), thickness, cv2.LINE_8, 4
        )
    glow = blur(light / np.float32(255), spread(rng, 0.5, 0.6 + width / 5)) * np.exp(0.2 * waves(rng, 90))
    return _uncountable(
        rng,
        glow * np.exp(spread(rng, 0.02, 0.4) * waves(rng, spread(rng, 1.5, 8)))
        + rng.uniform(0, 0.5) * blur(glow, 12),
        light > 0,
        width,
        0.8,
    )


def plain(rng: Generator) -> Scene:
    """Even discs or blocks on an even ground, as on a test target: one or many, from specks to giants."""
    radius = spread(rng, 1.5, 230) if maybe(rng, 0.6) else spread(rng, 60, 230)
    rough, corners = rng.choice([0, 0, 0, 0.15]), rng.choice([4, 90, 90, 90])
    if radius < 80 and maybe(rng, 0.3):
        labels = _crowd(_lattice(rng, max(radius, 4), rng.uniform(1.1, 3), 0, rng.choice([0, 0.08])), radius)
    elif maybe(rng, 0.5):
        labels = _scatter(
            rng, lambda size: outline(rng, size, rough, corners), radius, rng.choice([0, 0.25]), 0.1
        )
    else:
        shape = rng.normal(0.5, 0.12, 2) * SIZE + outline(rng, radius, rough, corners)
        labels = cv2.fillPoly(np.zeros((SIZE, SIZE), np.uint16), [np.rint(shape).astype(np.int32)], 1)
    contrast = spread(rng, 40, 200)
    light = blur((labels > 0).astype(np.float32), spread(rng, 0.2, 1.5)) + 0.2 * maybe(rng, 0.3) * ramp(rng)
    made = Scene(
        spread(rng, 8, 50) + contrast * light + spread(rng, 1, 8) * waves(rng, 1), labels, None, True
    )
    return made if maybe(rng, 0.6) else made.inverted()


def empty(rng: Generator) -> Scene:
    """Shading and noise alone."""
    noise = spread(rng, 0.3, 10)
    grey = spread(rng, 8, 80) + noise * waves(rng, rng.choice([1, 1, 1.5]))
    grey += spread(rng, 1, 40) * maybe(rng, 0.7) * (ramp(rng) if maybe(rng, 0.6) else waves(rng, 400) / 4)
    return Scene(np.rint(grey), np.zeros((SIZE, SIZE), np.uint16), None, True)
