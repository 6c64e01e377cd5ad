"""Bytes per pixel that a job holds in memory: how its peak grows from an image to a larger one."""

import os
import tempfile

import cv2
import numpy as np
import tifffile
from common import COMMAND, a4_pages, parser, run, table

from firstspike.training.collections import pairs

SIDES = 2500, 4000
SEGMENT, COUNT = "segment a.tif -o out/a.tif", "count a.tif -o out/a.csv"


def web(rng):
    """One object that spans the image."""
    lines = (
        np.abs(cv2.resize(rng.standard_normal((40, 40)), (1000, 1000), interpolation=cv2.INTER_CUBIC)) < 0.4
    )
    return (30 + 150 * lines + rng.integers(12, size=lines.shape)).astype(np.uint8)


def peak(words, image, side):
    tifffile.imwrite("a.tif", np.pad(image, [(0, side)] * 2, "symmetric")[:side, :side])
    return run(*COMMAND, *words.split(), "--workers", "1", rounds=1)[1]


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    page = a4_pages(data)["clean"]
    fields = {one.collection: one for one in pairs(data / "data", ["nuclei", "objects"], test=True)}
    jobs = {
        "`segment`, a page": (SEGMENT, page),
        "`segment --grey`, a page": (f"{SEGMENT} --grey", page),
        "`count`, large nuclei": (COUNT, fields["nih3t3"].image()),
        "`count`, packed bacteria": (COUNT, fields["ecoli"].image()),
        "`count`, a web": (COUNT, web(np.random.default_rng(0))),
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        peaks = {name: [peak(*job, side) for side in SIDES] for name, job in jobs.items()}
    table(
        ["Job", "Bytes per pixel", f"Peak at {SIDES[1]} x {SIDES[1]}, MiB"],
        (
            [name, f"{(large - small) * 2**20 / (SIDES[1] ** 2 - SIDES[0] ** 2):.0f}", f"{large:.0f}"]
            for name, (small, large) in peaks.items()
        ),
    )
