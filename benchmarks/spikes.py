"""Count the neurons and spikes per pixel of the shipped weights, on crops of real pages."""

import numpy as np
from common import a4_pages, parser, table

import firstspike as fs
from firstspike.models.weights import SHIPPED, load
from firstspike.neurons.adaptive_reference import surround_spikes

if __name__ == "__main__":
    page = a4_pages(parser(__doc__).parse_args().data)["clean"]
    crops, rows = [page[top : top + 256, 256:512] for top in range(100, 3200, 880)], []
    for name in SHIPPED:
        coding, layers = fs.calibrate(page, fs.Adaptive(name))._coding(), load(name).layers
        neurons, spikes = np.mean([surround_spikes(crop, *coding, layers) for crop in crops], 0) / 256**2
        rows.append(
            [name, f"{sum(layer.weights.size for layer in layers):,}", f"{neurons:.1f}", f"{spikes:.1f}"]
        )
    table(["Weights", "Learned weights", "Surround neurons per pixel", "Spikes per pixel"], rows)
