"""Run `firstspike train` on part of a collection that its start never saw, and score the rest.

The shipped `objects` has seen every labelled set. For an honest row, give `--objects` weights that were
trained with `--leave-out` and the name of the set.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import COMMAND, allow_overrides, parser, table
from PIL import Image

import firstspike as fs
from firstspike.models.weights import SHIPPED
from firstspike.scores import f_measure, object_f
from firstspike.training.collections import OBJECT_GROUPS, PAGE_GROUPS, pairs

LABEL_IMAGES = 5


def score(pair, model):
    if pair.paper:
        return f_measure(~fs.segment(pair.image(), model), pair.labels() > 0)
    return object_f(
        fs.label(fs.analyze(pair.image(), fs.Adaptive(model, kinds=("page", "objects")))), pair.labels()
    )


def row(collection, options):
    """Every third image is left for scoring. The model is thrown away."""
    everything = pairs(options.data / "data", PAGE_GROUPS + OBJECT_GROUPS, test=None)
    chosen = [pair for pair in everything if pair.collection == collection]
    others, paper = chosen[2::3], chosen[0].paper
    given = [pair for pair in chosen if pair not in others]
    if not paper:
        given = given[:: max(len(given) // LABEL_IMAGES, 1)][:LABEL_IMAGES]
    with tempfile.TemporaryDirectory() as scratch:
        for kind in "images", "masks":
            Path(scratch, kind).mkdir()
        for pair in given:
            mask = pair.labels() > 0 if paper else pair.labels().astype(np.uint16)
            for kind, pixels in ("images", pair.image()), ("masks", mask):
                Image.fromarray(pixels).save(Path(scratch, kind, f"{pair.path.stem}.png"))
        words = ["train", "images", "masks", "-o", "mine", "--minutes", options.minutes]
        words += (
            ["--start", SHIPPED[options.start]] if paper else ["--start", SHIPPED["objects"], "--objects"]
        )
        subprocess.run([*COMMAND, *words], cwd=scratch, stdout=sys.stderr, check=True)
        scores = [
            np.mean([score(pair, model) for pair in others]) for model in ("general", Path(scratch, "mine"))
        ]
    measure = "F-measure" if paper else "Object F, with `--objects`"
    return [collection, measure, len(given), len(others), *(f"{one:.1f}" for one in scores)]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("collections", nargs="*", default=["dibco2013", "dibco2014", "pebbles"])
    arguments.add_argument("--minutes", default="5")
    arguments.add_argument("--start", choices=["pages", "document"], default="pages", help="for pages")
    allow_overrides(arguments)
    options = arguments.parse_args()
    rows = (row(collection, options) for collection in options.collections)
    table(["Collection", "Score", "Labelled images", "Other images", "Default", "Trained"], rows)
