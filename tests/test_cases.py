"""Pictures on which other methods fail, and the same kinds at other sizes and grey levels."""

import cv2
import numpy as np
import pytest
from pictures import CASES, case, discs, grainy, load, print_on
from skimage import data

import firstspike as fs
from firstspike.scores import f_measure

LEAST_F = {
    "banner": 95,
    "black-block": 97,
    "cut-by-frame": 98,
    "dim-and-bright": 93,
    "discs": 93,
    "fine-print": 90,
    "gutter": 88,
    "hairlines": 90,
    "heaps": 93,
    "highlighter": 90,
    "noisy-page": 85,
    "one-word": 85,
    "scanner-border": 90,
    "show-through": 90,
    "two-inks": 90,
    "uneven-light": 90,
    "white-on-black": 90,
}
BRIGHT = {"dim-and-bright", "discs", "heaps", "white-on-black"}
every_case = pytest.mark.parametrize("name", LEAST_F)


on_pages = pytest.mark.parametrize("model", ["adaptive", "document"])


def found(name, model):
    image, truth = case(name)
    return image, truth, fs.analyze(image, model).objects


def opened(mask, size):
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((size, size))) > 0


@every_case
def test_the_score_and_the_side(name):
    image, truth = case(name)
    analysis = fs.analyze(image)
    assert analysis.foreground == ("bright" if name in BRIGHT else "dark")
    assert f_measure(analysis.objects, truth) >= LEAST_F[name]
    assert not analysis.blank


@pytest.mark.parametrize("name", sorted(set(LEAST_F) - {"dim-and-bright", "discs", "heaps"}))
def test_the_document_weights_on_the_page_cases(name):
    image, truth = case(name)
    assert f_measure(fs.analyze(image, "document").objects, truth) >= LEAST_F[name]


@every_case
def test_at_twice_the_size_and_half_the_contrast(name):
    image, truth = (cv2.resize(x.astype(np.float32), None, fx=2, fy=2) for x in case(name))
    assert f_measure(fs.analyze(grainy(60 + image / 2, 0.5)).objects, truth > 0.5) >= LEAST_F[name] - 5


@every_case
def test_any_depth_and_range_gives_the_same_mask(name):
    image = case(name)[0]
    mask = fs.segment(image)
    twelve_bit = np.rint(image * (4095 / 255)).astype(np.uint16)
    wide = image.astype(np.uint16) * 257
    for other in twelve_bit, wide.astype(">u2"), image.astype(np.int16) - 300, image * 1e-12, image + 1e9:
        assert np.mean(fs.segment(other) != mask) <= 0.001
    assert np.mean(fs.segment(~image) == mask) <= 0.001


@every_case
def test_one_wild_pixel_changes_little(name):
    image = case(name)[0]
    mask = fs.segment(image)
    for value in np.nan, 1e30:
        spoilt = image.astype(np.float32)
        spoilt[77, 131] = value
        assert np.mean(fs.segment(spoilt) != mask) <= 0.001


@every_case
def test_a_second_pass_changes_nothing(name):
    mask = fs.segment(case(name)[0])
    for two_level in mask, mask.astype(np.uint8), mask * np.uint8(255), mask * 1.0:
        assert np.array_equal(fs.segment(two_level), mask)


def test_blanks():
    assert fs.analyze(case("blank-page")[0], "document").blank
    paper, empty = fs.analyze(case("blank-page")[0]), fs.analyze(case("empty-field")[0])
    assert (paper.blank, paper.mask.all(), paper.foreground) == (True, True, "dark")
    assert (empty.blank, empty.mask.any(), empty.foreground) == (True, False, "bright")
    assert paper.doubts == empty.doubts == ()
    assert fs.measure(empty)["area"].size == 0


@pytest.mark.parametrize("shape", [(40, 40), (300, 500), (2400, 1700)])
@pytest.mark.parametrize(
    ("level", "sigma", "slope"),
    [(235, 0, 0), (240, 0.4, 0), (200, 8, 40), (230, 0, 25), (12, 3, 5), (30, 10, 0)],
)
def test_blanks_of_any_size_and_grain(shape, level, sigma, slope):
    analysis = fs.analyze(grainy(np.linspace(level, level - slope, shape[1]) * np.ones(shape), sigma))
    assert analysis.blank
    assert analysis.mask.mean() == (level > 64)


