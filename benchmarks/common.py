"""The data folder, the noise, the peers and the way of timing that all benchmarks share."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from firstspike.models.weights import SHIPPED
from firstspike.training.collections import pairs

PARTS = {"test": True, "training": False, "all": None}
A4 = (3508, 2480)
COMMAND = [sys.executable, "-m", "firstspike"]
# A small parent, because a child's peak memory starts from that of the process that made it.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
)
PEAK += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
cv2.setNumThreads(1)
# Without cached bytecode, every run of either side would compile its imports, as no installed program does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    default = os.environ.get("FIRSTSPIKE_DATA", "../shared")
    arguments.add_argument("--data", type=Path, default=Path(default), help="the folder that holds data/")
    return arguments


class _Override(argparse.Action):
    def __call__(self, _parser, _options, path, _flag=None):
        SHIPPED[self.dest] = path.resolve(strict=True)


def allow_overrides(arguments):
    """Options that put other files in the place of the shipped weights, in this process."""
    for name in SHIPPED:
        arguments.add_argument(
            f"--{name}",
            type=Path,
            action=_Override,
            metavar="FILE",
            help=f"weights to use as the shipped {name}",
        )


def allow_choice_of_images(arguments):
    arguments.add_argument("--part", choices=PARTS, default="test")
    arguments.add_argument("--sets", nargs="+", help="only the sets with these names")
    arguments.add_argument("--most", type=int, help="only so many images of each set")


def chosen_pairs(arguments, options, groups):
    """The labelled images that `allow_choice_of_images` asks for, each with a seed that no choice changes."""
    sets = defaultdict(list)
    for seed, pair in enumerate(pairs(options.data / "data", groups, test=PARTS[options.part])):
        sets[pair.collection].append((seed, pair))
    if unknown := set(options.sets or ()) - set(sets):
        arguments.error(f"the {options.part} part has no set {', '.join(unknown)}: use {', '.join(sets)}")
    return [one for name in options.sets or sets for one in sets[name][: options.most]]


def add_noise(image, truth, seed):
    """Gaussian noise at 0.35 of the contrast, then 2.5% pepper and 2.5% salt."""
    rng = np.random.default_rng(seed)
    noisy = image + rng.normal(0, 0.35 * abs(image[truth].mean() - image[~truth].mean()), image.shape)
    luck = rng.random(image.shape)
    noisy[luck < 0.025], noisy[luck > 0.975] = 0, 255
    return np.rint(noisy).clip(0, 255).astype(np.uint8)


def a4_pages(data):
    """A clean and a noisy A4 page at 300 dpi, tiled from 24 pages of the test part."""
    height, width = -(-A4[0] // 8), -(-A4[1] // 3)
    clean, noisy = [], []
    for seed, pair in enumerate(list(pairs(data / "data", ["pages"], test=True))[-24:]):
        image, truth = pair.image(), pair.labels() > 0
        for patches, page in (clean, image), (noisy, add_noise(image, truth, seed)):
            patches.append(np.pad(page, ((0, height), (0, width)), "symmetric")[:height, :width])
    return {
        name: np.block([patches[row : row + 3] for row in range(0, 24, 3)])[: A4[0], : A4[1]].copy()
        for name, patches in (("clean", clean), ("noisy", noisy))
    }


def doxa(name, image):
    """A mask from Doxa with its default settings, True for white."""
    import doxapy

    if image.dtype != np.uint8 or not image.flags.c_contiguous:
        raise ValueError("Doxa misreads anything but contiguous uint8")
    out = np.empty_like(image)
    method = doxapy.Binarization(getattr(doxapy.Binarization.Algorithms, name.upper()))
    method.initialize(image)
    method.to_binary(out, {})
    return out


def smoothed(image, median=3, sigma=1):
    return cv2.GaussianBlur(cv2.medianBlur(image, median), (0, 0), sigma)


def su_pipeline(image):
    return doxa("su", smoothed(image))


def race(*functions, rounds=9):
    """The median seconds of each function, warm, taking turns."""
    times = np.empty((rounds + 1, len(functions)))
    for row in times:
        for index, function in enumerate(functions):
            start = time.perf_counter()
            function()
            row[index] = time.perf_counter() - start
    return np.median(times[1:], axis=0)


def run(*words, rounds=2):
    """The best seconds of runs into a fresh folder `out`, and the peak memory in MiB."""
    seconds = []
    for _ in range(rounds):
        shutil.rmtree("out", ignore_errors=True)
        start = time.perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *words])) / 1024
        seconds.append(time.perf_counter() - start)
    return min(seconds), peak


def table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
