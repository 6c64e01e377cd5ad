"""The compiled published network: equal to the plain simulation, and true to the paper."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pictures import case, load
from scipy.stats import entropy
from skimage import filters

import firstspike as fs
from firstspike.neurons import leaky
from firstspike.neurons import paper_reference as reference

TOLERANCE = 1e-4  # mV


@st.composite
def models(draw):
    field, d, w_max = (
        draw(st.sampled_from([1, 3, 5, 7, 9])),
        draw(st.floats(0.3, 30)),
        draw(st.floats(0.5, 8)),
    )
    peak = w_max * np.exp(-((np.arange(field) - field // 2) ** 2) / d).sum() ** 2
    height, v_rest = min(peak, 60) * draw(st.floats(0.02, 0.98)), draw(st.floats(-90, 0))
    t_max, tau = draw(st.floats(1, 50)), draw(st.floats(2, 200))
    return fs.Paper(field, v_rest + height, t_max * draw(st.floats(0, 1.1)), d, t_max, tau, v_rest, w_max)


@st.composite
def images(draw):
    """An image, and the pixel value of white."""
    dtype, white = draw(
        st.sampled_from([("u1", 255), ("u1", 255), ("u2", 65535), ("i4", 1023), ("f4", 1), ("f8", 1)])
    )
    shape = draw(arrays.array_shapes(min_dims=2, max_dims=2, max_side=13))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    levels = rng.uniform(0, 1, draw(st.sampled_from([1, 2, 5, 200]))) ** draw(st.sampled_from([0.2, 1, 5]))
    image = (rng.choice(levels, shape) * white).astype(dtype)
    if dtype[0] == "f":
        image[rng.random(shape) < 0.1] = draw(st.sampled_from([0.5, np.nan, np.inf, -np.inf]))
    return image, white


def bracket(grey, model):
    """The reference's times with the threshold a hair lower, and a hair higher."""

    class Shifted:
        def __init__(self, shift):
            self.__dict__ |= vars(model) | {"v_threshold": model.v_threshold + shift}

    return (reference.spike_times(grey, Shifted(shift)) for shift in (-TOLERANCE, TOLERANCE))


def check_against_reference(image, white, model):
    model = replace(model, in_range=(0, white))
    earliest, latest = bracket(image.astype(float) * 255 / white, model)
    times, tick = fs.spike_times(image, model), model.t_max / leaky.FULL_TICKS
    assert times.dtype == np.float32
    assert np.all((earliest - tick <= times) & (times <= latest + tick))
    mask = fs.segment(image, model)
    assert mask[earliest > model.t_threshold + tick].all()
    assert not mask[latest < model.t_threshold - tick].any()


@given(images(), models())
def test_kernels_equal_the_reference(scaled, model):
    check_against_reference(*scaled, model)


@pytest.mark.parametrize("field", [21, 23, 45, 47])
def test_fields_on_both_sides_of_each_key_width(field):
    image = np.random.default_rng(field).integers(0, 256, (3, 50), np.uint8)
    check_against_reference(image, 255, fs.Paper(field, t_threshold=7, d=200, w_max=0.6))


@given(models(), st.sampled_from(["noisy-page", "heaps", "fine-print"]), st.sampled_from([1, 257]))
def test_bounds_never_change_the_mask(model, name, gain):
    image = case(name)[0][100:260].astype(np.uint8 if gain == 1 else np.uint16) * gain
    times = fs.spike_times(image, model)
    assume(not np.isclose(times, model.t_threshold, rtol=0, atol=1e-4).any())
    assert np.array_equal(fs.segment(image, model), times > model.t_threshold)


@pytest.mark.parametrize("count", [1, 9, 25, 49, 81, 121])
def test_the_sorting_network_sorts(count):
    keys = np.random.default_rng(0).integers(0, 4, (count, 3000))
    for one, other in leaky.wire(int(count**0.5), 1, 1, 1).comparators // leaky._BLOCK:
        keys[[one, other]] = np.sort(keys[[one, other]], axis=0)
    assert (np.diff(keys, axis=0) >= 0).all()


