"""Synthetic pages of known text, damaged in seven ways."""

import re
import textwrap
from pathlib import Path
from pydoc_data.topics import topics

import cv2
import numpy as np
from common import add_noise
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from firstspike.training.collections import pairs

KINDS = "Shadow", "Faded ink", "Stains", "Show-through", "Old paper", "Phone camera", "Heavy noise"
SHAPE = 900, 1800  # a third of a page at 300 dpi
# Fonts that come with Matplotlib, and their sizes in pixels: 8 to 11 points.
FONTS = {"STIXGeneral.ttf": 42, "DejaVuSerif.ttf": 34, "DejaVuSans.ttf": 36, "cmr10.ttf": 46}
WORDS = re.findall(r"\b[A-Za-z]{2,}\b[,.]?", " ".join(topics[name] for name in ("objects", "execmodel")))


def typeset(rng, name):
    """Ink coverage from 0 to 1, and the text."""
    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", name), FONTS[name])
    start, pitch = rng.integers(len(WORDS) - 300), round(1.4 * font.size)
    lines = textwrap.wrap(" ".join(WORDS[start : start + 300]), 70)[: (SHAPE[0] - 120) // pitch]
    canvas = Image.new("L", SHAPE[::-1])
    for row, line in enumerate(lines):
        ImageDraw.Draw(canvas).text((90, 60 + row * pitch), line, 255, font)
    return cv2.GaussianBlur(np.asarray(canvas) / 255, (0, 0), 0.8), " ".join(lines)


def clouds(rng, size):
    """Smooth random values from 0 to 1."""
    coarse = rng.random([length // size + 2 for length in SHAPE])
    return cv2.resize(coarse, SHAPE[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)


def old_paper(rng, pages):
    """The paper of a real page of the test part, with its own writing painted out."""
    pair = pages[rng.integers(len(pages))]
    image, truth = pair.image(), pair.labels() > 0
    bare = cv2.inpaint(image, cv2.dilate(truth.view(np.uint8), np.ones((9, 9))), 3, cv2.INPAINT_TELEA)
    return np.pad(bare, [(0, length) for length in SHAPE], "symmetric")[: SHAPE[0], : SHAPE[1]]


def degraded(kind, ink, rng, pages):
    sheet, grain = 230 - 200 * ink, 3
    if kind == "Shadow":
        sheet = sheet * (1 - 0.8 * np.linspace(0, 1, SHAPE[1]) ** 2) * (0.7 + 0.3 * clouds(rng, 400))
    elif kind == "Faded ink":
        sheet, grain = 215 - ink * (25 + 90 * clouds(rng, 200)), 5
    elif kind == "Stains":
        blots = cv2.GaussianBlur((clouds(rng, 130) > 0.65).astype(float), (0, 0), 4)
        sheet = sheet * (1 - 0.55 * blots) * (0.85 + 0.15 * clouds(rng, 12))
    elif kind == "Show-through":
        back = np.roll(typeset(rng, "DejaVuSerif.ttf")[0][:, ::-1], 20, 0)
        sheet = (225 - 150 * ink) * (1 - 0.45 * cv2.GaussianBlur(back, (0, 0), 1.5))
    elif kind == "Old paper":
        sheet = old_paper(rng, pages) * (1 - ink * (0.25 + 0.3 * clouds(rng, 200)))
    elif kind == "Phone camera":
        sheet, grain = cv2.GaussianBlur(sheet, (0, 0), 1.3) * (0.25 + 0.45 * clouds(rng, 500)), 8
    image = np.rint(sheet + rng.normal(0, grain, SHAPE)).clip(0, 255).astype(np.uint8)
    if kind == "Phone camera":
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 0)
    return add_noise(image, ink > 0.5, rng.integers(999)) if kind == "Heavy noise" else image


def synthetic_pages(data):
    """Each page's kind of damage, its image and its text."""
    pages = list(pairs(data, ["pages"], test=True))
    for number, kind in enumerate(("Clean", *KINDS)):
        for seed, font in enumerate(FONTS):
            rng = np.random.default_rng([number, seed])
            ink, text = typeset(rng, font)
            yield kind, degraded(kind, ink, rng, pages), text
