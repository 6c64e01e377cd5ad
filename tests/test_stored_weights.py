"""Weights that users trained with release 0.2.0 keep giving their masks.

The files in data/trained were made by that release's `train`, on masks with thickened strokes, and the
expected masks by its `segment`. Never regenerate them. The first word of an image's name is its foreground.
"""

import numpy as np
import pytest
from pictures import DATA

import firstspike as fs

FOLDER = DATA / "trained"
IMAGES = dict(np.load(FOLDER / "images.npz"))
FORMATS = ["format-1", "format-2"]


def changed_share(weights, stored, name):
    """The range is left to calibration, because the file depends on that measurement too."""
    mask = fs.segment(IMAGES[name], fs.Adaptive(weights, foreground=name.split()[0]))
    with np.load(FOLDER / f"{stored}-masks.npz") as expected:
        return np.mean(mask != expected[name])


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("stored", FORMATS)
def test_trained_weights_give_the_masks_of_their_release(stored, name):
    assert changed_share(FOLDER / f"{stored}.safetensors", stored, name) <= 0.01


@pytest.mark.parametrize("stored", FORMATS)
def test_the_shipped_weights_would_not_pass_for_them(stored):
    assert sum(changed_share("general", stored, name) > 0.02 for name in IMAGES) >= 3
