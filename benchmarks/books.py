"""How much smaller a page is in our PDF than as a JPEG at quality 85."""

import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import COMMAND, parser, table
from degraded_pages import synthetic_pages
from PIL import Image

from firstspike.training.collections import pairs


def pages(data):
    for kind, image, _ in synthetic_pages(data):
        if kind in ("Clean", "Shadow", "Stains"):
            yield "Synthetic print at 300 dpi", image
    for pair in pairs(data, ["pages"], test=True):
        yield "Real manuscripts and old print", pair.image()


if __name__ == "__main__":
    data, names = parser(__doc__).parse_args().data / "data", defaultdict(list)
    with TemporaryDirectory() as scratch:
        scans, books = Path(scratch, "scans"), Path(scratch, "books")
        scans.mkdir()
        for number, (kind, image) in enumerate(pages(data)):
            Image.fromarray(image).save(scans / f"{number}.jpg", quality=85, dpi=(300, 300))
            names[kind].append(number)
        subprocess.run([*COMMAND, "segment", scans, "-o", books, "--format", "pdf"], check=True)
        ratios = {
            kind: [
                (scans / f"{one}.jpg").stat().st_size / (books / f"{one}.pdf").stat().st_size for one in some
            ]
            for kind, some in names.items()
        }
    table(
        ["Pages, in grey", "Count", "Times smaller: median", "Least"],
        ([kind, len(row), f"{np.median(row):.1f}", f"{min(row):.1f}"] for kind, row in ratios.items()),
    )
