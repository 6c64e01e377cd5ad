"""From the planes of an image to labelled objects. The command and the napari widget both count this way."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from firstspike.engine import pipeline
from firstspike.engine.blocks import Stack
from firstspike.engine.protocol import Decision, Model, combine
from firstspike.objects.splitting import label_objects

NAMES = ("mask", "sure", "depth")  # the planes of a prediction that labelling reads


class Labelled(NamedTuple):
    labels: np.ndarray  # (rows, columns), or (planes, rows, columns) for a volume
    decision: Decision[Any]
    covered: float  # the share of foreground


def label_image(
    model: Model, image: Stack, spacing: Sequence[float] | None, split: bool, min_area: int | None
) -> Labelled:
    """Segment one plane, or the planes of one volume under one calibration, and number its objects."""
    arrays, decisions = pipeline.predict(model, image, NAMES, together=image.shape[0])
    for mask, decision in zip(arrays["mask"], decisions, strict=True):
        if decision.foreground == "dark":
            np.logical_not(mask, out=mask)
    arrays = {name: values if len(values) > 1 else values[0] for name, values in arrays.items()}
    objects = arrays["mask"]
    steps = (spacing or [1] * objects.ndim)[-objects.ndim :]
    labels = label_objects(objects, arrays.get("sure", objects), steps, split, min_area, arrays.get("depth"))
    return Labelled(labels, combine(decisions), np.count_nonzero(objects) / objects.size)
