"""Scanned PDFs, checked by rendering them with Poppler."""

import os
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
from pdfs import GREY, INK, OCR, SCAN, Name, add_page, depths, named, pikepdf, render
from pictures import CASES

from firstspike.scores import f_measure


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


@pytest.mark.parametrize("name", ["indexed-decode", "indexed-jpeg", "separation-jpx", "jpx-unused-alpha"])
def test_a_scan_looks_as_it_did_in_a_viewer(command, name):
    source = CASES / "faults" / f"{name}.pdf"
    assert command("segment", source, "-o", "out.pdf")[0] == 0
    before, after = render(source, 1), render("out.pdf", 1)
    assert depths("out.pdf") == [1]
    # One line is pale, so no single threshold of the scan is the truth. These two sets of pixels are certain.
    ink, paper = before < 100, before > np.median(before) - 10
    assert (after[ink] < 128).mean() > 0.99
    assert (after[paper] > 128).mean() > 0.99


def as_stored(kind):
    """`GREY` in another colour space: its samples, and the entries that describe them."""
    ramp = pikepdf.Dictionary(FunctionType=2, Domain=[0, 1], C0=[1], C1=[0], N=1)
    none = np.zeros_like(GREY)
    return {
        "cmyk": (np.dstack([none, none, none, ~GREY]), {"ColorSpace": Name.DeviceCMYK}),
        "lab": (
            np.dstack([GREY, none + 128, none + 128]),
            {"ColorSpace": [Name.Lab, pikepdf.Dictionary(WhitePoint=[0.96, 1, 0.82])]},
        ),
        "separation": (~GREY, {"ColorSpace": [Name.Separation, Name.Black, Name.DeviceGray, ramp]}),
        "16 bits": ((GREY * np.uint16(257)).astype(">u2"), {"BitsPerComponent": 16}),
        "4 bits": (GREY[:, ::2] & 240 | GREY[:, 1::2] >> 4, {"BitsPerComponent": 4, "Width": 600}),
        "decode": (np.dstack([~GREY] * 3), {"Decode": [1, 0] * 3}),
    }[kind]


@pytest.mark.parametrize("kind", ["cmyk", "lab", "separation", "16 bits", "4 bits", "decode"])
def test_any_colour_space_gives_the_same_ink(command, kind):
    pdf, (samples, entries) = pikepdf.new(), as_stored(kind)
    add_page(pdf, samples, jpeg=False, **entries)
    pdf.save("in.pdf")
    assert command("segment", "in.pdf", "-o", "out.pdf")[0] == 0
    after = render("out.pdf", 1)
    assert depths("out.pdf") == [1]
    assert f_measure(after < 128, INK) > 85


@pytest.mark.parametrize(
    ("name", "reason"), [("text-above-photo", "visible text"), ("clipped-photo", "part")]
)
def test_born_digital_pages_are_no_scans(command, name, reason):
    source = CASES / "faults" / f"{name}.pdf"
    status, said, _ = command("segment", source, "-o", "out.pdf")
    assert (status, named(said, 1, reason)) == (0, True)
    assert np.array_equal(render("out.pdf", 1), render(source, 1))


def test_only_what_a_viewer_shows_counts(command):
    pdf, text = pikepdf.new(), OCR.replace(b"3 Tr", b"") + b" "
    states = {"/Half": pikepdf.Dictionary(ca=0.5), "/Multiply": pikepdf.Dictionary(BM=Name.Multiply)}
    pages = [
        (text + b"/Half gs " + SCAN, "transparent"),
        (text + b"/Multiply gs " + SCAN, "visible text"),
        (SCAN + b"1 g " + text, "visible text"),
        (text + SCAN, None),  # some OCR programs hide their text beneath the scan
        (b"0 0 600 400 re f 0.9 0 0 0.9 30 20 cm " + SCAN, None),
        (b"1 0.02 -0.02 1 0 0 cm " + SCAN, None),
    ]
    for content, _ in pages:
        add_page(pdf, content=content).Resources.ExtGState = states
    add_page(pdf, SMaskInData=1)
    pdf.save("in.pdf")
    said = command("segment", "in.pdf", "-o", "out.pdf")[1]
    with pikepdf.open("out.pdf") as out:
        for number, (_, reason) in enumerate([*pages, (b"", "transparent")], 1):
            assert named(said, number, reason or "") == bool(reason)
            assert out.pages[number - 1].Resources.XObject.Scan.BitsPerComponent == (8 if reason else 1)


