"""Labelling from depth. The depth is made from known labels here, so no network is under test."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pictures import assert_same_objects, balls, discs
from scipy import ndimage

import firstspike as fs
from firstspike.engine.protocol import Decision, Prediction
from firstspike.shapes.depth import SEED_DEPTH


@dataclass(frozen=True)
class Given:
    """A model whose image is 0 in the background, and elsewhere the depth that it should predict."""

    halo = 0

    @property
    def model(self):
        return self

    def calibrate(self, image):
        return image.then(lambda: self)

    def predict(self, window, block, names):
        planes = {"mask": window > 0, "depth": window}
        return Prediction({name: planes[name] for name in planes.keys() & names}, "bright", [])

    def decide(self, tallies, shape):
        return Decision(self, "bright", False)


def depth_of(labels):
    """Plane by plane, as a network gives it."""
    if labels.ndim == 3:
        return np.stack([depth_of(plane) for plane in labels])
    depth = np.zeros(labels.shape, np.uint8)
    for number in np.unique(labels[labels > 0]):
        inside = labels == number
        distance = ndimage.distance_transform_edt(inside)[inside] - 0.5
        depth[inside] = 1 + 254 * (distance / distance.max()) ** 0.7
    return depth


def labelled(depth, **options):
    return fs.label(fs.analyze(depth, Given(), rgb=False), **options)


def test_objects_part_where_the_mask_has_no_neck():
    truth = np.pad(np.arange(1, 13).reshape(3, 4).repeat(15, 0).repeat(20, 1), 5)
    assert fs.label(truth > 0).max() == 1
    assert_same_objects(labelled(depth_of(truth)), truth)
    assert labelled(depth_of(truth), split=False).max() == 1


def test_a_dumbbell_a_ring_and_a_rod_are_one_object_each():
    truth = discs((120, 120), [(20, 20), (20, 42)], 14) * 1
    truth[discs(truth.shape, [(75, 40)], 30) & ~discs(truth.shape, [(75, 40)], 22)] = 2
    truth[10:110, 90:97] = 3
    assert fs.label(truth == 1).max() == 2
    assert_same_objects(labelled(depth_of(truth)), truth)


def test_a_piece_without_a_seed_is_one_object():
    depth = np.zeros((30, 90), np.uint8)
    depth[5:25, 5:30] = np.random.default_rng(0).integers(1, SEED_DEPTH + 1, (20, 25))
    depth[5:25, 40:80] = depth_of(np.pad(np.repeat([[1, 2]], 20, 1).repeat(20, 0), 1))[1:-1, 1:-1]
    found = labelled(depth)
    assert (found.max(), np.unique(found[5:25, 5:30]).size) == (3, 1)
    assert np.array_equal(found > 0, depth > 0)


def test_a_ridge_that_wavers_about_the_level_of_seeds_is_not_cut():
    depth = np.zeros((15, 100), np.uint8)
    depth[4:11, 5:95], depth[7, 5:95] = 40, SEED_DEPTH + 8 * np.sin(np.arange(90) / 3)
    for count in 1, 2:
        assert labelled(depth).max() == count
        assert labelled(np.stack([depth] * 5), pixel_size=(2, 1, 1)).max() == count
        depth[7, 48:52] = 40


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(2, 4))
def test_like_planes_hold_as_many_objects_as_one_of_them(seed, size):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random((60, 70)), size)
    depth = np.interp(noise, np.quantile(noise, [0.4, 0.97]), [0, 255]).astype(np.uint8)
    volume = labelled(np.stack([depth] * 5), pixel_size=(2, 1, 1), min_area=1)
    assert volume.max() == labelled(depth, min_area=1).max()


def test_the_slices_of_a_stack_are_labelled_apart_unless_it_is_a_volume():
    depth = depth_of(balls((12, 30, 30), [(6, 15, 15)], 4, (1, 1, 1)))
    assert fs.measure(fs.analyze(depth, Given()), min_area=1)["label"].size == 9
    assert fs.measure(fs.analyze(depth, Given()), pixel_size=(1, 1, 1))["label"].size == 1


@pytest.mark.usefixtures("small_blocks")
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.sampled_from([(450, 500), (22, 90, 110)]), st.floats(1.5, 4))
def test_a_large_image_gives_the_table_and_labels_of_memory(command, monkeypatch, seed, shape, size):
    pytest.importorskip("zarr")
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), size)
    depth = np.interp(noise, np.quantile(noise, [0.65, 0.97]), [0, 255]).astype(np.uint8)
    tifffile.imwrite(f"{seed}.tif", depth, tile=(64, 64), metadata={"axes": "ZYX"[-len(shape) :]}, ome=True)
    monkeypatch.setattr("firstspike.cli.options.choose_model", lambda *_, **__: Given())
    spacing = (2, 1, 1)[-len(shape) :]
    for name, extra in ("blocks", []), ("whole", ["--overlay", "drawn"]):  # an overlay holds the image whole
        words = ["-o", f"{name}.csv", "--labels", name, "--pixel-size", "x".join(map(str, spacing)), *extra]
        assert command("count", f"{seed}.tif", *words)[0] == 0
    assert Path("blocks.csv").read_text() == Path("whole.csv").read_text()
    with tifffile.TiffFile(f"blocks/{seed}.labels.ome.tif") as file:
        assert file.pages.first.is_tiled
        assert np.array_equal(file.asarray(), labelled(depth, pixel_size=spacing))
        assert file.asarray().max() > ndimage.label(depth, np.ones([3] * len(shape)))[1]
