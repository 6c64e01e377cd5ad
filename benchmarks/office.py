"""F-measure on office pages with small print: born-digital PDFs, rendered at 150 to 250 dpi and stained."""

from pathlib import Path

import cv2
import numpy as np
import pypdfium2
from common import allow_overrides, parser, su_pipeline, table

import firstspike as fs
from firstspike.scores import f_measure
from firstspike.training.scenes.canvas import field_like


def stained(rng, ink):
    """Coffee stains with a darker edge, creases, soft focus and noise."""
    blot = field_like(rng, ink.shape, 250) + 0.15 * field_like(rng, ink.shape, 30) - 0.7
    paper = 1 - rng.uniform(0.15, 0.45) * (0.5 + 0.5 * np.tanh(12 * blot)) - 0.1 * np.exp(-200 * blot**2)
    paper *= 1 - rng.uniform(0, 0.25) * np.exp(-6 * np.abs(field_like(rng, ink.shape, 120)))
    grey = cv2.GaussianBlur(paper * (1 - rng.uniform(0.7, 0.95) * ink), (0, 0), rng.uniform(0.3, 0.6))
    return np.rint(240 * grey + rng.normal(0, 3, ink.shape)).clip(0, 255).astype(np.uint8)


def pages(paths, count):
    """The coverage of pages that hold print, and neither pictures nor tints."""
    rng = np.random.default_rng(0)
    while count:
        with pypdfium2.PdfDocument(paths[rng.integers(len(paths))]) as document:
            page = document[int(rng.integers(len(document)))]
            ink = 255 - page.render(rng.uniform(150, 250) / 72, grayscale=True).to_numpy().squeeze()
        if ink.mean() > 5 and not cv2.erode(ink, np.ones((7, 7), np.uint8)).any():
            count -= 1
            yield stained(rng, ink / np.float32(255)), ink > 127


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("pdfs", type=Path, help="a folder of PDFs that the weights never saw")
    arguments.add_argument("--count", type=int, default=30)
    allow_overrides(arguments)
    options = arguments.parse_args()
    methods = {
        "Default": fs.segment,
        "`document`": lambda image: fs.segment(image, "document"),
        "Su pipeline": lambda image: su_pipeline(image) > 0,
    }
    scores = [
        [f_measure(~method(image), truth) for method in methods.values()]
        for image, truth in pages(sorted(options.pdfs.rglob("*.pdf")), options.count)
    ]
    table(list(methods), [[f"{score:.1f}" for score in np.mean(scores, 0)]])
