"""Count the neurons and spikes per pixel of the shipped weights, on crops of real pages."""

import numpy as np
from common import a4_pages, parser, table
from firstspike.models.firing import Network
from firstspike.neurons.adaptive_reference import learned_spikes

import firstspike as fs
from firstspike.models.weights import SHIPPED

if __name__ == "__main__":
    page = a4_pages(parser(__doc__).parse_args().data)["clean"]
    crops, rows = [page[top : top + 256, 256:512] for top in range(100, 3200, 880)], []
    for name in SHIPPED:
        network = Network.of(fs.calibrate(page, fs.Adaptive(name)))
        parts = network.weights.layers, network.weights.referee_layers
        neurons, spikes = (
            np.mean([learned_spikes(crop, network.level, network.span, *parts) for crop in crops], 0) / 256**2
        )
        rows.append(
            [
                name,
                f"{sum(layer.weights.size for part in parts for layer in part):,}",
                f"{neurons:.1f}",
                f"{spikes:.1f}",
            ]
        )
    table(["Weights", "Learned weights", "Learned neurons per pixel", "Spikes per pixel"], rows)