def test_a_spike_on_the_deadline_is_black():
    for grey in range(256):
        image = np.full((5, 5), grey, np.uint8)
        assert not fs.segment(image, fs.Paper(t_threshold=15 * grey / 255)).any()
        assert fs.segment(image, fs.Paper(t_threshold=15 * grey / 255 - 1e-3)).all() if grey else True


@pytest.mark.parametrize("shape", [(700, 900), (9, 20_000), (70_000, 3)])
def test_tiles_leave_no_seams(shape):
    image = np.random.default_rng(1).integers(0, 256, shape, np.uint8)
    model = fs.Paper(t_threshold=6)
    times = fs.spike_times(image, model, workers=3)
    assert np.allclose(times, fs.spike_times(image.T, model, workers=1).T, atol=0.3)
    assert np.mean(times != fs.spike_times(image.T, model).T) < 1e-4  # sums differ in order, so in rounding
    assert np.array_equal(fs.segment(image, model, workers=3), times > 6)


@pytest.mark.parametrize(("rule", "peer"), [("otsu", filters.threshold_otsu), ("li", filters.threshold_li)])
@pytest.mark.parametrize("name", ["noisy-page", "heaps", "show-through"])
def test_deadline_rules_agree_with_scikit_image(rule, peer, name):
    image = case(name)[0]
    times = fs.spike_times(image, "paper")
    greys = np.rint(times[np.isfinite(times)] * 17).astype(np.uint8)
    assert fs.calibrate(image, fs.Paper(t_threshold=rule)).t_threshold * 17 == pytest.approx(
        peer(greys), abs=1
    )


def test_entropy_picks_the_mask_nearest_to_half_white():
    image = case("uneven-light")[0]
    times = fs.spike_times(image, "paper")
    best = min(abs(np.mean(times > time) - 0.5) for time in np.unique(times))
    assert abs(fs.segment(image, "paper").mean() - 0.5) == pytest.approx(best)


@pytest.mark.parametrize("rule", ["entropy", "otsu", "li"])
def test_a_flat_image_keeps_its_side(rule):
    assert fs.segment(np.full((9, 9), 230, np.uint8), fs.Paper(t_threshold=rule)).all()
    assert not fs.segment(np.full((9, 9), 20, np.uint8), fs.Paper(t_threshold=rule)).any()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("field", {3: 0.997052, 5: 0.999964, 7: 0.999982}),
        ("v_threshold", {-65: 0.989742, -60: 0.997325, -50: 0.998023}),
        ("t_threshold", {7.2: 0.997601, 7.3: 0.999436, 7.5: 0.999256, 7.6: 0.996428}),
    ],
)
def test_the_sweeps_of_the_paper(public, name, expected):
    lena = load(public / "data" / "classic" / "lena256.png")
    for value, bits in expected.items():
        white = fs.segment(lena, replace(fs.Paper(t_threshold=7.4), **{name: value})).mean()
        assert entropy([white, 1 - white], base=2) == pytest.approx(bits, abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"field": 4}, "odd"),
        ({"field": -3}, "odd"),
        ({"field": 5.5}, "odd"),
        ({"field": 103}, "limit is 101"),
        ({"v_threshold": -20}, "could ever fire"),
        ({"field": 1}, "could ever fire"),
        ({"v_threshold": -70}, "above v_rest"),
        ({"tau": 0}, "tau must be above 0"),
        ({"d": float("nan")}, "d must be a finite"),
        ({"t_threshold": "Otsu"}, "'otsu'"),
        ({"t_threshold": -1}, "before any input"),
        ({"in_range": (5, 5)}, "in_range"),
    ],
)
def test_bad_constants_are_named(settings, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.Paper(**settings)
