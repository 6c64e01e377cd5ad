"""The fixed neurons of the `objects` network, spike by spike. `SpikingNetwork` simulates its U-Net."""

import numpy as np
from scipy import ndimage

from firstspike.neurons.objects import CELL, LAST_TICK, SPAN_TICKS, Response
from firstspike.neurons.ramp_reference import Output, fields, fire, rank_neurons


def _fine(image: np.ndarray, level: float, span: float) -> np.ndarray:
    stimulus = (np.pad(image.astype(np.float64), 1, "symmetric") - level) * (SPAN_TICKS / span)
    return rank_neurons(fire(stimulus + SPAN_TICKS, LAST_TICK))


def fire_input(image: np.ndarray, level: float, span: float) -> np.ndarray:
    """What the rank neurons' spikes carry, in spans above the background."""
    return ((LAST_TICK - _fine(image, level, span)) / SPAN_TICKS - 1).astype(np.float32)


def simulate(
    image: np.ndarray, level: float, span: float, response: Response, scale: float, region: tuple[slice, ...]
) -> Output:
    """The output neurons of a region. Each hears a pool of rank neurons, and the mean tone of its cell."""
    reach = int(scale) // 2
    near = tuple(slice(max(part.start - reach - 1, 0), part.stop + reach + 1) for part in region)
    inner = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(region, near, strict=True))
    pool = fields(np.pad(_fine(image[near], level, span), reach, "reflect"), 2 * reach + 1)[inner]

    # Interpolation is ordinary arithmetic.
    places = (np.mgrid[region] + 0.5) / (CELL * scale) - 0.5
    bias, weight, mean = (
        ndimage.map_coordinates(one, places, np.float64, order=1, mode="nearest") for one in response[:3]
    )
    count, steps = pool.shape[-1], range(-reach, reach + 1)
    return Output(
        np.dstack([pool, LAST_TICK - SPAN_TICKS * (mean + 1)]),
        weight[..., None] / SPAN_TICKS * np.append(np.full(count, 1 / count), -1),
        bias,
        (*(("fine", down, across) for down in steps for across in steps), ("cell", 0, 0)),
        LAST_TICK,
    )
