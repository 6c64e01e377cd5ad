"""Whole pages and fields on which simpler methods fail, and objects of every size and shape."""

import cv2
import numpy as np
import pytest
from pictures import CASES, discs, grainy, load, print_on

import firstspike as fs
from firstspike.scores import f_measure, object_f

SCENES = CASES / "scenes"
PAGES = [
    "dark-plates",
    "equal-tones",
    "faded-typing",
    "faint-newsprint",
    "halftone-band",
    "page-on-desk",
    "photo-on-page",
    "reverse-box",
]
FIELDS = ["debris", "membrane-rings", "mosaic-gaps", "outshone", "petri-dish", "stained-tissue"]


def scene(name, zoom, turned):
    """Its image, truth, free places and the places that matter most, as drawn or resized and turned."""
    planes = []
    for folder in "images", "truth", "free", "part":
        path = SCENES / folder / f"{name}.png"
        plane = load(path) if path.exists() else np.zeros_like(planes[1])
        if path.exists():
            method = cv2.INTER_CUBIC if folder == "images" else cv2.INTER_NEAREST_EXACT
            plane = plane.astype(np.uint8) if plane.dtype == bool else plane
            plane = cv2.resize(np.rot90(plane, turned), None, fx=zoom, fy=zoom, interpolation=method)
        planes.append(plane)
    return planes


def check_page(name, image, truth, free, part):
    found, truth, free = fs.analyze(image).objects, truth > 0, free > 0
    assert f_measure(found & ~free, truth & ~free) >= (98 if name == "reverse-box" else 85)
    assert not part.any() or np.mean((found == truth)[part > 0]) >= 0.85


def check_field(image, truth, *_):
    labels, count = fs.label(fs.analyze(image)), np.unique(truth).size - 1
    assert object_f(labels, truth) >= 90
    assert abs(int(labels.max()) - count) <= 0.05 * count


as_drawn_and_not = pytest.mark.parametrize(("zoom", "turned"), [(1, 0), (1.3, 1)], ids=["drawn", "turned"])


def test_no_scene_is_left_out():
    assert sorted(PAGES + FIELDS) == sorted(path.stem for path in (SCENES / "images").iterdir())


@as_drawn_and_not
@pytest.mark.parametrize("name", PAGES)
def test_a_page(name, zoom, turned):
    check_page(name, *scene(name, zoom, turned))


@as_drawn_and_not
@pytest.mark.parametrize("name", FIELDS)
def test_a_field(name, zoom, turned):
    check_field(*scene(name, zoom, turned))


@pytest.mark.parametrize("degrees", [120, 240])
@pytest.mark.parametrize("name", ["equal-tones", "photo-on-page", "reverse-box"])
def test_a_page_in_other_colours(name, degrees):
    """The hues turn, and the greys stay."""
    image, *truths = scene(name, 1, 0)
    tones = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2YCrCb)
    hue = (tones[..., 1] - 0.5 + 1j * (tones[..., 2] - 0.5)) * np.exp(1j * np.radians(degrees))
    tones[..., 1], tones[..., 2] = hue.real + 0.5, hue.imag + 0.5
    check_page(name, np.rint(255 * cv2.cvtColor(tones, cv2.COLOR_YCrCb2RGB).clip(0, 1)).astype("u1"), *truths)


