"""Baselines, scores, the open simulator, and explanations."""

import json
import math
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from pictures import CASES, case, coloured, discs, field, grainy, load, page
from PIL import Image

import firstspike as fs
from firstspike import studies
from firstspike.batch.ground_truth import read_masks
from firstspike.scores import f_measure

GREY, INK = page()


@pytest.mark.parametrize("method", [studies.otsu, studies.pcnn])
@pytest.mark.parametrize(
    ("ground", "objects"), [(220, 40), (30, 200), (200, 110), (10, 90), (128, 250), (150, 20)]
)
def test_baselines_segment_a_clean_image(method, ground, objects):
    truth = discs((120, 120), [(30, 30), (80, 70), (30, 95)], 17)
    image = grainy(np.where(truth, objects, ground), 1)
    assert f_measure(method(image) == (objects > ground), truth) > 98


def test_sauvola_copes_with_uneven_light():
    image, truth = case("uneven-light")
    assert f_measure(~studies.sauvola(image), truth) > 90 > 70 > f_measure(~studies.otsu(image), truth)


def test_scores_by_hand():
    truth, found = np.zeros((2, 8, 8), bool)
    truth[:, :4], found[:, :4], found[4, 6] = True, True, True
    ring = 4 + 4 / 2**0.5 + 4 / 2 + 8 / 5**0.5 + 4 / 8**0.5
    beyond_the_edge = 1 / 2 + 2 / 5**0.5 + 2 / 8**0.5
    bits = -(33 * math.log2(33 / 64) + 31 * math.log2(31 / 64)) / 64
    expected = [bits, 6400 / 65, 3200 / 33, 10 * math.log10(64), 1 - beyond_the_edge / ring]
    assert list(studies.score(found, truth).values()) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["gutter", "noisy-page", "show-through"])
def test_scores_are_those_of_doxa(name):
    """The stored values are from `calculate_performance` of doxapy 0.9.9."""
    image, truth = (part[:477, :635] for part in case(name))
    scores = studies.score(image < 150, truth)
    expected = json.loads((CASES.parent / "doxa-scores.json").read_text())[name]
    assert [scores[key] for key in ("f_measure", "psnr", "drd")] == pytest.approx(expected, rel=1e-6)


@given(arrays.arrays(bool, (2, 11, 17)))
def test_scores_stay_in_their_ranges(pair):
    scores, perfect = studies.score(*pair), studies.score(pair[0], pair[0])
    assert 0 <= scores["entropy"] <= 1
    assert 0 <= scores["iou"] <= scores["f_measure"] <= 100
    assert (perfect["f_measure"], perfect["psnr"], perfect["drd"]) == (100, math.inf, 0)


def save(name, pixels, **options):
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(name, **options)


def test_score_takes_the_rarer_colour_in_each_folder(command):
    found = ~fs.segment(GREY)
    for name in "abc":
        save(f"ours/{name}.png", ~found)
    save("truth/a_gt.bmp", INK)
    save("truth/b.jpg", INK * np.uint8(255), quality=95)
    save("truth/c.tif", fs.label(INK, split=False, min_area=1).astype(np.uint16))
    status, said, _ = command("score", "ours", "truth", "--json")
    result = json.loads(said)
    assert (status, result["foreground"]) == (0, {"predicted": "black", "truth": "white"})
    assert [row["f_measure"] for row in result["files"]] == pytest.approx([f_measure(found, INK)] * 3)
    table = command("score", "ours", "truth")[1].splitlines()
    assert (table[0], table[-1].split()[2]) == (
        "Foreground: black in ours, white in truth.",
        f"{f_measure(found, INK):.2f}",
    )


def test_score_asks_when_either_colour_could_be_foreground(command):
    save("a.png", np.tri(20, dtype=bool))
    status, _, complaint = command("score", "a.png", "a.png")
    assert (status, "--predicted-foreground" in complaint) == (2, True)
    said = command(
        "score", "a.png", "a.png", "--predicted-foreground", "black", "--truth-foreground", "white", "--json"
    )[1]
    assert json.loads(said)["mean"]["f_measure"] == 0


def test_score_names_what_it_could_not_pair(command):
    for name in "good", "alone", "small":
        save(f"ours/{name}.png", INK)
    save("ours/grey.png", GREY)
    for name, truth in ("good", INK), ("small", INK[1:]), ("grey", INK), ("spare", INK):
        save(f"truth/{name}.png", truth)
    status, said, complaint = command("score", "ours", "truth", "--json")
    assert (status, len(json.loads(said)["files"]), json.loads(said)["mean"]["psnr"]) == (1, 1, None)
    for cause in (
        "alone.png: nothing in",
        "small.png: its size",
        "grey.png: it is no mask",
        "spare.png: nothing in",
    ):
        assert cause in complaint


