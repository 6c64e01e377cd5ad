"""Whole specimens as a camera or a slide scanner sees them: plates, wells, cores, sections and cultures."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.first_look import OUTSIDE
from firstspike.training.scenes import fields, histology
from firstspike.training.scenes.canvas import (
    SIZE,
    any_of,
    blur,
    clouds,
    field_like,
    maybe,
    outline,
    spread,
    step,
    warped,
    waves,
)
from firstspike.training.scenes.dishes import in_dish
from firstspike.training.scenes.layouts import blobs, crowd, discs, lattice, rods, scatter
from firstspike.training.scenes.lighting import exposed, per_object, profile, vignette
from firstspike.training.scenes.scene import Scene


def widened(rng: Generator, scene: Scene, longest: int = 1300) -> Scene:
    """The field beside its mirror images, so that its objects are small in a large image."""
    extra = [(0, max(int(rng.uniform(0.6, 1) * longest) - length, 0)) for length in scene.image.shape]
    labels = np.pad(scene.labels, extra, "symmetric")
    copies = [np.arange(n) // own for n, own in zip(labels.shape, scene.labels.shape, strict=True)]
    numbers = np.add.outer(copies[0] * (copies[1][-1] + 1), copies[1]) * int(scene.labels.max())
    if numbers.max() + scene.labels.max() >= 2**16:
        return scene
    return replace(
        scene,
        image=np.pad(scene.image, extra, "symmetric"),
        known=None if scene.known is None else np.pad(scene.known, extra, "symmetric"),
        labels=(labels + numbers.astype(np.uint16)) * (labels > 0),
        chroma=None if scene.chroma is None else np.pad(scene.chroma, [*extra, (0, 0)], "symmetric"),
    )


def plate(rng: Generator) -> Scene:
    """Colonies on agar, spread, in clusters or pinned in rows: pale domes, or grainy patches with a ridge."""
    if maybe(rng, 0.45):
        radius = spread(rng, 2, 7)
        labels = discs(rng, radius, spread(rng, 0.1, 0.5), spread(rng, 0.004, 0.08) * (SIZE / radius) ** 2)
    elif maybe(rng, 0.55):
        radius = spread(rng, 6, 26)
        seeds = lattice(rng, radius, rng.uniform(1.25, 2.2), 0, rng.uniform(0, 0.05), upright=True)
        labels = crowd(seeds, radius)
    else:
        radius = spread(rng, 2, 14)
        labels = scatter(rng, lambda size: outline(rng, size, 0.03), radius, 0.2, spread(rng, 0.1, 0.6), 0.25)
    distance, depth = profile(labels)
    body = per_object(rng, labels, rng.uniform(0.3, 0.9))
    if radius > 6 and maybe(rng, 0.5):
        body *= 1 + rng.uniform(0, 1.5) * np.exp(-distance / spread(rng, 1, 4))
        body *= 1 + rng.uniform(0.1, 0.7) * waves(rng, spread(rng, 1.5, 5))
    else:
        body *= 1 - rng.uniform(0, 0.6) * np.exp(-3 * depth)
    body = blur(body, spread(rng, 0.4, 1.1))
    body += rng.uniform(0, 0.6) * maybe(rng, 0.5) * (body - np.roll(body, rng.integers(-2, 3, 2), (0, 1)))
    bright = maybe(rng, 0.8)
    agar = rng.uniform(30, 170) if bright else rng.uniform(130, 235)
    contrast = spread(rng, 14, 0.8 * (255 - agar if bright else agar)) * (1 if bright else -1)
    hues = rng.normal(0, 0.25, (2, 3)).astype(np.float32) * maybe(rng, 0.8)
    odd = (rng.random(int(labels.max()) + 1) < rng.uniform(0, 0.2))[labels] & (labels > 0)
    rgb = agar * (1 + hues[0] / 2) + np.float32(contrast) * body[..., None] * (1 + hues[1])
    rgb += blur(odd.astype(np.float32), 0.8)[..., None] * rng.normal(0, 30, 3).astype(np.float32)
    rgb += spread(rng, 0.4, 2.5) * waves(rng, spread(rng, 1, 2))[..., None]
    made = Scene.of(rgb.astype(np.float32), labels, bright, "objects")
    return in_dish(rng, widened(rng, made) if maybe(rng, 0.5) else made, clear=0.9)


def _along_the_wall(rng: Generator, dish: Scene, width: float, shade: float) -> Scene:
    """With more worms, which lie against the wall and so might pass for a part of it."""
    if dish.maps is None:
        return dish
    inward = cv2.distanceTransform((dish.maps[..., OUTSIDE] == 0).view(np.uint8), cv2.DIST_L2, 5)
    middle = width * (rng.uniform(0.3, 0.8) + spread(rng, 0.05, 2) * waves(rng, spread(rng, 60, 200)) ** 2)
    taper = np.tanh(4 * (waves(rng, spread(rng, 80, 220)) - rng.uniform(-0.2, 0.6)))
    worms = (np.abs(inward - middle) < taper * width / 2) & (dish.labels == 0)
    pieces = cv2.connectedComponents(worms.view(np.uint8), ltype=cv2.CV_16U)[1]
    body = blur(worms * np.exp(spread(rng, 0.03, 0.25) * clouds(rng, width)), spread(rng, 0.5, 1.2))
    labels = np.where(worms, pieces + dish.labels.max(), dish.labels)
    return replace(dish, image=dish.image * (1 - shade * body).clip(0.05), labels=labels)


def well(rng: Generator) -> Scene:
    """Worms, larvae or embryos in transmitted light that falls off towards the wall."""
    radius = spread(rng, 4, 16)
    shape = rods(rng, worms=0.9) if maybe(rng, 0.8) else blobs(rng)
    labels = scatter(rng, shape, radius, any_of(rng, [0.0, 0.12]), 0.12, 0.3)
    body = per_object(rng, labels, 0.7) * (1 - rng.uniform(0, 0.5) * np.exp(-3 * profile(labels)[1]))
    body *= np.exp(spread(rng, 0.03, 0.25) * clouds(rng, radius))
    shade = rng.uniform(0.4, 0.8)
    passed = (1 - shade * blur(body, spread(rng, 0.5, 1.2))).clip(0.05)
    grey = passed * vignette(rng) ** rng.uniform(0.3, 1.5) * np.float32(rng.uniform(150, 255))
    made = Scene(grey + spread(rng, 0.5, 4) * waves(rng, 1), labels, None, False)
    if maybe(rng, 0.2):
        return made
    dish = in_dish(rng, made, clear=0.1)
    return _along_the_wall(rng, dish, rng.uniform(0.6, 1.3) * radius, shade) if maybe(rng, 0.7) else dish


def core(rng: Generator) -> Scene:
    """A slice through a rock or a sinter: dark pores between grains, of which a few are much denser."""
    radius = spread(rng, 7, 28)
    grains = crowd(lattice(rng, radius, 1, 0, 0.35, islands=0), 9 * radius)
    grains = warped(rng, grains, radius / 6, radius, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    gap = radius * (rng.uniform(0.02, 0.14) + 0.16 * waves(rng, 1.3 * radius))
    pores = blur((profile(grains)[0] < gap).astype(np.float32), 1) > 0.5
    solid = per_object(rng, grains, rng.uniform(0.75, 1), 0.02 * maybe(rng, 0.7)).clip(0, 2.2)
    solid *= 1 + spread(rng, 0.01, 0.08) * clouds(rng, spread(rng, 2, 12))
    grey = blur(np.where(pores, np.float32(0), solid), spread(rng, 0.5, 1.3)) * rng.uniform(60, 110)
    grey += rng.uniform(5, 50) + spread(rng, 1, 8) * waves(rng, spread(rng, 1, 2))
    labels = cv2.connectedComponents(pores.view(np.uint8), ltype=cv2.CV_16U)[1]
    made = Scene(grey, labels, None, False, countable=False)
    made = widened(rng, made, 1000) if maybe(rng, 0.4) else made
    return in_dish(rng, made, clear=0) if maybe(rng, 0.7) else made


def section(rng: Generator, stained: Scene | None = None) -> Scene:
    """A slide: pieces of stained tissue, folded and torn, on bare glass."""
    made = widened(
        rng, stained or any_of(rng, [fields.tissue, histology.glands])(rng), int(spread(rng, 800, 1500))
    )
    shape, length = made.image.shape, spread(rng, 150, 700)
    stretch = spread(rng, 0.3, 3)
    land = sum(field_like(rng, shape, length / 3**n, stretch) / 2.2**n for n in range(4)) - rng.uniform(
        -0.5, 0.9
    )
    torn = np.abs(field_like(rng, shape, spread(rng, 8, 40), stretch)) < rng.uniform(0, 0.5)
    torn &= field_like(rng, shape, length / 2) > 0
    flesh = (land > 0) & ~torn
    cover, glass = blur(flesh.astype(np.float32), 0.8), np.float32(rng.uniform(225, 252))
    # Layers differ in how much stain they hold.
    layers = np.tanh(2 * field_like(rng, shape, length / 3, stretch))
    density = spread(rng, 0.8, 2) * np.exp(rng.uniform(0.1, 0.5) * layers)
    image = glass * (made.image.clip(1, glass) / glass) ** (cover * density)
    return replace(
        made,
        image=(image + spread(rng, 0.3, 1.5) * field_like(rng, shape, 1)).astype(np.float32),
        labels=made.labels * flesh,
        chroma=None if made.chroma is None else made.chroma * cover[..., None],
    )


def culture(rng: Generator) -> Scene:
    """Spread cells in two or three dyes: a fibrous cytoplasm, a bright cortex and a nucleus."""
    radius = spread(rng, 25, 130)
    labels = scatter(rng, lambda size: outline(rng, size, 0.5), radius, 0.3, 0.3, 2.5)
    distance, depth = profile(labels)
    inside = (labels > 0).astype(np.float32)
    threads = waves(rng, spread(rng, 1.5, 5), stretch=spread(rng, 4, 30))
    threads = warped(rng, threads, 40, 200, cv2.INTER_LINEAR, cv2.BORDER_REFLECT)
    nucleus = step(blur(depth * inside, radius / 8) - rng.uniform(0.55, 0.7), 0.02)
    dyes = [
        per_object(rng, labels, 0.5) * np.exp(rng.uniform(0.15, 0.5) * threads) * (1 - 0.6 * nucleus),
        inside * (0.2 + np.exp(-distance / spread(rng, 2, 10))) * np.exp(0.5 * clouds(rng, radius / 5)),
        nucleus * np.exp(0.15 * clouds(rng, 6)),
    ]
    rgb = blur(np.dstack([dyes[index] for index in (*rng.permutation(2), 2)]), spread(rng, 0.5, 1.3))
    rgb = rgb * rng.uniform(60, 170, 3).astype(np.float32) + spread(rng, 2, 20)
    rgb += spread(rng, 0.5, 5) * waves(rng, 1)[..., None]
    return Scene.of(rgb.clip(0, 255).astype(np.float32), labels, True, "objects")


def monolayer(rng: Generator) -> Scene:
    """Flat cells side by side. Each is brightest beside its dim nucleus, and fades towards its neighbours."""
    radius = spread(rng, 10, 36)
    seeds = lattice(rng, radius, rng.uniform(0.9, 1.2), radius * rng.uniform(0, 1.5), 0.4, islands=0.25)
    labels = crowd(seeds, radius * rng.uniform(1, 1.6))
    labels = warped(rng, labels, radius * 0.6, 4 * radius, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
    depth = profile(labels)[1] * (labels > 0)
    soft, peaks = blur(depth, radius * rng.uniform(0.12, 0.3)), np.full(labels.max() + 1, 0.05, np.float32)
    np.maximum.at(peaks, labels, soft)
    soft /= peaks[labels]
    body = per_object(rng, labels, spread(rng, 0.15, 0.7)) * soft ** rng.uniform(1, 2.5)
    body *= 1 - rng.uniform(0.25, 0.7) * maybe(rng, 0.85) * step(soft - rng.uniform(0.75, 0.9), 0.03)
    body *= np.exp(rng.uniform(0.15, 0.5) * clouds(rng, radius))
    glow = rng.uniform(0.05, 0.4) * blur(per_object(rng, labels, 0.5), radius * spread(rng, 0.1, 1))
    return exposed(rng, blur(body, spread(rng, 0.6, 1.6)) + glow, labels * (depth > 0.12), 0.3, radius, 0.93)


def merged(rng: Generator, nuclei: Scene, others: Sequence[Scene]) -> Scene:
    """Real objects in one dye, and two other micrographs in the dyes of a cytoplasm."""
    own, labels, _ = histology.borrowed(rng, nuclei, spread(rng, 12, 90) / (nuclei.size or 16))
    cells = step(blur((labels > 0).astype(np.float32), spread(rng, 8, 50)) - spread(rng, 0.01, 0.15), 0.02)
    dyes = [cells * histology.borrowed(rng, one, spread(rng, 0.5, 2))[0] * (1 - 0.6 * own) for one in others]
    rgb = np.dstack([*dyes, own])[..., [0, 1, 2] if maybe(rng, 0.7) else rng.permutation(3)]
    rgb = rgb * rng.uniform(70, 230, 3) + spread(rng, 2, 20) + spread(rng, 0.5, 5) * waves(rng, 1)[..., None]
    return replace(Scene.of(rgb.clip(0, 255).astype(np.float32), labels, True, "objects"), keeps_colour=True)


def chromatin(rng: Generator) -> Scene:
    """Nuclei close up: a bright lamina, a web or clumps inside it, and nucleoli that are dark in a ring."""
    radius = spread(rng, 14, 130)
    labels = scatter(rng, blobs(rng), radius, any_of(rng, [0.0, 0.1]), 0.2, max(0.6, radius / 40))
    distance, depth = profile(labels)
    grain = max(radius * spread(rng, 0.04, 0.25), 2)
    web = np.exp(-np.square(2 * clouds(rng, grain))) if maybe(rng, 0.4) else 1
    light = (rng.uniform(0.3, 1) + web) * np.exp(rng.uniform(0.1, 0.55) * clouds(rng, grain))
    light += spread(rng, 1, 4) * maybe(rng, 0.5) * step(waves(rng, 1.5 * grain) - rng.uniform(1.2, 1.9), 0.25)
    lamina = np.exp(-distance / (1 + radius * spread(rng, 0.01, 0.08))) * np.exp(0.5 * waves(rng, 2 * grain))
    light += spread(rng, 0.5, 5) * maybe(rng, 0.6) * lamina
    if maybe(rng, 0.7):
        holes = waves(rng, radius * rng.uniform(0.3, 0.6)) - rng.uniform(0.7, 1.3) - 4 * (0.4 - depth).clip(0)
        light *= 1 - rng.uniform(0.4, 0.9) * step(holes, 0.12)
        light += rng.uniform(0, 2.5) * np.exp(-np.square(holes * 7)) * np.exp(0.4 * waves(rng, grain))
    light = light / np.median(light[::4, ::4]) * per_object(rng, labels, rng.uniform(0.4, 0.9))
    return exposed(rng, blur(light, spread(rng, 0.5, 0.6 + radius / 50)), labels, 0.45, radius, 0.92)


def glow(rng: Generator) -> Scene:
    """A few faint spots, or none, on a smooth ground that is far brighter than they are."""
    radius = spread(rng, 2.5, 12)
    labels = discs(rng, radius, 0.12, spread(rng, 0.8, 30))
    contrast = spread(rng, 5, 60)
    grey = contrast * blur(per_object(rng, labels, 0.6), radius * rng.uniform(0.15, 0.6))
    grey += rng.uniform(60, 190) * vignette(rng) ** spread(rng, 0.5, 3) + rng.uniform(0, 30)
    made = Scene(np.rint(grey + contrast * spread(rng, 0.005, 0.1) * waves(rng, 1)), labels, None, True)
    return made if maybe(rng, 0.8) else made.inverted()
