"""The pipeline as a Dask graph. Nothing here reads a pixel until the result is computed."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from firstspike.engine import blocks, pipeline
from firstspike.engine.blocks import Block, Stack
from firstspike.engine.executors import Executor
from firstspike.engine.lazy.passes import LazyPasses
from firstspike.engine.protocol import Model, Predictor
from firstspike.errors import InputError
from firstspike.limits import MOST_BLOCKWISE_PIXELS
from firstspike.pixels import Planes, check_array, is_colour


def _passes(image: da.Array, rgb: bool | None, together: bool = False) -> LazyPasses:
    if any(map(math.isnan, image.shape)):
        raise InputError("the Dask array has chunks of unknown size: call its compute_chunk_sizes() first")
    check_array(image)
    if image.size > MOST_BLOCKWISE_PIXELS:
        raise InputError(f"the image has {image.size:,} values, and the limit is {MOST_BLOCKWISE_PIXELS:,}")
    return LazyPasses(image, is_colour(image.shape, rgb), together)


def _predict_planes(model: Model, name: str, colour: bool, chunk: np.ndarray) -> np.ndarray:
    planes = Planes(chunk, colour)
    return pipeline.predict(model, Stack.of(planes, Executor(1)), [name])[0][name].reshape(planes.shape)


def _predict_block(name: str, leading: int, predictor: Predictor, window: np.ndarray, block: Block) -> Any:
    return predictor.predict(window, block, [name]).planes[name][(None,) * leading]


def predict(model: Model, image: da.Array, rgb: bool | None, name: str, dtype: type) -> da.Array:
    """One named output, with the image's chunks. Each plane is calibrated on its own."""
    passes = _passes(image, rgb)
    leading = passes.leading
    if blocks.is_large(passes.shape):
        look = partial(_predict_block, name, leading)
        out = passes.each_block(look, model.halo, (model.calibrate(passes),), dtype)
    else:
        # Chunks stay as deep as they were, unless whole planes would make them large.
        most = max(blocks.WHOLE_PIXELS // math.prod(passes.shape), 1)
        depths = {axis: "auto" for axis in range(leading) if math.prod(image.chunksize[:leading]) > most}
        planes = image.rechunk(
            depths | dict.fromkeys(range(leading, image.ndim), -1),
            block_size_limit=blocks.WHOLE_PIXELS,
            method="tasks",
        )
        out = planes.map_blocks(
            partial(_predict_planes, model, name, passes.colour),
            drop_axis=[image.ndim - 1] * passes.colour,
            meta=np.empty(0, dtype),
        )
    return out.rechunk(image.chunks[: leading + 2], method="tasks")


def calibrate(model: Model, image: da.Array, rgb: bool | None) -> Any:
    """The model, calibrated on all planes together. This computes."""
    passes = _passes(image, rgb, together=True)
    return passes.then(lambda predictor: predictor.model, model.calibrate(passes)).compute().flat[0]
