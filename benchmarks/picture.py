"""Draw the pictures of the README and the manual."""

from pathlib import Path

import cv2
import numpy as np
from common import parser
from matplotlib.figure import Figure
from PIL import Image
from skimage import color, data, filters, measure

import firstspike as fs
from firstspike.files.overlays import overlay
from firstspike.training.collections import pairs
from firstspike.training.scenes import desks, forms, specimens
from firstspike.training.scenes.sources import Sources, font_families


def save(name, size, panels):
    """Two rows of three panels, each a title and its pixels."""
    figure = Figure(size, layout="constrained")
    for axes, (title, pixels) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        axes.imshow(pixels, "gray")
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig(f"docs/{name}.png", dpi=110)


def coloured(method, labels):
    return f"{method}: {labels.max()} objects", color.label2rgb(labels, bg_label=0)


def beside_otsu(field, truth):
    page = data.text()
    panels = [
        ("A photographed page", page),
        ("Otsu's threshold", page > filters.threshold_otsu(page)),
        ("firstspike", fs.segment(page)),
        (f"{np.unique(truth).size - 1} nuclei", field),
        coloured("Otsu's threshold", measure.label(field > filters.threshold_otsu(field))),
        coloured("firstspike", fs.label(fs.analyze(field))),
    ]
    save("demo", (12, 3.8), panels)


def first_look(seed):
    rng, sources, panels = np.random.default_rng(seed), Sources(font_families(Path("/usr/share/fonts"))), []
    for scene in desks.on_desk(rng, forms.form(rng, sources), sources), specimens.plate(rng):
        image = scene.image.clip(0, 255).astype(np.uint8)
        seen = fs.analyze(image)
        boxes = 0 if seen.boxes is None else seen.boxes[..., None]
        maps = (seen.field[..., None] * (1 - boxes * np.array([1, 0.55, 0.3]))).clip(0, 1)
        panels += [
            (f"Kind: {seen.kind}, {seen.foreground} foreground", image),
            ("Field (white)" + ", boxes (blue)" * (seen.kind == "page"), cv2.resize(maps, image.shape[::-1])),
            ("Mask", seen.mask),
        ]
    save("first-look", (9, 6.4), panels)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=7, help="of the synthetic images")
    options = arguments.parse_args()
    nuclei = [
        one for one in pairs(options.data / "data", ["nuclei"], test=True) if one.collection == "dsb2018"
    ]
    crowded = max(nuclei, key=lambda pair: pair.labels().max())
    field = crowded.image()[:172, :448]
    beside_otsu(field, crowded.labels()[:172, :448])
    first_look(options.seed)
    labels = fs.label(fs.analyze(field[:100, :260]))
    larger = [one.repeat(3, 0).repeat(3, 1) for one in (field[:100, :260], labels)]
    Image.fromarray(overlay(cv2.normalize(larger[0], None, 0, 255, cv2.NORM_MINMAX), larger[1])).save(
        "docs/overlay.png"
    )
