"""Objects, their measurements, and the tables of `firstspike count`."""

import csv
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pictures import discs, field, grainy, load
from PIL import Image
from skimage import measure

import firstspike as fs


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_measurements_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    image = cv2.GaussianBlur(rng.random((150, 200)), (0, 0), 4)
    table = fs.measure(image > 0.51, image, split=False, min_area=1)
    names = {"area": "area", "y": "centroid-0", "x": "centroid-1", "perimeter": "perimeter_crofton"}
    names |= {
        "mean_intensity": "intensity_mean",
        "max_intensity": "intensity_max",
        "diameter": "equivalent_diameter_area",
    }
    wanted = {name.split("-")[0] for name in names.values()} | {"axis_major_length"}
    expected = measure.regionprops_table(measure.label(image > 0.51), image, wanted)
    for ours, theirs in names.items():
        np.testing.assert_allclose(table[ours], expected[theirs])
    np.testing.assert_allclose(table["major_axis"] ** 2, expected["axis_major_length"] ** 2 + 16 / 12)


def test_micrometres_with_pixels_that_are_not_square():
    y, x = np.mgrid[:60, :120]
    table = fs.measure(np.hypot((y - 30) * 0.5, (x - 60) * 0.25) < 10, pixel_size=(0.5, 0.25))
    sizes = [
        table[name][0]
        for name in ("area_um2", "perimeter_um", "major_axis_um", "minor_axis_um", "y_um", "circularity")
    ]
    assert sizes == pytest.approx([np.pi * 100, np.pi * 20, 20, 20, 15, 1], rel=0.03)
    assert not any(name.endswith("_um") for name in fs.measure(y < 5))


@pytest.mark.parametrize("radius", [6, 15, 60])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_touching_discs_part_at_any_size(radius, count):
    centres = 2 * radius + 1.87 * radius * np.array([(0, 0), (0.5, 0.87), (1, 0)])[:count]
    objects = discs((6 * radius, 6 * radius), centres, radius)
    assert fs.label(objects).max() == count
    assert fs.label(objects, split=False).max() == 1


@given(
    st.integers(4, 40),
    st.floats(1, 7),
    st.integers(0, 180),
    st.sampled_from(["ellipse", "rod", "ring", "spotted"]),
)
def test_single_objects_are_left_whole(width, stretch, angle, shape):
    canvas, long = np.zeros((620, 620), np.uint8), int(width * stretch)
    if shape == "rod":
        reach = np.rint(long * np.array([np.cos(angle), np.sin(angle)]) * 0.8).astype(int)
        cv2.line(canvas, (310 - reach).tolist(), (310 + reach).tolist(), 1, width)
    elif shape == "ring":
        cv2.circle(canvas, (310, 310), long + width, 1, width)
    else:
        cv2.ellipse(canvas, (310, 310), (long, width), angle, 0, 360, 1, -1)
        canvas[309:311, 309:311] = shape != "spotted" or width < 8
    assert fs.label(canvas > 0).max() == 1


@given(arrays.arrays(bool, arrays.array_shapes(min_dims=2, max_dims=3, max_side=12)), st.booleans())
def test_labels_cover_the_objects_exactly(objects, split):
    labels = fs.label(objects, split=split, min_area=1, pixel_size=(1,) * objects.ndim)
    assert np.array_equal(labels > 0, objects)
    assert fs.measure(labels, pixel_size=(1,) * objects.ndim)["label"].tolist() == list(
        range(1, labels.max() + 1)
    )


def test_three_spacings_make_a_volume():
    z, y, x = np.mgrid[:12, :40, :70]
    balls = np.logical_or.reduce(
        [np.sqrt(((z - 5.5) * 3) ** 2 + (y - 20) ** 2 + (x - at) ** 2) < 13 for at in (22, 45)]
    )
    volume, slices = fs.measure(balls, pixel_size=(3, 1, 1)), fs.measure(balls)
    assert volume["volume_um3"] == pytest.approx([4 / 3 * np.pi * 13**3] * 2, rel=0.06)
    assert volume["z_um"] == pytest.approx([16.5] * 2, abs=0.3)
    assert set(slices["plane"]) == set(np.flatnonzero(balls.any((1, 2))))


