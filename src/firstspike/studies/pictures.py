"""Pictures of our own, with known truth where they have one."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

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


def with_noise(image: np.ndarray, sigma: float, impulses: float, seed: int = 0) -> np.ndarray:
    """8 bits, after Gaussian noise of `sigma` times full scale and a share of salt and pepper."""
    rng = np.random.default_rng(seed)
    noisy, luck = image + rng.normal(0, 255 * sigma, image.shape), rng.random(image.shape)
    noisy[luck < impulses / 2], noisy[luck > 1 - impulses / 2] = 0, 255
    return np.rint(noisy).clip(0, 255).astype(np.uint8)


def drawing(even_light: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """A technical drawing, by default with a stain and in light that falls off, and its ink."""
    ink, (y, x) = _flange(), np.mgrid[:_HEIGHT, :_WIDTH]
    light = (1 - 0.55 * (x / _WIDTH) ** 1.5) * (1 - 0.3 * np.exp(-((np.hypot(x - 120, y - 270) / 70) ** 4)))
    return 225 * (1 if even_light else light) * (1 - 0.7 * ink), ink > 0.5


def grains(side: int = 256) -> tuple[np.ndarray, np.ndarray]:
    """Bright grains that do not touch, on a ground that darkens downwards, and the grains."""
    rng, k = np.random.default_rng(0), _OVERSAMPLING
    canvas = np.zeros((side * k, side * k), np.uint8)
    for row, column in np.ndindex(side // 28, side // 28):
        middle = (np.array([column, row]) * 28 + 16 + rng.uniform(-3, 3, 2)) * k
        cv2.ellipse(
            canvas, middle.astype(int).tolist(), (11 * k, 4 * k), rng.uniform(0, 180), 0, 360, 255, -1
        )
    cover = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA) / 255
    return np.linspace(110, 50, side)[:, None] + 80 * cover, cover > 0.5


def still_life(side: int = 256) -> np.ndarray:
    """Lit balls before a wall: smooth tones over the whole range, as a portrait has."""
    y, x = np.mgrid[:side, :side] / side
    image = np.where(y < 0.62, 190 - 110 * x + 8 * np.sin(40 * x), 70 + 150 * (y - 0.62) + 30 * x)
    for row, column, radius, tone in (0.5, 0.36, 0.26, 235), (0.68, 0.72, 0.17, 150), (0.82, 0.2, 0.1, 250):
        down, across = (y - row) / radius, (x - column) / radius
        height = np.sqrt(np.clip(1 - down**2 - across**2, 0, None))
        image = np.where(
            height > 0, tone * (0.15 + 0.85 * np.clip(0.7 * height - 0.5 * (down + across), 0, 1)), image
        )
    return with_noise(image, 0.01, 0)
