"""What the command writes for one file."""

import json

import numpy as np
import pytest
import tifffile
from pictures import CASES, field, load, page, planes
from PIL import Image

import firstspike as fs

GREY = page()[0]


def test_png_is_one_bit_with_resolution_and_settings(command):
    command("segment", CASES / "files" / "plain-300dpi.png", "-o", "out.png", "--sensitivity", "0.25")
    with Image.open("out.png") as image:
        assert (image.mode, image.info["dpi"]) == ("1", pytest.approx((300, 300), abs=0.1))
        assert image.info["Software"] == f"firstspike {fs.__version__}"
        assert json.loads(image.info["Description"])["sensitivity"] == 0.25


def test_tiff_is_group_4_with_resolution_and_settings(command):
    command("segment", CASES / "files" / "fax-204x98dpi.tif", "-o", "out.tif")
    with Image.open("out.tif") as image:
        assert (image.mode, image.info["compression"], image.info["dpi"]) == ("1", "group4", (204, 98))
        assert json.loads(image.tag_v2[270])["firstspike"] == fs.__version__
        assert np.array_equal(image, fs.segment(load(CASES / "files" / "fax-204x98dpi.tif")))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_no_resolution_is_invented(command, name):
    Image.fromarray(GREY).save(name, exif=Image.Exif())
    command("segment", name, "-o", "out.png")
    with Image.open("out.png") as image:
        assert "dpi" not in image.info


@pytest.mark.parametrize(
    ("words", "model"),
    [
        (
            ["--foreground", "bright", "--sensitivity", "-0.5"],
            fs.Adaptive(foreground="bright", sensitivity=-0.5),
        ),
        (["--model", "paper"], fs.Paper()),
        (["--model", "paper", "--t-threshold", "otsu"], fs.Paper(t_threshold="otsu")),
        (["--model", "paper", "--t-threshold", "6.5"], fs.Paper(t_threshold=6.5)),
    ],
)
def test_the_command_gives_the_mask_of_the_function(command, words, model):
    Image.fromarray(GREY).save("a.png")
    command("segment", "a.png", "-o", "out.png", *words)
    assert np.array_equal(load("out.png"), fs.segment(GREY, model))


@pytest.mark.parametrize("image", [GREY, ~GREY])
def test_ink_has_the_colour_that_was_asked_for(command, image):
    Image.fromarray(image).save("a.png")
    for ink, paper in ("black", fs.segment(GREY)), ("white", ~fs.segment(GREY)):
        command("segment", "a.png", "-o", "out.png", "--ink", ink)
        assert np.array_equal(load("out.png"), paper)


def test_imagej_in_gives_imagej_out(command):
    stack = np.stack([[[field(seed=z), field(radius=5)] for z in range(3)]] * 2)
    notes = {"axes": "TZCYX", "unit": "um", "spacing": 1.5, "finterval": 30}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(2, 2), metadata=notes)
    status, _, complaint = command("segment", "a.tif", "-o", "out.tif")
    assert (status, "1 (channel 1), 2 (channel 2)" in complaint) == (1, True)
    assert command("segment", "a.tif", "-o", "out.tif", "--channel", "1")[0] == 0
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.series[0].dtype, file.pages.first.resolution) == (
            "TZYX",
            np.uint8,
            (2, 2),
        )
        assert [file.imagej_metadata[key] for key in ("unit", "spacing", "finterval")] == ["um", 1.5, 30]
        assert np.array_equal(file.asarray()[1], fs.analyze(stack[1, :, 0]).mask * 255)


def test_ome_in_gives_ome_out_with_every_series(command):
    with tifffile.TiffWriter("a.ome.tif") as file:
        file.write(
            np.stack([field()] * 2),
            metadata={"axes": "ZYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 1},
        )
        file.write(np.dstack([GREY] * 3), photometric="rgb")
    assert command("segment", "a.ome.tif", "-o", "out")[0] == 0
    with tifffile.TiffFile("out/a.ome.tif") as file:
        assert [(series.axes, series.dtype) for series in file.series] == [
            ("ZYX", np.uint8),
            ("YX", np.uint8),
        ]
        assert 'PhysicalSizeZ="1.0"' in file.ome_metadata
        assert np.array_equal(file.series[1].asarray(), fs.segment(GREY) * 255)


def test_an_ome_data_set_in_two_files_is_done_once(command, here):
    part = '<TiffData FirstT="{0}" IFD="0" PlaneCount="1"><UUID FileName="t{0}.ome.tif">urn:uuid:{0}</UUID>'
    parts = "".join(part.format(t) + "</TiffData>" for t in (0, 1))
    (here / "in").mkdir()
    for t in 0, 1:
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" '
            'Type="uint16" SizeX="128" SizeY="128" SizeZ="1" SizeC="1" SizeT="2">'
            f'<Channel ID="Channel:0:0" SamplesPerPixel="1"/>{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(f"in/t{t}.ome.tif", field(radius=8 + 6 * t), description=xml, metadata=None)
    assert command("segment", "in", "-o", "out")[0] == 0
    assert [path.name for path in here.glob("out/*.tif")] == ["t0.ome.tif"]
    small, large = planes("out/t0.ome.tif")
    assert large.sum() > 2 * small.sum() > 0


def test_pages_are_never_dropped_to_fit_a_png(command, here):
    status, _, complaint = command("segment", CASES / "three-pages.tif", "-o", "out.png")
    assert (status, "a PNG holds one" in complaint, list(here.iterdir())) == (1, True, [])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.png -o out.jpg", "must end in .png"),
        ("a.png a.png -o out.png", "need a folder"),
        ("a.png -o a.png/x", "is a file"),
        (". -o .", "input folder"),
        ("a.png -o out --model otsu", "unknown model"),
        ("a.png -o out --sensitivity 3", "from -1 to 1"),
        ("a.png -o out --model paper --foreground dark", "has no foreground"),
        ("a.png -o out --t-threshold 7", "needs --model paper"),
        ("a.png -o out --report a.png", "must end in .html"),
    ],
)
def test_bad_usage_has_status_2(command, words, cause):
    Image.fromarray(GREY).save("a.png")
    status, _, complaint = command("segment", *words.split())
    assert (status, cause in complaint) == (2, True), complaint


def test_the_demo_beats_otsu_by_far(command):
    status, said, _ = command("demo")
    otsu, ours = (float(part.split()[-1]) for part in said.splitlines()[-1].split(","))
    assert (status, ours > 88, otsu < 60) == (0, True, True)
    assert load("firstspike-demo.png").shape[1] > 1500
    assert command("demo")[0] == 0
