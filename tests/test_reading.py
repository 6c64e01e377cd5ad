"""Files as they are really saved."""

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from pictures import CASES, load, page, planes
from PIL import Image, ImageOps

import firstspike as fs
from firstspike.files.picture import Scale
from firstspike.files.reading import open_document
from firstspike.pixels import to_grey
from firstspike.scores import f_measure

GREY = page()[0]
DEEP = GREY.astype(np.uint16) * 256 + np.arange(GREY.shape[1], dtype=np.uint16)


@pytest.mark.parametrize("path", sorted((CASES / "files").iterdir()), ids=lambda path: path.name)
def test_every_way_of_saving_gives_the_same_page(command, path):
    assert command("segment", path, "-o", "out.png")[0] == 0
    assert f_measure(~load("out.png"), load(CASES / "masks" / "files.png") > 0) > 90


def test_three_pages_come_out_in_order(command):
    status, said, _ = command("segment", CASES / "three-pages.tif", "-o", "out.tif")
    masks = planes("out.tif")
    assert status == 0
    assert [(mask.shape, bool(mask.all())) for mask in masks] == [
        ((200, 420), False),
        ((180, 150), True),
        ((260, 300), False),
    ]
    assert "three-pages.tif, page 2" in said


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("kind", ["png", "jp2", "tif", "pnm"])
def test_all_16_bits_are_read(here, kind, colour):
    samples = np.dstack([DEEP] * 3) if colour else DEEP
    path = here / f"deep.{kind}"
    if kind == "pnm":
        path.write_bytes(b"P%d 200 120 65535\n" % (5 + colour) + samples.astype(">u2").tobytes())
    elif kind == "tif":
        tifffile.imwrite(path, samples, bigtiff=True, tile=(32, 32), compression="zlib", byteorder=">")
    else:
        path.write_bytes({"png": imagecodecs.png_encode, "jp2": imagecodecs.jpeg2k_encode}[kind](samples))
    assert np.array_equal(planes(path), [DEEP])


@pytest.mark.parametrize(
    ("name", "mode"),
    [(f"a.{kind}", "RGB") for kind in ("webp", "bmp", "jpg", "jp2", "tif", "ppm")]
    + [(f"a.{kind}", "P") for kind in ("png", "gif", "bmp", "tif")]
    + [
        ("a.jpg", "CMYK"),
        ("a.tif", "CMYK"),
        ("a.tif", "YCbCr"),
        ("a.tif", "LA"),
        ("a.webp", "RGBA"),
        ("a.jp2", "LA"),
    ],
)
def test_colour_modes(here, name, mode):
    ink_in_alpha = Image.merge("LA", [Image.fromarray(GREY * 0), Image.fromarray(~GREY)])
    source = ink_in_alpha if "A" in mode else Image.fromarray(GREY)
    source.convert(mode).save(name, **({} if name == "a.tif" else {"quality": 98, "lossless": True}))
    assert np.abs(planes(name)[0] - GREY.astype(int)).mean() < 1.5


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_orientation_turns_pixels_and_resolution(here, name, orientation):
    image = Image.fromarray(GREY)
    image.getexif()[0x0112] = orientation
    image.save(name, exif=image.getexif(), dpi=(200, 100), lossless=True)
    assert np.array_equal(planes(name), [ImageOps.exif_transpose(image)])
    if name != "a.webp":
        with open_document(here / name) as document:
            assert next(document.pictures).dpi == pytest.approx(
                (100, 200) if orientation > 4 else (200, 100), abs=0.1
            )


