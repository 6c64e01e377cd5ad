"""Test pictures: the stored cases, and small ones made on the spot."""

import signal
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.files.reading import open_document
from firstspike.pixels import Planes

DATA = Path(__file__).parent / "data"
CASES = DATA / "cases"
COMMAND = [sys.executable, "-m", "firstspike"]


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell would have it ignored


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def case(name):
    return load(CASES / "images" / f"{name}.png"), load(CASES / "masks" / f"{name}.png") > 0


def planes(path, colour=False):
    with open_document(Path(path)) as document:
        pictures = (one if colour else one.grey() for one in document.pictures)
        return [p.read(i, None) for p in pictures for volume in p.volumes() for i in volume]


def print_on(shape, size=22, seed=0):
    """Ink coverage from 0 to 1, in lines of text."""
    canvas, rng = Image.new("L", shape[::-1]), np.random.default_rng(seed)
    words = ["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog", "1875"]
    for y in range(size // 2, shape[0] - size, 2 * size):
        line = " ".join(rng.choice(words, shape[1] // size))
        ImageDraw.Draw(canvas).text(
            (size, y), line, 255, ImageFont.load_default(size), stroke_width=size // 20
        )
    return np.asarray(canvas) / 255


def grainy(image, sigma=3, seed=0):
    return (
        np.rint(image + np.random.default_rng(seed).normal(0, sigma, image.shape))
        .clip(0, 255)
        .astype(np.uint8)
    )


def page(shape=(120, 200), seed=0):
    """A grey page and its ink."""
    ink = print_on(shape, seed=seed)
    return grainy(220 - 170 * ink, seed=seed), ink > 0.5


def discs(shape, centres, radius):
    places = np.indices(shape).T
    return np.logical_or.reduce([radius >= np.linalg.norm(places - centre, axis=-1).T for centre in centres])


def field(centres=((30, 30), (30, 90), (90, 60)), radius=12, shape=(128, 128), seed=0):
    """Bright discs on a dark ground, in 16 bits."""
    return grainy(20 + 120.0 * discs(shape, centres, radius), seed=seed).astype(np.uint16) * 16


def coloured(grey):
    """The image in RGB, with a hue that changes from left to right."""
    shift = np.linspace(-0.3, 0.3, grey.shape[1])[:, None] * [1, 0, -1]
    return np.rint(grey[..., None] * (0.75 + shift * 0.8)).astype(np.uint8)


def predictor_of(image, model):
    return model.calibrate(Stack.of(Planes(image), Executor(1)))


def mosaic():
    """A page of several blocks, if they are small."""
    return np.block([[case("noisy-page")[0], case("gutter")[0]], [case("two-inks")[0], case("banner")[0]]])[
        :771, :1030
    ]


def names_here():
    return sorted(path.name for path in Path().iterdir())


def balls(shape, centres, radius, spacing):
    """Where they overlap, a voxel goes to the nearest."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances = np.stack([np.linalg.norm(places - centre, axis=-1) for centre in centres])
    return (distances.argmin(0) + 1) * (distances.min(0) <= radius)


def assert_same_objects(found, truth, share=0.95):
    assert found.max() == np.unique(truth[truth > 0]).size
    for number in np.unique(truth[truth > 0]):
        own, match = truth == number, found == np.bincount(found[truth == number]).argmax()
        assert (own & match).sum() / (own | match).sum() > share, number
