"""From the planes of an image to labelled objects. The command and the napari widget both count this way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from firstspike import api
from firstspike.engine import pipeline
from firstspike.engine.blocks import Plane, Stack
from firstspike.engine.protocol import Decision, Model, combine, label_names
from firstspike.objects.regions import Regions, blanked
from firstspike.objects.selection import Limits, number_objects
from firstspike.objects.side_views import volume_depth
from firstspike.objects.splitting import raw_labels
from firstspike.tiling import Region

_FIELD_SIDE = 1024  # a map of the field is stretched to this, to measure its area


class Findings(NamedTuple):
    """What a count reports beside its objects."""

    decision: Decision[Any]
    left_out: int  # pieces of the mask that are not counted
    coverage: np.ndarray  # the pixels of the field, and of its foreground: (2, regions), or (2, 1) with none


def for_counting(model: api.ModelLike) -> api.Model:
    """The model, but never taking an image for a photograph, which has no objects to count."""
    chosen = api.portable(model)
    return replace(chosen, kinds=("page", "objects")) if isinstance(chosen, api.Adaptive) else chosen


@dataclass(frozen=True)
class _Inside:
    plane: Plane
    number: int
    regions: Regions

    def __getitem__(self, window: Region) -> np.ndarray:
        return blanked(self.plane[window], self.regions.in_plane(self.number, window))


def inside(image: Stack, regions: Regions | None) -> Stack:
    """The image with NaN outside the regions, so that it is calibrated on them alone."""
    if regions is None:
        return image
    return replace(image, plane=lambda number: _Inside(image.plane(number), number, regions), dtype=None)


def block_coverage(
    objects: np.ndarray, pixels: np.ndarray, regions: Regions | None, plane: int, core: Region
) -> np.ndarray:
    """`Findings.coverage` of a block, where all finite pixels are field. Clears `objects` outside regions."""
    finite = np.isfinite(pixels.reshape(*objects.shape, -1)).all(2) if pixels.dtype.kind == "f" else None
    if regions is None:
        return np.array(
            [[objects.size if finite is None else np.count_nonzero(finite)], [np.count_nonzero(objects)]]
        )
    places = regions.in_plane(plane, core)
    objects &= places > 0
    parts = places.ravel() if finite is None else places[finite], places[objects]
    return np.array([np.bincount(part, minlength=regions.labels.size)[1:] for part in parts])


def of_field(coverage: np.ndarray, decision: Decision[Any], shape: Sequence[int]) -> np.ndarray:
    """The coverage of a plane without regions, less what the model took for a rim, a desk or a data bar."""
    if decision.field is None:
        return coverage
    stretched = cv2.resize(np.asarray(decision.field, np.float32), (_FIELD_SIDE, _FIELD_SIDE))
    finite, foreground = coverage[:, 0]
    field = min(finite, round(np.count_nonzero(stretched >= 0.5) / stretched.size * math.prod(shape)))
    return np.array([[max(field, foreground)], [foreground]])


def label_image(
    model: Model,
    image: Stack,
    spacing: Sequence[float] | None,
    split: bool,
    limits: Limits,
    regions: Regions | None = None,
) -> tuple[np.ndarray, Findings]:
    """Segment one plane, or the planes of one volume under one calibration, and number its objects."""
    arrays, decisions = pipeline.predict(
        model, inside(image, regions), label_names(image), together=image.shape[0]
    )
    whole, coverages = tuple(slice(0, length) for length in image.shape[1:]), []
    for number, (mask, decision) in enumerate(zip(arrays["mask"], decisions, strict=True)):
        if decision.foreground == "dark":
            np.logical_not(mask, out=mask)
        coverage = block_coverage(mask, image.plane(number)[whole], regions, number, whole)
        coverages.append(coverage if regions else of_field(coverage, decision, mask.shape))
    arrays = {name: values if len(values) > 1 else values[0] for name, values in arrays.items()}
    objects, decision = arrays["mask"], combine(decisions)
    steps = (spacing or [1] * objects.ndim)[-objects.ndim :]
    depth = volume_depth(decision, objects, arrays.get("depth"), arrays.get("tone")) if split else None
    labels = raw_labels(objects, depth, steps, split)
    places = regions.whole(objects.shape) if regions else None
    left_out = number_objects(labels, arrays.get("sure", objects), limits, decision.size, steps, places)
    return labels, Findings(decision, left_out, np.sum(coverages, 0))
