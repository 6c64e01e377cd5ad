"""Microscope fields with numbered objects: nuclei, particles, rods, spots, tissue, fibres and phases."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.training.scenes.canvas import (
    SIZE,
    any_of,
    blur,
    clouds,
    filled,
    maybe,
    outline,
    ramp,
    spread,
    step,
    warped,
    waves,
)
from firstspike.training.scenes.layouts import (
    any_radius,
    blobs,
    crowd,
    discs,
    lattice,
    rods,
    scatter,
    with_debris,
)
from firstspike.training.scenes.lighting import exposed, per_object, profile, solids, vignette
from firstspike.training.scenes.scene import Scene


def nuclei(rng: Generator) -> Scene:
    """Objects that shine: even, domed, textured, hollow or only a membrane, some in a dim cytoplasm."""
    radius, dimmest = any_radius(rng), spread(rng, 0.15, 0.85) if maybe(rng, 0.8) else 1.0
    shape = rods(rng) if maybe(rng, 0.1) else blobs(rng)
    labels = scatter(rng, shape, radius, any_of(rng, [0.0, 0.05, 0.12, 0.2, 0.27]), spread(rng, 0.05, 0.45))
    labels = with_debris(rng, labels, radius) if maybe(rng, 0.25) else labels
    light = per_object(rng, labels, dimmest, spread(rng, 0.02, 0.3) * maybe(rng, 0.2))
    haze = blur(light.clip(0, 1), radius * rng.uniform(0.5, 1.5))
    distance, depth = profile(labels)
    style = rng.random()
    if style < 0.4:
        light *= 1 - rng.uniform(0.1, 0.6) * np.exp(-3 * depth)
    elif style < 0.68 and radius > 5:
        inside = rng.uniform(0.3, 0.8) if maybe(rng, 0.35) else rng.uniform(0, 0.3)
        light *= inside + (1 - inside) * step(spread(rng, 1.5, 1.5 + radius / 3) - distance, 1.0)
    if maybe(rng, 0.6):
        light *= np.exp(rng.uniform(0.04, 0.5) * clouds(rng, max(2.5, radius * spread(rng, 0.05, 1.2))))
    if maybe(rng, 0.25):  # nucleoli, or bright foci
        light *= 1 + any_of(rng, [-0.7, 1.2]) * step(waves(rng, max(3, radius / 3)) - 1.3, 0.3) * (
            depth > 0.35
        )
    if maybe(rng, 0.1):  # one large nucleolus
        light *= 1 + spread(rng, 0.5, 5) * step(
            np.roll(depth, int(radius / 5), 0) - rng.uniform(0.6, 0.8), 0.05
        )
    light = blur(light, spread(rng, 0.4, min(3.5, 0.5 + radius / 7)))
    if maybe(rng, 0.4):
        light += rng.uniform(0.05, 0.5) * dimmest * haze * np.exp(rng.uniform(0, 0.4) * clouds(rng, radius))
    return exposed(rng, light, labels, np.sqrt(dimmest) * 0.7, radius, 0.8)


def cells(rng: Generator) -> Scene:
    """Whole cells or patches of them: ragged and mottled, often with a dim nucleus or in two colours."""
    radius = spread(rng, 9, 40)
    labels = scatter(rng, lambda size: outline(rng, size, 0.4), radius, 0.2, rng.uniform(0.15, 0.6))
    depth = profile(labels)[1]
    light = per_object(rng, labels, rng.uniform(0.35, 0.9)) * (1 - rng.uniform(0, 0.7) * np.exp(-3 * depth))
    light *= 1 - rng.uniform(0.2, 0.7) * maybe(rng, 0.6) * step(depth - 0.65, 0.06)
    light *= np.exp(rng.uniform(0.05, 0.3) * clouds(rng, spread(rng, 2.5, 12)))
    other = spread(rng, 0.03, 0.3) * maybe(rng, 0.6) * np.abs(clouds(rng, spread(rng, 3, 12)))
    made = exposed(rng, blur(light + other, spread(rng, 0.5, 1.5)), labels, 0.5, radius, 0.9)
    hues = np.array([(-1, -1), (-1, 2.3), (4, -1), (-1, 0.1)], np.float32)[rng.permutation(4)[:2]]
    stains = np.dstack([blur(light, 1), other + other.mean()]) * np.float32(made.contrast)
    return (
        replace(made, chroma=(stains @ hues).astype(np.float32)) if made.bright and maybe(rng, 0.4) else made
    )


def particles(rng: Generator) -> Scene:
    """Solids that hide each other, with relief and glowing edges, as in an electron microscope."""
    radius, dimmest = any_radius(rng), rng.uniform(0.2, 0.9)
    shape = rods(rng) if maybe(rng, 0.15) else blobs(rng, angular=0.35)
    labels = scatter(rng, shape, radius, any_of(rng, [0.03, 0.15, 0.35, 0.5]), spread(rng, 0.04, 0.8))
    return solids(rng, labels, radius, dimmest, 1)


def piles(rng: Generator) -> Scene:
    """Flat flakes or cells that lie on each other. A dim one among bright ones is an object all the same."""
    radius, dimmest = spread(rng, 7, 28), rng.uniform(0.15, 0.6)
    labels = scatter(rng, blobs(rng, angular=0.2), radius, rng.uniform(0.5, 1), spread(rng, 0.05, 0.4))
    light = blur(per_object(rng, labels, dimmest), spread(rng, 0.4, 1.5))
    return exposed(rng, light, labels, dimmest, radius, 0.7)


def bacteria(rng: Generator) -> Scene:
    """Rods or worms, crowded, and often dark inside a bright halo."""
    radius = spread(rng, 5, 18)
    labels = scatter(rng, rods(rng), radius, any_of(rng, [0.02, 0.08]), 0.1)
    body = per_object(rng, labels, rng.uniform(0.5, 0.9)) * (
        1 - rng.uniform(0.2, 0.8) * np.exp(-3 * profile(labels)[1])
    )
    body *= np.exp(spread(rng, 0.01, 0.25) * clouds(rng, radius))
    halo = rng.uniform(0.2, 0.9) * maybe(rng, 0.6) * blur(body, spread(rng, 3, 14))
    return exposed(rng, blur(body, spread(rng, 0.5, 1.2)) - halo, labels, 0.5, radius, 0.3)


def packed(rng: Generator) -> Scene:
    """Spheres, grains or cells side by side, with little ground between them; or spots in a regular array."""
    radius, apart = spread(rng, 7, 45), maybe(rng, 0.2)
    seeds = lattice(
        rng, radius, rng.uniform(1.2, 2) if apart else rng.uniform(0.85, 1.1), 0, spread(rng, 0.01, 0.2)
    )
    labels = crowd(seeds, radius * (1 if maybe(rng, 0.65) else 1.3))
    return solids(rng, labels, radius, rng.uniform(0.5, 0.95), 1 if apart else rng.uniform(0.1, 0.6))


def colony(rng: Generator) -> Scene:
    """Rods side by side in phase contrast: dark, with bright gaps and a halo."""
    radius, seeds = spread(rng, 3.5, 9), np.zeros((SIZE, SIZE), np.uint16)
    pitch, long = rng.uniform(0.85, 1.15), radius * rng.uniform(3, 9)
    domains = np.argmax([waves(rng, spread(rng, 50, 200)) for _ in range(rng.integers(1, 5))], 0)
    within = clouds(rng, spread(rng, 80, 300)) > rng.uniform(-0.8, 0.6)
    if maybe(rng, 0.7):
        within = filled(SIZE * rng.normal(0.5, 0.05, 2) + outline(rng, spread(rng, 60, 220), 0.15)) > 0.5
    taken: np.ndarray = np.zeros((SIZE, SIZE), np.uint8)
    for domain in range(domains.max() + 1):  # the rods of each lie one way
        own = lattice(rng, radius, pitch, long, 0.06, islands=0)
        home = np.bincount(own[within & (domains == domain)], minlength=own.max() + 1)
        own *= (home > 0.5 * np.bincount(own.ravel()))[own] & (taken == 0)
        seeds = np.where(own > 0, own + seeds.max(), seeds)
        taken = cv2.dilate((seeds > 0).view(np.uint8), np.ones((int(2.2 * radius),) * 2, np.uint8))
    labels = warped(rng, crowd(seeds, radius), 14, 130, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    soft = np.float32(radius * rng.uniform(0.2, 0.5))
    body = blur((1 - np.exp(-profile(labels)[0] / soft)) * per_object(rng, labels, 0.85), 0.8)
    body = blur(body, spread(rng, 0.3, 0.4 * radius))
    halo = rng.uniform(0.4, 1.5) * blur(body, spread(rng, 4, 18))
    return exposed(rng, body - halo, labels, spread(rng, 0.08, 0.3), radius, 0.07)


def spots(rng: Generator) -> Scene:
    """Dots of a few pixels, on a ground that may be far brighter than they are."""
    radius = spread(rng, 1.5, 8)
    labels = discs(rng, radius, 0.12, spread(rng, 1, 500))
    light = blur(per_object(rng, labels, spread(rng, 0.3, 1)), spread(rng, 0.3, 0.6 * radius))
    light += (
        spread(rng, 0.05, 2) * maybe(rng, 0.6) * step(waves(rng, spread(rng, 60, 250)), rng.uniform(0.6, 2))
    )
    light += spread(rng, 1, 15) * maybe(rng, 0.4) * vignette(rng)
    return exposed(rng, light, labels, 0.5, radius, 0.8)


def tissue(rng: Generator) -> Scene:
    """Nuclei in haematoxylin, in pink or brown tissue with fibres, holes and an edge."""
    radius = spread(rng, 3.5, 16)
    flesh = step(clouds(rng, spread(rng, 60, 400)) + rng.uniform(-0.6, 2), spread(rng, 0.01, 0.2))
    labels = scatter(rng, blobs(rng), radius, any_of(rng, [0.0, 0.08, 0.15]), spread(rng, 0.1, 0.35))
    labels[~np.isin(labels, labels[flesh > 0.9])] = 0
    distance, _ = profile(labels)
    nuclear = per_object(rng, labels, spread(rng, 0.35, 0.9)) * spread(rng, 0.6, 1.6)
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
    return replace(exposed(rng, light, labels, 0.8, radius, bright), countable=False)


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
    radius = spread(rng, 1.3, 100) if maybe(rng, 0.5) else rng.uniform(60, 235)
    rough, corners = any_of(rng, [0, 0, 0, 0.15]), any_of(rng, [4, 90, 90, 90])
    if radius < 80 and maybe(rng, 0.45):
        grid = lattice(rng, max(radius, 4), rng.uniform(1.1, 3), 0, any_of(rng, [0, 0.08]), maybe(rng, 0.6))
        margin = int(rng.integers(1, 160))
        labels = crowd(np.pad(grid[margin:-margin, margin:-margin], margin), radius)
    elif maybe(rng, 0.12):  # one that the image's edge cuts
        labels = (ramp(rng, square=maybe(rng, 0.7)) < rng.uniform(0.08, 0.35)).astype(np.uint16)
    elif maybe(rng, 0.25):  # upright, like a dish or a page with nothing in it
        half = min(radius, 180) * rng.lognormal(0, 0.1, 2)
        near, far = (np.rint(rng.normal(0.5, 0.04, 2) * SIZE + [-half, half]).astype(int)).tolist()
        labels = cv2.rectangle(np.zeros((SIZE, SIZE), np.uint16), near, far, 1, -1)
    elif maybe(rng, 0.5 if radius < 100 else 0.15):
        labels = scatter(
            rng, lambda size: outline(rng, size, rough, corners), radius, any_of(rng, [0, 0.25]), 0.1
        )
    else:
        shape = rng.normal(0.5, spread(rng, 0.02, 0.15), 2) * SIZE + outline(rng, radius, rough, corners)
        labels = cv2.fillPoly(np.zeros((SIZE, SIZE), np.uint16), [np.rint(shape).astype(np.int32)], 1)
    contrast = spread(rng, 40, 200)
    light = blur((labels > 0).astype(np.float32), spread(rng, 0.2, 1.5)) + 0.2 * maybe(rng, 0.3) * ramp(rng)
    made = Scene(
        spread(rng, 8, 50) + contrast * light + spread(rng, 1, 12) * waves(rng, 1), labels, None, True
    )
    return made if maybe(rng, 0.6) else made.inverted()


def doublets(rng: Generator) -> Scene:
    """Soft, evenly bright balls that are pressed together in pairs. Only a waist shows where they part."""
    radius, seeds = spread(rng, 9, 22), np.zeros((SIZE, SIZE), np.uint8)
    middles = np.argwhere(lattice(rng, radius, rng.uniform(2.4, 3.5), 0, 0.05))
    angles = rng.uniform(0, np.pi, len(middles))
    halves = np.c_[np.sin(angles), np.cos(angles)] * radius * rng.uniform(0.58, 0.98, (len(middles), 1))
    paired = rng.random(len(middles)) < 0.7
    places = np.vstack([middles + halves, (middles - halves)[paired]]).astype(int).clip(0, SIZE - 1)
    seeds[*places.T] = 1
    labels = crowd(cv2.connectedComponents(seeds, ltype=cv2.CV_16U)[1], radius)
    light = blur((labels > 0).astype(np.float32), radius * spread(rng, 0.03, 0.2))
    grain = spread(rng, 0.5, 10) * waves(rng, spread(rng, 1, 3))
    return Scene(spread(rng, 5, 50) + spread(rng, 60, 190) * light + grain, labels, None, True)


def specks(rng: Generator) -> Scene:
    """A wide bare ground. Half of the time it has a clear speck or a few, and so is not empty."""
    labels = discs(rng, spread(rng, 1.5, 3.5), 0.1, spread(rng, 1, 3) * maybe(rng, 0.5))
    labels, contrast = np.pad(labels, int(spread(rng, 10, 450))), spread(rng, 60, 190)
    light = blur((labels > 0).astype(np.float32), spread(rng, 0.25, 0.7))
    grain = spread(rng, 0.004, 0.08) * rng.standard_normal(labels.shape, np.float32)
    made = Scene(spread(rng, 15, 60) + contrast * (light + grain), labels, None, True)
    return made if maybe(rng, 0.5) else made.inverted()


def empty(rng: Generator) -> Scene:
    """Shading and noise alone."""
    noise = spread(rng, 0.3, 10)
    grey = spread(rng, 8, 80) + noise * waves(rng, any_of(rng, [1, 1, 1.5]))
    grey += spread(rng, 1, 40) * maybe(rng, 0.7) * (ramp(rng) if maybe(rng, 0.6) else waves(rng, 400) / 4)
    grey += spread(rng, 10, 150) * maybe(rng, 0.2) * vignette(rng)
    return Scene(np.rint(grey), np.zeros((SIZE, SIZE), np.uint16), None, True)
