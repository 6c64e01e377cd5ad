"""Draw the README's picture: a real page and a real field, beside Otsu's masks and ours."""

import numpy as np
from common import parser
from matplotlib.figure import Figure
from skimage import color, data, filters, measure

import firstspike as fs
from firstspike.training.collections import pairs


def coloured(labels):
    return color.label2rgb(labels, bg_label=0), f"{labels.max()} objects"


if __name__ == "__main__":
    nuclei = [
        pair
        for pair in pairs(parser(__doc__).parse_args().data / "data", ["nuclei"], test=True)
        if pair.collection == "dsb2018"
    ]
    crowded = max(nuclei, key=lambda pair: pair.labels().max())
    page, field = data.text(), crowded.image()[:172, :448]
    true = np.unique(crowded.labels()[:172, :448]).size - 1
    theirs, ours = (
        coloured(labels)
        for labels in (measure.label(field > filters.threshold_otsu(field)), fs.label(fs.analyze(field)))
    )
    panels = {
        "A photographed page": page,
        "Otsu's threshold": page > filters.threshold_otsu(page),
        "firstspike": fs.segment(page),
        f"{true} nuclei": field,
        f"Otsu's threshold: {theirs[1]}": theirs[0],
        f"firstspike: {ours[1]}": ours[0],
    }
    figure = Figure((12, 3.8), layout="constrained")
    for axes, (title, pixels) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        axes.imshow(pixels, "gray")
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig("docs/demo.png", dpi=110)
