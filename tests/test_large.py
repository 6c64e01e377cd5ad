"""Calibration from a sketch, with blocks so small that small pictures count as large."""

import numpy as np
import pytest
from pictures import CASES, case, field, grainy, mosaic, page

import firstspike as fs
from firstspike.scores import f_measure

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
