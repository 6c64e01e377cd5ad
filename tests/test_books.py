"""Many pages in one file, one file in many pages, and what a PDF keeps beside its 1-bit text."""

import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from pdfs import GREY, INK, OCR, SCAN, Name, add_page, depths, images, named, pikepdf, render, views
from pictures import CASES, grainy, load, page, planes, print_on
from PIL import Image
from skimage import data

import firstspike as fs
from firstspike.batch import planes as batch_planes
from firstspike.files.reading import open_document
from firstspike.scores import f_measure

SHAPE = 480, 640
PRINT = print_on(SHAPE, 28)
RED, HIGHLIGHT, BARS = np.s_[60:120, :], np.s_[178:216, 100:400], np.s_[330:450, 380:600]


def colourful(paper=(238, 230, 210)):
    """Black print with a red line, a highlighter, a chart and a brown stain."""
    light, ink, print_ = np.ones((*SHAPE, 3)), np.full((*SHAPE, 3), 0.15), PRINT.copy()
    ink[RED], light[HIGHLIGHT], print_[320:, 360:] = (0.85, 0.15, 0.15), (1, 1, 0.45), 0
    light[BARS][:, :70], light[BARS][40:, 80:150], light[BARS][20:, 160:] = (
        (0.3, 0.5, 0.9),
        (1, 0.6, 0.2),
        0.5,
    )
    light[BARS][:, 160:, 1] = 0.8
    stain = cv2.GaussianBlur(cv2.circle(np.zeros(SHAPE), (120, 380), 60, 1, -1), (0, 0), 6)
    light *= 1 - stain[..., None] * (0.1, 0.18, 0.3)
    return grainy(paper * light * (1 - print_[..., None] * (1 - ink)), 2)


def box(count=3, folder="box"):
    Path(folder).mkdir()
    for number in range(count):
        Image.fromarray(page(seed=number)[0]).save(f"{folder}/{number}.png", dpi=(100, 100))


@pytest.fixture
def decided(monkeypatch):
    """Overrides what the network decides, to test what follows from that."""

    def override(**fields):
        real = batch_planes.analyze_stack
        monkeypatch.setattr(batch_planes, "analyze_stack", lambda *given: replace(real(*given), **fields))

    return override


