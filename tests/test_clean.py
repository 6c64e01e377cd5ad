"""The cleaned grey image."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pictures import case, grainy, page, print_on

import firstspike as fs
from firstspike.scans.background import grown, stroke_width
from firstspike.scans.cleaning import cleaned
from firstspike.scores import f_measure


@pytest.mark.parametrize("name", ["uneven-light", "gutter", "noisy-page", "white-on-black", "black-block"])
def test_paper_becomes_white_and_ink_dark(name):
    image, ink = case(name)
    grey = fs.clean(image)
    assert (grey.dtype, grey.shape) == (np.uint8, image.shape)
    assert np.mean(grey[~grown(ink, 4)] == 255) > 0.99
    assert f_measure(grey < (255 + np.median(grey[ink])) / 2, ink) > 80
    assert len(np.unique(grey)) > 100


def test_a_blank_page_is_white():
    assert np.mean(fs.clean(case("blank-page")[0]) == 255) > 0.999


def test_pale_ink_stays_paler():
    ink = print_on((200, 300))
    grey = fs.clean(grainy(220 - ink * np.repeat([180, 60], 100)[:, None], 2))
    black, pale = (np.median(grey[half][ink[half] == 1]) for half in (np.s_[:100], np.s_[100:]))
    assert black + 60 < pale < 190


def test_faint_marks_stay_where_the_mask_has_none():
    ink = print_on((200, 300))
    image = grainy(220 - ink * np.repeat([180, 22], 100)[:, None], 2)
    result = fs.analyze(image)
    result.mask[100:] = True
    grey, faint = cleaned(image, result)[100:], ink[100:]
    assert np.mean(grey[faint == 1] < 242) > 0.95
    assert np.mean(grey[~grown(faint > 0, 4)] == 255) > 0.99


def test_ink_that_differs_from_its_paper_in_hue_alone_is_dark():
    grey, ink = page()
    image = np.where(ink[..., None], np.uint8([230, 110, 110]), np.uint8([90, 175, 140]))
    assert np.ptp(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) <= 1
    assert f_measure(cleaned(image, fs.analyze(grey)) < 180, ink) > 85


def test_any_dtype_colour_and_stack_give_the_same():
    image = page()[0]
    expected = fs.clean(image).astype(int)
    for other in image / 255, image * np.uint16(257), ~image, np.dstack([image] * 3):
        assert np.abs(fs.clean(other) - expected).mean() < 1
    assert f_measure(fs.clean(image + 1e9) < 128, expected < 128) > 90
    assert np.array_equal(fs.clean(np.stack([image, image[::-1]]))[0], expected)


@settings(max_examples=25)
@given(
    arrays.arrays(
        st.sampled_from([np.uint8, np.int16, np.float32, bool]),
        st.tuples(st.integers(1, 24), st.integers(1, 24)).flatmap(
            lambda size: st.sampled_from([size, (*size, 3)])
        ),
    )
)
def test_any_small_image_gives_an_image_of_its_size(image):
    grey = fs.clean(image)
    assert (grey.dtype, grey.shape) == (np.uint8, image.shape[:2])


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 12])
def test_the_width_of_strokes_is_measured_beside_a_black_box(width):
    ink = np.tile(np.arange(400) % 40 < width, (200, 1))
    ink[:100, :200] = True
    assert stroke_width(ink) == pytest.approx(width, abs=0.1)
