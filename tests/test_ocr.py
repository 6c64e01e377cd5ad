"""The OCRmyPDF plugin, with the real program and Tesseract."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pdfs import pikepdf, run_poppler, views
from pictures import grainy
from PIL import Image, ImageDraw, ImageFont

pytest.importorskip("ocrmypdf")
pytestmark = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
LINES = ["The harbour master signed the ledger", "and counted forty barrels of herring"]
PLUGIN = "--plugin", "firstspike.ocrmypdf"


@pytest.fixture
def scan(here):
    """Two pages whose right half lies in deep shadow: one in colour, and its negative."""
    canvas = Image.new("L", (1000, 300))
    ImageDraw.Draw(canvas).multiline_text(
        (50, 60), "\n".join(LINES), 255, ImageFont.load_default(48), spacing=30
    )
    grey = grainy((230 - 0.7 * np.asarray(canvas)) * np.linspace(1, 0.15, 1000), 2)
    pages = Image.fromarray(grey).convert("RGB"), Image.fromarray(~grey)
    pages[0].save("in.pdf", save_all=True, append_images=pages[1:], resolution=300, quality=95)


def ocr(*options):
    words = ["--output-type", "pdf", "--optimize", "0", "--sidecar", "text.txt", "in.pdf", "out.pdf"]
    return subprocess.run(
        [sys.executable, "-m", "ocrmypdf", *options, *words], capture_output=True, text=True
    )


def lines_read():
    return [Path("text.txt").read_text().count(line) for line in LINES]


def images(name):
    with pikepdf.open(name) as pdf:
        return [image.read_raw_bytes() for page in pdf.pages for image in page.get_images().values()]


@pytest.mark.usefixtures("scan")
def test_text_in_a_shadow_is_read_and_the_pages_stay():
    assert (ocr().returncode, lines_read()) == (0, [0, 0])
    assert (ocr(*PLUGIN).returncode, lines_read()) == (0, [2, 2])
    assert images("out.pdf") == images("in.pdf")


@pytest.mark.usefixtures("scan")
def test_options_in_processes_and_from_python():
    options = "--firstspike-model", "document", "--firstspike-foreground", "dark"
    assert (ocr(*PLUGIN, *options, "--no-use-threads").returncode, lines_read()[0] >= 1) == (0, True)
    Path("text.txt").unlink()
    given = {
        "plugins": [PLUGIN[1]],
        "output_type": "pdf",
        "sidecar": "text.txt",
        "firstspike_sensitivity": 0.1,
    }
    subprocess.check_call(
        [sys.executable, "-c", f"import ocrmypdf; ocrmypdf.ocr('in.pdf', 'out.pdf', **{given})"]
    )
    assert lines_read() == [2, 2]


@pytest.mark.usefixtures("scan")
def test_a_bad_option_is_named_before_any_work():
    done = ocr(*PLUGIN, "--firstspike-sensitivity", "3")
    assert (done.returncode, "from -1 to 1" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_the_recipe_gives_a_straight_searchable_and_small_book(command):
    canvas = Image.new("RGB", (1100, 900), (232, 226, 210))
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(48)
    draw.multiline_text((80, 90), "\n".join(LINES * 3), (30, 30, 30), font, spacing=30)
    draw.ellipse((700, 620, 900, 820), outline=(200, 30, 40), width=12)
    Path("scans").mkdir()
    skewed = canvas.rotate(2, Image.Resampling.BICUBIC, fillcolor=(232, 226, 210))
    Image.fromarray(grainy(np.asarray(skewed))).save("scans/1.jpg", dpi=(300, 300), quality=90)
    assert command("segment", "scans", "-o", "in.pdf", "--as-scanned")[0] == 0
    assert images("in.pdf") == [Path("scans/1.jpg").read_bytes()]
    assert ocr(*PLUGIN, "--deskew").returncode == 0
    assert command("segment", "out.pdf", "-o", "book.pdf")[0] == 0
    assert Path("book.pdf").stat().st_size < Path("in.pdf").stat().st_size / 3
    assert " ".join(run_poppler("pdftotext", "book.pdf", "-").decode().split()).count(LINES[0]) == 3
    view = views("book.pdf", 1, (900, 1100))[0].astype(int)
    assert np.count_nonzero(view[..., 0] - view[..., 1] > 100) > 5000
    inked_rows = (view[:580, 60:960, 0] < 128).any(axis=1)
    assert inked_rows.sum() < 6 * 52  # a skew of 2 degrees adds 30 rows to each line
