"""Run `firstspike train` on part of a collection that the shipped weights never saw, and score the rest."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import parser, table

import firstspike as fs
from firstspike.scores import f_measure
from firstspike.training.collections import pairs


def row(collection, options):
    """Every third image is left for scoring. The model is thrown away."""
    chosen = [pair for pair in pairs(options.data / "data", test=True) if pair.collection == collection]
    others = [pair.load() for pair in chosen[2::3]]
    with tempfile.TemporaryDirectory() as scratch:
        for kind in "images", "masks":
            Path(scratch, kind).mkdir()
            for pair in set(chosen) - set(chosen[2::3]):
                shutil.copy(pair.path.parents[1] / kind / pair.path.name, Path(scratch, kind))
        words = [
            "train",
            "images",
            "masks",
            "-o",
            "mine",
            "--minutes",
            options.minutes,
            "--start",
            options.start,
        ]
        subprocess.run(
            [sys.executable, "-m", "firstspike", *words], cwd=scratch, stdout=sys.stderr, check=True
        )
        models = "adaptive", Path(scratch, "mine")
        scores = [
            np.mean([f_measure(~fs.segment(image, model), truth) for image, truth in others])
            for model in models
        ]
    return [collection, len(chosen) - len(others), len(others), *(f"{score:.1f}" for score in scores)]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("collections", nargs="*", default=["dibco2013", "dibco2014"])
    arguments.add_argument("--minutes", default="5")
    arguments.add_argument("--start", default="general")
    options = arguments.parse_args()
    rows = (row(collection, options) for collection in options.collections)
    table(["Collection", "Labelled images", "Other images", "Default", "Trained"], rows)