@pytest.mark.parametrize("deadline", [7.0, "entropy", "otsu", "li"])
def test_the_simulator_gives_the_fast_mask(deadline):
    crop, model = GREY[5:45, 20:70], fs.Paper(t_threshold=deadline)
    run = studies.simulate(crop, model)
    assert np.array_equal(run.mask, fs.segment(crop, model))
    assert run.deadline == pytest.approx(fs.calibrate(crop, model).t_threshold)


def test_the_simulator_counts_spikes_and_events():
    # A row of three, in which each input reaches itself and its neighbours, and two inputs fire a neuron.
    run = studies.simulate(
        np.array([[0, 51, 102]], np.uint8), fs.Paper(3, t_threshold=4), weight=lambda *_: 9
    )
    assert run.times.tolist() == [[3, 3, 6]]
    assert (run.input_spikes, run.middle_spikes, run.output_spikes) == (3, 3, 2)
    assert (run.synaptic_events, run.integrated_events) == (7, 6)


def test_the_coding_and_the_weights_can_be_replaced():
    crop, model = GREY[5:30, 20:50], fs.Paper(t_threshold=7)
    negative = studies.simulate(crop, model, input_times=lambda grey: 15 - 15 * grey / 255)
    np.testing.assert_allclose(negative.times, fs.spike_times(~crop, model), atol=1e-5)
    from_the_right = studies.simulate(
        crop, model, weight=lambda own, other, down, across: 20 * ((down, across) == (0, 1))
    )
    np.testing.assert_allclose(from_the_right.times[:, :-1], crop[:, 1:] / 17)
    assert (
        studies.simulate(crop, model, input_times=lambda grey: np.where(grey < 99, grey, np.inf)).input_spikes
        == (crop < 99).sum()
    )
    with pytest.raises(fs.InputError, match="shape"):
        studies.simulate(crop, model, input_times=lambda grey: 3)