def test_a_mismatched_image_is_named():
    with pytest.raises(fs.InputError, match="shape"):
        fs.measure(np.ones((4, 5), bool), np.ones((5, 4)))


def test_an_empty_image_has_a_summary_and_no_row(command):
    Image.fromarray(field()).save("cells.png", dpi=(72, 72))
    Image.fromarray(grainy(np.full((99, 99), 20))).save("empty.png")
    Path("bad.png").write_text("x")
    assert command("count", "cells.png", "empty.png", "bad.png", "-o", "o.csv")[0] == 1
    table, summary = rows("o.csv"), rows("o.summary.csv")
    assert [(row["file"], round(float(row["y"])), round(float(row["x"]))) for row in table] == [
        ("cells.png", 30, 30),
        ("cells.png", 30, 90),
        ("cells.png", 90, 60),
    ]
    assert "area_um2" not in table[0]
    assert [(row["count"], row["blank"], bool(row["error"])) for row in summary] == [
        ("3", "False", False),
        ("0", "True", False),
        ("", "", True),
    ]
    assert float(summary[0]["area_fraction"]) == pytest.approx(3 * np.pi * 144 / 128**2, rel=0.1)


def test_a_z_stack_is_one_volume_with_every_channel(command):
    nuclei = np.stack(
        [
            field(radius=radius, seed=radius) if radius else grainy(np.full((128, 128), 20)) * np.uint16(16)
            for radius in (0, 8, 12, 8, 0)
        ]
    )
    notes = {
        "axes": "ZCYX",
        "Channel": {"Name": ["GFP", "DAPI"]},
        "PhysicalSizeX": 0.5,
        "PhysicalSizeY": 0.5,
        "PhysicalSizeZ": 2,
    }
    tifffile.imwrite("a.ome.tif", np.stack([np.full_like(nuclei, 700), nuclei], 1), metadata=notes)
    assert (
        command("count", "a.ome.tif", "-o", "o.csv", "--channel", "DAPI", "--labels", "l", "--overlay", "l")[
            0
        ]
        == 0
    )
    table = rows("o.csv")
    assert [(float(row["mean_intensity_1"]), round(float(row["z_um"]))) for row in table] == [(700, 4)] * 3
    assert float(table[0]["volume_um3"]) == int(table[0]["area"]) / 2
    assert np.bincount(tifffile.imread("l/a.ome.labels.ome.tif").ravel())[1:].tolist() == [
        int(row["area"]) for row in table
    ]
    assert tifffile.imread("l/a.ome.overlay.tif").shape == (5, 128, 128, 3)


def test_three_pixel_sizes_make_plain_pages_a_volume(command):
    tifffile.imwrite("a.tif", np.stack([field()] * 5), photometric="minisblack", metadata=None)
    command("count", "a.tif", "-o", "pages.csv", "--pixel-size", "0.5 um")
    command("count", "a.tif", "-o", "volume.csv", "--pixel-size", "2x0.5x0.5")
    assert (len(rows("pages.csv")), len(rows("volume.csv"))) == (15, 3)
    assert float(rows("pages.csv")[0]["area_um2"]) == int(rows("pages.csv")[0]["area"]) / 4


def test_crop_leaves_out_a_data_bar_and_keeps_positions(command):
    image = np.pad(field(), ((30, 0), (0, 0)), constant_values=4000)
    image[8:20, 10:100:9] = 0
    Image.fromarray(image).save("a.png")
    command("count", "a.png", "-o", "o.csv", "--crop", "top=30", "--labels", "l", "--overlay", "o")
    assert [round(float(row["y"])) for row in rows("o.csv")] == [60, 60, 120]
    assert tifffile.imread("l/a.labels.ome.tif")[120, 60] == 3
    assert np.ptp(load("o/a.overlay.png"), axis=2).any()


