"""A picture with its truth: the record that real images and synthetic scenes both fill."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from firstspike.calibration.first_look import OUTSIDE
from firstspike.calibration.glimpse import miniature_of
from firstspike.calibration.levels import measure_levels
from firstspike.calibration.summary import Summary
from firstspike.calibration.survey import survey
from firstspike.models.weights import load
from firstspike.neurons import look
from firstspike.neurons.cells import CELL
from firstspike.neurons.colour import LUMA
from firstspike.pixels import frozen
from firstspike.shapes import sizes
from firstspike.training.scenes.canvas import blur


def tints_of(chroma: np.ndarray) -> np.ndarray:
    """Red, green and blue minus grey."""
    blue, red = cv2.split(chroma)
    return np.dstack([red, -(LUMA[0] * red + LUMA[2] * blue) / LUMA[1], blue])


@dataclass(frozen=True, eq=False)
class Scene:
    image: np.ndarray  # grey levels from 0 to 255
    labels: np.ndarray  # 0 is background; objects are numbered, and ink is 1
    known: np.ndarray | None  # False where either answer is fair
    bright: bool  # which side is foreground
    kind: str = "objects"
    chroma: np.ndarray | None = None  # blue and red minus grey, as float32 grey levels
    maps: np.ndarray | None = None  # (rows, columns, 3) uint8, 0 or 255
    crisp: bool = False  # it is shown undamaged, and its truth is beyond doubt
    countable: bool = True  # False for fibres and phases, whose labels are only their pieces
    real: bool = False
    keeps_colour: bool = False  # its truth may depend on its colours, so no crop loses them
    given_maps: np.ndarray | None = None  # the first look's chances, if it has seen the original

    @classmethod
    def of(cls, pixels: np.ndarray, labels: np.ndarray, bright: bool | None, kind: str) -> Scene:
        """From grey or RGB pixels. With `bright` None, the side is that on which the labelled pixels lie."""
        if pixels.dtype == np.uint16:
            pixels = pixels * np.float32(255 / max(int(pixels.max()), 1))
        grey, chroma = pixels, None
        if pixels.ndim == 3:
            grey = cv2.transform(np.ascontiguousarray(pixels[..., :3]), LUMA[None])
            chroma = (pixels[..., 2::-2] - grey[..., None].astype(np.float32)).astype(np.float32)
        if bright is None:
            bright = bool(labels.all() or grey[labels > 0].mean() > grey[labels == 0].mean())
        labels = labels.astype(np.uint16) if kind == "objects" else (labels > 0).view(np.uint8)
        return cls(grey, labels, None, bright, kind, chroma)

    @cached_property
    def contrast(self) -> float:
        """Grey levels between foreground and background."""
        image, truth = self.image[::2, ::2], self.labels[::2, ::2] > 0
        ground = ~truth if self.maps is None else ~truth & (self.maps[::2, ::2, OUTSIDE] == 0)
        if not (truth.any() and ground.any()):
            return 40.0
        return float(abs(image[truth].mean(dtype=float) - image[ground].mean(dtype=float)))

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The background and the span that calibration finds in the field."""
        inside = None if self.maps is None else self.maps[::CELL, ::CELL, OUTSIDE] == 0
        cells = survey(
            frozen(self.image.astype(np.float32)), float(self.image.min()), float(self.image.max())
        )
        return measure_levels(cells, self.bright, inside if inside is not None and inside.any() else None)

    @cached_property
    def size(self) -> float | None:
        """The usual stroke width, or object diameter."""
        if not self.labels.any():
            return None
        if self.kind != "objects":
            ink = self.labels if self.maps is None else self.labels * ~np.asarray(self.maps.any(2))
            ink = ink if ink.any() else self.labels
            solids = np.asarray(cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((25, 25), np.uint8)), np.uint8)
            strokes = ink & ~solids
            outline = np.count_nonzero(strokes[1:] != strokes[:-1]) + np.count_nonzero(
                strokes[:, 1:] != strokes[:, :-1]
            )
            return float(np.clip(2.5 * np.count_nonzero(strokes) / max(int(outline), 1), 1, 25))
        return sizes.usual(sizes.diameters(self.labels))

    @cached_property
    def seen_maps(self) -> np.ndarray:
        """The shipped first look's coarse chances, with its own mistakes."""
        if self.given_maps is not None:
            return self.given_maps
        tints = None if self.chroma is None else tints_of(cv2.resize(self.chroma, (2 * look.MINIATURE,) * 2))
        miniature = miniature_of(Summary(self.image).cells, tints)
        return look.maps_of(look.fire_miniature(miniature, load("look").network("miniature")), self.bright)

    @cached_property
    def rim(self) -> np.ndarray:
        """Places at the edge of the field, as (x, y) in shares of the width and height."""
        assert self.maps is not None
        coarse = cv2.resize(self.maps[..., OUTSIDE], (look.MAP,) * 2)
        edge = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        return (np.argwhere(edge)[:, ::-1] + 0.5) / look.MAP

    @cached_property
    def _halved(self) -> Scene:
        return self.resized(0.5)

    def level_for(self, zoom: float) -> Scene:
        """The level of its pyramid from which a crop at this zoom can be cut without aliasing."""
        return self._halved.level_for(2 * zoom) if zoom < 0.65 else self

    def inverted(self) -> Scene:
        chroma = None if self.chroma is None else -self.chroma
        return replace(self, image=255 - self.image, chroma=chroma, bright=not self.bright)

    def outlasts(self, outside: np.ndarray) -> bool:
        """Whether enough is left without `outside`. An empty dish could not be told from one large object."""
        return bool(outside.mean() <= 0.75 and np.count_nonzero(np.bincount(self.labels[~outside])) >= 4)

    def covered(self, outside: np.ndarray, fill: np.ndarray, softness: float = 0) -> Scene:
        """With `fill` in the place of what lies outside its field, unless that leaves next to nothing."""
        if not self.outlasts(outside):
            return self
        cover = blur(outside.astype(np.float32), softness) if softness else outside
        maps = np.zeros((*outside.shape, 3), np.uint8)
        maps[outside, OUTSIDE] = 255
        return replace(
            self,
            image=(self.image + cover * (fill.clip(0, 255) - self.image)).astype(np.float32),
            labels=self.labels * ~outside,
            chroma=None if self.chroma is None else self.chroma * ~outside[..., None],
            maps=maps,
        )

    def resized(self, zoom: float) -> Scene:
        size = [max(round(length * zoom), 1) for length in self.image.shape[::-1]]
        smooth = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC

        def nearest(plane: np.ndarray) -> np.ndarray:
            return cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT)

        def blended(plane: np.ndarray) -> np.ndarray:
            return cv2.resize(plane.astype(np.float32), size, interpolation=smooth)

        return replace(
            self,
            image=blended(self.image),
            labels=nearest(self.labels)
            if self.kind == "objects"
            else (blended(self.labels) >= 0.45).view(np.uint8),
            known=None if self.known is None else nearest(self.known.view(np.uint8)).view(bool),
            chroma=None if self.chroma is None else blended(self.chroma),
            maps=None if self.maps is None else nearest(self.maps),
        )