@pytest.mark.parametrize(
    "model", [fs.Paper(t_threshold="otsu"), fs.Adaptive(), fs.Adaptive(sensitivity=0.8)], ids=str
)
def test_an_explanation_agrees_with_the_real_run(model):
    image = case("noisy-page")[0][:90, :600]
    mask, times = fs.segment(image, model), fs.spike_times(image, model)
    edges = np.argwhere(mask[:, 1:] != mask[:, :-1])
    for at in [(0, 0), (89, 599), *map(tuple, edges[:: len(edges) // 3])]:
        story = studies.explain(image, at, model)
        assert (story.white, story.note, story.fired > story.deadline + 1e-9) == (mask[at], "", mask[at])
        assert story.fired - 15 * isinstance(model, fs.Adaptive) == pytest.approx(times[at], abs=1e-3)
        assert all(a <= b + 1e-9 for a, b in pairwise(story.potential[:, 0]))
        assert (story.potential[-1, 1] >= story.threshold - 1e-9) == math.isfinite(story.fired)


@pytest.mark.parametrize(
    ("model", "network", "colour"),
    [
        (fs.Adaptive("objects", size=10, sensitivity=0.3), "objects", False),
        (fs.Adaptive("objects", size=80), "objects", True),
        (fs.Adaptive("document", size=3), "pages", True),
        (fs.Adaptive(kind="picture"), "paper", True),
        (fs.Adaptive(kind="picture", foreground="bright"), "paper", False),
    ],
)
def test_every_kind_is_explained_by_the_neuron_that_decides_it(model, network, colour):
    image = (field() // 16).astype(np.uint8) if network == "objects" else GREY
    image = coloured(image) if colour else image
    analysis = fs.analyze(image, model)
    edges = np.argwhere(analysis.mask[:, 1:] & ~analysis.mask[:, :-1])
    for row, column in edges[:: len(edges) // 2]:
        for at in (row, column), (row, column + 1):
            story = studies.explain(image, at, model)
            assert (story.model, story.white, story.note) == (network, analysis.mask[at], "")
            assert (story.fired <= story.deadline + 1e-9) == analysis.objects[at]
    assert story.look[:3] == (analysis.kind, analysis.foreground, analysis.size)
    assert any(one.layer == "colour" for one in story.synapses) == (network == "pages")
    titles = [axes.get_title() for axes in story.figure().axes]
    assert f"First look: {analysis.kind}, {analysis.foreground} foreground" in titles[0]
    assert ("Outside the field" in titles, "Boxes" in titles) == (network != "paper", network == "pages")


def test_the_shrunk_copy_of_a_page_with_wide_strokes_is_in_the_deadline():
    image = cv2.resize(GREY[:60, :90], None, fx=4, fy=4)
    both, alone = (fs.Adaptive("pages", "dark", size=size) for size in (12, 3))
    mask = fs.segment(image, both)
    moved = np.argwhere(mask != fs.segment(image, alone))
    for at in map(tuple, moved[[0, len(moved) // 2, -1]]):
        story = studies.explain(image, at, both)
        assert "1/2 size" in story.note
        assert story.white == (story.fired > story.deadline) == mask[at]


def test_an_explanation_says_when_the_neuron_is_overruled():
    image = np.where(np.eye(*GREY.shape), np.nan, GREY)
    at = next((k, k) for k in range(120) if INK[k - 1 : k + 2, k - 1 : k + 2].all())
    assert "not a number" in studies.explain(image, at).note
    assert studies.explain(image, at, "paper").figure().axes


@pytest.mark.parametrize("model", ["paper", "adaptive"])
def test_the_explain_command(command, model):
    save("a.png", GREY)
    status, said, _ = command("explain", "a.png", "--at", "20, 30", "-o", "x.png", "--model", model)
    assert (status, "Pixel (20, 30) is" in said, load("x.png").shape[1]) == (0, True, 1100)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("explain a.png --at 500,1 -o x.png", 2, "120 x 200"),
        ("explain a.png --at 5 -o x.png", 2, "ROW,COL"),
        ("explain a.png --at 5,5 -o a.png --overwrite", 2, "never overwritten"),
        ("sweep a.png --vary feild=3 -o x.html", 2, "no parameter 'feild'"),
        ("sweep a.png --vary field=2,4 -o x.html", 2, "odd"),
        ("sweep a.png --vary tau=1:1e9:1 -o x.html", 2, "at most 200"),
        ("compare missing.png -o x.html", 1, "missing.png"),
        ("compare a.png --truth a.png -o x.html", 1, "no mask"),
        (f"compare {CASES}/three-pages.tif -o x.html", 1, "--page"),
    ],
)
def test_bad_requests_are_named_and_leave_nothing(command, here, words, status, cause):
    save("a.png", GREY)
    ending, _, complaint = command(*words.split())
    assert (ending, cause in complaint) == (status, True), complaint
    assert [path.name for path in here.iterdir()] == ["a.png"]


def test_a_sweep_holds_the_rest_still():
    result = studies.sweep(GREY, fs.Paper(t_threshold="otsu"), truth=INK, field=np.arange(3, 6), tau=[5])
    three, four, _ = result.trials["field"]
    assert np.array_equal(three.mask, fs.segment(GREY, fs.Paper(3, t_threshold=result.model.t_threshold)))
    assert (three.scores["f_measure"], four.mask, "odd" in four.error) == (
        f_measure(~three.mask, INK),
        None,
        True,
    )


def test_reproduce_gives_the_published_peaks_on_lena(public):
    result = studies.reproduce(
        *(load(public / "data" / "classic" / name) for name in ("lena256.png", "rice.png"))
    )
    assert {name: result.peak(name) for name in result.sweeps.trials} == result.published_peaks
    assert result.html().count("We agree") == 3


def test_soft_numbered_and_transparent_masks_are_read_rightly(here):
    objects = discs((90, 90), [(20, 20), (25, 65), (65, 45)], 14)
    soft = cv2.GaussianBlur(objects.astype(np.float32), (0, 0), 1)
    save("a.tif", soft)
    save("b.png", np.rint(soft * 255).astype(np.uint8))
    save("c.png", fs.label(objects).astype(np.uint8) * 85)
    save("d.png", np.dstack([np.ones_like(objects), objects]) * np.uint8(255))
    save("e.jpg", np.dstack([objects, objects & False, objects & False]) * np.uint8(255), quality=90)
    for path in here.iterdir():
        ((_, white, _),) = read_masks(path)
        assert f_measure(white, objects) > 98, path


def test_truths_may_lie_beside_or_among_the_other_files(command):
    for name in "one/a.png", "one/a_gt.png", "two/a.png", "two/gt/a.png":
        save(name, INK)
    assert (command("score", "one", "one")[0], command("score", "two", "two/gt")[0]) == (0, 0)


@pytest.mark.parametrize("how", ["grey", "transparent"])
def test_only_the_labelled_part_of_a_truth_is_scored(command, how):
    white, known = ~INK * np.uint8(255), np.indices(INK.shape)[1] < INK.shape[1] // 3
    save("a.png", white)
    partial = np.where(known, white, 128) if how == "grey" else np.dstack([white, known * 255])
    save("b.png", partial.astype(np.uint8))
    assert json.loads(command("score", "a.png", "b.png", "--json")[1])["mean"]["f_measure"] == 100
    assert "whole truth" in command("compare", "a.png", "--truth", "b.png", "-o", "x.html")[2]
