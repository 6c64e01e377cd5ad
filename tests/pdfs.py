"""Making PDFs, and looking at them with Poppler and PDFium."""

import io
import shutil
import subprocess
import zlib

import cv2
import numpy as np
import pytest
from pictures import load, page
from PIL import Image

pdfium = pytest.importorskip("pypdfium2")
pikepdf = pytest.importorskip("pikepdf")
Name = pikepdf.Name
GREY, INK = page((400, 600))
SCAN = b"q 600 0 0 400 0 0 cm /Scan Do Q "
OCR = b"BT 3 Tr /F 12 Tf 20 20 Td (hidden words) Tj ET"


def add_page(pdf, pixels=GREY, content=SCAN + OCR, jpeg=True, image=None, **entries):
    buffer = io.BytesIO()
    if jpeg:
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
    return load(io.BytesIO(run_poppler("pdftoppm", "-gray", "-r", 144, "-f", number, "-l", number, path)))[
        1::2, 1::2
    ]


def named(said, number, reason):
    return any(f"page {number}:" in line and reason in line for line in said.splitlines())


def views(path, number, shape):
    """A page in RGB at this size, by Poppler and by PDFium. Each blurs less when it draws larger."""
    with pdfium.PdfDocument(path) as pdf:
        sheet = pdf[number - 1]
        scale = 3 * max(shape) / max(sheet.get_size())
        drawn = np.array(sheet.render(scale).to_pil())
    poppler = load(io.BytesIO(run_poppler("pdftoppm", "-r", 72 * scale, "-f", number, "-l", number, path)))
    return [cv2.resize(one, shape[1::-1], interpolation=cv2.INTER_AREA) for one in (poppler, drawn)]


def run_poppler(program, *words):
    if not shutil.which(program):
        pytest.skip("needs Poppler")
    return subprocess.check_output([program, *map(str, words)])


def images(path):
    """The page, width, height, bits per sample and coding of each image that Poppler finds."""
    rows = (row.split() for row in run_poppler("pdfimages", "-list", path).decode().splitlines()[2:])
    return [(*(int(row[column]) for column in (0, 3, 4, 7)), row[8]) for row in rows]


def depths(path):
    return [image[3] for image in images(path)]