@pytest.mark.parametrize("fill", [(60, 90, 160), (200, 80, 60), (110, 170, 90), (120, 120, 120)])
@pytest.mark.parametrize("size", [14, 30])
def test_the_header_bars_of_a_table_are_solid(fill, size):
    pitch = int(1.5 * size)
    words = np.zeros((40 * pitch, 44 * size), np.uint8)
    for row, column in np.ndindex(36, 4):
        place, text = ((3 + 10 * column) * size, (row + 3) * pitch - size // 2), ("Date", "Amount", "Item no")
        cv2.putText(
            words, text[(row + column) % 3], place, cv2.FONT_HERSHEY_DUPLEX, size / 30, 255, 1, cv2.LINE_AA
        )
    bars, cover = np.zeros(words.shape, bool), words[..., None] / 255
    for row in (4, 15, 27):
        bars[row * pitch : (row + 1) * pitch, 2 * size : -2 * size] = True
    image = np.where(bars[..., None], fill + cover * np.subtract(255, fill), 255 - 240 * cover)
    black = ~fs.segment(np.rint(image).astype(np.uint8))
    assert black[bars & (words < 30)].mean() > 0.95
    assert black[bars & (words > 200)].mean() < 0.1
    assert black[~bars & (words > 200)].mean() > 0.95


def test_filled_marks_in_a_deep_shadow_stay():
    marks = discs((700, 900), [(100 + 160 * row, 110) for row in range(4)], 45)
    ink = np.maximum(np.pad(print_on((700, 700), 60), ((0, 0), (200, 0))), marks)
    light = cv2.GaussianBlur(np.where(np.indices(ink.shape)[1] < 450, 0.3, 1), (0, 0), 20)
    assert (~fs.segment(grainy(light * (210 - 130 * ink), 2)))[marks].mean() > 0.9


def photographed(light):
    return grainy(cv2.GaussianBlur(20.0 + light, (0, 0), 0.6))


def test_object_f_matches_objects_that_share_over_half():
    truth = np.repeat([[0, 1, 2, 3]], 4, 1)
    assert object_f(truth * 7, truth) == object_f(0 * truth, 0 * truth) == 100
    assert object_f(np.minimum(truth, 2), truth) == 200 * 1 / (2 + 3)
    assert object_f(0 * truth, truth) == 0


@pytest.mark.parametrize("side", ["bright", "dark"])
@pytest.mark.parametrize(("width", "rows"), [(3, 1), (3, 12), (500, 1), (500, 2)])
def test_objects_of_3_and_of_500_pixels(width, rows, side):
    pitch = int(1.3 * width) + 12
    one = discs((pitch, pitch), [(pitch // 2,) * 2], width / 2)
    truth = np.pad(np.tile(one, (rows, rows)), 50)
    image = photographed(170 * truth)
    analysis = fs.analyze(image if side == "bright" else ~image)
    assert (analysis.foreground, fs.label(analysis).max()) == (side, rows**2)
    assert analysis.objects[truth].mean() > (0.95 if width > 3 else 0.5)


@pytest.mark.parametrize("gap", [6, 60])
def test_an_object_beside_one_that_is_100_times_brighter(gap):
    dim, bright = (discs((200, 240), [(100, column)], 12) for column in (80, 104 + gap))
    light = cv2.GaussianBlur(200 + 300.0 * dim + 30_000.0 * bright, (0, 0), 0.8)
    analysis = fs.analyze(np.random.default_rng(0).poisson(light).astype(np.uint16))
    assert object_f(fs.label(analysis), dim + 2 * bright) == 100


@pytest.mark.parametrize("side", ["bright", "dark"])
@pytest.mark.parametrize("brightness", [1, 0.25])
@pytest.mark.parametrize(
    "place",
    [np.s_[130:160, 120:150], np.s_[140:147, 70:210], np.s_[140:147], np.s_[140:144, 140:144]],
    ids=["block", "rod", "fibre", "speck"],
)
def test_an_object_that_is_unlike_the_rest_stays(place, brightness, side):
    light = 160.0 * discs(
        (290, 290), [(row, column) for row in (45, 240) for column in (40, 110, 180, 250)], 15
    )
    light[place] = 160 * brightness
    image = photographed(light)
    assert fs.analyze(image if side == "bright" else ~image).objects[place].mean() > 0.7


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(("radius", "width"), [(25, 3), (45, 5), (90, 9)])
def test_specks_stay_among_objects_that_are_far_wider(radius, width, rows):
    shape, places = (
        (8 * radius + 40,) * 2,
        7 * radius + 14 - np.argwhere(np.ones((rows, rows))) * (radius + 7),
    )
    large = discs(shape, radius * np.array([(2, 2), (2, 6), (6, 2)]), radius)
    specks = [discs(shape, [place], width / 2) for place in places]
    objects = fs.analyze(photographed(160.0 * (large | np.any(specks, 0)))).objects
    assert min(objects[one].mean() for one in specks) > 0.5


@pytest.mark.parametrize("side", ["bright", "dark"])
@pytest.mark.parametrize(("width", "margin"), [(200, 50), (500, 125), (500, 300)])
def test_a_lone_square_is_an_object_and_no_empty_dish(width, margin, side):
    truth = np.pad(np.ones((width, width), bool), margin)
    image = photographed(150.0 * truth)
    assert f_measure(fs.analyze(image if side == "bright" else ~image).objects, truth) > 97


def outline(shape):
    """The middle line of one object, about the origin."""
    along = np.linspace(-1, 1, 60)
    return {
        "rod": 30 * along + 0j,
        "worm": 52 * along + 14j * np.sin(5 * along),
        "ring": 20 * np.exp(1j * np.pi * along),
    }[shape]


@pytest.mark.parametrize("side", ["bright", "dark"])
@pytest.mark.parametrize(("shape", "width"), [("rod", 12), ("worm", 9), ("ring", 5)])
def test_rods_worms_and_rings_are_one_object_each(shape, width, side):
    drawn, rng = np.zeros((390, 390), np.uint8), np.random.default_rng(0)
    for number, (row, column) in enumerate(np.ndindex(3, 3), 1):
        line = outline(shape) * np.exp(7j * rng.random()) + 130 * complex(column + 0.5, row + 0.5)
        cv2.polylines(drawn, [np.rint([line.real, line.imag]).T.astype(np.int32)], False, number, width)
    image = photographed(150 * (drawn > 0))
    labels = fs.label(fs.analyze(image if side == "bright" else ~image))
    assert labels.max() == 9
    for number in range(1, 10):
        assert np.bincount(labels[drawn == number], minlength=2)[1:].max() > 0.85 * np.sum(drawn == number)