def test_premultiplied_alpha_and_separate_planes(here):
    half = np.full_like(GREY, 128)
    tifffile.imwrite(
        "a.tif",
        np.stack([GREY // 2] * 3 + [half]),
        photometric="rgb",
        planarconfig="separate",
        extrasamples=[1],
    )
    assert np.array_equal(planes("a.tif"), [GREY // 2 + 127])


def test_content_counts_and_not_the_extension(here):
    Image.fromarray(GREY).save("a.jpg", "PNG")
    assert np.array_equal(planes("a.jpg"), [GREY])


def test_public_test_files_are_read_as_pillow_shows_them(public):
    """Pillow cuts depth, so files are compared by correlation. The few that it misreads have a twin."""
    twins = {"rgb32bf.bmp": "rgb24.bmp", "hopper.Lab.tif": "hopper.tif", "12bit.cropped.tif": "12in16bit.tif"}
    beyond_pillow = {"8bit.s.tif", "10ct_32bit_128.tiff"}
    paths = [p for p in (public / "formats").glob("*/*") if p.suffix not in ("", ".txt")]
    assert len(paths) > 200
    for path in paths:
        ours = planes(path)[0].astype(float)
        with open_document(path) as document:
            first = next(document.pictures)
            assert first.read((0,) * len(first.axes), None).shape == first.shape[-2:] + (3,) * first.colour, (
                path
            )
        if path.name in beyond_pillow:
            assert np.array_equal(ours, tifffile.imread(path)), path
            continue
        with Image.open(path.with_name(twins.get(path.name, path.name))) as image:
            upright = ImageOps.exif_transpose(image)
            deep = upright.mode in ("I", "I;16", "I;16B", "F")
            theirs = np.asarray(upright) if deep else to_grey(np.asarray(upright.convert("RGBA")))
            if deep and "transparency" in upright.info:
                theirs = np.where(theirs == upright.info["transparency"], 65535, theirs)
        assert ours.shape == theirs.shape, path
        if path.name not in ("tbbn0g04.png", "tbbn2c16.png", "tbgn2c16.png"):  # Pillow drops their colour key
            assert np.array_equal(ours, theirs) or np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99, (
                path
            )


def test_ome_series_pyramids_and_scale(here):
    notes = {
        "PhysicalSizeX": 250,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 0.5,
        "Channel": {"Name": ["DAPI", "GFP"]},
    }
    with tifffile.TiffWriter("a.ome.tif") as file:
        stack = np.stack([DEEP, ~DEEP])
        file.write(stack, subifds=1, tile=(32, 32), metadata=notes | {"axes": "CYX"})
        file.write(stack[:, ::2, ::2], subfiletype=1, tile=(32, 32))
        file.write(np.stack([GREY] * 5), metadata={"axes": "TYX"})
    with open_document(here / "a.ome.tif") as document:
        first, second = document.pictures
        assert (first.channels, first.scale, first.shape) == (("DAPI", "GFP"), Scale(0.25, 0.5), GREY.shape)
        assert np.array_equal(first.read((), first.pick("gfp")), ~DEEP)
        assert (second.axes, second.shape, second.scale) == ("T", (5, *GREY.shape), Scale())
        with pytest.raises(fs.InputError, match=r"--channel: 1 \(DAPI\), 2 \(GFP\)"):
            first.pick(None)


@pytest.mark.parametrize("truncate", [False, True])
def test_imagej_hyperstacks(here, truncate):
    stack = np.arange(2 * 3 * 2 * 8 * 9, dtype=np.uint16).reshape(2, 3, 2, 8, 9)
    notes = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 2}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(4, 4), metadata=notes, truncate=truncate)
    with open_document(here / "a.tif") as document:
        (picture,) = document.pictures
        assert picture.scale == Scale(0.25, 0.25, 2)
        assert np.array_equal(
            [[picture.read(i, 1) for i in volume] for volume in picture.volumes()], stack[:, :, 1]
        )


def _cut_tiff(path):
    with tifffile.TiffWriter(path) as file:
        for _ in range(3):
            file.write(GREY, metadata=None)
    path.write_bytes(path.read_bytes()[: 2 * GREY.size])


def _cut_imagej(path):
    tifffile.imwrite(path, GREY, imagej=True)
    path.write_bytes(path.read_bytes()[:-2000])


def _cut(path, **options):
    Image.fromarray(GREY).save(path, **options)
    path.write_bytes(path.read_bytes()[:-2000])


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.png", lambda path: None, "No such file"),
        ("empty.png", lambda path: path.touch(), "empty"),
        ("text.png", lambda path: path.write_text("hello"), "format that cannot be read"),
        (
            "phone.heic",
            lambda path: path.write_bytes(b"\0\0\0\x18ftypheic" * 9),
            "format that cannot be read",
        ),
        ("camera.dng", lambda path: tifffile.imwrite(path, GREY), "raw file"),
        ("cut.png", _cut, "damaged"),
        ("cut.jpg", _cut, "damaged"),
        ("cut.tif", _cut, "cut short"),
        ("imagej.tif", _cut_imagej, "cut short"),
        ("pages.tif", _cut_tiff, "cut short"),
        (
            "film.gif",
            lambda path: Image.fromarray(GREY).save(
                path, save_all=True, append_images=[Image.fromarray(~GREY)]
            ),
            "animation",
        ),
        ("huge.pgm", lambda path: path.write_bytes(b"P5 40000 40000 255\n"), "--max-pixels 1600000000"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(command, here, name, make, cause):
    make(here / name)
    status, _, complaint = command("segment", name, "-o", "out")
    assert (status, name in complaint, cause in complaint) == (1, True, True), complaint
    assert not list(here.glob("out/*"))


@pytest.mark.parametrize("imagej", [True, False])
def test_a_stack_with_one_directory_is_read_whole_or_refused(here, imagej):
    tifffile.imwrite(
        "a.tif",
        np.stack([GREY] * 6),
        imagej=imagej,
        truncate=True,
        metadata={"axes": "TYX"} if imagej else {},
    )
    assert len(planes("a.tif")) == 6
    (here / "a.tif").write_bytes((here / "a.tif").read_bytes()[: 3 * GREY.size])
    with pytest.raises((ValueError, OSError)):
        planes("a.tif")


def test_imagej_palettes(here):
    order = np.random.default_rng(0).permutation(256)
    fire = np.stack([np.arange(256), 255 - np.abs(2 * np.arange(256) - 255), np.arange(256)[::-1]])
    tifffile.imwrite(
        "indexed.tif",
        np.argsort(order)[GREY].astype("u1"),
        imagej=True,
        colormap=np.stack([order * 256] * 3).astype("u2"),
    )
    tifffile.imwrite("tinted.tif", GREY, imagej=True, colormap=(fire * 256).astype("u2"))
    assert np.array_equal(planes("indexed.tif") + planes("tinted.tif"), [GREY, GREY])


COLOUR = np.dstack([GREY, GREY // 2, 255 - GREY // 4])


@pytest.mark.parametrize(
    ("name", "mode"),
    [(f"a.{kind}", "RGB") for kind in ("png", "webp", "bmp", "jpg", "jp2", "tif", "ppm")]
    + [("a.gif", "P"), ("a.tif", "P"), ("a.tif", "CMYK"), ("a.tif", "YCbCr"), ("a.jpg", "CMYK")],
)
def test_colour_is_read_as_rgb(here, name, mode):
    image = Image.fromarray(COLOUR)
    options = {} if name == "a.tif" else {"quality": 98, "lossless": True, "subsampling": 0}
    (image.quantize() if mode == "P" else image.convert(mode)).save(name, **options)
    assert np.abs(planes(name, colour=True)[0] - COLOUR.astype(int)).mean() < 1.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lab_is_read_as_rgb(here, dtype):
    from skimage.color import rgb2lab

    top = np.iinfo(dtype).max
    lab = np.rint(rgb2lab(COLOUR) * [top / 100, (top + 1) / 256, (top + 1) / 256]).astype(int).astype(dtype)
    tifffile.imwrite("a.tif", lab, photometric="cielab")
    assert np.abs(planes("a.tif", colour=True)[0] / top - COLOUR / 255).mean() < 0.005


@pytest.mark.parametrize(
    "options",
    [{}, {"tile": (32, 32), "compression": "zlib"}, {"ome": True}, {"ome": True, "tile": (32, 32)}, "zarr"],
    ids=str,
)
def test_windows_of_colour_are_rgb_on_white(here, options):
    samples, expected = np.dstack([COLOUR, np.full_like(GREY, 255)]), COLOUR.copy()
    samples[:40, :, 3], expected[:40] = 0, 255
    if options == "zarr":
        pytest.importorskip("zarr").create_array("a", data=samples, chunks=(50, 50, 4))
    else:
        tifffile.imwrite("a", samples, photometric="rgb", **options)
    with open_document(here / "a") as document:
        (picture,), region = document.pictures, np.s_[30:70, 20:90]
        assert np.array_equal(picture.plane((), picture.pick(None))[region], expected[region])
        assert np.array_equal(picture.plane((), picture.pick("green"))[50:70, 0:9], COLOUR[50:70, :9, 1])
        assert np.array_equal(picture.grey().plane((), None)[region], to_grey(expected[region]))


def test_a_plane_that_is_long_and_thin_is_refused(command):
    tifffile.imwrite("a.tif", np.zeros((1, 10**7), np.uint8), compression="zlib")
    status, _, complaint = command("segment", "a.tif", "-o", "m.tif")
    assert (status, "only 1 thick" in " ".join(complaint.split())) == (1, True)


def test_a_png_that_is_too_wide_is_not_called_damaged(command):
    Image.new("1", (1_000_001, 2)).save("a.png")
    complaint = " ".join(command("segment", "a.png", "-o", "m.png")[2].split())
    assert ("the limit for a PNG is 1,000,000" in complaint, "damaged" in complaint) == (True, False)


@pytest.mark.parametrize("kind", ["png", "jpg", "webp", "gif", "bmp", "jp2", "pgm"])
def test_the_size_guard_of_pillow_stays_the_users_own(here, monkeypatch, kind):
    assert Image.MAX_IMAGE_PIXELS is not None
    Image.fromarray(GREY).save(f"a.{kind}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert planes(f"a.{kind}")[0].shape == GREY.shape
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("compression", ["tiff_ccitt", "group3", "group4"])
@pytest.mark.parametrize("tags", [{}, {262: 0}, {266: 2}, {278: 7}, {292: 5}], ids=str)
def test_fax_codes(here, compression, tags):
    """With zero as white, the lowest bit first, many strips, and Group 3 in two dimensions."""
    tags = {} if 292 in tags and compression != "group3" else tags
    Image.fromarray(GREY[:, :197] > 128).save("a.tif", compression=compression, tiffinfo=tags)
    assert np.array_equal(planes("a.tif"), [(GREY[:, :197] > 128) * 255])


def test_fax_code_in_tiles(here):
    def coded(tile):
        Image.fromarray(tile).save("tile.tif", compression="group4")
        with tifffile.TiffFile("tile.tif") as file:
            first = file.pages.first
            return (here / "tile.tif").read_bytes()[first.dataoffsets[0] :][: first.databytecounts[0]]

    bits = GREY[:64, :128] > 128
    tiles, options = map(coded, np.hsplit(bits, 2)), {"photometric": "minisblack", "compression": "zlib"}
    tifffile.imwrite("a.tif", tiles, shape=bits.shape, dtype=bool, tile=(64, 64), **options)
    with tifffile.TiffFile("a.tif", mode="r+b") as file:  # tifffile cannot write this code itself
        file.pages.first.tags["Compression"].overwrite(4)
    assert np.array_equal(planes("a.tif"), [bits * 255])


@pytest.mark.parametrize("downwards", [False, True])
def test_a_bmp_may_place_its_colours_anywhere(here, downwards):
    red, green, blue = np.moveaxis(COLOUR.astype("<u4"), 2, 0)
    words, (rows, columns) = red << 24 | green << 4 | blue << 16, GREY.shape
    sizes = struct.pack("<IiiHHI", 40, columns, -rows if downwards else rows, 1, 32, 3) + bytes(20)
    header = b"BM" + struct.pack("<8xI", 66) + sizes + struct.pack("<3I", 0xFF << 24, 0xFF << 4, 0xFF << 16)
    (here / "a.bmp").write_bytes(header + words[:: 1 if downwards else -1].tobytes())
    assert np.array_equal(planes("a.bmp", colour=True), [COLOUR])
