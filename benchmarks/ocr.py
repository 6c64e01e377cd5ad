"""What Tesseract reads in a scan, and after each way of preparing it.

receipts: real receipts, against their transcripts. synthetic: generated pages of known text.
erasure: any folder of pages, with no truth. It counts the words that are read only without firstspike.
"""

import hashlib
import io
import os
import re
import subprocess
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from common import parser, table
from degraded_pages import KINDS, synthetic_pages
from PIL import Image
from rapidfuzz.distance import Levenshtein
from skimage import filters

import firstspike as fs
from firstspike.files.kinds import named_like_an_image
from firstspike.files.reading import read_planes
from firstspike.pixels import to_grey

CACHE = Path(__file__).parents[1] / "build" / "tesseract"
VERSION = subprocess.check_output(["tesseract", "--version"])
SURE = 80  # Tesseract's confidence, of 100. Under it, many words are specks that were read as letters.


def tesseract(image, *options):
    """Each word with its confidence. A result is kept under the checksum of all that decides it."""
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", compress_level=1)
    kept = CACHE / hashlib.sha256(VERSION + " ".join(options).encode() + file.getvalue()).hexdigest()
    if not kept.exists():
        words, one_thread = ["tesseract", "-", "-", *options, "tsv"], os.environ | {"OMP_THREAD_LIMIT": "1"}
        done = subprocess.run(words, input=file.getvalue(), capture_output=True, check=True, env=one_thread)
        CACHE.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(done.stdout)
    rows = (line.split("\t") for line in kept.read_text("utf-8").splitlines()[1:])
    return [(row[11], float(row[10])) for row in rows if row[11].strip()]


def text_in(image, *options, confidence=0):
    return " ".join(word for word, sure in tesseract(image, *options) if sure >= confidence)


def bag(text, shortest=2):
    return Counter(re.findall(f"[A-Z0-9]{{{shortest},}}", text.upper()))


def otsu(image):
    return to_grey(image) > filters.threshold_otsu(to_grey(image))


def sauvola(image):
    return to_grey(image) > filters.threshold_sauvola(to_grey(image), 25, 0.2)


def mask(image, model):
    return ~fs.analyze(image, model).objects


PEERS = {"The scan": lambda image: image, "Otsu": otsu, "Sauvola": sauvola}


def ours(model):
    return {"Our mask": partial(mask, model=model), "`fs.clean`": partial(fs.clean, model=model)}


def pages_in(folder):
    for path in sorted(filter(named_like_an_image, folder.iterdir())):
        for name, read in read_planes(path, colour=True):
            yield path, name, read()


def receipts(folder, methods):
    found = defaultdict(list)
    for path, _, image in pages_in(folder):
        truth = bag(path.with_suffix(".txt").read_text("utf-8"))
        for name, method in methods.items():
            found[name].append(
                100 * (bag(text_in(method(image), "--psm", "6")) & truth).total() / truth.total()
            )
    scan = np.array(found["The scan"])
    table(
        [f"{len(scan)} real receipts", "Words found", "Receipts that lose over 5 points"],
        ([name, f"{np.mean(row):.1f}%", f"{np.mean(scan - row > 5):.0%}"] for name, row in found.items()),
    )


def synthetic(data, methods):
    """Errors per hundred characters, and at most 100, so that one page of garbage cannot rule a mean."""
    rates = defaultdict(list)
    for kind, image, text in synthetic_pages(data):
        read = (text_in(method(image), "--dpi", "300") for method in methods.values())
        rates[kind].append([min(100 * Levenshtein.distance(one, text) / len(text), 100) for one in read])
    rates["All degraded"] = [row for kind in KINDS for row in rates[kind]]
    table(
        ["Synthetic pages", *methods],
        ([kind, *(f"{rate:.1f}" for rate in np.mean(rows, 0))] for kind, rows in rates.items()),
    )


def erasure(folder, methods):
    """A word is legible if Tesseract is sure of it in the scan, after Otsu or after Sauvola."""
    rows = []
    for path, name, image in pages_in(folder):
        legible = Counter()
        for peer in PEERS.values():
            legible |= bag(text_in(peer(image), "--psm", "6", confidence=SURE), 3)
        if legible:
            lost = (legible - bag(text_in(method(image), "--psm", "6"), 3) for method in methods.values())
            rows.append([f"{path.name} {name}".strip(), legible.total(), *(words.total() for words in lost)])
    rows.sort(key=lambda row: -row[-1] / row[1])
    rows.append(["All", *np.sum([row[1:] for row in rows], 0)])
    table(
        ["Page", "Legible words", *(f"Lost: {name}" for name in methods)],
        ([name, words, *(f"{count / words:.0%}" for count in lost)] for name, words, *lost in rows),
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["receipts", "synthetic", "erasure"])
    arguments.add_argument("--model", default="adaptive")
    arguments.add_argument("--pages", type=Path, help="the folder for erasure; by default data/wild/pages")
    given = arguments.parse_args()
    data, methods = given.data / "data", PEERS | ours(given.model)
    if given.only in (None, "receipts"):
        receipts(data / "receipts", methods)
    if given.only in (None, "synthetic"):
        synthetic(data, methods)
    if given.only in (None, "erasure"):
        # Tesseract changes its mind at any change of an image, so the peers' losses are the yardstick.
        erasure(given.pages or data / "wild" / "pages", methods)
