"""A drawing of our own under bad light and noise, beside what Otsu's threshold and the network make of it."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from firstspike.api import segment
from firstspike.scores import f_measure

_WIDTH, _HEIGHT = 520, 400
_OVERSAMPLING = 3


def _flange() -> np.ndarray:
    """Ink coverage from 0 to 1."""
    k = _OVERSAMPLING
    canvas = Image.new("L", (_WIDTH * k, _HEIGHT * k))
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((12 * k, 12 * k, (_WIDTH - 12) * k, (_HEIGHT - 12) * k), outline=255, width=3 * k)
    middle = complex(165, 175)
    holes = [(middle + 92 * np.exp(2j * np.pi * (turn + 0.5) / 6), 14) for turn in range(6)]
    for centre, radius in [(middle, 125), (middle, 58), (middle, 36), *holes]:
        draw.circle((centre.real * k, centre.imag * k), radius * k, outline=255, width=3 * k)
    for line in (25, 175, 305, 175), (165, 35, 165, 315), (12, 335, 508, 335), (330, 335, 330, 388):
        draw.line([end * k for end in line], 255, 2 * k)
    draw.rectangle((345 * k, 50 * k, 385 * k, 300 * k), outline=255, width=3 * k)
    for top in 50, 211:
        draw.rectangle((345 * k, top * k, 385 * k, (top + 89) * k), fill=255)
    labels = {
        (402, 60): "6 x M12",
        (402, 160): "bore 72",
        (402, 260): "t = 40",
        (28, 347): "FLANGE, STEEL",
        (346, 347): "SCALE 1:2",
    }
    for (x, y), words in labels.items():
        draw.text((x * k, y * k), words, 255, ImageFont.load_default(24 * k), stroke_width=1)
    return np.asarray(canvas.reduce(k)) / 255


def noisy_drawing(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit picture and its truth, where True is ink."""
    rng, ink = np.random.default_rng(seed), _flange()
    y, x = np.mgrid[:_HEIGHT, :_WIDTH]
    light = (1 - 0.55 * (x / _WIDTH) ** 1.5) * (1 - 0.3 * np.exp(-((np.hypot(x - 120, y - 270) / 70) ** 4)))
    image = 225 * light * (1 - 0.7 * ink) + rng.normal(0, 14, ink.shape)
    luck = rng.random(ink.shape)
    image[luck < 0.01], image[luck > 0.99] = 0, 255
    return np.rint(image).clip(0, 255).astype(np.uint8), ink > 0.5


def demo_picture() -> tuple[Image.Image, dict[str, float]]:
    """The three panels, and the F-measure of both masks."""
    image, truth = noisy_drawing()
    masks = {"Otsu": cv2.threshold(image, 0, 1, cv2.THRESH_OTSU)[1] > 0, "firstspike": segment(image)}
    scores = {name: f_measure(~mask, truth) for name, mask in masks.items()}
    panels = {"A noisy drawing": image} | {
        f"{name}, F-measure {scores[name]:.0f}": mask for name, mask in masks.items()
    }
    gap, heading = 12, 44
    picture = Image.new("L", (len(panels) * (_WIDTH + gap) + gap, _HEIGHT + heading + gap), 255)
    for index, (title, pixels) in enumerate(panels.items()):
        left = gap + index * (_WIDTH + gap)
        picture.paste(Image.fromarray(pixels), (left, heading))
        ImageDraw.Draw(picture).text((left, 8), title, 0, ImageFont.load_default(24))
    return picture, scores
