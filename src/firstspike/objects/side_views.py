"""The depth of objects in a volume, which the `objects` network also sees from two sides.

From above, the haze of a nucleus that is out of focus looks like a dim nucleus, and nothing shows where one
ends along Z. From the side, both are plain. A voxel's depth is the least of its three views.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np

from firstspike import tiling
from firstspike.engine.blocks import Plane
from firstspike.engine.protocol import Decision
from firstspike.models.adaptive import Adaptive
from firstspike.models.weights import Weights
from firstspike.neurons import objects, wiring
from firstspike.neurons.resampling import mirrored_to
from firstspike.tiling import Tile

BRICK_STEP = 256  # pixels. Every brick starts at a multiple of this in its planes.
# These three are in pixels of a view, in which the usual object is WORKING_SIZE wide.
_BRICK, _HALO = 512, 40
_SLAB = 5.0  # the thickness that one view averages, which also quietens noise
_LARGEST_ZOOM = 2.0
_STRETCHES = (0.5, 8.0)  # the limits of a plane's height, in pixels of the image
_LEAD_LIMIT = 6.0  # log odds, so that one side cannot outvote the other by far
_HAZE = -3.0  # log odds. Where the two sides' mean is below this, they are 95% sure that there is no object.


def _resized(plane: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Each axis is averaged where it shrinks, and interpolated where it grows."""
    smaller = np.minimum(plane.shape[:2], shape)[::-1].tolist()
    return cv2.resize(cv2.resize(plane, smaller, interpolation=cv2.INTER_AREA), tuple(shape[::-1]))


def _rows_per_plane(tones: np.ndarray, inside: np.ndarray) -> float:
    """The height at which objects look round: their slope along Z over that along a row of the slabs.

    The voxels' spacing would not do. It is often unknown, and optics draw objects out along Z.
    """
    slopes = np.zeros(2)
    for tone, where in zip(tones.swapaxes(0, 1), inside.swapaxes(0, 1), strict=True):
        smooth = cv2.blur(cv2.blur(tone, (7, 1)), (7, 1))
        slopes += [np.sum(np.square(one), where=where) for one in np.gradient(smooth)]
    return math.sqrt(slopes[0] / slopes[1]) if slopes[1] else 1.0


def _fire(weights: Weights, slab: np.ndarray, height: int) -> np.ndarray:
    """The lead and the depth at each place of a slab, which is shown with `height` rows."""
    stride, width = wiring.stride(weights.networks["objects"], objects.CELL), slab.shape[1]
    shape = [-(-length // stride) * stride for length in (height, width)]
    view = mirrored_to(_resized(slab, (height, width)), shape)
    response = objects.respond(objects.stimulus(view, None, None), weights.network("objects"))
    lead = response.lead(view, objects.CELL, slice(0, height)).clip(-_LEAD_LIMIT, _LEAD_LIMIT)
    both = cv2.merge([lead[:, :width], response.depth[:height, :width].astype(np.float32)])
    return _resized(both, slab.shape)


@dataclass(frozen=True)
class SideViews:
    model: Adaptive
    zoom: float  # pixels of a view per pixel of a plane

    @classmethod
    def of(cls, decision: Decision[Any], shape: Sequence[int]) -> SideViews | None:
        """None unless it is a volume, in which a learned network found something."""
        if len(shape) < 3 or min(shape) < 3 or not isinstance(decision.model, Adaptive) or not decision.size:
            return None
        return cls(decision.model, min(objects.WORKING_SIZE / decision.size, _LARGEST_ZOOM))

    def bricks(self, shape: Sequence[int]) -> list[Tile]:
        """The parts of a volume that are viewed on their own, in memory and on disk alike."""
        cuts = (
            tiling.spans(length, step * math.ceil(_BRICK / self.zoom / step), math.ceil(_HALO / self.zoom))
            for length, step in zip(shape, (1, BRICK_STEP, BRICK_STEP), strict=True)
        )
        return [tiling.tile_of(*along) for along in product(*cuts)]

    def _view(self, side: np.ndarray) -> None:
        """Turn tones and depths from above, as (plane, slab, pixel, 2), into leads and depths."""
        weights, used = self.model.specialist("objects"), side[..., 1].any((0, 2))
        rows = _rows_per_plane(side[..., 0], side[..., 1] > 0)
        height = math.ceil(len(side) * np.clip(rows, *np.multiply(_STRETCHES, self.zoom)))
        for slab in np.flatnonzero(np.convolve(used, [1, 1, 1])[1:-1]):  # each is blended with the next
            side[:, slab] = _fire(weights, np.ascontiguousarray(side[:, slab, :, 0]), height)

    def depth_in(self, brick: Tile, above: Plane, tone: Plane) -> Iterator[tuple[Any, np.ndarray]]:
        """The place of each plane of a brick's core, and its depth, which is 0 outside every object.

        `above` is the depth of each plane by itself, and 0 in the background. One plane is held at a time.
        """
        (count, *size), first = tiling.shape_of(brick.window), brick.window[0].start
        rows, columns = np.multiply(size, self.zoom)
        grids = np.ceil([(rows / _SLAB, columns), (rows, columns / _SLAB)]).astype(int).clip(2).tolist()
        sides = [np.empty((count, *grid, 2), np.float32) for grid in grids]
        for index in range(count):
            both = cv2.merge([one[first + index, *brick.window[1:]].astype("f4") for one in (tone, above)])
            for side, grid in zip(sides, grids, strict=True):
                side[index] = _resized(both, grid)
        self._view(sides[0])
        self._view(sides[1].swapaxes(1, 2))
        for z in range(brick.core[0].start, brick.core[0].stop):
            if (own := above[z, *brick.core[1:]]).any():
                (lead, one), (more, other) = (
                    cv2.split(_resized(side[z - first], size)[brick.inner[1:]]) for side in sides
                )
                depth = np.minimum(own, np.minimum(one, other)).clip(1).astype(np.uint8)
                yield (z, *brick.core[1:]), depth * ((own > 0) & (lead + more > 2 * _HAZE))


def volume_depth(
    decision: Decision[Any], mask: np.ndarray, depth: np.ndarray | None, tone: np.ndarray | None
) -> np.ndarray | None:
    """The depth by which a plane or volume in memory is parted."""
    if depth is None or mask.ndim == 2:
        return depth
    above, views = within(mask, depth), SideViews.of(decision, mask.shape)
    if tone is None or views is None:
        return above
    solid = np.zeros_like(depth)
    for brick in views.bricks(mask.shape):
        for place, values in views.depth_in(brick, above, tone):
            solid[place] = values
    return solid


def within(mask: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """A depth that is 0 in the background and nowhere else."""
    return np.asarray(np.maximum(depth, 1) * mask)