@pytest.mark.parametrize("turn", [0, 90, 180])
def test_colour_keeps_its_tones_and_the_rest_is_black_and_white(command, turn):
    pdf, scan = pikepdf.new(), colourful()
    add_page(pdf, np.ascontiguousarray(np.rot90(scan, turn // 90)), jpeg=False).Rotate = turn
    pdf.save("in.pdf")
    assert command("segment", "in.pdf", "-o", "out.pdf")[0] == 0
    assert sorted(set(depths("out.pdf"))) == [1, 8]
    for view in views("out.pdf", 1, SHAPE):
        red, green, blue = np.median(view[RED][PRINT[RED] > 0.9], axis=0)
        assert red > 180 > 90 > max(green, blue)
        red, green, blue = np.median(view[HIGHLIGHT][PRINT[HIGHLIGHT] == 0], axis=0)
        assert min(red, green) > 240 > 150 > blue
        assert np.median(np.abs(view[BARS].astype(int) - scan[BARS])) <= 3
        stained = view[300:, :300]
        assert np.ptp(stained, axis=2).max() == 0
        assert f_measure(stained[..., 0] < 128, PRINT[300:, :300] > 0.5) > 85


@pytest.mark.parametrize("option", [["--bitonal"], ["--ink", "black"]])
def test_bitonal_converts_every_scan(command, decided, option):
    decided(kind="picture", risk=0.9)
    Image.fromarray(colourful()).save("a.jpg", quality=5)
    status, said, _ = command("segment", "a.jpg", "-o", "out.pdf", *option)
    assert (status, depths("out.pdf"), "Left as" in said) == (0, [1], False)


def test_a_picture_on_a_page_is_kept_as_it_was_scanned(command, decided):
    scan, chances = GREY.copy(), np.zeros((10, 15))
    scan[160:320, 240:480], chances[4:8, 6:12] = data.camera()[80:240, 140:380], 1
    decided(kind="page", risk=0.0, pictures=chances)
    Image.fromarray(scan).save("a.png")
    assert command("segment", "a.png", "-o", "out.pdf")[0] == 0
    assert sorted(depths("out.pdf")) == [1, 8]
    for view in views("out.pdf", 1, scan.shape):
        assert np.abs(view[160:320, 240:480, 0].astype(int) - scan[160:320, 240:480]).mean() < 5
        assert f_measure(view[:130, :, 0] < 128, INK[:130]) > 85


@pytest.mark.parametrize("name", ["camera", "coins", "moon", "brick"])
def test_a_grey_photograph_keeps_its_tones_even_if_the_map_misses_it(command, decided, name):
    scan, place = 228 - 190 * print_on((700, 600), 16), np.s_[300:520, 200:460]
    scan[286:534, 186:474] = 228
    scan[place] = 25 + 0.8 * cv2.resize(getattr(data, name)(), (260, 220), interpolation=cv2.INTER_AREA)
    decided(kind="page", pictures=None)
    Image.fromarray(grainy(scan, 2)).save("a.png")
    assert command("segment", "a.png", "-o", "out.pdf", "--upscale", 1)[0] == 0
    assert sorted(depths("out.pdf")) == [1, 8]
    view = views("out.pdf", 1, scan.shape)[1][..., 0]
    assert (np.abs(view[place] - scan[place]).mean() < 5, np.median(view[:280])) == (True, 255)


@pytest.mark.parametrize(
    ("fields", "reason"), [({"kind": "picture"}, "all picture"), ({"risk": 0.6}, "lose")]
)
def test_pictures_and_risky_pages_are_left_as_they_were(command, decided, fields, reason):
    decided(**fields)
    pdf = pikepdf.new()
    stored = add_page(pdf).Resources.XObject.Scan.read_raw_bytes()
    pdf.save("in.pdf")
    Path("a.jpg").write_bytes(stored)
    Image.fromarray(GREY).save("b.png")
    status, said, _ = command("segment", "in.pdf", "a.jpg", "b.png", "-o", "out.pdf")
    assert (status, said.count(reason), named(said, 1, reason)) == (0, 3, True)
    with pikepdf.open("out.pdf") as out:
        jpeg, png, scan = (sheet.Resources.XObject.Scan for sheet in out.pages)
        assert jpeg.read_raw_bytes() == scan.read_raw_bytes() == stored
        assert np.array_equal(pikepdf.PdfImage(png).as_pil_image(), GREY)


def test_a_page_that_would_grow_is_left_as_it_was(command):
    stripes = np.tile(np.repeat(np.uint8([30, 120, 230, 120]), (3, 1, 7, 1)), (400, 50))
    pdf = pikepdf.new()
    add_page(pdf, stripes, jpeg=False)
    pdf.save("in.pdf")
    Image.fromarray(stripes).save("a.png")
    said = command("segment", "in.pdf", "a.png", "-o", "out.pdf")[1]
    assert (said.count("make it larger"), depths("out.pdf")) == (2, [8, 8])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_kept_photograph_is_upright_and_does_not_tell_where_it_was_taken(command, decided, orientation):
    decided(kind="picture")
    exif = Image.Exif()
    exif[0x0112], exif[0x8825] = orientation, {18: "a secret place"}
    Image.fromarray(data.astronaut()[:160, 100:340]).save("a.jpg", exif=exif)
    assert command("segment", "a.jpg", "-o", "out.pdf")[0] == 0
    assert b"a secret place" in Path("a.jpg").read_bytes()
    assert b"a secret place" not in Path("out.pdf").read_bytes()
    (upright,) = planes("a.jpg", colour=True)
    assert all(np.abs(view.astype(int) - upright).mean() < 6 for view in views("out.pdf", 1, upright.shape))


@pytest.mark.parametrize("place", [b"0 400 600 0 0 0", b"-600 0 0 400 600 0", b"0 -400 600 0 0 400"])
def test_a_turned_or_mirrored_scan_stays_as_it_is_shown(command, place):
    pdf = pikepdf.new()
    add_page(pdf, content=place + b" cm /Scan Do").Rotate = 270
    pdf.save("in.pdf")
    assert (
        command("segment", "in.pdf", "-o", "out.pdf")[0]
        == command("segment", "in.pdf", "-o", "a.tif")[0]
        == 0
    )
    shown = render("in.pdf", 1) < 135
    assert f_measure(render("out.pdf", 1) < 128, shown) > 85
    mask = cv2.resize(load("a.tif") * np.uint8(255), shown.shape[::-1], interpolation=cv2.INTER_AREA)
    assert f_measure(mask < 128, shown) > 85


def test_thin_print_is_enlarged_in_a_pdf_unless_told_otherwise(command):
    fine = print_on((800, 1200), 40)
    Image.fromarray(grainy(225 - 190 * cv2.resize(fine, (300, 200), interpolation=cv2.INTER_AREA), 2)).save(
        "a.png"
    )
    scores = []
    for option, width in ([], 600), (["--upscale", 1], 300):
        assert command("segment", "a.png", "-o", "out.pdf", "--bitonal", *option)[0] == 0
        assert images("out.pdf")[0][1] == width
        scores.append(f_measure(views("out.pdf", 1, (800, 1200))[1][..., 0] < 128, fine > 0.5))
    assert scores[0] > scores[1] + 3


def test_upscale_keeps_the_true_size(command, small_blocks):
    Image.fromarray(GREY).save("a.png", dpi=(100, 200))
    tifffile.imwrite("b.tif", GREY, tile=(64, 64), bigtiff=True)
    assert command("segment", "a.png", "b.tif", "-o", "out", "--upscale", 2)[0] == 0
    with Image.open("out/a.png") as mask:
        assert (mask.size, np.round(mask.info["dpi"]).tolist()) == ((1200, 800), [200, 400])
    assert f_measure(~load("out/a.png")[::2, ::2], INK) > 85
    assert np.array_equal(tifffile.imread("out/b.tif"), load("out/a.png"))
    status, _, complaint = command("segment", "a.png", "-o", "c.png", "--upscale", 3, "--max-pixels", 10**6)
    assert (status, "at 3 times its size" in complaint) == (1, True)


def test_a_folder_becomes_one_file_in_natural_order_with_true_sizes(command):
    Path("box/part 2").mkdir(parents=True), Path("box/part 10").mkdir()
    names = ["p1.png", "P2.jpg", "p10.tif", "part 2/1.png", "part 10/1.png"]
    scans = [page((120 + 10 * number, 200), number) for number in range(5)]
    for name, (grey, _) in zip(names, scans, strict=True):
        Image.fromarray(grey).save(
            f"box/{name}", quality=95, **{"dpi": (200, 100)} if name != "p1.png" else {}
        )
    for book in "book.pdf", "book.tif":
        status, said, _ = command("segment", "box", "-o", book)
        assert (status, said.splitlines()[-1].startswith("5 pages in 5 files")) == (0, True)
    with pikepdf.open("book.pdf") as book:
        sizes = [[float(length) for length in sheet.MediaBox][2:] for sheet in book.pages]
    assert np.allclose(sizes, [[48, 28.8], *([72, 0.72 * rows] for rows in (130, 140, 150, 160))], atol=0.02)
    for number, ((_, ink), mask) in enumerate(zip(scans, planes("book.tif"), strict=True), 1):
        assert f_measure(mask == 0, ink) > 85
        assert f_measure(views("book.pdf", number, ink.shape)[0][..., 0] < 128, ink) > 85
    with tifffile.TiffFile("book.tif") as book:
        assert (book.pages[2].compression, book.pages[2].resolution) == (4, (200, 100))  # Group 4


def test_a_tiff_of_several_pages_and_a_poster_become_pdfs(command):
    assert command("segment", CASES / "three-pages.tif", "-o", "three.pdf")[0] == 0
    Image.fromarray(GREY).save("poster.png", dpi=(2, 2))
    assert command("segment", "poster.png", "-o", "out", "--format", "pdf")[0] == 0
    with pikepdf.open("three.pdf") as three, pikepdf.open("out/poster.pdf") as poster:
        assert len(three.pages) == 3
        (sheet,) = poster.pages
        assert sheet.MediaBox[2] <= 14_400
        assert float(sheet.MediaBox[2] * sheet.UserUnit) == pytest.approx(300 * 72, rel=0.01)


def test_a_book_is_made_again_only_when_its_pages_change(command):
    box()

    def run():
        status, said, _ = command("segment", "box", "-o", "box/book.tif")
        return status, "up to date" in said, len(planes("box/book.tif"))

    assert [run(), run()] == [(0, False, 3), (0, True, 3)]
    Image.fromarray(GREY).save("box/2.png")
    assert [run(), run()] == [(0, False, 3), (0, True, 3)]
    Image.fromarray(GREY).save("box/3.png")
    assert run() == (0, False, 4)
    Path("box/1.png").unlink()
    assert run() == (0, False, 3)


@pytest.mark.parametrize("book", ["book.pdf", "book.tif"])
def test_a_book_that_would_lack_a_page_is_not_written(command, book):
    box()
    Path("box/1.png").write_bytes(b"\x89PNG and no more")
    status, _, complaint = command("segment", "box", "-o", book)
    assert (status, "1.png" in complaint, "lack pages" in complaint, Path(book).exists()) == (
        1,
        True,
        True,
        False,
    )
    Path(book).write_text("mine")
    status, _, complaint = command("segment", "box", "-o", book)
    assert (status > 0, "--overwrite" in complaint, Path(book).read_text()) == (True, True, "mine")


def mixed_pdf(pages=3):
    """A scan, a born-digital page, and a scan whose top is blacked out by an annotation."""
    pdf = pikepdf.new()
    add_page(pdf)
    add_page(pdf, content=OCR.replace(b"3 Tr", b"")).MediaBox = [0, 0, 144, 72]
    cover = pdf.make_stream(b"0 0 1 1 re f", Subtype=Name.Form, BBox=[0, 0, 1, 1])
    covered = add_page(pdf, content=b"0.24 0 0 0.24 0 0 cm " + SCAN)
    covered.MediaBox = [0, 0, 144, 96]
    covered.Annots = [pikepdf.Dictionary(Subtype=Name.Square, Rect=[12, 60, 132, 84], AP={"/N": cover}, F=4)]
    del pdf.pages[pages:]
    pdf.save("in.pdf")


def test_every_page_of_a_pdf_becomes_a_mask(command):
    mixed_pdf()
    assert command("segment", "in.pdf", "-o", "out.tif")[0] == 0
    scan, text, covered = planes("out.tif")
    assert f_measure(scan == 0, INK) > 90
    assert (text.shape, 0.002 < np.mean(text == 0) < 0.1) == ((300, 600), True)
    with open_document(Path("in.pdf"), every_page=True) as document:
        drawn = [picture.read((), None) for picture in document.pictures][2]
    assert (drawn.shape[:2], drawn[60:140, 60:540].max()) == (covered.shape, 0)
    with tifffile.TiffFile("out.tif") as out:
        assert [one.resolution for one in out.pages] == [(72, 72), (300, 300), (300, 300)]


def test_a_folder_of_pages_follows_its_pdf(command):
    def run():
        status, said, _ = command("segment", "in.pdf", "a.jpg", "-o", "out", "--format", "png")
        return status, "2 up to date" in said, sorted(path.as_posix() for path in Path("out").rglob("*.png"))

    mixed_pdf()
    Image.fromarray(GREY).save("a.jpg")
    names = ["out/a.png", *(f"out/in/000{number}.png" for number in (1, 2, 3))]
    assert [run(), run()] == [(0, False, names), (0, True, names)]
    assert f_measure(~load(names[1]), INK) > 90
    Path(names[2]).unlink()
    assert run() == (0, False, names)
    mixed_pdf(pages=1)
    assert run() == (0, False, names[:2])


@pytest.mark.parametrize("name", ["out.png", "out.tif", "out.ome.tif", "out.pdf"])
def test_grey_writes_the_cleaned_image(command, name):
    Image.fromarray(GREY).save("a.png")
    assert command("segment", "a.png", "-o", name, "--grey")[0] == 0
    assert np.array_equal(planes(name)[0], fs.clean(GREY))


def test_the_summary_has_a_row_for_each_page_also_on_a_rerun(command, decided):
    decided(kind="page", risk=0.12345, doubts=("one", "two"))
    Path("box").mkdir()
    mixed_pdf(pages=2)
    Path("in.pdf").rename("box/in.pdf")
    Path("=1+1.png").write_text("no image")
    for _ in range(2):
        assert (
            command("segment", "box", "=1+1.png", "-o", "out", "--summary", "x.csv", "--report", "x.html")[0]
            == 1
        )
        scan, text, failed = csv.DictReader(Path("x.csv").read_text().splitlines())
        assert [scan[key] for key in ("page", "kind", "risk", "doubts")] == [
            "page 1",
            "page",
            "0.123",
            "one; two",
        ]
        assert (text["page"], text["risk"], "no image" in text["unchanged"]) == ("page 2", "", True)
        assert (failed["file"], "damaged" in failed["error"]) == ("./=1+1.png", True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.png -o b.png --grey --bitonal", "--grey"),
        ("a.png -o b.png --format tif", "--format"),
        ("a.png -o b.png --as-scanned", ".pdf"),
        ("a.png -o b --summary x.txt", ".csv"),
        ("a.png a.png -o b.ome.tif", "need a folder"),
    ],
)
def test_options_that_clash_are_refused(command, words, cause):
    Image.fromarray(GREY).save("a.png")
    status, _, complaint = command("segment", *words.split())
    assert (status, cause in complaint) == (2, True)


def test_hidden_layers_are_not_laid_bare_by_binding(command):
    pdf = pikepdf.new()
    add_page(pdf)
    layer = pdf.make_indirect(pikepdf.Dictionary(Type=Name.OCG, Name="notes"))
    pdf.Root.OCProperties = pikepdf.Dictionary(OCGs=[layer], D={"/OFF": [layer]})
    pdf.save("in.pdf")
    Image.fromarray(GREY).save("a.png")
    status, _, complaint = command("segment", "in.pdf", "a.png", "-o", "out.pdf")
    assert (status, "hidden" in complaint, Path("out.pdf").exists()) == (1, True, False)


def test_only_a_jpeg_that_pdf_can_hold_is_embedded(here):
    from firstspike.files.pdf_images import stored_jpeg

    Image.fromarray(GREY).save("a.jpg", progressive=True)
    assert stored_jpeg(Path("a.jpg")).image.data == Path("a.jpg").read_bytes()
    Path("arithmetic.jpg").write_bytes(Path("a.jpg").read_bytes().replace(b"\xff\xc2", b"\xff\xca", 1))
    Image.fromarray(GREY).convert("CMYK").save("cmyk.jpg")
    assert stored_jpeg(Path("arithmetic.jpg")) is stored_jpeg(Path("cmyk.jpg")) is None
