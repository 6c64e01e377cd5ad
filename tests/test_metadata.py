"""What files say about their pixels is read, and what belongs to the image is kept in its mask."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from pictures import CASES, field, load, page, planes
from PIL import ExifTags, Image, PngImagePlugin

import firstspike as fs
from firstspike.batch.ground_truth import read_masks
from firstspike.files import tags
from firstspike.files.picture import Picture, Scale
from firstspike.files.reading import open_document
from firstspike.files.units import micrometres, seconds

FAULTS = CASES / "faults"
GREY = page()[0]
GEO = {
    33550: (0.5, 0.25, 0.0),
    33922: (0.0, 0.0, 0.0, 400000.0, 5600000.0, 0.0),
    34735: (1, 1, 0, 2, 1026, 34737, 4, 0, 2057, 34736, 1, 0),
    34736: (6378137.0,),
    34737: "UTM|",
    315: "Zoë 李",
}


def first_picture(path):
    with open_document(Path(path)) as document:
        return next(document.pictures)


def counted(command, path, *words):
    status, _, complaint = command("count", path, "-o", "a.csv", *words)
    assert status == 0, complaint
    with Path("a.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return {name: [row[name] for row in rows] for name in rows[0]}


def numbers(column):
    return np.array(column, float)


def test_pixels_without_data_are_no_part_of_the_image(command):
    assert len(counted(command, FAULTS / "no-data.tif")["area"]) == 25


@pytest.mark.parametrize("options", [{}, {"tile": (32, 32)}, {"compression": "zlib"}, {"ome": True}], ids=str)
@pytest.mark.parametrize(("dtype", "mark"), [("i2", "-9999"), ("u1", "0"), ("f4", "-3.40282346638529e+38")])
@pytest.mark.parametrize("colour", [False, True])
def test_no_data_becomes_nan(here, options, dtype, mark, colour):
    stored = (np.dstack([GREY] * 3) if colour else GREY).astype(dtype)
    stored[:40] = float(mark)
    stored[50, 50:51].flat[0] = float(mark)  # in a colour pixel, one band alone is a value
    tifffile.imwrite(
        "a.tif", stored, photometric="rgb" if colour else None, extratags=[(42113, "s", 0, mark)], **options
    )
    expected = stored.astype(np.float32)
    expected[:40] = np.nan
    expected[50, 50] = expected[50, 50] if colour else np.nan
    assert np.array_equal(planes("a.tif", colour=True), [expected], equal_nan=True)


@pytest.mark.parametrize("mark", ["0", "255"])
def test_a_mask_whose_background_is_no_data_stays_a_mask(command, mark):
    ink = page()[1]
    tifffile.imwrite("a.tif", ink * np.uint8(255), extratags=[(42113, "s", 0, mark)])
    assert command("segment", "a.tif", "-o", "m.png")[0] == 0
    assert np.array_equal(load("m.png"), ink)


def test_labels_with_no_data_can_be_scored(here):
    labels = np.zeros((20, 30), np.uint16)
    labels[2:8, 2:8], labels[10:18, 10:20] = 1, 2
    tifffile.imwrite("a.tif", labels, extratags=[(42113, "s", 0, "0")])
    ((_, white, _),) = read_masks(here / "a.tif")
    assert np.array_equal(white, labels > 0)


def test_ome_positions_are_valid_and_pages_become_series(command):
    ome_types = pytest.importorskip("ome_types")
    save_shifted(pytest.importorskip("zarr"), field())
    command("segment", "a.zarr", "-o", "m.tif")
    (plane,) = ome_types.from_tiff("m.tif").images[0].pixels.planes
    assert (plane.position_x, plane.position_y) == (5000, -5000)
    command("segment", CASES / "three-pages.tif", "-o", "m.ome.tif")
    assert [image.pixels.size_x for image in ome_types.from_tiff("m.ome.tif").images] == [420, 150, 300]


def test_picometres_become_micrometres(command):
    table = counted(command, FAULTS / "picometres.ome.tif")
    assert len(table["area"]) == 25
    assert numbers(table["area_um2"]) == pytest.approx(numbers(table["area"]) * 500e-6**2, rel=1e-4)


def test_units():
    lengths = {"Mm": 1e12, "mm": 1e3, "dam": 1e7, "\u212b": 1e-4, "in": 25_400, "thou": 25.4, "Microns": 1}
    lengths |= {"picometer": 1e-6, "decimeter": 1e5, "foot": 304_800, "\u03bcm": 1, "pixel": None}
    assert {unit: micrometres(1, unit) for unit in lengths} == pytest.approx(lengths)
    times = {"µs": 1e-6, "nanosecond": 1e-9, "msec": 1e-3, "min": 60, "d": 86_400, "ds": 0.1, "frame": None}
    assert {unit: seconds(1, unit) for unit in times} == pytest.approx(times)


def test_signed_pixels_from_imagej_are_measured_as_signed(command):
    table = counted(command, FAULTS / "value-offset.tif")
    (mean,) = (
        numbers(column) for name, column in table.items() if name.startswith("mean") or "_mean" in name
    )
    assert (len(mean), mean.min() > 0, mean.max() < 256) == (25, True, True)


@pytest.mark.parametrize(
    ("notes", "at_100"),
    [
        ({"cf": 0, "c0": 5, "c1": -2}, -195),
        ({"cf": 0, "c0": 5, "c1": -2, "zeroclip": True}, 0),
        ({"cf": 1, "c0": 1, "c1": 2, "c2": 3}, 30201),
        ({"cf": 5, "c0": 3, "c1": 0.5}, 30),
        ({"cf": 7, "c0": 9, "c1": 2, "c2": 50, "c3": 4}, 5),
        ({"cf": 10, "c0": 20, "c1": 2, "c2": 50, "c3": 120}, 100),
        ({"cf": 21}, 0.40654),
    ],
)
def test_imagej_calibrates_the_measurement_and_not_the_picture(here, notes, at_100):
    tifffile.imwrite("a.tif", np.full((4, 5), 100, np.uint8), imagej=True, metadata=notes)
    picture = first_picture("a.tif")
    assert picture.read((), None)[0, 0] == 100
    assert picture.read((), picture.intensity_channel)[0, 0] == pytest.approx(at_100, rel=1e-4)


def test_imagej_channels_that_are_stored_as_rgb_are_not_blended(here):
    stored = np.dstack([field(radius=radius) for radius in (4, 8, 12)])
    notes = "ImageJ=1.54f\nchannels=3\nmode=composite\n"
    tifffile.imwrite("a.tif", stored, photometric="rgb", description=notes, metadata=None)
    picture = first_picture("a.tif")
    assert np.array_equal(picture.read((), picture.pick("3")), stored[..., 2])
    with pytest.raises(fs.InputError, match="--channel"):
        picture.pick(None)


@pytest.mark.parametrize("name", ["a.jpg", "a.webp", "a.png"])
@pytest.mark.parametrize(("unit", "dpi"), [(2, (200, 100)), (3, (508, 254)), (1, None)])
def test_exif_resolutions_may_differ(here, name, unit, dpi):
    exif = Image.Exif()
    exif.update({282: 200, 283: 100, 296: unit})
    Image.fromarray(GREY).save(name, exif=exif)
    assert first_picture(name).dpi == dpi


@pytest.mark.parametrize("text", ["", " \n", "<OME", "<OME/>"])
def test_a_companion_that_describes_nothing_is_named(command, text):
    link = '<?xml version="1.0"?><OME><BinaryOnly MetadataFile="a.companion.ome" UUID="urn:uuid:1"/></OME>'
    tifffile.imwrite("a.ome.tif", field(), description=link, metadata=None)
    Path("a.companion.ome").write_text(text)
    status, _, complaint = command("count", "a.ome.tif", "-o", "a.csv")
    assert (status, "a.companion.ome, which is empty or damaged" in " ".join(complaint.split())) == (1, True)


@pytest.mark.parametrize("name", ["georeferenced.tif", "credited.tif"])
def test_the_mask_keeps_place_and_credit(command, name):
    assert command("segment", FAULTS / name, "-o", "m.tif")[0] == 0
    with tifffile.TiffFile(FAULTS / name) as source, tifffile.TiffFile("m.tif") as mask:
        codes = {269, 272, 306, 315, 33432, 33550, 33922, 34735} & {tag.code for tag in source.pages[0].tags}
        assert len(codes) >= 3
        assert all(mask.pages[0].tags[code].value == source.pages[0].tags[code].value for code in codes)
        assert mask.geotiff_metadata == source.geotiff_metadata


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"bigtiff": True, "tile": (64, 64)}], ids=str)
@pytest.mark.parametrize("output", ["m.tif", "m.ome.tif", "m.OME.tiff"])
def test_every_kind_of_tiff_keeps_its_tags_and_an_ome_name_gives_ome(command, options, output):
    tifffile.imwrite("a.tif", GREY, extratags=tags.for_tifffile(GEO), **options)
    assert command("segment", "a.tif", "-o", output)[0] == 0
    assert first_picture(output).tags == GEO
    assert np.array_equal(planes(output)[0] > 0, fs.segment(GREY))
    with tifffile.TiffFile(output) as file:
        assert file.is_ome == (output != "m.tif")


def test_each_page_keeps_its_own_tags(command):
    for name in "recto", "verso":
        tifffile.imwrite("a.tif", GREY, append=True, metadata=None, extratags=[(285, "s", 0, name)])
    command("segment", "a.tif", "-o", "m.tif")
    with tifffile.TiffFile("m.tif") as file:
        assert [one.tags["PageName"].value for one in file.pages] == ["recto", "verso"]


@pytest.mark.parametrize("output", ["m.png", "m.tif"])
def test_a_photograph_keeps_its_credit_and_loses_its_position(command, output):
    exif = Image.Exif()
    exif.update({315: "Zoë".encode(), 33432: "CC BY"})
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (52.0, 1.0, 2.0), 28: b"Secret place"}
    Image.fromarray(GREY).save("a.jpg", exif=exif)
    command("segment", "a.jpg", "-o", output)
    assert first_picture(output).tags == {315: "Zoë", 33432: "CC BY"}
    assert b"Secret place" in Path("a.jpg").read_bytes()
    with Image.open(output) as mask:
        assert ExifTags.IFD.GPSInfo not in mask.getexif()
    assert b"Secret place" not in Path(output).read_bytes()


def test_the_text_of_a_png_is_kept(command):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "李")
    Image.fromarray(GREY).save("a.png", pnginfo=text)
    command("segment", "a.png", "-o", "m.png")
    with Image.open("m.png") as mask:
        assert mask.info["Author"] == "李"


@given(st.integers(1, 4), st.booleans(), st.tuples(*[st.floats(-9, 9)] * 2))
def test_an_upscaled_mask_covers_the_same_ground(factor, point, tie):
    def corner(kept):
        """Where the outer corner of the first pixel lies, by the tie point and by the matrix."""
        at = -0.5 * point
        column, row, _, x, y, _ = kept[33922]
        by_tie = x + (at - column) * kept[33550][0], y - (at - row) * kept[33550][1]
        return [*by_tie, *np.reshape(kept[34264], (4, 4))[:2] @ (at, at, 0, 1)]

    kept = GEO | {
        33922: (*tie, 0, 40, 50, 0),
        34264: tuple(range(16)),
        34735: (1, 1, 0, 1, 1025, 0, 1, 1 + point),
    }
    large = Picture((3, 5), None, tags=kept, scale=Scale(2, 2), offset=Scale(1, 1)).upscaled(factor)
    assert corner(large.tags) == pytest.approx(corner(kept))
    assert large.tags[33550][0] * large.shape[1] == pytest.approx(0.5 * 5)
    assert large.offset.x - large.scale.x / 2 == pytest.approx(0)


def test_ome_zarr_axes_go_by_their_names(command):
    zarr = pytest.importorskip("zarr")
    assert numbers(counted(command, FAULTS / "axes-xyz.ome.zarr")["z"]) == pytest.approx([12] * 25, abs=0.6)
    assert command("segment", FAULTS / "axes-xyz.ome.zarr", "-o", "m.zarr")[0] == 0
    stored = zarr.open_array(FAULTS / "axes-xyz.ome.zarr" / "0", mode="r")[:]
    assert np.array_equal(zarr.open_array("m.zarr/0")[:].T > 0, fs.analyze(stored.T).mask)


def save_shifted(zarr, image):
    """With columns first, two levels, and transformations of its own and of the whole pyramid."""
    group, datasets = zarr.create_group("a.zarr", zarr_format=2), []
    for step in 1, 2:
        group.create_array(str(step), data=np.ascontiguousarray(image.T[::step, ::step]), chunks=(50, 50))
        own = [
            {"type": "scale", "scale": [2 * step, step]},
            {"type": "translation", "translation": [10, -20]},
        ]
        datasets.append({"path": str(step), "coordinateTransformations": own})
    group.attrs["multiscales"] = [
        {
            "version": "0.4",
            "axes": [{"name": name, "type": "space", "unit": "millimeter"} for name in "xy"],
            "datasets": datasets,
            "coordinateTransformations": [{"type": "scale", "scale": [0.5, 0.25]}],
        }
    ]


def test_ome_zarr_translations_place_objects_and_masks(command, small_blocks):
    zarr, image = pytest.importorskip("zarr"), field(shape=(128, 600))
    save_shifted(zarr, image)
    table = counted(command, "a.zarr")
    assert sorted(numbers(table["x"]).round()) == [30, 60, 90]
    assert numbers(table["x_um"]) == pytest.approx(5000 + 1000 * numbers(table["x"]), rel=1e-4)
    assert numbers(table["y_um"]) == pytest.approx(-5000 + 250 * numbers(table["y"]), rel=1e-4)
    assert [command("segment", "a.zarr", "-o", name)[0] for name in ("m.zarr", "m.tif")] == [0, 0]
    assert first_picture("m.zarr").offset == Scale(5000, -5000)
    assert np.array_equal(zarr.open_array("m.zarr/1")[:].T > 0, fs.segment(image)[::2, ::2])
    assert 'PositionX="5000.0"' in tifffile.tiffcomment("m.tif")


def test_a_zarr_mask_keeps_the_tags(command):
    zarr = pytest.importorskip("zarr")
    command("segment", FAULTS / "credited.tif", "-o", "m.zarr")
    assert zarr.open_array("m.zarr").attrs["tags"]["Artist"] == "An archive"


ZEISS = "0\r\n0\r\n0\r\n2.500000e-008\r\n"


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({"description": "Aperio Image Library v11\r\n128x128|AppMag = 20|MPP = 0.4990"}, (0.499, 0.499)),
        (
            {"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=2e-009\r\nPixelHeight=4e-009")]},
            (0.002, 0.004),
        ),
        ({"extratags": [(34118, "s", 0, ZEISS)]}, (0.2, 0.2)),
        (
            {"extratags": [(34118, "s", 0, ZEISS + "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 80 pm")]},
            (8e-5,) * 2,
        ),
    ],
    ids=["Aperio", "FEI", "older Zeiss", "Zeiss"],
)
def test_slide_scanners_and_electron_microscopes_give_their_pixel_size(command, options, scale):
    tifffile.imwrite("a.tif", field(), metadata=None, **options)
    table = counted(command, "a.tif")
    assert numbers(table["area_um2"]) == pytest.approx(numbers(table["area"]) * np.prod(scale), rel=1e-4)
    assert command("segment", "a.tif", "-o", "m.png")[0] == 0
    assert np.array_equal(load("m.png"), fs.segment(field()))


def test_real_instruments_files(public):
    folder = public / "data" / "wild" / "objects"
    slide = first_picture(folder / "slide.svs")
    assert (slide.scale, slide.colour, slide.shape) == (Scale(0.499, 0.499), True, (2967, 2220))
    assert first_picture(folder / "hela.tif").channels == ("channel 1", "channel 2", "channel 3")
