"""Count the learned neurons and their spikes per pixel, on crops of real pages and of nuclei.

`objects` is counted at its working size, and the first look on a whole A4 page.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from common import a4_pages, parser, table

import firstspike as fs
from firstspike.calibration.first_look import FirstLook
from firstspike.calibration.summary import Summary
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.models.specialists import Piece
from firstspike.models.weights import load
from firstspike.neurons.objects import WORKING_SIZE
from firstspike.neurons.ramp_reference import LEARNED_END, SpikingNetwork
from firstspike.pixels import Planes, frozen
from firstspike.training.collections import pairs

SIDE = 256


def counting(weights, counts):
    """Stands in for `weights`, and adds each simulated layer's neurons and spikes to `counts`."""

    def network(name):
        def fire(features):
            if features.ndim == 4:
                return np.stack([fire(one) for one in features])
            layers = list(SpikingNetwork(weights.networks[name]).spike_times(features))
            counts.extend((times.size, np.count_nonzero(times < LEARNED_END)) for times in layers)
            return (LEARNED_END - layers[-1]).astype(np.uint8)

        return fire

    return SimpleNamespace(networks=weights.networks, input=weights.input, network=network)


def specialist_counts(model, images, regions):
    counts = []
    for image, region in zip(images, regions, strict=True):
        specialist = model.calibrate(Stack.of(Planes(image), Executor(1))).specialist
        counted = replace(specialist, weights=counting(specialist.weights, counts))
        list(counted.fire(Piece(frozen(image[region]), None, region, slice(0, SIDE)), ["lead"]))
    return np.sum(counts, 0) / len(images) / SIDE**2


def look_counts(page):
    weights = counting(load("look"), counts := [])
    FirstLook([Summary(page)], weights.network("views"), weights.network("miniature")).impression()
    return np.sum(counts, 0) / page.size


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    page = a4_pages(data)["clean"]
    crops = [np.s_[top : top + SIDE, SIDE : 2 * SIDE] for top in range(100, 3200, 880)]
    fields = [pair.image() for pair in pairs(data / "data", ["nuclei"], test=True)][:4]
    counted = {
        **{name: specialist_counts(fs.Adaptive(name), [page] * 4, crops) for name in ("pages", "document")},
        "objects": specialist_counts(
            fs.Adaptive("objects", size=WORKING_SIZE), fields, [np.s_[0:SIDE, 0:SIDE]] * 4
        ),
        "look": look_counts(page),
    }
    sizes = {
        name: sum(one.weights.size for layers in load(name).networks.values() for one in layers)
        for name in counted
    }
    table(
        ["Weights", "Learned weights", "Learned neurons per pixel", "Spikes per pixel"],
        (
            [name, f"{sizes[name]:,}", *(f"{count:.2g}" if count < 1 else f"{count:.1f}" for count in counts)]
            for name, counts in counted.items()
        ),
    )
