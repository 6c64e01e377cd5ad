"""What each part of the adaptive network earns: short seeded trainings, each without one part."""

from pathlib import Path

import numpy as np
import torch
from common import add_noise, parser, table
from firstspike.training.descent import Descent
from firstspike.training.mixture import Mixture, font_families
from firstspike.training.recipes import GENERAL
from firstspike.training.samples import prepare
from quality import group_mean

from firstspike.calibration.levels import measure_levels
from firstspike.calibration.survey import survey
from firstspike.neurons.output import SYNAPSES
from firstspike.scores import f_measure
from firstspike.training.collections import GROUPS, pairs
from firstspike.training.network import new_surround
from firstspike.training.shipped import descend

PARTS = {
    "Nothing": {},
    "The two coarsest grids": {"plan": "1x48 2x48 3x48 3x32 +3x32 1x64 1x32"},
    "The `raw` and `fine` synapses": {"synapses": ("raw", "fine")},
    "The `broad`, `upright` and `slanted` synapses": {"synapses": ("broad", "upright", "slanted")},
    "The features of grain and of edges": {"features": (6, 7, 8, 9, 11, 12, 13)},
}


def lesioned(plan=GENERAL.plan, synapses=(), features=()):
    network = new_surround(plan)
    kept_features = torch.tensor([index not in features for index in range(16)] * 4)[:, None, None]
    kept_synapses = torch.tensor([name not in synapses for name in (*SYNAPSES, "spare")] * 4)[:, None, None]
    network.register_forward_pre_hook(lambda _, inputs: inputs[0] * kept_features)
    network.register_forward_hook(lambda _, __, gains: gains * kept_synapses)
    return network


@torch.no_grad()
def found(descent, image, bright):
    level, span = measure_levels(survey(image, float(image.min()), float(image.max())), bright)
    padded = np.pad(image, [(0, -length % 64) for length in image.shape], "symmetric")
    nothing = np.zeros(padded.shape, bool)
    samples = [prepare(padded, nothing, nothing, level, span if bright else -span)]
    return descent.leads(samples)[0, : image.shape[0], : image.shape[1]].numpy() > 0


def row(options, **lesion):
    torch.manual_seed(0)
    mixture = Mixture(pairs(options.data / "data", test=False), font_families(options.fonts), 0)
    descent = Descent(lesioned(**lesion))
    list(descend(descent, mixture, 0, options.steps, options.steps))
    records = []
    for seed, pair in enumerate(pairs(options.data / "data", test=True)):
        image, truth = pair.load()
        scores = [
            f_measure(found(descent, x, pair.bright), truth) for x in (image, add_noise(image, truth, seed))
        ]
        records.append({"pair": pair, "f": scores})
    groups = ([record for record in records if record["pair"].group == group] for group in GROUPS)
    return [" / ".join(f"{group_mean(own, lambda r, n=n: r['f'][n]):.1f}" for n in (0, 1)) for own in groups]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--steps", type=int, default=3000)
    arguments.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"))
    options = arguments.parse_args()
    torch.set_num_threads(1)
    table(["Left out", *GROUPS], ([name, *row(options, **lesion)] for name, lesion in PARTS.items()))
