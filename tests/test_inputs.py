"""The input rules, which hold for every model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pictures import page
from PIL import Image

import firstspike as fs
from firstspike.pixels import full_scale, to_grey

GREY = page()[0]
both_models = pytest.mark.parametrize(
    "model", ["adaptive", fs.Paper(t_threshold="otsu")], ids=["adaptive", "paper"]
)


@pytest.mark.parametrize(
    ("values", "dtype", "scale"),
    [
        ([0, 1], "?", (0, 1)),
        ([3, 9], "u1", (0, 255)),
        ([3, 9], "u2", (0, 4095)),
        ([3, 4096], "u2", (0, 8191)),
        ([3, 9], "i8", (0, 255)),
        ([0.1, 0.9], "f4", (0, 1)),
        ([0.1, 1.5], "f8", (0, 255)),
        ([0.1, 255.5, np.inf], "f8", (0, 511)),
        ([-7, 9], "i2", (-7, 9)),
    ],
)
def test_full_scale(values, dtype, scale):
    assert full_scale(np.array([values], dtype)) == scale


def test_the_same_picture_at_any_depth_gives_the_same_times():
    times = fs.spike_times(GREY, "paper")
    for other in (
        GREY / 255,
        (GREY / 255).astype("f4"),
        GREY.astype("u2") * 257,
        GREY.astype(">i4"),
        GREY.tolist(),
    ):
        assert np.array_equal(fs.spike_times(other, "paper"), times)
    assert np.array_equal(fs.spike_times(GREY + 1000.0, fs.Paper(in_range=(1000, 1255))), times)


@both_models
def test_views_are_read_and_never_changed(model):
    mask = fs.segment(GREY, model)
    locked = GREY.copy()
    locked.flags.writeable = False
    for view in np.asfortranarray(GREY), GREY.repeat(2, 1)[:, ::2], GREY[::-1].copy()[::-1], locked:
        assert np.array_equal(fs.segment(view, model), mask)
        assert np.array_equal(view, GREY)


@both_models
@given(data=st.data())
def test_any_real_array_gives_a_mask_of_its_shape(model, data):
    dtype = data.draw(st.sampled_from(["?", "u1", "i1", ">u2", "i8", "u8", "f2", "f4", ">f8"]))
    image = data.draw(arrays.arrays(dtype, arrays.array_shapes(min_dims=2, max_dims=2, max_side=9)))
    before = image.tobytes()
    analysis = fs.analyze(image, model)
    assert (analysis.mask.shape, analysis.mask.dtype) == (image.shape, bool)
    assert not analysis.objects[~np.isfinite(image)].any()
    assert image.tobytes() == before


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1), ("i4", 255)])
def test_colour_is_rec_601_on_white(dtype, white):
    pixels = np.array([[[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 1], [0, 0, 0, 0], [0, 0, 0, 0.6]]]) * white
    np.testing.assert_allclose(
        to_grey(pixels.astype(dtype))[0] / white, [0.299, 0.587, 0.114, 1, 0.4], atol=0.003
    )


@both_models
def test_colour_alpha_and_palettes_give_the_grey_mask(model):
    mask, black = fs.segment(GREY, model), np.zeros_like(GREY)
    palette = Image.fromarray(~GREY)
    palette.putpalette(np.arange(256, dtype="u1")[::-1].repeat(3).tobytes())
    for image in np.dstack([GREY] * 3), np.dstack([black] * 3 + [~GREY]), palette:
        assert np.array_equal(fs.segment(image, model), mask)


@both_models
def test_leading_axes_are_planes(model):
    stack = np.stack([GREY, ~GREY, GREY // 3, np.full_like(GREY, 9)]).reshape(2, 2, *GREY.shape)
    masks, times = fs.segment(stack, model), fs.spike_times(stack, model)
    for index in np.ndindex(2, 2):
        assert np.array_equal(masks[index], fs.segment(stack[index], model))
        assert np.array_equal(times[index], fs.spike_times(stack[index], model))
    assert fs.segment(np.zeros((5, 6, 3)), model, rgb=False).shape == (5, 6, 3)
    assert fs.segment(np.zeros((2, 5, 6, 3)), model).shape == (2, 5, 6)


@both_models
def test_masked_and_non_finite_pixels_are_background(model):
    hole = np.zeros(GREY.shape, bool)
    hole[10:40, 20:60] = True
    mask = fs.segment(np.where(hole, np.nan, GREY), model)
    assert mask[hole].all()
    assert np.mean((mask != fs.segment(GREY, model))[~hole]) < 0.01
    assert np.array_equal(fs.segment(np.ma.array(GREY, mask=hole), model), mask)
    assert np.isinf(fs.spike_times(np.where(hole, -np.inf, GREY), model)[hole]).all()


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros((0, 4)), {}, "empty"),
        (np.zeros((4, 4), complex), {}, "complex"),
        (np.zeros(4), {}, "two axes"),
        (np.array([["a"]]), {}, "real numbers"),
        ("scan.png", {}, "read the file first"),
        (np.zeros((4, 4, 2)), {}, "pick a channel"),
        (np.zeros((4, 4)), {"rgb": True}, "last axis of 3 or 4"),
        (GREY, {"model": "sauvola"}, "unknown model 'sauvola': use 'adaptive', 'paper'"),
        (GREY, {"workers": 0}, "workers"),
    ],
)
def test_bad_input_is_named(image, options, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.segment(image, **options)


@pytest.mark.parametrize(
    ("gain", "opaque", "dtype"), [(1.15 / 255, 1.0001, "f4"), (1, 255, "u2"), (16, 65535, "u2")]
)
def test_alpha_and_colour_each_have_their_own_scale(gain, opaque, dtype):
    image = np.dstack([GREY * float(gain)] * 3 + [np.full(GREY.shape, opaque)]).astype(dtype)
    image[-5:, -5:, 3] = 0
    assert np.mean(fs.segment(image) != fs.segment(GREY)) < 0.005


@both_models
@pytest.mark.parametrize("value", [0, np.finfo(float).min, np.finfo(float).max])
def test_a_constant_image_is_blank(model, value):
    analysis = fs.analyze(np.full((9, 9), value), model)
    assert (analysis.blank, analysis.objects.any()) == (True, False)
