"""The adaptive model: its tiles, its options and its weights."""

import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from pictures import DATA, case, field, grainy, page, print_on

import firstspike as fs
from firstspike.models import specialists, weights
from firstspike.neurons.output import SYNAPSES, WINDOW_MS
from firstspike.scores import f_measure
from firstspike.training.collections import pairs


@pytest.mark.parametrize(
    "model",
    [
        fs.Adaptive(),
        fs.Adaptive("document"),
        fs.Adaptive("pages", size=12),
        fs.Adaptive("objects", size=20),
        fs.Adaptive("objects", size=40),
        fs.Adaptive(kind="picture"),
    ],
    ids=["adaptive", "document", "halved page", "objects", "halved objects", "picture"],
)
def test_tiles_and_threads_never_change_the_result(monkeypatch, model):
    image = np.block(
        [[case("noisy-page")[0], case("black-block")[0]], [case("gutter")[0], case("banner")[0]]]
    )[:-3, :-9]
    mask, times = fs.segment(image, model, workers=1), fs.spike_times(image, model, workers=1)
    monkeypatch.setattr(specialists, "_PAGE_TILE_COLUMNS", 384)
    monkeypatch.setattr(specialists, "_PAGE_TILE_PIXELS", 384 * 256)
    monkeypatch.setattr(specialists, "_OBJECTS_TILE", 320)
    assert np.array_equal(fs.segment(image, model, workers=3), mask)
    assert np.array_equal(fs.spike_times(image, model, workers=3), times)