def test_a_bad_page_costs_only_itself(command):
    pdf = pikepdf.new()
    for content in b"1 2 cm " + SCAN, b"/x 0 0 1 0 0 cm " + SCAN, SCAN + b"Do", b"/Missing Do " + SCAN:
        add_page(pdf, content=content)
    for jpeg, keep in (True, 0), (True, 9000), (False, 9000):
        scan = add_page(pdf, jpeg=jpeg).Resources.XObject.Scan
        scan.write(scan.read_raw_bytes()[:keep] + b"junk", filter=scan.Filter)
    add_page(pdf, ColorSpace=Name.Unheard, jpeg=False)
    add_page(pdf, Width=Name.Wide)
    add_page(pdf).Rotate = Name.Sideways
    pdf.save("in.pdf")
    status, said, _ = command("segment", "in.pdf", "-o", "out.pdf")
    assert status == 0
    with pikepdf.open("in.pdf") as before, pikepdf.open("out.pdf") as after:
        for number, reason in enumerate(["malformed"] * 4 + ["damaged"] * 3 + ["decoded", ""], 1):
            old, new = (one.pages[number - 1].Resources.XObject.Scan for one in (before, after))
            assert named(said, number, reason)
            assert old.read_raw_bytes() == new.read_raw_bytes()
        assert after.pages[-1].Resources.XObject.Scan.BitsPerComponent == 1


def test_a_file_that_has_lost_pages_is_a_failure(command):
    status, _, complaint = command("segment", CASES / "faults" / "cut-short.pdf", "-o", "out.pdf")
    assert (status, "cut short" in complaint, Path("out.pdf").exists()) == (1, True, False)
    pdf = pikepdf.new()
    add_page(pdf), add_page(pdf)
    pdf.save("whole.pdf")
    whole = Path("whole.pdf").read_bytes()
    with pikepdf.open("whole.pdf") as saved:
        start = b"\n%d 0 obj" % saved.pages[1].objgen[0]
    Path("holed.pdf").write_bytes(whole.replace(start, b" " * len(start)))
    status, _, complaint = command("segment", "holed.pdf", "-o", "out.pdf")
    assert (status, "1 of its 2 pages" in complaint, Path("out.pdf").exists()) == (1, True, False)
    Path("mendable.pdf").write_bytes(whole.replace(b"startxref\n", b"startxref\n1") + bytes(3000))
    assert command("segment", "mendable.pdf", "-o", "out.pdf")[0] == 0
    assert f_measure(render("out.pdf", 2) < 128, INK) > 85


@pytest.mark.parametrize("part", ["2", "4"])
def test_pdf_a_gets_no_device_colour_and_part_4_no_information(command, part):
    pdf = pikepdf.new()
    add_page(pdf, ColorSpace=[Name.CalGray, pikepdf.Dictionary(WhitePoint=[0.95, 1, 1.09])])
    with pdf.open_metadata(update_docinfo=False) as metadata:
        metadata["pdfaid:part"] = part
        metadata.update({"pdfaid:conformance": "B"} if part == "2" else {"pdfaid:rev": "2020"})
    pdf.save("in.pdf")
    assert command("segment", "in.pdf", "-o", "out.pdf")[0] == 0
    assert b"/Device" not in Path("out.pdf").read_bytes()
    assert f_measure(render("out.pdf", 1) < 128, INK) > 85
    with pikepdf.open("out.pdf") as out:
        assert ("/Info" in out.trailer, "/firstspike" in out.Root) == (part == "2", part == "4")