def test_file_names_stay_text_in_a_spreadsheet(command, here):
    names = ["=1+1.png", "@a.png", "+b.png", 'x",=2.png', "007", "Größe.png"]
    for name in names:
        Image.fromarray(field()).save(here / name, "PNG")
    assert command("count", ".", "-o", "o.csv")[0] == 0
    written = [row["file"] for row in rows("o.summary.csv")]
    assert sorted(Path(name).name for name in written) == sorted(names)
    assert not any(name[0] in "=+-@0" for name in written)


def test_a_rerun_counts_only_new_files_and_keeps_an_edited_table(command):
    Image.fromarray(field()).save("a.png")
    command("count", ".", "-o", "o.csv", "--labels", "l")
    Image.fromarray(field()).save("b.png")
    assert "(1 up to date)" in command("count", ".", "-o", "o.csv", "--labels", "l")[1]
    assert len(rows("o.csv")) == 6
    Path("o.csv").write_text("my notes")
    status, _, complaint = command("count", ".", "-o", "o.csv")
    assert (status, "--overwrite" in complaint, Path("o.csv").read_text()) == (2, True, "my notes")


@pytest.mark.parametrize(
    "words", [["--pixel-size", "1,5"], ["--pixel-size", "0"], ["--crop", "1,2,3,4"], ["--labels", "l.tif"]]
)
def test_ambiguous_options_are_refused(command, words):
    Image.fromarray(field()).save("a.png")
    assert command("count", "a.png", "-o", "o.csv", *words)[0] == 2


def test_a_file_that_goes_bad_loses_its_old_rows(command):
    Image.fromarray(field()).save("a.png")
    command("count", "a.png", "-o", "o.csv")
    Path("a.png").write_text("x")
    assert command("count", "a.png", "-o", "o.csv")[0] == 1
    assert (rows("o.csv"), rows("o.summary.csv")[0]["error"][:6]) == ([], "failed")


def test_an_inverting_lookup_table_changes_no_measurement(command):
    for name, shown in ("a.tif", "minisblack"), ("b.tif", "miniswhite"):
        tifffile.imwrite(name, field(), imagej=True, photometric=shown)
    command("count", ".", "-o", "o.csv")
    means = [float(row["mean_intensity"]) for row in rows("o.csv")]
    assert means[3:] == pytest.approx(means[:3], rel=0.01)


def test_a_small_clear_object_among_large_ones_is_counted():
    objects = discs((200, 200), [(50, 50), (140, 130)], 35) | discs((200, 200), [(40, 160)], 6)
    assert fs.measure(fs.analyze(grainy(20 + 150.0 * objects)))["area"].size == 3


def test_overlays_beside_their_images_are_not_counted(command):
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", field())
    command("count", "in", "-o", "first.csv", "--overlay", "in", "--labels", "in")
    assert "Left out 2 files" in command("count", "in", "-o", "second.csv")[1]
    assert rows("second.csv") == rows("first.csv")


def test_channels_saved_without_their_axes_are_not_misread(command):
    tifffile.imwrite("one.tif", field())
    tifffile.imwrite("four.tif", np.stack([field() * 0] * 3 + [field()]), photometric="rgb", planarconfig=2)
    tifffile.imwrite("two.tif", np.dstack([field()] * 2))
    assert "such as ZYX" in command("count", "four.tif", "-o", "a.csv")[2]
    assert "2 pixels wide" in command("count", "two.tif", "-o", "a.csv", "--channel", "1")[2]
    for name in "one", "four":
        command("count", f"{name}.tif", "-o", f"{name}.csv", "--channel", "4")
    assert [row["area"] for row in rows("four.csv")] == [row["area"] for row in rows("one.csv")] != []


@pytest.mark.parametrize("words", [["-o", "~/a.csv"], ["--output=~/a.csv"]])
def test_a_tilde_that_the_shell_left_is_home(command, here, monkeypatch, words):
    monkeypatch.setattr(Path, "home", lambda: here / "home")
    tifffile.imwrite("a.tif", field())
    command("count", "a.tif", *words)
    assert (Path("home/a.csv").exists(), Path("~").exists()) == (True, False)
