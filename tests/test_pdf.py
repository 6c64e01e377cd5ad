"""Scanned PDFs, checked by rendering them with Poppler."""

import io
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from pictures import case, load, page
from PIL import Image
from skimage import data

from firstspike.batch.photographs import is_photograph
from firstspike.scores import f_measure

pikepdf = pytest.importorskip("pikepdf")
Name = pikepdf.Name
GREY, INK = page((400, 600))
SCAN = b"q 600 0 0 400 0 0 cm /Scan Do Q "
OCR = b"BT 3 Tr /F 12 Tf 20 20 Td (hidden words) Tj ET"


def add_page(pdf, pixels=GREY, content=SCAN + OCR, jpeg=True, image=None, **entries):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=90)
    stored = (
        (buffer.getvalue(), Name.DCTDecode) if jpeg else (zlib.compress(pixels.tobytes()), Name.FlateDecode)
    )
    space = Name.DeviceRGB if pixels.ndim == 3 else Name.DeviceGray
    described = {
        "Width": pixels.shape[1],
        "Height": pixels.shape[0],
        "BitsPerComponent": 8,
        "ColorSpace": space,
    }
    if image is None:
        image = pdf.make_stream(stored[0], Subtype=Name.Image, Filter=stored[1], **described | entries)
    font = pikepdf.Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    sheet = pdf.add_blank_page(page_size=(600, 400))
    sheet.Resources = pikepdf.Dictionary(XObject={"/Scan": image}, Font={"/F": font})
    sheet.Contents = pdf.make_stream(content)
    return sheet


def render(path, number):
    if not shutil.which("pdftoppm"):
        pytest.skip("needs Poppler's pdftoppm")
    words = ["pdftoppm", "-gray", "-r", "144", "-f", str(number), "-l", str(number), path]
    return load(io.BytesIO(subprocess.check_output(words)))[1::2, 1::2]


def test_scans_are_replaced_and_all_else_survives(command):
    pdf = pikepdf.new()
    add_page(pdf, np.dstack([GREY] * 3))
    add_page(pdf, ~GREY, jpeg=False, Decode=[1, 0]).Rotate = 90
    wrapped = add_page(pdf, content=b"1 g 0 0 600 400 re f /Form Do")
    form = pdf.make_stream(SCAN, Subtype=Name.Form, BBox=[0, 0, 600, 400], Resources=wrapped.Resources)
    wrapped.Resources = pikepdf.Dictionary(XObject={"/Form": form})
    pdf.docinfo["/Title"] = "Ledger"
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    with pdf.open_metadata(update_docinfo=False) as metadata:
        metadata["dc:creator"] = ["The archive"]
    pdf.save("in.pdf")

    assert command("segment", "in.pdf", "-o", "out.pdf")[0] == 0
    assert Path("out.pdf").stat().st_size < Path("in.pdf").stat().st_size / 8
    with pikepdf.open("out.pdf") as out:
        scan = out.pages[0].Resources.XObject.Scan
        assert (scan.Width, scan.Height, scan.BitsPerComponent, scan.Filter) == (
            600,
            400,
            1,
            Name.CCITTFaxDecode,
        )
        assert (out.docinfo.Title, out.open_metadata()["dc:creator"]) == ("Ledger", ["The archive"])
        assert out.open_outline().root[0].title == "Second"
        assert "firstspike" in str(out.docinfo["/firstspike"])
    for number, ink in (1, INK), (2, np.rot90(INK, -1)), (3, INK):
        assert f_measure(render("out.pdf", number) < 128, ink) > 85
    assert b"hidden words" in subprocess.check_output(["pdftotext", "out.pdf", "-"])


def test_other_pages_pass_through_and_are_named(command):
    pdf = pikepdf.new()
    add_page(pdf)
    add_page(pdf, content=OCR.replace(b"3 Tr", b""))
    mixed = add_page(pdf, content=SCAN + OCR.replace(b"3 Tr", b""))
    add_page(pdf, content=b"q 60 0 0 40 0 0 cm /Scan Do Q")
    add_page(pdf, image=mixed.Resources.XObject.Scan)
    pdf.save("in.pdf")
    status, said, _ = command("segment", "in.pdf", "-o", "out")
    assert status == 0
    for number, reason in enumerate(["no image", "visible text", "only part", "also part of"], 2):
        assert any(f"page {number}:" in line and reason in line for line in said.splitlines())
        assert np.array_equal(render("out/in.pdf", number), render("in.pdf", number))
    assert said.replace(" (1 up to date)", "") == command("segment", "in.pdf", "-o", "out")[1].replace(
        " (1 up to date)", ""
    )


@pytest.mark.parametrize(("lock", "cause"), [("user", "password"), ("owner", "locked"), (None, "signed")])
def test_locked_and_signed_files_are_refused(command, lock, cause):
    pdf = pikepdf.new()
    add_page(pdf)
    if lock is None:
        signature = pikepdf.Dictionary(FT=Name.Sig, V=pikepdf.Dictionary(ByteRange=[0, 1, 2, 3]))
        pdf.Root.AcroForm = pikepdf.Dictionary(
            Fields=[pikepdf.Dictionary(Kids=[pdf.make_indirect(signature)])]
        )
    pdf.save("in.pdf", encryption=lock and pikepdf.Encryption(**{"owner": "other", lock: "secret"}))
    status, _, complaint = command("segment", "in.pdf", "-o", "out.pdf")
    assert (status, cause in complaint, Path("out.pdf").exists()) == (1, True, False)


def test_a_photograph_raises_a_doubt(command):
    pdf = pikepdf.new()
    add_page(pdf)
    add_page(pdf, data.astronaut())
    pdf.save("in.pdf")
    said = command("segment", "in.pdf", "-o", "out.pdf")[1]
    assert [line.split(":")[0].strip() for line in said.splitlines() if "photograph" in line] == [
        "in.pdf, page 2"
    ]


def test_photographs_are_told_from_shaded_pages():
    assert all(
        is_photograph(photo) for photo in (data.camera(), data.coffee()[..., 1], data.chelsea()[..., 1])
    )
    pages = [
        "uneven-light",
        "gutter",
        "noisy-page",
        "banner",
        "scanner-border",
        "fine-print",
        "white-on-black",
    ]
    assert not any(is_photograph(case(name)[0]) for name in pages)