def test_a_signature_of_usage_rights_is_noticed(command):
    pdf = pikepdf.new()
    add_page(pdf)
    pdf.Root.Perms = pikepdf.Dictionary(UR3=pikepdf.Dictionary(ByteRange=[0, 1, 2, 3]))
    pdf.save("in.pdf")
    status, _, complaint = command("segment", "in.pdf", "-o", "out.pdf")
    assert (status, "signed" in complaint) == (1, True)


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_size_in_a_jpeg_header_counts(command, wrapped):
    pdf = pikepdf.new()
    scan = add_page(pdf).Resources.XObject.Scan
    jpeg = scan.read_raw_bytes().replace(
        struct.pack(">BHH", 8, 400, 600), struct.pack(">BHH", 8, 30000, 30000)
    )
    scan.write(
        zlib.compress(jpeg) if wrapped else jpeg, filter=[Name.FlateDecode] * wrapped + [Name.DCTDecode]
    )
    pdf.save("in.pdf")
    status, _, complaint = command("segment", "in.pdf", "-o", "out.pdf")
    assert (status, "30000 x 30000 pixels" in complaint) == (1, True)


def test_forms_that_multiply_or_loop_are_not_drawn(command):
    pdf = pikepdf.new()
    form = pdf.make_stream(b"0 0 1 1 re f", Subtype=Name.Form, BBox=[0, 0, 9, 9])
    for _ in range(7):
        resources = pikepdf.Dictionary(XObject={"/Form": form})
        form = pdf.make_stream(b"/Form Do " * 10, Subtype=Name.Form, BBox=[0, 0, 9, 9], Resources=resources)
    loop = pdf.make_stream(b"/Form Do " * 10, Subtype=Name.Form, BBox=[0, 0, 9, 9])
    for drawn in form, loop:
        add_page(pdf, content=b"/Form Do " + SCAN).Resources.XObject.Form = drawn
    pdf.save("in.pdf")
    status, said, _ = command("segment", "in.pdf", "-o", "out.pdf")
    assert (status, named(said, 1, "steps to draw"), named(said, 2, "steps to draw")) == (0, True, True)


@pytest.mark.parametrize("fault", ["huge", "damaged"])
def test_content_that_cannot_be_unpacked_is_not_drawn(command, fault):
    pdf = pikepdf.new()
    add_page(pdf)
    packed = zlib.compress(SCAN + b" " * 101_000_000, 1) if fault == "huge" else b"x\x9c" + b"\xff" * 40
    add_page(pdf).Contents.write(packed, filter=Name.FlateDecode)
    pdf.save("in.pdf")
    status, said, _ = command("segment", "in.pdf", "-o", "out.pdf")
    assert (status, named(said, 2, "damaged, or unpacks to over 100 MB")) == (0, True)
    status, _, complaint = command("segment", "in.pdf", "-o", "out.tif")
    assert (status, "page 2 cannot be drawn" in complaint) == (1, True)


def test_names_need_not_be_utf_8(command):
    pdf, name = pikepdf.new(), os.fsdecode(b"caf\xe9.pdf")
    add_page(pdf, content=SCAN.replace(b"/Scan", b"/Sc#e9n") + b"\xe9\xff")
    pdf.save("in.pdf", compress_streams=False)
    Path(name).write_bytes(Path("in.pdf").read_bytes().replace(b"/Scan", b"/Sc\xe9n"))
    assert command("segment", name, "-o", "out")[0] == 0
    after = render(Path("out", name), 1)
    assert depths(Path("out", name)) == [1]
    assert f_measure(after < 128, INK) > 85


def test_many_files_side_by_side_give_the_same_pages(command):
    pdf = pikepdf.new()
    for _ in range(3):
        add_page(pdf)
    Path("box").mkdir()
    for number in range(6):
        pdf.save(f"box/{number}.pdf")
    assert command("segment", "box", "-o", "out", "--workers", 6)[0] == 0
    stored = set()
    for path in Path("out").glob("*.pdf"):
        with pikepdf.open(path) as out:
            stored |= {sheet.Resources.XObject.Scan.read_raw_bytes() for sheet in out.pages}
    assert len(stored) == 1