def test_foreground_fires_first():
    image, ink = page()
    times = fs.spike_times(image)
    assert times.dtype == np.float32
    assert np.quantile(times[ink], 0.9) < np.quantile(times[~ink], 0.1) <= WINDOW_MS
    times, inside = fs.spike_times(field()), field() > 1200
    assert np.quantile(times[inside], 0.9) < min(np.sort(times[~inside])[times.size // 10], WINDOW_MS / 2)


@given(
    st.sampled_from(["show-through", "discs", "blank-page"]),
    st.sampled_from(["general", "pages", "document", "objects"]),
    st.floats(-1, 1),
    st.floats(-1, 1),
)
def test_more_sensitivity_never_removes_foreground(name, shipped, one, other):
    image = case(name)[0][:200, :300]
    less, more = (
        fs.analyze(image, fs.Adaptive(shipped, sensitivity=value)).objects for value in sorted([one, other])
    )
    assert not (less & ~more).any()


def test_sensitivity_has_an_effect():
    areas = [fs.analyze(case("noisy-page")[0], fs.Adaptive(sensitivity=s)).objects.sum() for s in (-1, 0, 1)]
    assert areas[0] < 0.9 * areas[1] < 0.8 * areas[2]


@pytest.mark.parametrize("side", ["dark", "bright"])
def test_a_given_foreground_is_obeyed_even_on_a_blank(side):
    assert fs.analyze(page()[0], fs.Adaptive(foreground=side)).foreground == side
    for level in 10, 240:
        blank = fs.analyze(grainy(np.full((90, 90), level)), fs.Adaptive(foreground=side))
        assert (blank.blank, blank.mask.mean()) == (True, side == "dark")


@pytest.mark.parametrize("name", ["gutter", "heaps", "scanner-border", "blank-page", "empty-field"])
@pytest.mark.parametrize("model", ["adaptive", "paper"])
def test_the_calibrated_model_gives_the_mask_again(name, model):
    image = case(name)[0]
    analysis = fs.analyze(image, model)
    assert analysis.model == fs.calibrate(image, model) == pickle.loads(pickle.dumps(analysis.model))
    assert np.array_equal(fs.segment(image, analysis.model), analysis.mask)
    assert np.array_equal(fs.segment(image, model), analysis.mask)


def test_calibration_treats_a_series_alike():
    frame, empty = field(), grainy(np.full((128, 128), 20)).astype(np.uint16) * 16
    fixed = fs.calibrate(frame)
    assert fixed.foreground == "bright"
    assert fs.analyze(frame // 2 + 160, fixed).model == fixed
    assert not fs.segment(empty, fixed).any()
    assert "calibrated on" in fs.analyze(frame * 20, fixed).doubts[-1]


def test_an_empty_first_frame_does_not_spoil_the_series():
    empty = grainy(np.full((128, 128), 20)).astype(np.uint16) * 16
    assert np.array_equal(fs.segment(field(), fs.calibrate(empty)), fs.segment(field()))
    stack = fs.analyze(np.stack([empty, field(), empty]))
    assert (stack.foreground, stack.blank) == ("bright", False)
    assert stack.objects.any((1, 2)).tolist() == [False, True, False]


def test_doubts_go_to_the_page_that_came_out_badly():
    ink = print_on((300, 400), 14)
    clear, drowned = (fs.analyze(grainy(180 - contrast * ink, 10)) for contrast in (150, 24))
    assert (clear.doubts, f_measure(clear.objects, ink > 0.5) > 85) == ((), True)
    assert drowned.doubts
    assert f_measure(drowned.objects, ink > 0.5) < 75


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"foreground": "black"}, "'dark'"),
        ({"sensitivity": 2}, "from -1 to 1"),
        ({"sensitivity": "high"}, "finite number"),
        ({"weights": "huge"}, "unknown weights 'huge': use 'general', 'pages'"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(fs.InputError, match=cause):
        fs.Adaptive(**settings)


def test_the_shipped_weights_are_small_and_versioned():
    assert weights.SHIPPED["pages"].stat().st_size <= 300_000
    assert weights.SHIPPED["objects"].stat().st_size <= 3_000_000
    assert weights.SHIPPED["document"].stat().st_size <= 2_000_000
    assert re.fullmatch(r"document-\d+", fs.analyze(page()[0], "document").weights_version)
    assert re.fullmatch(r"pages-\d+\+objects-\d+", fs.analyze(page()[0]).weights_version)
    assert fs.analyze(page()[0], "paper").weights_version is None


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_stored_file_keeps_its_meaning(name):
    """These files may never be regenerated: they stand for what users have stored."""
    stored = np.load(DATA / name / "expected.npz")
    model = fs.Adaptive(DATA / name / "weights.safetensors", in_range=tuple(stored["in_range"]))
    assert model.foreground == "dark"
    assert np.mean(fs.segment(stored["image"], model) != stored["mask"]) < 1e-4
    assert fs.analyze(stored["image"], str(model.weights)).weights_version == name


def test_damaged_and_newer_weights_are_refused(tmp_path):
    good, path = weights.load("pages"), tmp_path / "mine.safetensors"
    whole, layers = good.to_bytes(), good.networks["surround"]
    newer = safetensors.numpy.save({}, {"firstspike": json.dumps({"format": 4})})
    for content, cause in [
        (whole[:-100], "damaged"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (pickle.dumps(layers[0].bias), "not a firstspike weights file"),
        (replace(good, networks={"surround": layers[1:]}).to_bytes(), "do not fit"),
        (replace(good, networks={"surround": layers, "referee": layers[:1]}).to_bytes(), "do not fit"),
        (replace(good, networks={"retina": layers}).to_bytes(), "networks are unknown"),
        (replace(good, input={**good.input, "infrared": 1}).to_bytes(), "input.*infrared.*upgrade"),
        (replace(good, input={**good.input, "colour": 2}).to_bytes(), "input.*colour.*upgrade"),
        (weights.SHIPPED["look"].read_bytes(), "first look, which makes no mask"),
        (newer, "format 4.*upgrade"),
    ]:
        path.unlink(missing_ok=True)
        path = path.with_stem(path.stem + "x")
        path.write_bytes(content)
        with pytest.raises(fs.InputError, match=cause):
            fs.segment(page()[0], path)


def test_lost_planes_and_borders_have_no_say_in_a_stack():
    image = case("scanner-border")[0] + 1000.0
    stacked = fs.calibrate(np.stack([image, image * np.nan, image]))
    assert stacked.in_range == pytest.approx(fs.calibrate(image).in_range, abs=3)


def test_photon_noise_is_no_mask_under_a_calibration():
    fixed = fs.calibrate(field() - 320.0)
    assert not fs.segment(np.random.default_rng(0).random((99, 99)) < 0.03, fixed).any()


def test_small_print_needs_the_raw_and_fine_synapses(tmp_path):
    whole = weights.load("pages")
    kept = ~np.isin(np.arange(32) % 8, [SYNAPSES.index("raw"), SYNAPSES.index("fine")])
    *body, head = whole.networks["surround"]
    silenced = replace(head, weights=head.weights * kept[:, None, None, None], bias=head.bias * kept)
    (tmp_path / "blunt").write_bytes(replace(whole, networks={"surround": (*body, silenced)}).to_bytes())
    image, truth = case("fine-print")
    scores = [f_measure(~fs.segment(image, model), truth) for model in ("adaptive", tmp_path / "blunt")]
    assert scores[0] > scores[1] + 10, scores


def test_the_referee_sharpens_the_edges_of_pages_it_never_saw(public, tmp_path):
    shipped = weights.load("document")
    (tmp_path / "alone").write_bytes(
        replace(shipped, networks={"surround": shipped.networks["surround"]}).to_bytes()
    )
    unseen = [pair for pair in pairs(public / "data", ["pages"], test=True) if pair.collection == "dibco2014"]
    pages = [(pair.image(), pair.labels() > 0) for pair in unseen[:3]]
    refereed, alone = (
        np.mean([f_measure(~fs.segment(image, model), truth) for image, truth in pages])
        for model in ("document", tmp_path / "alone")
    )
    assert refereed > alone + 0.5
