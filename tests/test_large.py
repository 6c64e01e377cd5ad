"""Calibration from a sketch, with blocks so small that small pictures count as large."""

import numpy as np
import pytest
from pictures import CASES, case, field, grainy, mosaic, page, print_on

import firstspike as fs
from firstspike.scores import f_measure
from firstspike.training.collections import pairs

NAMES = sorted(path.stem for path in (CASES / "images").iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_the_hard_cases_come_out_as_they_do_whole(name, request):
    image, truth = case(name)
    whole = fs.analyze(image)
    request.getfixturevalue("small_blocks")
    large = fs.analyze(image)
    assert (large.foreground, large.blank) == (whole.foreground, whole.blank)
    assert f_measure(large.objects, truth) > f_measure(whole.objects, truth) - 1.5
    assert np.array_equal(fs.segment(image, large.model), large.mask)


@pytest.mark.usefixtures("small_blocks")
class TestLargePlanes:
    @pytest.mark.parametrize(
        "ground", [np.full((2000, 2000), 220.0), np.linspace(90, 250, 2000) + np.zeros((2000, 1))]
    )
    @pytest.mark.parametrize("sigma", [0, 3])
    def test_a_lone_word_is_found(self, ground, sigma):
        image, ink = ground.copy(), np.zeros(ground.shape, bool)
        ink[300:330, 1400:1460] = page()[1][10:40, 20:80]
        image[ink] -= 80
        assert f_measure(~fs.segment(grainy(image, sigma)), ink) > 85

    def test_two_levels_pass_through_and_one_grey_pixel_ends_that(self):
        image = (mosaic() > 128) * np.uint8(255)
        image[5, 5] = 0
        assert np.array_equal(fs.segment(image), image > 0)
        image[600:640, 301:303] = 200
        assert not np.array_equal(fs.segment(image), image == 255)

    def test_a_volume_is_calibrated_on_the_few_planes_that_hold_something(self):
        planes = [grainy(np.full((128, 128), 20), seed=seed).astype(np.uint16) * 16 for seed in range(60)]
        planes[13] = field()
        result = fs.analyze(np.stack(planes))
        assert (result.foreground, np.flatnonzero(result.objects.any((1, 2))).tolist()) == ("bright", [13])

    def test_a_plane_without_a_number_is_blank(self):
        assert fs.analyze(np.full((900, 900), np.nan)).blank

    @pytest.mark.parametrize("shape", [(1, 300_001), (100_001, 3), (513, 513)])
    def test_slivers(self, shape):
        bars = np.indices(shape)[np.argmax(shape)] % 40 < 6
        assert f_measure(~fs.segment(grainy(200 - 150 * bars)), bars) > 95


def test_two_phases_keep_their_sides(public, request):
    images = [pair.image() for pair in pairs(public / "data", ["materials"], test=False)]
    whole = [fs.analyze(np.pad(image, [(0, 1024)] * 2, "symmetric")[:1024, :1024]) for image in images]
    request.getfixturevalue("small_blocks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("firstspike.engine.blocks.SIDE", 512)
        for image, expected in zip(images, whole, strict=True):
            large = fs.calibrate(np.pad(image, [(0, 1024)] * 2, "symmetric")[:1024, :1024])
            assert large.foreground == expected.foreground or "unclear" in " ".join(expected.doubts)


@pytest.mark.usefixtures("small_blocks")
def test_ink_close_to_a_lid_stays():
    ink = np.pad(print_on((1500, 1500))[:, 18:], ((0, 0), (300, 0)))
    image = grainy(np.where(np.arange(1782) < 288, 15, 220 - 170 * ink))
    found, near = ~fs.segment(image), np.s_[:, 300:340]
    assert not found[:, :296].any()
    assert f_measure(found[near], ink[near] > 0.5) > 90


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("fields", [2, 6])
def test_a_speck_that_dwarfs_a_sparse_field_does_not_erase_it(large, fields, request):
    image = grainy(np.full((1024, 1024), 20)).astype(np.uint16) * 4
    image[128:256, : 128 * fields] = np.tile(field() // 4, fields)
    image[700:708, 700:708] = 65535
    if large:
        request.getfixturevalue("small_blocks")
    assert fs.label(fs.analyze(image)).max() == 3 * fields + 1
