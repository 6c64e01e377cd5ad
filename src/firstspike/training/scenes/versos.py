"""Real paper with nothing written on it, as on the blank leaves of a book."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from firstspike.calibration.summary import Summary, around
from firstspike.training.scenes.canvas import maybe, spread
from firstspike.training.scenes.scene import Scene


def verso(rng: Generator, page: Scene) -> Scene:
    """A bare part of a page, or any part with the paper mirrored into its ink. Stains and creases stay."""
    room = cv2.distanceTransform(np.pad(page.labels == 0, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1:8, 1:-1:8]
    places = np.argwhere(room >= rng.uniform(0.5, 1) * room.max())
    middle = places[rng.integers(len(places))]
    side = 2 * int(room[*middle]) - 8
    side = side if side > 90 and maybe(rng, 0.6) else int(spread(rng, 250, 1000))
    part = around((8 * middle).tolist(), side, page.image.shape)
    ink = cv2.dilate(page.labels[part], np.ones((9, 9), np.uint8)) > 0

    def wiped(plane: np.ndarray) -> np.ndarray:
        return Summary(np.where(ink, np.float32(np.nan), plane[part].astype(np.float32))).pixels.copy()

    chroma = None if page.chroma is None else np.dstack([wiped(page.chroma[..., n]) for n in range(2)])
    return replace(page, image=wiped(page.image), labels=np.zeros(ink.shape, np.uint8), chroma=chroma)
