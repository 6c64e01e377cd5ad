"""Real objects, cut out and piled up again. Labelled fields are seldom as crowded as users' are."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from skimage.measure import regionprops

from firstspike.training.scenes.canvas import any_of, blur, field_like, maybe, spread
from firstspike.training.scenes.scene import Scene

_SIDE, _RIM = 360, 24  # the rim is sparse, and is cut off
_SIZE = 28.0  # pixels across the usual object, at most
_LEAST_SHOWN = 0.3  # of an object. Nobody would agree on the label of a smaller part.
_WHOLE = 0.9  # the solidity from which an object is not taken to be partly hidden


def _cuttings(scene: Scene) -> Iterator[np.ndarray]:
    """Whole objects, each as planes of grey and of cover, with a margin."""
    for one in regionprops(scene.labels)[:60]:
        top, left, bottom, right = np.add(one.bbox, [-2, -2, 2, 2])
        inside = min(top, left, scene.labels.shape[0] - bottom, scene.labels.shape[1] - right) >= 0
        if inside and 20 < one.area < (_SIDE / 4) ** 2 and one.solidity > _WHOLE:
            region = np.s_[top:bottom, left:right]
            yield np.dstack([scene.image[region], scene.labels[region] == one.label]).astype(np.float32)


def collage(rng: Generator, scene: Scene) -> Scene:
    """From the objects of one grey field, on its own ground. A field with too few comes back as it is."""
    if not scene.countable:
        return scene
    small = scene.resized(min(_SIZE / (scene.size or _SIZE), 1))
    cuttings, ground = list(_cuttings(small)), small.image[small.labels == 0]
    if len(cuttings) < 3 or ground.size < 100:
        return scene
    low, level, high = np.quantile(ground, [0.2, 0.4, 0.6]).tolist()
    shape, shade = (_SIDE, _SIDE), rng.uniform(0.1, 0.7) * (scene.bright and maybe(rng, 0.6))
    image = level + min(high - low, 0.1 * scene.contrast) * field_like(rng, shape, spread(rng, 1, 3))
    labels, areas = np.zeros(shape, np.uint16), [0]
    mixed, overlap = spread(rng, 0.05, 0.5), any_of(rng, [0.1, 0.25, 0.5, 1])
    usual = float(np.mean([one[..., 1].sum() for one in cuttings]))
    for _ in range(int(min(spread(rng, 0.5, 3) * _SIDE**2 / usual, 700))):
        cutting, zoom = any_of(rng, cuttings), float(np.clip(rng.lognormal(0, mixed), 0.5, 2))
        side = min(int(zoom * np.hypot(*cutting.shape[:2])) + 8, _SIDE)
        middle = np.array(cutting.shape[1::-1]) / 2
        matrix = cv2.getRotationMatrix2D(middle.tolist(), rng.uniform(0, 360), zoom)
        matrix[:, 2] += side / 2 - middle
        grey, cover = cv2.split(
            cv2.warpAffine(cutting, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
        )
        region = tuple(slice(at, at + side) for at in rng.integers(_SIDE - side + 1, size=2))
        if not (own := cover > 0.5).any() or (labels[region][own] > 0).mean() > overlap:
            continue
        image[region] -= (image[region] - level) * shade * np.minimum(2 * blur(cover, 1 + side / 25), 1)
        # Over bare ground the object keeps its own soft rim.
        cover = np.where(labels[region] > 0, cover, np.minimum(3 * blur(cover, 1), 1))
        image[region] += cover * (level + (grey - level) * rng.lognormal(0, 0.12) - image[region])
        labels[region][own] = len(areas)
        areas.append(int(own.sum()))
    hidden = np.bincount(labels.ravel(), minlength=len(areas)) < _LEAST_SHOWN * np.array(areas)
    image, labels = (one[_RIM:-_RIM, _RIM:-_RIM].copy() for one in (image.clip(0, 255), labels))
    return Scene(image, labels, ~hidden[labels], scene.bright, real=True)
