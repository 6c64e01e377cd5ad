"""Particle measures, and which objects are counted."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pictures import discs, field
from PIL import Image
from skimage.measure import regionprops
from test_counting import rows

import firstspike as fs
from firstspike.engine.protocol import Decision
from firstspike.objects.counting import of_field


@given(arrays(np.int32, (9, 11), elements=st.integers(0, 3)), st.sampled_from([(1.0, 1.0), (0.5, 2.0)]))
def test_hulls_agree_with_scikit_image(labels, spacing):
    table = fs.measure(labels, pixel_size=spacing)
    assert table["solidity"] == pytest.approx([one.solidity for one in regionprops(labels)])
    for name, scale in ("feret_max", (1, 1)), ("feret_max_um", spacing):
        expected = [one.feret_diameter_max for one in regionprops(labels, spacing=scale)]
        assert table[name] == pytest.approx(expected)


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 130])
def test_the_smallest_feret_diameter_is_the_width_of_a_rod(degrees):
    y, x = np.indices((120, 120)) - 59.5
    along, across = (
        np.cos(np.radians(turn)) * x + np.sin(np.radians(turn)) * y for turn in (degrees, degrees + 90)
    )
    table = fs.measure((abs(along) < 50) & (abs(across) < 10), pixel_size=0.5)
    assert table["feret_min"] == pytest.approx([20], abs=1)
    assert table["feret_min_um"] == pytest.approx(table["feret_min"] / 2)


def with_debris():
    """Four nuclei, and two clear specks of a hundredth of their area."""
    nuclei = discs((260, 260), [(60, 60), (60, 190), (190, 60), (190, 190)], 36)
    return nuclei | discs((260, 260), [(125, 125), (20, 125)], 3.6)


def analysis_of(objects, size=None):
    return fs.Analysis(fs.Adaptive(), "bright", False, size=size, mask=objects)


def test_debris_stays_in_the_mask_and_is_counted_only_on_request():
    objects = with_debris()
    assert fs.label(analysis_of(objects)).max() == 4
    assert fs.label(analysis_of(objects), min_area=1).max() == 6
    assert fs.label(analysis_of(objects, size=7)).max() == 6
    assert fs.label(objects).max() == 6


def test_one_great_clump_does_not_make_debris_of_the_usual_objects():
    objects = discs((300, 300), [(150, 150)], 110) | discs((300, 300), [(20, 20), (20, 280)], 8)
    assert fs.label(analysis_of(objects, size=16)).max() == 3


def test_debris_among_worms_is_judged_by_their_area_and_not_by_their_width():
    objects = discs((200, 200), [(185, 30), (185, 90)], 2)
    for top in range(10, 170, 30):
        objects[top : top + 8, 20:180] = True
    assert (fs.label(objects).max(), fs.label(analysis_of(objects, size=16)).max()) == (8, 6)


def test_the_summary_says_how_many_were_left_out(command):
    Image.fromarray(with_debris()).save("a.png")
    assert "Not counted: 2 more" in command("count", "a.png", "-o", "t.csv")[1]
    (summary,) = rows("t.summary.csv")
    assert (summary["count"], summary["left_out"]) == ("4", "2")
    assert float(summary["area_fraction"]) == pytest.approx(with_debris().mean())


@pytest.mark.parametrize(
    ("words", "options", "areas"),
    [
        (["--max-area", 150], {"max_area": 150}, [100, 144]),
        (["--exclude-edge"], {"exclude_edge": True}, [144, 400]),
    ],
)
def test_limits_leave_objects_out_of_the_table_and_the_labels(command, words, options, areas):
    objects = np.zeros((90, 90), bool)
    objects[:10, 5:15] = objects[20:32, 40:52] = objects[50:70, 20:40] = True
    Image.fromarray(objects).save("a.png")
    command("count", "a.png", "-o", "t.csv", "--labels", "l", *words)
    assert [int(row["area"]) for row in rows("t.csv")] == areas
    assert np.bincount(tifffile.imread("l/a.labels.ome.tif").ravel())[1:].tolist() == areas
    for result in objects, fs.label(objects):
        assert fs.measure(result, **options)["area"].tolist() == areas


def test_the_summary_has_the_size_distribution_and_the_density(command):
    objects = np.zeros((100, 200), bool)
    for left, side in zip(range(5, 150, 30), (10, 10, 10, 12, 30), strict=True):
        objects[10 : 10 + side, left : left + side] = True
    Image.fromarray(objects).save("a.png")
    Image.fromarray(np.zeros((9, 9), np.uint8)).save("empty.png")
    command("count", ".", "-o", "t.csv", "--pixel-size", 0.5)
    full, empty = rows("t.summary.csv")
    sides = {"d10": 10, "d50": 10, "d90": 22.8, "d10_by_volume": 12, "d50_by_volume": 30, "d50_um": 5}
    assert {name: float(full[name]) * np.sqrt(np.pi / 4) for name in sides} == pytest.approx(sides)
    assert [float(full[name]) for name in ("count_per_megapixel", "count_per_mm2")] == [250, 1000]
    assert (empty["d50"], float(empty["count_per_mm2"])) == ("", 0)


def test_the_area_fraction_is_of_the_field(command):
    image = field().astype(np.float32)
    tifffile.imwrite("a.tif", image)
    tifffile.imwrite("b.tif", np.pad(image, ((0, 0), (0, 128)), constant_values=np.nan))
    command("count", ".", "-o", "t.csv")
    whole, padded = (float(row["area_fraction"]) for row in rows("t.summary.csv"))
    assert padded == pytest.approx(whole, rel=0.1)
    left_half = Decision(None, "bright", False, field=np.array([[1, 1, 0, 0]] * 2))
    assert of_field(np.array([[800], [100]]), left_half, (20, 40)).tolist() == [[400], [100]]
