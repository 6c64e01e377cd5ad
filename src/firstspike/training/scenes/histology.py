"""Stained tissue with its architecture: glands and nests of cells, in a fibrous stroma."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from skimage.measure import label

from firstspike.training.crops import Crop
from firstspike.training.scenes.canvas import SIZE, any_of, blur, clouds, maybe, spread, step, warped, waves
from firstspike.training.scenes.layouts import blobs, crowd, lattice, scatter
from firstspike.training.scenes.lighting import per_object, profile
from firstspike.training.scenes.scene import Scene

# The optical density of each stain in red, green and blue.
_HAEMATOXYLIN, _EOSIN, _DAB = (0.65, 0.70, 0.29), (0.09, 0.95, 0.25), (0.30, 0.57, 0.80)


def _swirled(rng: Generator, field: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    length = spread(rng, 60, 250)
    return warped(rng, field, length * rng.uniform(0.08, 0.25), length, method, cv2.BORDER_REPLICATE)


def _nuclei(rng: Generator, radius: float, nests: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """Crowded and plump in the nests, and sparse, small or spindly between them."""
    plump, thin, squash = blobs(rng), blobs(rng), rng.uniform(0.25, 1)
    turn = np.linalg.qr(rng.normal(size=(2, 2)))[0]
    if maybe(rng, 0.5):
        crowded = scatter(rng, plump, radius, any_of(rng, [0.02, 0.12]), spread(rng, 0.1, 0.3), 5)
    else:
        seeds = lattice(
            rng,
            radius,
            rng.uniform(1.05, 1.7),
            radius * rng.uniform(0, 1.2) * maybe(rng, 0.3),
            0.25,
            islands=0,
        )
        crowded = _swirled(rng, crowd(seeds, radius), cv2.INTER_NEAREST)
    sparse = scatter(
        rng, lambda size: thin(size) * (1, squash) @ turn, radius * rng.uniform(0.6, 1.1), 0.05, 0.25
    )
    crowded *= np.isin(crowded, crowded[nests]) & ~np.isin(crowded, crowded[bare])
    sparse *= ~np.isin(sparse, sparse[nests | bare | (crowded > 0)])
    return np.where(sparse > 0, sparse + crowded.max(), crowded)


def glands(rng: Generator) -> Scene:
    """In haematoxylin and eosin, or with a brown marker in the membranes, the cytoplasm or some nuclei."""
    radius, brown = spread(rng, 3.5, 14), maybe(rng, 0.45)
    relief = _swirled(rng, clouds(rng, radius * spread(rng, 8, 30))) + rng.uniform(-0.4, 0.8)
    nests, lumen = step(relief, 0.04), step(relief - rng.uniform(0.8, 2.5), 0.04)
    fat = step(waves(rng, radius * spread(rng, 2, 9)) - rng.uniform(0.5, 2.5), 0.05) * (1 - nests)
    flesh = (1 - lumen) * (1 - fat) * (1 - maybe(rng, 0.5) * step(0.06 - np.abs(relief + 0.1), 0.02))
    labels = _nuclei(rng, radius, nests > 0.5, flesh < 0.3)
    distance, inside = profile(labels)[0], labels > 0

    nuclear = per_object(rng, labels, spread(rng, 0.4, 0.9)) * np.float32(spread(rng, 0.45, 1.7))
    hollow = per_object(rng, labels, 0.1) * rng.uniform(0, 0.8) * step(distance - 2, 0.8)
    nuclear *= (1 - hollow * nests) * np.exp(spread(rng, 0.08, 0.4) * clouds(rng, spread(rng, 2, 6)))
    cells = crowd(labels, 4 * radius)
    membranes = np.exp(-profile(cells)[0] / spread(rng, 0.6, 2.5)) * (cells > 0)
    cytoplasm = rng.uniform(0.2, 1) * per_object(rng, cells + np.uint16(1), 0.6)
    cytoplasm += rng.uniform(0, 1.3) * maybe(rng, 0.7) * membranes
    threads = _swirled(rng, waves(rng, spread(rng, 2, 6), stretch=spread(rng, 3, 15)))
    stroma = np.exp(rng.uniform(0.2, 0.6) * threads) * step(threads + rng.uniform(0.3, 2.5), 0.3)
    stroma *= spread(rng, 0.03, 0.3) if brown else spread(rng, 0.4, 1.5)
    grain = np.exp(
        rng.uniform(0.1, 0.3) * (clouds(rng, spread(rng, 2, 8)) + clouds(rng, spread(rng, 20, 150)))
    )
    other = flesh * grain * (nests * cytoplasm + (1 - nests) * stroma) * np.float32(spread(rng, 0.2, 0.8))
    other *= 1 - rng.uniform(0.1, 1) * inside
    marked = inside * (per_object(rng, labels, 0.1) > rng.uniform(0.15, 0.8)) * (brown and maybe(rng, 0.3))
    other += marked * nuclear * np.float32(1.3)
    nuclear *= 1 - np.float32(0.7) * marked
    nuclear += flesh * grain * (nests * rng.uniform(0, 0.3) + rng.uniform(0, 0.12)) * nuclear.max() / 3

    return _stained(rng, nuclear, other, labels, brown)


def _stained(
    rng: Generator, nuclear: np.ndarray, other: np.ndarray, labels: np.ndarray, brown: bool
) -> Scene:
    """From the amounts of haematoxylin and of a second stain."""
    stains = np.array([_HAEMATOXYLIN, _DAB if brown else _EOSIN]) + rng.normal(0, 0.06, (2, 3))
    amounts = blur(np.dstack([nuclear, other]).astype(np.float32), spread(rng, 0.5, 1.3))
    glass = (rng.uniform(215, 252) + rng.normal(0, 4, 3)).astype(np.float32)
    rgb = np.exp(-1.5 * cv2.transform(amounts, stains.T.clip(0))) * glass
    made = Scene.of(rgb + spread(rng, 0.7, 4) * waves(rng, 1)[..., None], labels, False, "objects")
    return replace(made, keeps_colour=True)


def borrowed(rng: Generator, scene: Scene, zoom: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A turned square of a real field: its tones from 0 to 1, its labels, and where those are known."""
    zoom = max(zoom, 0.6 * SIZE / min(scene.image.shape))  # more mirror images would make a pattern
    linear = np.linalg.qr(rng.normal(size=(2, 2)))[0] / zoom
    corner = rng.uniform(0.3, 0.7, 2) * scene.image.shape[::-1] - linear @ (SIZE / 2, SIZE / 2)
    crop = Crop(np.hstack([linear, corner[:, None]]), SIZE, scene.image.shape)
    tones = crop.of(scene.level_for(zoom).image).astype(np.float32) * (1 if scene.bright else -1)
    low, high = np.quantile(tones[::4, ::4], [0.02, 0.99]).tolist()
    known = np.ones(scene.labels.shape, np.uint8) if scene.known is None else scene.known.view(np.uint8)
    labels, known = (crop.of(one, cv2.INTER_NEAREST) for one in (scene.labels, known))
    return ((tones - low) / (high - low + 1)).clip(0, 1.5), label(labels), known > 0


def restained(rng: Generator, nuclei: Scene, stroma: Scene) -> Scene:
    """Real objects in haematoxylin, on the texture of another real micrograph."""
    nuclear, labels, known = borrowed(rng, nuclei, spread(rng, 7, 24) / (nuclei.size or 16))
    other, blots, _ = borrowed(rng, stroma, spread(rng, 0.3, 1.2))
    other += np.float32(rng.uniform(0, 0.4))
    other *= step(clouds(rng, spread(rng, 60, 400)) + rng.uniform(0, 2.5), 0.05) * spread(rng, 0.3, 1.2)
    nuclear = nuclear * spread(rng, 0.5, 1.5) + other * rng.uniform(0, 0.25)
    made = _stained(rng, nuclear, other * (1 - 0.6 * (labels > 0)), labels, brown := maybe(rng, 0.45))
    if brown:  # a brown blot may be a nucleus
        known &= (blots == 0) | (labels > 0)
    return replace(made, known=known)
