"""Counting within regions, and under one calibration."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import discs, field, grainy
from PIL import Image
from test_counting import rows

import firstspike as fs
from firstspike.batch import alike
from firstspike.batch.ground_truth import regions_in
from firstspike.objects.counting import label_image

SHAPE = 150, 240
NUCLEI = {7: (45, 45), 3: (45, 180), 900: (105, 115)}
LABELS = sum(label * discs(SHAPE, [centre], 32) for label, centre in NUCLEI.items()).astype(np.uint16)
SPOTS = discs(SHAPE, [(35, 35), (55, 55), (45, 180), (125, 25), (125, 215)], 4)  # the last two are outside
IMAGE = grainy(30 + 150.0 * SPOTS)


def counts(table="t.parents.csv"):
    return [(int(row["parent"]), int(row["count"])) for row in rows(table)]


def test_each_object_gets_the_label_that_holds_most_of_it():
    regions = np.zeros((20, 30), np.int64)
    regions[:, 4:10], regions[:, 10:20] = -5, 1 << 40
    objects = np.zeros((20, 30), bool)
    objects[2:5, 6:11] = objects[8:11, 9:14] = objects[14:17, 18:25] = objects[2:5, 24:28] = True
    for result in objects, fs.label(objects):
        table = fs.measure(result, within=regions)
        assert table["parent"].tolist() == [-5, 1 << 40, 1 << 40]
        assert (table["area"].tolist(), table["touches_edge"].tolist()) == ([15, 15, 6], [False, False, True])
        assert fs.measure(result, within=regions, exclude_edge=True)["area"].tolist() == [15, 15]


def test_one_plane_of_regions_serves_a_series_and_a_volume():
    stack = np.stack([SPOTS] * 3)
    assert fs.measure(stack, within=LABELS)["parent"].tolist() == [7, 3, 7] * 3
    assert fs.measure(stack, within=LABELS > 0, pixel_size=(1, 1, 1))["parent"].tolist() == [1, 2, 1]
    with pytest.raises(fs.InputError, match="within has shape"):
        fs.measure(SPOTS, within=LABELS.T)


def test_a_table_per_parent_with_zeros_and_area_fractions(command):
    Image.fromarray(IMAGE).save("a.png")
    tifffile.imwrite("n.tif", LABELS)
    words = "count", ".", "-o", "t.csv", "--within", "n.tif", "--pixel-size", 2, "--crop", "left=5"
    assert command(*words, "--overlay", "o")[0] == 0
    assert counts() == [(3, 1), (7, 2), (900, 0)]
    assert [(row["parent"], round(float(row["x"]))) for row in rows("t.csv")] == [
        ("7", 35),
        ("3", 180),
        ("7", 55),
    ]
    areas = [int(row["area"]) for row in rows("t.csv")]
    first, (summary,) = rows("t.parents.csv")[0], rows("t.summary.csv")
    assert float(first["area_fraction"]) == pytest.approx(areas[1] / np.sum(LABELS == 3))
    assert float(first["area_um2"]) == 4 * np.sum(LABELS == 3)
    assert float(summary["area_fraction"]) == pytest.approx(sum(areas) / np.sum(LABELS > 0))

    assert "(1 up to date)" in command(*words, "--overlay", "o")[1]
    assert counts() == [(3, 1), (7, 2), (900, 0)]
    tifffile.imwrite("n.tif", LABELS * (LABELS != 7))
    command(*words)
    assert counts() == [(3, 1), (900, 0)]


def test_what_lies_outside_changes_nothing(command):
    Image.fromarray(IMAGE).save("a.png")
    Image.fromarray(np.where(LABELS, IMAGE, np.uint8(255))).save("b.png")
    Image.fromarray(LABELS > 0).save("n.png")
    command("count", ".", "-o", "t.csv", "--within", "n.png")
    table = [row | {"file": ""} for row in rows("t.csv")]
    assert (len(table), table[:3]) == (6, table[3:])


def test_another_channel_or_image_is_segmented_for_its_regions(command):
    nuclei = grainy(20 + 150.0 * (LABELS > 0), seed=1)
    notes = {"axes": "CYX", "Channel": {"Name": ["DAPI", "foci"]}}
    tifffile.imwrite("a.ome.tif", np.stack([nuclei, IMAGE]), metadata=notes)
    tifffile.imwrite("nuclei.tif", nuclei)
    for regions in ["DAPI"], ["nuclei.tif"], ["1", "--alike"]:
        assert command("count", "a.ome.tif", "-o", "t.csv", "--channel", "foci", "--within", *regions)[0] == 0
        assert counts() == [(1, 2), (2, 1), (3, 0)]
    complaint = command("count", "a.ome.tif", "-o", "t.csv", "--channel", "foci", "--within", "GFP")[2]
    assert "Pick one with --within: 1 (DAPI)" in complaint


@pytest.mark.parametrize("folder", ["in", "in/regions", "regions"])
def test_a_folder_of_regions_is_matched_by_name(command, folder):
    for place in "in", folder:
        Path(place).mkdir(exist_ok=True)
    for name in "a.ome.tif", "b.tif", "c.tif":
        tifffile.imwrite(f"in/{name}", IMAGE)
    tifffile.imwrite(f"{folder}/a.ome.labels.ome.tif", LABELS)
    Image.fromarray(LABELS == 7).save(f"{folder}/b_mask.png")
    status, _, complaint = command("count", "in", "-o", "t.csv", "--within", folder)
    assert (status, "c.tif: it has no regions" in complaint) == (1, True)
    assert [row["count"] for row in rows("t.summary.csv")] == ["3", "2", ""]


def test_the_planes_of_regions_follow_those_of_the_image(command):
    tifffile.imwrite("a.tif", np.stack([IMAGE] * 2), imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite("n.tif", np.stack([LABELS * (LABELS == 7), LABELS * (LABELS == 3)]))
    command("count", "a.tif", "-o", "t.csv", "--within", "n.tif")
    assert counts() == [(7, 2), (3, 1)]


@pytest.mark.parametrize(
    ("regions", "cause"),
    [
        (LABELS[::2, ::2], "120 x 75 pixels"),
        (np.stack([LABELS] * 2), "has 2 planes"),
        (None, "has no channels"),
    ],
)
def test_regions_that_do_not_fit_are_named(command, regions, cause):
    Image.fromarray(IMAGE).save("a.png")
    if regions is not None:
        tifffile.imwrite("n", regions)
    status, _, complaint = command("count", "a.png", "-o", "t.csv", "--within", "n")
    assert (status, cause in complaint) == (1, True), complaint
    assert command("count", "a.png", "-o", "t.csv", "--within", "missing.tif")[0] == 2


def test_masks_labels_and_images_are_told_apart(here):
    Image.fromarray((LABELS > 0) * np.uint8(255)).save("m.jpg")
    with Image.open("m.jpg") as image:
        assert np.array_equal(regions_in(np.asarray(image)), LABELS > 0)
    for labels in LABELS, LABELS + 1, LABELS.astype(np.float32):
        assert np.array_equal(regions_in(labels), labels)
    assert (
        regions_in(IMAGE) is regions_in(field()) is regions_in(grainy(250.0 * (LABELS > 0), 9) // 2) is None
    )


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("step", [1, 3])
def test_a_large_image_gives_the_same_tables_by_blocks(command, step):
    pytest.importorskip("zarr").create_array("a.zarr", data=np.tile(IMAGE, (3, 2)), chunks=(99, 99))
    tifffile.imwrite("n.tif", np.tile(LABELS > 0, (3, 2))[::step, ::step])
    words = "count", "a.zarr", "--within", "n.tif", "--exclude-edge", "--crop", "top=2"
    assert command(*words, "-o", "blocks.csv", "--report", "r.html")[0] == 0
    assert command(*words, "-o", "whole.csv", "--overlay", "o")[0] == 0
    for ending in ".csv", ".summary.csv", ".parents.csv":
        assert rows(f"blocks{ending}") == rows(f"whole{ending}")
    assert sorted(count for _, count in counts("blocks.parents.csv")) == [0] * 6 + [1] * 6 + [2] * 6


def test_alike_is_the_calibration_of_all_planes_together(command, monkeypatch):
    crowded = [(y, x) for y in range(14, 128, 25) for x in range(14, 128, 25)]
    wells = np.stack([field(seed=1), field(seed=2) // 2 + 160, field(crowded), field([(-99, -99)])])
    tifffile.imwrite("a.tif", wells[:2], imagej=True, metadata={"axes": "TYX"})
    for name, well in zip("bc", wells[2:], strict=True):
        tifffile.imwrite(f"{name}.tif", well)
    model = fs.calibrate(wells, fs.Adaptive(kinds=("page", "objects")))
    command("count", ".", "-o", "t.csv", "--alike")
    expected = np.concatenate([fs.measure(fs.analyze(well, model))["area"] for well in wells])
    assert [int(row["area"]) for row in rows("t.csv")] == expected.tolist()
    assert [(row["count"], row["foreground"]) for row in rows("t.summary.csv")] == [
        (count, "bright") for count in ("3", "3", "25", "0")
    ]
    monkeypatch.setattr(alike, "_calibrated", None)  # a rerun reads no image
    assert "(3 up to date)" in command("count", ".", "-o", "t.csv", "--alike")[1]


def test_alike_takes_images_of_any_size_and_passes_over_bad_ones(command):
    tifffile.imwrite("a.tif", field())
    tifffile.imwrite("b.tif", field(shape=(60, 190)))
    Image.fromarray(field()).save("c.png")
    Path("c.png").write_bytes(Path("c.png").read_bytes()[:999])
    Path("d.png").write_text("x")
    assert command("count", ".", "-o", "t.csv", "--alike")[0] == 1
    assert [row["count"] for row in rows("t.summary.csv")] == ["3", "2", "", ""]


def test_a_mask_that_is_white_all_around_raises_a_doubt(command):
    Image.fromarray(IMAGE).save("a.png")
    Image.fromarray(LABELS == 0).save("n.png")
    assert "may be inverted" in command("count", "a.png", "-o", "t.csv", "--within", "n.png")[1]
    assert counts() == [(1, 2)]


def test_doubts_about_the_regions_are_reported(command, monkeypatch):
    def doubtful(*arguments):
        labels, found = label_image(*arguments)
        return labels, found._replace(decision=replace(found.decision, doubts=("they are faint",)))

    monkeypatch.setattr("firstspike.batch.within.label_image", doubtful)
    tifffile.imwrite("a.tif", field())
    assert (
        "in its regions, they are faint" in command("count", "a.tif", "-o", "t.csv", "--within", "a.tif")[1]
    )


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("copies", [1, 8])
def test_alike_takes_a_large_plate_with_an_empty_first_well_and_colour(command, copies):
    grey = (field() // 16).astype(np.uint8)
    Image.fromarray(grainy(np.full((128, 128), 20))).save("a.png")
    for number in range(copies):
        Image.fromarray(grey).save(f"b{number}.png")
        Image.fromarray(np.dstack([grey[:60]] * 3)).save(f"c{number}.png")
    assert command("count", ".", "-o", "t.csv", "--alike")[0] == 0
    assert [int(row["count"]) for row in rows("t.summary.csv")] == [0] + [3] * copies + [2] * copies
    assert len({row["size"] for row in rows("t.summary.csv")[1:]}) == 1
