"""The public functions for Dask arrays. They only build graphs, and the models do the work."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from firstspike.engine import blocks
from firstspike.engine.blocks import Block
from firstspike.engine.lazy.passes import LazyPasses
from firstspike.errors import InputError
from firstspike.limits import MOST_BLOCKWISE_PIXELS
from firstspike.models.adaptive import Adaptive
from firstspike.models.paper import Paper
from firstspike.pixels import Planes, check_array, is_colour


def _passes(image: da.Array, rgb: bool | None, together: bool = False) -> LazyPasses:
    if any(map(math.isnan, image.shape)):
        raise InputError("the Dask array has chunks of unknown size: call its compute_chunk_sizes() first")
    check_array(image)
    if image.size > MOST_BLOCKWISE_PIXELS:
        raise InputError(f"the image has {image.size:,} values, and the limit is {MOST_BLOCKWISE_PIXELS:,}")
    return LazyPasses(image, is_colour(image.shape, rgb), together)


def _whole(fill: Callable[..., object], colour: bool, dtype: type, chunk: np.ndarray) -> np.ndarray:
    planes = Planes(chunk, colour)
    out: np.ndarray = np.empty(planes.shape, dtype)
    for index in planes.indices():
        fill(planes[index], 1, out[index])
    return out


def _mask(leading: int, plan: Any, window: np.ndarray, block: Block) -> np.ndarray:
    return np.asarray(plan.paint(window, block).mask[(None,) * leading])


def _times(leading: int, plan: Any, window: np.ndarray, block: Block) -> np.ndarray:
    return np.asarray(plan.times(window, block)[(None,) * leading])


def _apply(
    passes: LazyPasses,
    model: Paper | Adaptive,
    whole: Callable[..., object],
    part: Callable[..., Any],
    dtype: type,
) -> da.Array:
    image, leading = passes.image, passes.leading
    if blocks.is_large(passes.shape):
        out = passes.each_block(partial(part, leading), model._halo, (model._plan(passes),), dtype)
    else:
        # Chunks stay as deep as they were, unless whole planes would make them large.
        most = max(blocks.WHOLE_PIXELS // math.prod(passes.shape), 1)
        depths = {axis: "auto" for axis in range(leading) if math.prod(image.chunksize[:leading]) > most}
        planes = image.rechunk(
            depths | dict.fromkeys(range(leading, image.ndim), -1),
            block_size_limit=blocks.WHOLE_PIXELS,
            method="tasks",
        )
        colour = [image.ndim - 1] * passes.colour
        out = planes.map_blocks(
            partial(_whole, whole, passes.colour, dtype), drop_axis=colour, meta=np.empty(0, dtype)
        )
    return out.rechunk(image.chunks[: leading + 2], method="tasks")


def segment(image: da.Array, model: Paper | Adaptive, rgb: bool | None) -> da.Array:
    return _apply(_passes(image, rgb), model, model._decide, _mask, bool)


def spike_times(image: da.Array, model: Paper | Adaptive, rgb: bool | None) -> da.Array:
    if isinstance(model, Paper):
        model = replace(model, t_threshold=0.0)  # saves the pass that would pick one
    return _apply(_passes(image, rgb), model, model._spike_times, _times, np.float32)


def calibrate(image: da.Array, model: Paper | Adaptive, rgb: bool | None) -> Paper | Adaptive | None:
    """None if the image is small enough to be calibrated in memory."""
    passes = _passes(image, rgb, together=True)
    return model._calibrate_by_blocks(passes).compute().flat[0] if blocks.is_large(passes.shape) else None
