"""Time every feature through every interface, on tiny, usual and huge images in four kinds of pixel.

The pictures are nuclei and damaged pages, on which no speed was tuned. Commands are timed from process start.
"""

import os
import shutil
import tempfile
from itertools import product
from pathlib import Path

import cv2
import dask.array as da
import numpy as np
import tifffile
import zarr
from common import COMMAND, parser, race, run, table
from PIL import Image

import firstspike as fs
from firstspike.training.collections import pairs

SIZES = {"tiny": (97, 131), "3 M": (1500, 2050), "63 M": (7001, 9000)}
KINDS = {
    "8-bit": lambda grey: grey,
    "16-bit": lambda grey: (
        grey * np.uint16(200) + np.random.default_rng(0).integers(200, size=grey.shape, dtype="u2")
    ),
    "float": lambda grey: (grey + np.random.default_rng(0).random(grey.shape, "f")) / 300,
    "colour": lambda grey: np.dstack([grey, grey - grey // 8, grey - grey // 4]),
}
FILES = 20
FUNCTIONS = {
    "`segment`": fs.segment,
    "`segment`, document": lambda image: fs.segment(image, "document"),
    "`segment`, paper": lambda image: fs.segment(image, "paper"),
    "`spike_times`": fs.spike_times,
    "`calibrate`": fs.calibrate,
    "`analyze` and `measure`": lambda image: fs.measure(fs.analyze(image), image),
    "`segment`, Dask": lambda image: fs.segment(da.from_array(image, 1024, name=False)).compute(),
}
COMMANDS = {
    "`segment`, TIFF": "segment in/0.tif -o out/a.tif",
    "`segment`, PNG": "segment a.png -o out/a.png",
    "`segment`, PDF": "segment a.pdf -o out/a.pdf",
    "`segment`, Zarr": "segment a.zarr -o out/a.zarr",
    "`segment --report`": "segment in/0.tif -o out --report out/a.html",
    f"`segment`, {FILES} files": "segment in -o out",
    "`count`": "count in/0.tif -o out/a.csv",
    "`count --labels --overlay`": "count in/0.tif -o out/a.csv --labels out --overlay out",
    f"`count`, {FILES} files": "count in -o out/a.csv",
    "`score`": "score mask.png mask.png --predicted-foreground white --truth-foreground white",
    "`explain`": "explain in/0.tif --at 50,60 -o out/a.png",
    "`compare`": "compare in/0.tif -o out/a.html",
    "`sweep`": "sweep in/0.tif -o out/a.html",
}
NOT_FOR_HUGE = ("files", "`compare`", "`sweep`")


def save(image):
    """Every format that can hold the image."""
    for old in Path().iterdir():
        shutil.rmtree(old) if old.is_dir() else old.unlink()
    Path("in").mkdir()
    tifffile.imwrite("in/0.tif", image)
    for number in range(1, FILES):
        os.link("in/0.tif", f"in/{number}.tif")
    zarr.create_array("a.zarr", data=image, chunks=(1024, 1024, 3)[: image.ndim])
    Image.fromarray(fs.segment(image)).save("mask.png")
    if image.dtype.kind == "u":
        cv2.imwrite("a.png", image)
    if image.dtype == np.uint8:
        Image.fromarray(image).save("a.pdf", resolution=300)


def seconds(name, words, huge):
    if not Path(words.split()[1]).exists() or (huge and name.endswith(NOT_FOR_HUGE)):
        return ""
    return f"{run(*COMMAND, *words.split(), rounds=1)[0]:.1f}"


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options = arguments.parse_args()
    first = {
        pair.collection: pair.image()
        for pair in reversed(list(pairs(options.data / "data", ["hard-pages", "nuclei"], test=True)))
    }
    warm, cold, inputs = [], [], list(product(options.sizes, options.kinds))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for size, kind in inputs:
            source, (rows, columns) = (
                first["bickley" if kind in ("8-bit", "colour") else "nih3t3"],
                SIZES[size],
            )
            image = KINDS[kind](
                np.pad(source, [(0, rows), (0, columns)], "symmetric")[
                    200 : 200 + rows, 200 : 200 + columns
                ].copy()
            )
            times = race(
                *(lambda call=call, image=image: call(image) for call in FUNCTIONS.values()),
                rounds=1 if size == "63 M" else 5,
            )
            warm.append([f"{1000 * time:.{int(time < 0.01)}f}" for time in times])
            save(image)
            cold.append([seconds(name, words, size == "63 M") for name, words in COMMANDS.items()])
    header = [", ".join(one) for one in inputs]
    table(["Function, ms", *header], zip(FUNCTIONS, *warm, strict=True))
    table(["Command, s", *header], zip(COMMANDS, *cold, strict=True))