@pytest.mark.parametrize("name", ["discs", "dim-and-bright"])
def test_the_count_of_discs(name):
    assert fs.measure(fs.analyze(case(name)[0]))["area"].size == 100


def test_touching_discs_are_counted_apart():
    analysis = fs.analyze(load(CASES / "touching-discs.png"))
    assert fs.measure(analysis)["area"].size == 100
    assert fs.measure(analysis, split=False)["area"].size < 70


@on_pages
def test_the_block_is_solid_and_its_shadow_is_paper(model):
    _, truth, objects = found("black-block", model)
    assert objects[cv2.erode(opened(truth, 50).astype(np.uint8), np.ones((5, 5))) > 0].all()
    assert not objects[170:440, 380:].any()


@on_pages
def test_hairlines_are_kept(model):
    _, truth, objects = found("hairlines", model)
    assert objects[truth & ~opened(truth, 3)].mean() >= 0.9


@pytest.mark.parametrize("weights", ["pages", "document"])
@pytest.mark.parametrize("size", [10, 30])
def test_hairlines_are_kept_where_the_usual_stroke_is_wide(weights, size):
    _, truth, objects = found("hairlines", fs.Adaptive(weights, size=size))
    assert objects[truth & ~opened(truth, 3)].mean() >= 0.9


@on_pages
def test_text_in_the_gutter_is_kept(model):
    _, truth, objects = found("gutter", model)
    assert objects[:, :90][truth[:, :90]].mean() >= 0.9


@on_pages
def test_letters_in_the_banner_stay_white(model):
    _, truth, objects = found("banner", model)
    band = np.s_[50:150, 30:600]
    assert (~objects[band])[~truth[band]].mean() >= 0.9


@on_pages
def test_the_highlighted_band_is_paper(model):
    _, truth, objects = found("highlighter", model)
    band = np.s_[45:160, 20:615]
    assert objects[band][~truth[band]].mean() < 0.03


@pytest.mark.parametrize(
    ("name", "model", "faintest"),
    [
        ("two-inks", "adaptive", np.greater),
        ("two-inks", "document", np.greater),
        ("heaps", "adaptive", np.less),
        ("dim-and-bright", "adaptive", np.less),
    ],
)
def test_the_faintest_quarter_is_kept(name, model, faintest):
    image, truth, objects = found(name, model)
    tone = cv2.medianBlur(image, 5)
    faint = truth & faintest(tone, np.quantile(tone[truth], 0.75 if faintest is np.greater else 0.25))
    assert objects[faint].mean() >= 0.9


@on_pages
def test_the_scanner_border_is_white(model):
    _, _, objects = found("scanner-border", model)
    assert not objects[:, :55].any()
    assert not objects[445:].any()


@pytest.mark.parametrize("desk", [8, 70])
@pytest.mark.parametrize("turn", [0, 4, 20])
@pytest.mark.parametrize("margin", [60, 400])
def test_a_page_on_a_dark_desk(desk, turn, margin):
    ink = np.pad(print_on((420, 560)), 30)
    layers = np.pad(np.dstack([(215 - desk) - 170 * ink, ink]), ((margin,) * 2, (margin,) * 2, (0, 0)))
    matrix = cv2.getRotationMatrix2D((layers.shape[1] / 2, layers.shape[0] / 2), turn, 0.85)
    light, ink = cv2.split(cv2.warpAffine(layers, matrix, layers.shape[1::-1]))
    analysis = fs.analyze(grainy(desk + light))
    assert analysis.foreground == "dark"
    assert f_measure(analysis.objects, ink > 0.5) >= 90


def test_a_banner_along_a_whole_side_is_no_border():
    ink = print_on((400, 600), 30)
    ink[:120] = 1 - ink[:120]
    assert f_measure(~fs.segment(grainy(220 - 180 * ink)), ink > 0.5) >= 95


