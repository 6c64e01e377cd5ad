"""The network of a page, spike by spike. The learned layers are given, as a simulation or in closed form."""

import numpy as np
from scipy import ndimage

from firstspike.neurons import cells, output, referee
from firstspike.neurons.cells import CELL
from firstspike.neurons.centre import BACKGROUND_TICK, LAST_TICK, MARGIN, SPAN_TICKS
from firstspike.neurons.coding import REST_TICK, values_of
from firstspike.neurons.context import CHROMA_CELL, Colour
from firstspike.neurons.network import Inputs, Learned, add_context, colour_unit
from firstspike.neurons.ramp_reference import LEARNED_END, Output, fields, fire, integrate, rank_neurons

_AROUND = (0, 0), (2, 0), (-2, 0), (0, 2), (0, -2), (2, 2), (-2, -2), (2, -2), (-2, 2)
_GREY_SOURCES = (("input", 0, 0), ("fine", 0, 0), *(("soft", down, across) for down, across in _AROUND))
_COLOUR_SOURCES = tuple(("colour", down, across) for down in (-1, 0, 1) for across in (-1, 0, 1))
_BINOMIAL = np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16
_POOL_END = 65535


def _centre(inputs: Inputs, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The spike times of RAW and FINE, and of SOFT with a margin of 2."""
    margins = [(MARGIN, MARGIN + -length % step) for length in inputs.pixels.shape]
    padded = np.pad(inputs.pixels.astype(np.float64), margins, "symmetric")
    raw = fire((padded - inputs.level) * (SPAN_TICKS / inputs.span) + BACKGROUND_TICK, LAST_TICK)
    fine = rank_neurons(raw)
    soft = fire(integrate(fields(fine, 3), _BINOMIAL, LAST_TICK), LAST_TICK)
    return raw[4:-4, 4:-4], fine[3:-3, 3:-3], soft


def _near(soft: np.ndarray, down: int, across: int) -> np.ndarray:
    return soft[2 + down :, 2 + across :][: soft.shape[0] - 4, : soft.shape[1] - 4]


def _pools(raw: np.ndarray, fine: np.ndarray, soft: np.ndarray) -> np.ndarray:
    def by_cell(times: np.ndarray) -> np.ndarray:
        return (
            times.reshape(len(times) // CELL, CELL, -1, CELL)
            .swapaxes(1, 2)
            .reshape(len(times) // CELL, -1, CELL**2)
        )

    def total(*layers: np.ndarray) -> np.ndarray:
        spikes = np.concatenate([by_cell(times) for times in layers], -1)
        return _POOL_END - fire(integrate(spikes, np.ones(spikes.shape[-1]), LAST_TICK), _POOL_END)

    def gaps(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """An absolute value is two neurons, of which at most one fires."""
        pair = np.stack([one, other], -1)
        return total(
            *(fire(integrate(pair, np.array([sign, -sign]), LAST_TICK), LAST_TICK) for sign in (1, -1))
        )

    here = _near(soft, 0, 0)
    first_and_last = [
        LAST_TICK - pick(by_cell(times), -1) for times in (here, fine) for pick in (np.min, np.max)
    ]
    slopes = [gaps(_near(soft, -y, -x), _near(soft, y, x)) for y, x in ((0, 1), (1, 0), (1, 1), (1, -1))]
    return np.stack([total(here), *first_and_last, gaps(raw, fine), gaps(fine, here), *slopes], 1).astype(
        np.uint16
    )


def _spread(coarse: np.ndarray, factor: int) -> np.ndarray:
    return np.asarray(ndimage.zoom(coarse, factor, order=1, mode="nearest", grid_mode=True))


def _colour_synapses(colour: Colour, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their times and weights, and their share of the bias. A pixel hears the chroma of those around it."""

    def around(coarse: np.ndarray) -> np.ndarray:
        return fields(np.pad(coarse.repeat(CHROMA_CELL, 0).repeat(CHROMA_CELL, 1), 1, "edge"), 3)

    factor = CELL // CHROMA_CELL
    weights, middle = around(_spread(gain, factor)) * _BINOMIAL, around(_spread(colour.peak, factor) / 2)
    times = LAST_TICK - SPAN_TICKS * (around(colour.distance.astype(np.float64)) + middle)
    return times, weights / SPAN_TICKS, -(weights * middle).sum(-1)


def simulate(inputs: Inputs, surround: Learned, stride: int) -> Output:
    """All but the referee. The image is mirrored out to a multiple of `stride`."""
    raw, fine, soft = _centre(inputs, stride)
    features, bounds = cells.features_of(_pools(raw, fine, soft))
    colour = add_context(features, inputs.chroma, inputs.maps)
    said = values_of(surround(features)).astype(np.float64)
    by_cell = said.reshape(*said.shape[:2], 2, 2, -1).swapaxes(1, 2).reshape(len(bounds), bounds.shape[2], -1)

    # Gain control and interpolation are ordinary arithmetic.
    gains = np.maximum(by_cell[..., : output.GAINS] * output.GAIN_SCALES, output.GAIN_FLOORS)
    high, low = bounds.astype(np.float64).swapaxes(0, 1)
    gains[..., 1:] /= (high - low + cells.RANGE_FLOOR)[..., None]
    gains[..., 0] -= gains[..., 1] * (high + low) / 2
    bias, to_soft, to_fine, to_raw, broad, upright, slanted = (
        _spread(gain, CELL) for gain in np.moveaxis(gains, 2, 0)
    )

    times = [raw, fine, *(_near(soft, y, x) for y, x in _AROUND)]
    weights = [to_raw, to_fine - to_raw, to_soft - to_fine - broad]
    weights += [
        broad / 8 + oriented / 4 for oriented in (upright, -upright, slanted, -slanted) for _ in range(2)
    ]
    sources: tuple[tuple[str, int, int], ...] = _GREY_SOURCES
    if colour is not None:
        more = _colour_synapses(colour, by_cell[..., output.GAINS] * colour_unit(colour, bounds))
        times, weights, bias = [*times, more[0]], [*weights, more[1]], bias + more[2]
        sources += _COLOUR_SOURCES
    inside = np.s_[: inputs.pixels.shape[0], : inputs.pixels.shape[1]]
    return Output(np.dstack(times)[inside], np.dstack(weights)[inside], bias[inside], sources, LAST_TICK)


def refereed(inputs: Inputs, before: Output, judge: Learned) -> Output:
    """The same spikes, with the deadlines of the close calls moved."""
    lead, bias, raw = before.leads(), before.bias.copy(), LAST_TICK - _centre(inputs, 1)[0]
    spikes = LEARNED_END - fire(lead * referee.LEAD_TICKS + REST_TICK, LEARNED_END)
    around = (np.pad(ticks.astype(np.uint16), MARGIN, "symmetric") for ticks in (raw, spikes))
    places = np.flatnonzero(np.abs(lead) < referee.CLOSE)
    if places.size:
        calls = referee.calls_at(next(around), next(around), places)
        bias.flat[places] += referee.shift_of(judge(calls[None]).ravel())
    return before._replace(bias=bias)
