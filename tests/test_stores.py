"""Zarr, OME-Zarr and tiled BigTIFF through the command, block by block."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import COMMAND, field, hear_ctrl_c, load, mosaic, names_here, page

import firstspike as fs

zarr = pytest.importorskip("zarr")
pytestmark = pytest.mark.usefixtures("small_blocks")
AXES = [
    {"name": "t", "type": "time", "unit": "second"},
    {"name": "c", "type": "channel"},
    *({"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"),
]


def save(name, image, chunks=200, **options):
    zarr.create_array(
        name, data=image, chunks=np.minimum(image.shape, chunks).tolist(), overwrite=True, **options
    )


def save_ome(name, image, zarr_format=3):
    """Three levels, of which the last also halves Z."""
    group, steps = zarr.create_group(name, zarr_format=zarr_format), [(1, 1, 1), (1, 2, 2), (2, 4, 4)]
    datasets = []
    for level, (z, y, x) in enumerate(steps):
        group.create_array(f"s{level}", data=image[:, :, ::z, ::y, ::x], chunks=(1, 1, 3, 300, 300))
        scale = {"type": "scale", "scale": [5.0, 1.0, 2000.0 * z, 500.0 * y, 250.0 * x]}
        shift = {"type": "translation", "translation": [0.0, 0.0, 0.0, 7.0, 9.0]}
        datasets.append({"path": f"s{level}", "coordinateTransformations": [scale, shift]})
    version = {"version": {2: "0.4", 3: "0.5"}[zarr_format]}
    notes = {
        "multiscales": [{"axes": AXES, "datasets": datasets} | version],
        "omero": {"channels": [{"label": "GFP"}, {"label": "DAPI"}]},
    }
    group.attrs.update(notes if zarr_format == 2 else {"ome": notes | version})
    return datasets


def series():
    volume = np.stack([np.tile(field(seed=seed), (4, 5))[:-1, :-3] for seed in range(4)])
    return np.stack([np.stack([volume * 0, volume + time]) for time in (0, 500)])


@pytest.mark.parametrize("model", ["adaptive", "document", "paper"])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_plain_array_gives_a_plain_array(command, model, zarr_format):
    save("a.zarr", mosaic(), zarr_format=zarr_format)
    assert command("segment", "a.zarr", "-o", "m.zarr", "--model", model)[0] == 0
    mask = zarr.open_array("m.zarr")
    assert (mask.dtype, mask.metadata.zarr_format, model[:5] in mask.attrs["firstspike"]) == (
        bool,
        zarr_format,
        True,
    )
    assert np.array_equal(mask[:], fs.segment(mosaic(), model))
    assert names_here() == [".firstspike.db", "a.zarr", "m.zarr"]


@pytest.mark.parametrize(
    "image",
    [
        lambda: np.stack([[page(seed=seed)[0], ~page()[0]] for seed in range(5)]),
        lambda: np.dstack([mosaic(), mosaic() // 2, mosaic()]),
        lambda: np.where(mosaic() > 250, np.nan, mosaic()),
    ],
)
@pytest.mark.parametrize("output", ["m.zarr", "m.tif"])
def test_planes_colour_and_floats(command, image, output):
    save("a.zarr", image(), 150)
    assert command("segment", "a.zarr", "-o", output, "--report", "r.html")[0] == 0
    mask, expected = (
        zarr.open_array(output)[:] if output == "m.zarr" else tifffile.imread(output),
        fs.segment(image()),
    )
    assert np.array_equal(mask.reshape(expected.shape), expected)
    assert Path("r.html").read_text().count("data:image/webp") == 2 * expected[..., 0, 0].size


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_keeps_axes_scale_and_pyramid(command, zarr_format):
    reader, io = pytest.importorskip("ome_zarr.reader"), pytest.importorskip("ome_zarr.io")
    datasets = save_ome("in/a.ome.zarr", series(), zarr_format)
    assert "1 (GFP), 2 (DAPI)" in command("segment", "in", "-o", "out")[2]
    assert command("segment", "in", "-o", "out", "--channel", "dapi")[0] == 0
    (node,) = reader.Reader(io.parse_url("out/a.ome.zarr"))()
    expected = np.stack([fs.analyze(volume).mask for volume in series()[:, 1]])[:, None] * 255
    assert node.metadata["axes"] == AXES
    assert node.metadata["coordinateTransformations"] == [
        one["coordinateTransformations"] for one in datasets
    ]
    for level, (z, y) in zip(node.data, [(1, 1), (1, 2), (2, 4)], strict=True):
        assert np.array_equal(level, expected[:, :, ::z, ::y, ::y])
    models = pytest.importorskip("ome_zarr_models")
    assert type(models.open_ome_zarr(zarr.open_group("out/a.ome.zarr"))).__name__ == "Image"


def test_what_another_writer_saves_is_read(command):
    pytest.importorskip("ome_zarr.writer").write_image(
        mosaic(), zarr.create_group("slide.zarr").create_group("0"), axes="yx"
    )
    assert command("segment", "slide.zarr", "-o", "m.png")[0] == 0
    assert np.array_equal(load("m.png"), fs.segment(mosaic()))


def test_ome_tiff_and_ome_zarr_turn_into_each_other(command):
    notes = {"axes": "TZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    wide = np.tile(series()[:, 1], (1, 1, 1, 2))
    tifffile.imwrite("a.ome.tif", wide, metadata=notes, photometric="minisblack")
    assert (
        command("segment", "a.ome.tif", "-o", "m.zarr")[0]
        == command("segment", "m.zarr", "-o", "m.tif")[0]
        == 0
    )
    levels = zarr.open_group("m.zarr").attrs["ome"]["multiscales"][0]["datasets"]
    assert [level["coordinateTransformations"][0]["scale"] for level in levels] == [
        [1, 2, 0.5, 0.25],
        [1, 2, 1, 0.5],
    ]
    with tifffile.TiffFile("m.tif") as file:
        assert (file.series[0].axes, 'PhysicalSizeX="0.25"' in file.ome_metadata) == ("TZYX", True)
        assert np.array_equal(file.asarray() > 0, [fs.analyze(volume).mask for volume in wide])


@pytest.mark.parametrize(
    "options",
    [
        {"tile": (96, 160), "compression": "lzw", "predictor": True},
        {"tile": (256, 256), "compression": "jpeg", "photometric": "rgb"},
        {"tile": (64, 64), "photometric": "rgb", "planarconfig": "separate"},
        {"tile": (64, 64), "photometric": "miniswhite", "byteorder": ">"},
        {"tile": (128, 128), "ome": True, "compression": "zstd"},
        {"byteorder": ">"},
    ],
    ids=str,
)
def test_bigtiff_is_never_read_whole(command, options):
    image = mosaic() if options.get("compression") == "jpeg" else mosaic() * np.uint16(257)
    if options.get("photometric") == "rgb":
        image = np.stack([image, image // 2, image], 0 if "planarconfig" in options else -1)
    tifffile.imwrite("a.tif", image, bigtiff=True, resolution=(600, 300), resolutionunit="inch", **options)
    stored = tifffile.imread("a.tif")
    stored = np.moveaxis(stored, 0, -1) if "planarconfig" in options else stored
    assert command("segment", "a.tif", "-o", "m.tif", "--max-pixels", 100_000)[0] == 0
    with tifffile.TiffFile("m.tif") as file:
        first = file.pages.first
        assert (file.is_bigtiff, first.is_tiled) == (True, True)
        assert file.is_ome or first.resolution == (600, 300)
        expected = fs.segment(~stored if options.get("photometric") == "miniswhite" else stored)
        assert np.array_equal(first.asarray() > 0, expected)
    assert np.array_equal(load("m.tif") > 0, expected)
    assert "--max-pixels" in command("segment", "a.tif", "-o", "m.png", "--max-pixels", 100_000)[2]


def test_reruns_notice_a_changed_chunk_on_either_side(command):
    save("a.zarr", mosaic())
    words = "segment", "a.zarr/", "-o", "m.zarr/"
    assert ["up to date" in command(*words)[1] for _ in range(2)] == [False, True]
    zarr.open_array("a.zarr")[:50] = 200
    assert "up to date" not in command(*words)[1]
    assert zarr.open_array("m.zarr")[:40].all()
    zarr.open_array("m.zarr")[:9] = False
    assert "has been changed" in command(*words)[2]
    assert command(*words, "--overwrite")[0] == 0
    assert zarr.open_array("m.zarr")[:40].all()


@pytest.mark.parametrize("output", ["all.zarr/a.zarr", "all.zarr/a.zarr/m.zarr", "all.zarr", "notes.zarr"])
def test_an_input_store_or_a_plain_folder_is_never_replaced(command, output):
    zarr.create_group("all.zarr").create_array("a.zarr", data=page()[0])
    Path("notes.zarr").mkdir()
    Path("notes.zarr/mine.txt").write_text("x")
    before = sorted(Path().rglob("*"))
    assert command("segment", "all.zarr/a.zarr", "-o", output, "--overwrite")[0] == 1
    assert sorted(Path().rglob("*")) == before


def _several(name):
    for part in "ab":
        zarr.open_group(name).create_array(part, data=page()[0])


def _damaged(name):
    save(name, mosaic())
    Path(name, "c/1/1").write_bytes(b"noise")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (_several, "several images"),
        (_damaged, "may be damaged"),
        (os.mkdir, "no Zarr metadata"),
        (zarr.create_group, "no image"),
        (lambda name: save(name, np.zeros(9)), "two axes"),
        (lambda name: save(name, np.zeros((9, 9, 2))), "neither colour"),
        (
            lambda name: zarr.create_array(name, shape=(10**8, 10**8), chunks=(99, 99), dtype="u1"),
            "the limit is",
        ),
        (
            lambda name: zarr.create_array(name, shape=(10**5, 10**5), chunks=(10**5, 10**5), dtype="u1"),
            "each of its chunks",
        ),
    ],
)
def test_a_bad_store_is_named_and_leaves_nothing(command, make, cause):
    make("a.zarr")
    status, _, complaint = command("segment", "a.zarr", "-o", "m.zarr")
    assert (status, cause in complaint, names_here()) == (1, True, ["a.zarr"]), complaint


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_leaves_no_output_and_a_rerun_finishes_it(here, name):
    image = np.stack([np.roll(mosaic(), shift) for shift in range(80)])
    zarr.create_array("a.zarr", data=image, chunks=(1, 512, 512))
    words = [*COMMAND, "segment", "a.zarr", "-o", "m.zarr", "--workers", "1"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c) as run:
        while not list(here.glob(".*work/new/c/5")) and run.poll() is None:
            time.sleep(0.002)
        run.send_signal(signal.SIGSTOP)
        assert "another run is writing" in subprocess.run(words, capture_output=True, text=True).stderr
        run.send_signal(getattr(signal, name))
        run.send_signal(signal.SIGCONT)
        assert b"Traceback" not in run.stderr.read()
    assert not Path("m.zarr").exists()
    first = next(here.glob(".*work/new/c/0/0/0")).stat().st_mtime_ns
    subprocess.run(words, check=True)
    assert Path("m.zarr/c/0/0/0").stat().st_mtime_ns == first
    assert names_here() == [".firstspike.db", "a.zarr", "m.zarr"]
    with pytest.MonkeyPatch.context() as real:
        real.setattr("firstspike.engine.blocks.WHOLE_PIXELS", 10**7)
        assert np.array_equal(zarr.open_array("m.zarr")[:], fs.segment(image))


def test_the_wells_of_a_plate_keep_their_places(command):
    wells = "A/1/0", "A/2/0", "B/1/0"
    for well in wells:
        zarr.open_group("plate.zarr").create_array(well, data=page()[0])
    assert command("segment", *(f"plate.zarr/{well}" for well in wells), "-o", "out")[0] == 0
    assert all(Path(f"out/plate/{well}.zarr").is_dir() for well in wells)


def test_an_output_named_ome_is_one_and_has_the_resolution(command):
    save("a.zarr", mosaic())
    tifffile.imwrite("a.tif", mosaic(), resolution=(20_000, 10_000), resolutionunit="centimeter")
    for source, scale in ("a.zarr", [1, 1]), ("a.tif", [1, 0.5]):
        assert command("segment", source, "-o", "m.ome.zarr")[0] == 0
        finest = zarr.open_group("m.ome.zarr").attrs["ome"]["multiscales"][0]["datasets"][0]
        assert finest["coordinateTransformations"][0]["scale"] == pytest.approx(scale)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_change_behind_a_link_is_noticed(command, here):
    save("a.zarr", mosaic())
    Path("a.zarr/c").rename("elsewhere")
    Path("a.zarr/c").symlink_to(here / "elsewhere")
    command("segment", "a.zarr", "-o", "m.zarr")
    zarr.open_array("a.zarr")[:50] = 200
    assert "up to date" not in command("segment", "a.zarr", "-o", "m.zarr")[1]


def test_a_level_of_a_pyramid_keeps_its_channels_and_scale(command):
    datasets = save_ome("a.zarr", series())
    assert command("segment", "a.zarr/s1", "-o", "m.zarr", "--channel", "DAPI")[0] == 0
    mask = zarr.open_group("m.zarr")
    first, _ = mask.attrs["ome"]["multiscales"][0]["datasets"]
    assert first["coordinateTransformations"] == datasets[1]["coordinateTransformations"]
    assert np.array_equal(mask["0"][0, 0] > 0, fs.analyze(series()[0, 1, :, ::2, ::2]).mask)


def test_a_channel_cannot_be_picked_among_axes_without_names(command):
    save("a.zarr", series()[0, :, 0])
    assert "no names" in command("count", "a.zarr", "-o", "a.csv", "--channel", "2")[2]
