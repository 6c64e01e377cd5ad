"""Training crops: cut from a scene, damaged, calibrated, and passed through the centre."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.levels import measure_levels
from firstspike.calibration.survey import survey
from firstspike.neurons import cells, centre
from firstspike.training.scenes.canvas import Scene, blur, spread, waves
from firstspike.training.scenes.pages import shadow, stains

_NOISE_SIDE = 1536
_SMALL_PIECE = 16  # pixels; anything smaller may be a slip in the truth
_FOREGROUND_WEIGHT = 1.35  # erased content is worse than kept dirt
_SPECK_COST = 20  # on a clean page a speck is seen at once, and it costs next to no F-measure
# What losing a whole piece costs. On paper it is less, because there the price is kept show-through.
_LOSS_COSTS = {True: 0.15, False: 1.0}


@dataclass(frozen=True)
class Sample:
    layers: np.ndarray
    features: np.ndarray
    bounds: np.ndarray
    truth: np.ndarray  # float32, 0 or 1
    weight: np.ndarray  # float32, 0 where the truth is unknown
    places: np.ndarray  # flat places of the pixels of whole strokes and objects
    pieces: np.ndarray  # which stroke or object each belongs to
    loss_cost: float


@cache
def _noise_bank() -> tuple[np.ndarray, np.ndarray]:
    """Windows of one big draw cost far less than fresh noise for every crop."""
    rng, shape = np.random.default_rng(0), (_NOISE_SIDE, _NOISE_SIDE)
    return rng.standard_normal(shape, np.float32), rng.random(shape, np.float32)


def _noise(rng: Generator, size: int, uniform: bool = False) -> np.ndarray:
    y, x = rng.integers(_NOISE_SIDE - size, size=2)
    return _noise_bank()[uniform][y : y + size, x : x + size]


def _cut(rng: Generator, scene: Scene, size: int, zoom: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A turned and mirrored window of the image, its truth as coverage, and where that is known."""
    side = round(size / zoom)
    y, x = (
        int(np.clip(rng.integers(-side // 4, max(n - 3 * side // 4, 1)), 0, max(n - side, 0)))
        for n in scene.image.shape
    )
    turns, mirrored = rng.choice(4, p=[0.5, 0.15, 0.2, 0.15]), rng.random() < 0.4
    tilt = rng.normal(0, 12) if zoom != 1 and rng.random() < 0.4 else 0

    def window(plane: np.ndarray) -> np.ndarray:
        part: np.ndarray = plane[y : y + side, x : x + side].astype(np.float32)
        part = cv2.copyMakeBorder(part, 0, side - part.shape[0], 0, side - part.shape[1], cv2.BORDER_REFLECT)
        if side != size:
            part = cv2.resize(
                part, (size, size), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            )
        if tilt:
            matrix = cv2.getRotationMatrix2D((size / 2, size / 2), tilt, 1)
            part = cv2.warpAffine(part, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
        return np.ascontiguousarray(np.rot90(part[:, ::-1] if mirrored else part, turns))

    known = np.ones((size, size), bool) if scene.known is None else window(scene.known) > 200
    return window(scene.image), window(scene.truth) / 255, known


def _age(rng: Generator, image: np.ndarray, truth: np.ndarray, scene: Scene) -> np.ndarray:
    """Fading, stains, shadows and the writing on the back."""
    size = len(image)
    if rng.random() < 0.12 and scene.known is None:  # synthetic pages come faded already
        bare = (blur(truth, 1.5) < 0.1).astype(np.float32) + 1e-3
        paper = blur(image * bare, 12) / blur(bare, 12)
        image = paper + (image - paper) * np.clip(0.75 + 0.3 * waves(rng, spread(rng, 40, 250), size), 0.3, 1)
    if rng.random() < 0.12:
        back = blur(_cut(rng, scene, size, 1)[1], sigma := spread(rng, 1.2, 3.5))
        image = image - back * scene.contrast * rng.uniform(0.1, min(0.5, 0.22 * sigma))
    if rng.random() < 0.15:
        image = image * stains(rng, size) ** min(1, scene.contrast / 90)
    if rng.random() < 0.25:
        image = image * shadow(rng, size) ** rng.choice([1, 1, 0.3]).item()
    return image


def _capture(rng: Generator, image: np.ndarray, contrast: float) -> np.ndarray:
    """Tone curve, sharpening, noise, impulses, 8 bits and JPEG."""
    size = len(image)
    if rng.random() < 0.35:
        low, high = float(image.min()), float(image.max()) + 1
        image = low + (high - low) * ((image - low) / (high - low)) ** spread(rng, 0.7, 1.4)
    if rng.random() < 0.06:
        image = image + rng.uniform(0.3, 1.2) * (image - blur(image, spread(rng, 0.8, 2)))
    heavy, impulses = rng.random() < 0.3, spread(rng, 1e-4, 0.01) * (rng.random() < 0.12)
    if heavy:
        image = image + _noise(rng, size) * (contrast * rng.triangular(0.12, 0.35, 0.6))
        impulses = rng.uniform(0.01, 0.035) * (rng.random() < 0.85)
    elif rng.random() < 0.55:
        grain = (
            _noise(rng, size) if rng.random() < 0.7 else 2 * blur(_noise(rng, size), rng.uniform(0.5, 0.9))
        )
        image = image + grain * (contrast * spread(rng, 0.008, 0.12))
    grey = np.rint(image.clip(0, 255)).astype(np.uint8)
    if impulses:
        luck = _noise(rng, size, uniform=True)
        grey[luck < impulses], grey[luck > 1 - impulses] = 0, 255
    if rng.random() < 0.15 and not heavy:
        packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])[1]
        grey = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return grey


def _pieces(truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat places of the pixels of all pieces that are no specks, and the piece of each."""
    places = np.flatnonzero(truth)
    pieces = cv2.connectedComponents(truth.view(np.uint8))[1].ravel()[places].astype(np.int64)
    counted = np.bincount(pieces)[pieces] >= _SMALL_PIECE
    return places[counted], pieces[counted]


def damaged_crop(
    rng: Generator, scene: Scene, size: int, zoom: float, exposure: float = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An 8-bit crop, its truth, and where the truth is known."""
    # Now and then the damage comes first and the enlargement after, which gives noise a coarser grain.
    side = int(size / spread(rng, 1.2, 3)) if rng.random() < 0.08 else size
    image, coverage, known = _cut(rng, scene, side, zoom if side == size else 1)
    if scene.paper:
        image = _age(rng, image, coverage, scene)
    elif rng.random() < 0.2:
        image = image * (1 + 0.2 * waves(rng, 300, side)).clip(0.4, 1.5)
    grey = _capture(rng, image * exposure, scene.contrast * exposure)
    if side != size:
        grey, coverage, seen = (
            cv2.resize(x, (size, size)) for x in (grey, coverage, known.astype(np.float32))
        )
        known = seen > 0.9
    return grey, coverage >= 0.499, known


def prepare(
    image: np.ndarray, truth: np.ndarray, known: np.ndarray, level: float, span: float, paper: bool = True
) -> Sample:
    layers = centre.empty_layers(*image.shape)
    centre.fire_centre(image, 0, level, span, layers)
    pools = np.empty((image.shape[0] // cells.CELL, cells.POOLS, image.shape[1] // cells.CELL), np.uint16)
    cells.pool(layers, pools)
    weight = known * np.where(truth, np.float32(_FOREGROUND_WEIGHT), np.float32(1))
    return Sample(
        layers,
        *cells.features_of(pools),
        truth.astype(np.float32),
        weight,
        *_pieces(truth & known),
        _LOSS_COSTS[paper],
    )


def _speck_costs(truth: np.ndarray) -> np.ndarray:
    """From 3 to 12 pixels off an edge, a cell's gains still hear the edge, and its range no longer does."""
    near, far = (
        cv2.morphologyEx(truth.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
        for side in (5, 25)
    )
    return np.where(far > near, np.float32(_SPECK_COST), np.float32(1))


def draw_sample(rng: Generator, scene: Scene, size: int, zoom: float, damage: bool = True) -> Sample:
    damage = damage and not scene.crisp
    # A short exposure leaves few grey levels.
    exposure = min(1, spread(rng, 8, 40) / (scene.contrast + 1)) if damage and rng.random() < 0.07 else 1
    if damage:
        image, truth, known = damaged_crop(rng, scene, size, zoom, exposure)
    else:
        image, coverage, known = _cut(rng, scene, size, zoom)
        truth = coverage > 0.5
    level, span = measure_levels(survey(image, 0, 255), scene.bright)
    # In use, the levels come from the whole image, which may hold stronger ink and cleaner paper.
    if rng.random() < (0.7 if truth.any() or not scene.truth.any() else 0.9):
        span = max(span * spread(rng, 0.85, 1.25), scene.span * exposure * spread(rng, 0.7, 1.4))
        level -= (1 if scene.bright else -1) * span * rng.normal(0.02, 0.06)
    # A few objects elsewhere may outshine the rest many times over.
    if rng.random() < (0.04 if scene.paper else 0.2):
        span *= (
            spread(rng, 1, 3.5)
            if scene.paper
            else spread(rng, 1, max(1, 10 * scene.contrast * exposure / span))
        )
    sample = prepare(image, truth, known, level, span if scene.bright else -span, scene.paper)
    return replace(sample, weight=sample.weight * _speck_costs(truth)) if scene.crisp else sample
