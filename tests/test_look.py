"""The first look: what it decides, what overrules it, and the pictures that it finds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import case, discs, field, grainy, page
from skimage import data

import firstspike as fs
from firstspike.calibration.first_look import FirstLook
from firstspike.models import calibration
from firstspike.training.collections import PAGE_GROUPS, pairs
from firstspike.training.pool import scene_of
from firstspike.training.scenes.versos import verso

KINDS = {"gutter": "page", "white-on-black": "page", "discs": "objects", "heaps": "objects"}


@pytest.mark.parametrize("name", KINDS)
def test_it_is_the_same_for_any_depth_range_and_the_negative(name):
    image = case(name)[0]
    seen, wide = fs.calibrate(image), image.astype(np.uint16) * 257
    assert seen.kind == KINDS[name]
    for other in wide, wide.astype(">u2"), image.astype(np.int16) - 300, image * 1e-12, image + 1e9:
        again = fs.calibrate(other)
        assert (again.kind, again.foreground) == (seen.kind, seen.foreground)
        assert again.size == pytest.approx(seen.size, rel=0.02)
    negative = fs.calibrate(~image)
    assert (negative.kind, negative.size) == (seen.kind, pytest.approx(seen.size, rel=0.02))
    assert negative.foreground != seen.foreground


@pytest.mark.parametrize("radius", [4, 12, 40])
def test_it_measures_objects(radius):
    centres = (np.argwhere(np.ones((3, 4))) * 4 + 2.5) * radius
    seen = fs.analyze(field(centres, radius, (13 * radius, 17 * radius)))
    assert (seen.kind, seen.foreground) == ("objects", "bright")
    assert 1 / 1.5 < seen.size / (2 * radius) < 1.5


@pytest.mark.parametrize("wrong", [0.4, 2.5])
@pytest.mark.parametrize("large", [False, True])
def test_a_trial_of_the_specialist_corrects_a_wrong_size(monkeypatch, wrong, large):
    image = field(np.argwhere(np.ones((12, 12))) * 40 + 30, 10, (500, 500))
    right = FirstLook.impression
    monkeypatch.setattr(FirstLook, "impression", lambda look: right(look)._replace(diameter=20 * wrong))
    monkeypatch.setattr(calibration, "is_large", lambda _: large)
    assert fs.calibrate(image).size == pytest.approx(20, rel=0.12)
    assert fs.calibrate(image, fs.Adaptive(size=50)).size == 50


@pytest.mark.parametrize("ground", [50, 200])
@pytest.mark.parametrize("side", ["bright", "dark"])
@pytest.mark.parametrize("empty", [0.3, 0.7])
def test_a_clear_side_outweighs_the_tone_of_a_nearly_empty_image(monkeypatch, empty, side, ground):
    spots, sign = discs((200, 200), [(50, 60), (140, 120)], 4), 1 if side == "bright" else -1
    chances, right = {"page": 0, "objects": 1 - empty, "picture": 0, "empty": empty}, FirstLook.impression
    monkeypatch.setattr(FirstLook, "impression", lambda look: right(look)._replace(chances=chances))
    seen = fs.analyze(grainy(ground + sign * 40.0 * spots, 2))
    assert seen.foreground == side
    assert seen.objects[spots].mean() > 0.7


@pytest.mark.parametrize("ground", [50, 200])
@pytest.mark.parametrize("side", ["bright", "dark"])
@pytest.mark.parametrize("noise", [1, 3])
def test_a_lone_speck_stays_on_any_ground(noise, side, ground):
    speck = discs((300, 300), [(110, 170)], 2.5)
    seen = fs.analyze(grainy(ground + (40.0 if side == "bright" else -40.0) * speck, noise))
    assert (seen.foreground, fs.label(seen).max()) == (side, 1)


def test_real_paper_without_ink_stays_mostly_white(public):
    rng, pages = np.random.default_rng(1), list(pairs(public / "data", PAGE_GROUPS, test=True))[::2]
    leaves = [verso(rng, scene_of(pair)).image.astype(np.uint8) for pair in pages]
    assert np.mean([fs.segment(leaf).mean() > 0.8 for leaf in leaves]) > 0.88


@pytest.mark.parametrize(("ground", "noise"), [(30, 2), (30, 4), (225, 4)])
def test_a_wide_frame_of_noise_is_blank(ground, noise):
    seen = fs.analyze(grainy(np.full((1500, 2000), ground), noise))
    assert (seen.blank, seen.mask.all()) == (True, ground > 128)


def test_it_works_on_a_crop_of_30_pixels():
    word, disc = fs.analyze(page()[0][10:40, 20:50]), fs.analyze(field()[15:45, 15:45])
    assert (word.foreground, word.blank, disc.foreground, disc.kind) == ("dark", False, "bright", "objects")
    assert fs.label(disc).max() == 1


@given(st.integers(1, 70), st.integers(1, 70), st.booleans())
def test_any_small_image_gets_a_kind_and_a_mask(rows, columns, colour):
    image = np.random.default_rng(rows).integers(0, 256, (rows, columns, 3)[: 2 + colour], np.uint8)
    seen = fs.analyze(image, rgb=colour)
    assert (seen.kind in ("page", "objects", "picture"), seen.mask.shape) == (True, (rows, columns))


@pytest.mark.parametrize("kind", ["page", "objects", "picture"])
@pytest.mark.parametrize("side", ["dark", "bright"])
def test_what_the_user_says_overrules_it(kind, side):
    seen = fs.analyze(page()[0], fs.Adaptive(foreground=side, kind=kind, size=7))
    assert (seen.kind, seen.foreground, seen.size if not seen.blank else 7) == (kind, side, 7)
    assert (seen.depth is not None) == (kind == "objects")


def test_a_given_size_sets_the_working_scale():
    small, large = (fs.spike_times(field(), fs.Adaptive(size=size)) for size in (20, 80))
    assert not np.array_equal(small, large)
    assert np.array_equal(small, fs.spike_times(field(), fs.Adaptive(size=22)))


def test_it_picks_only_among_the_kinds_that_are_allowed():
    assert fs.analyze(field(), fs.Adaptive(kinds=("page", "picture"))).kind != "objects"
    assert fs.analyze(data.astronaut(), fs.Adaptive(kinds=("page", "objects"))).kind != "picture"


def test_a_specialist_refuses_another_kind():
    with pytest.raises(fs.InputError, match="for the kind 'objects', not 'page'"):
        fs.Adaptive("objects", kind="page")


@pytest.mark.parametrize("name", ["camera", "astronaut"])
def test_a_photograph_is_a_picture_whose_dark_is_black(name):
    image = getattr(data, name)()
    seen, channels = fs.analyze(image), np.atleast_3d(image)
    assert seen.kind == "picture"
    assert seen.mask[channels.max(2) < 40].mean() < 0.02
    assert seen.mask[channels.min(2) > 200].mean() > 0.98


@pytest.mark.parametrize("side", ["dark", "bright"])
def test_a_picture_obeys_the_sensitivity_on_either_side(side):
    image = data.camera()
    less, usual, more = (
        fs.analyze(image, fs.Adaptive(foreground=side, sensitivity=value, kind="picture"))
        for value in (-1, 0, 1)
    )
    assert usual.mask[image < 40].mean() < 0.02
    for one, other in (less, usual), (usual, more):
        assert not (one.objects & ~other.objects).any()
        assert other.objects.mean() > one.objects.mean() + 0.01


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("share", [0.02, 0.5])
def test_a_frame_of_only_5_and_6_is_blank(dtype, share):
    seen = fs.analyze(5 + (np.random.default_rng(0).random((200, 200)) < share).astype(dtype))
    assert (seen.blank, seen.objects.any(), fs.label(seen).max()) == (True, False, 0)