def test_text_in_a_hard_shadow_along_a_whole_side_is_no_border():
    ink = print_on((400, 600))
    light = np.where(np.arange(600) < 200, 0.45, 1.0)
    objects = ~fs.segment(grainy(light * (225 - 170 * ink), 2))
    assert f_measure(objects[:, :190], ink[:, :190] > 0.5) >= 90


@pytest.mark.parametrize("radius", [6, 40, 150, 420])
def test_one_solid_object_of_any_size(radius):
    truth = discs((1200, 1200), [(560, 640)], radius)
    assert f_measure(fs.segment(grainy(25 + 150.0 * truth)), truth) >= 95


@pytest.mark.parametrize("width", [2, 4])
def test_a_table_that_is_cropped_to_its_frame_keeps_it(width):
    ink = np.pad(np.zeros((200, 300), bool), width, constant_values=True)
    ink[100 : 100 + width], ink[:, 150 : 150 + width] = True, True
    assert f_measure(~fs.segment(grainy(230 - 210.0 * ink)), ink) > 90


def test_a_thin_banner_is_no_border():
    ink = print_on((200, 400))
    ink[:14] = 1 - print_on((40, 400), 10)[3:17]
    assert (~fs.segment(grainy(225 - 200 * ink)))[:14].mean() > 0.6


def test_the_only_object_of_a_field_is_no_border():
    truth = np.arange(300) < np.full((200, 1), 50)
    assert f_measure(fs.segment(grainy(20 + 180.0 * truth), fs.Adaptive(foreground="bright")), truth) > 95


@pytest.mark.parametrize(
    ("name", "value"), [("gutter", 65535), ("gutter", -30000), ("discs", 65535), ("heaps", -1e30)]
)
def test_a_saturated_or_no_data_patch_erases_nothing(name, value):
    image, truth = case(name)
    spoilt = image.astype(np.float32)
    spoilt[-20:, -20:] = value
    objects = fs.analyze(spoilt).objects[:-40]
    assert objects[truth[:-40]].mean() > 0.9
    assert f_measure(objects, truth[:-40]) > LEAST_F[name] - 3


def test_a_blank_stays_blank_at_any_depth_and_beside_lost_pixels():
    image = 230 + (np.random.default_rng(0).random((200, 200)) < 0.3).astype(np.uint8)
    cut = np.where(np.arange(200) < 60, np.nan, grainy(image) / 255)
    for other in image, image / 255, image * np.uint16(257), np.ma.array(image, mask=np.eye(200)), cut:
        assert fs.segment(other).all()


@pytest.mark.parametrize("radius", [1.5, 2, 3, 5])
def test_one_small_clear_object_is_no_blank(radius):
    truth = discs((160, 160), [(70, 90)], radius)
    assert fs.measure(fs.analyze(grainy(40 + 150.0 * truth)))["area"].size == 1


@pytest.mark.parametrize("shape", [(500, 700), (2400, 1700)])
def test_a_few_pale_words_do_not_turn_shading_into_ink(shape):
    ink = np.zeros(shape)
    ink[:200, :400] = print_on((200, 400))
    assert f_measure(~fs.segment(grainy(np.linspace(220, 150, shape[1]) - 60 * ink)), ink > 0.5) > 90


def test_a_blank_page_in_a_scanner_border_is_blank():
    analysis = fs.analyze(grainy(np.pad(np.full((400, 300), 225), ((0, 40), (30, 0)), constant_values=15)))
    assert (analysis.blank, analysis.mask.all()) == (True, True)


@pytest.mark.parametrize("side", ["auto", "dark"])
def test_a_dark_coat_at_the_edge_of_a_photograph_stays(side):
    assert fs.segment(data.camera(), fs.Adaptive(foreground=side))[200:400, 20:100].mean() < 0.1


def test_the_document_weights_keep_dim_print_that_is_out_of_focus():
    ink = print_on((400, 700))
    image = grainy(cv2.GaussianBlur(230 - 200 * ink, (0, 0), 2) * np.linspace(0.25, 0.6, 700), 4)
    assert fs.analyze(image, "document").objects[ink > 0.5].mean() > 0.84
