"""Time the command, file to file and from process start, beside a one-process loop of Pillow and Su."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import COMMAND, a4_pages, parser, run, table
from PIL import Image

LOOP = """
import sys; from pathlib import Path
import cv2, doxapy, numpy as np; from PIL import Image
cv2.setNumThreads(1)
Path(sys.argv[2]).mkdir()
for path in sorted(Path(sys.argv[1]).iterdir()):
    image = cv2.GaussianBlur(cv2.medianBlur(np.array(Image.open(path).convert("L")), 3), (0, 0), 1)
    su = doxapy.Binarization(doxapy.Binarization.Algorithms.SU)
    mask = np.empty_like(image)
    su.initialize(image)
    su.to_binary(mask, {})
    options = {"compression": "group4"} if path.suffix == ".tif" else {}
    Image.fromarray(mask > 0).save(Path(sys.argv[2], path.stem + (".tif" if options else ".png")), **options)
"""


def fill(folder, image, suffix, count, **options):
    Path(folder).mkdir()
    image.save(f"{folder}/0{suffix}", **options)
    for index in range(1, count):
        shutil.copy(f"{folder}/0{suffix}", f"{folder}/{index}{suffix}")


def main(page, count):
    grey, rows = Image.fromarray(page), []
    kinds = {
        "A4, grey PNG": (grey, ".png", count, {}),
        "A4, colour JPEG": (
            Image.fromarray(np.dstack([page, page, page // 8 * 7])),
            ".jpg",
            count,
            {"quality": 90},
        ),
        "A4, grey LZW TIFF": (grey, ".tif", count, {"compression": "tiff_lzw"}),
        "640 x 480, grey PNG": (grey.crop((0, 0, 640, 480)), ".png", 20 * count, {}),
    }
    for index, (name, (image, suffix, files, options)) in enumerate(kinds.items()):
        fill(f"in{index}", image, suffix, files, **options)
        (ours, peak), (loop, _) = (
            run(*COMMAND, "segment", f"in{index}", "-o", "out"),
            run(sys.executable, "-c", LOOP, f"in{index}", "out"),
        )
        rows.append([f"{files} x {name}", f"{ours:.1f}", f"{loop:.1f}", f"{loop / ours:.2f}x", f"{peak:.0f}"])
    table(["Folder", "Ours, s", "Pillow and Su, s", "Speed", "Our peak, MiB"], rows)

    jobs = {"`--help`": ["--help"], "One A4 PNG": ["segment", "in0/0.png", "-o", "out/a.png"]}
    for pages in count // 6, count:
        grey.save(f"{pages}.pdf", save_all=True, append_images=[grey] * (pages - 1), resolution=300)
        jobs[f"PDF of {pages} A4 pages"] = ["segment", f"{pages}.pdf", "-o", "out"]
    results = {name: run(*COMMAND, *words) for name, words in jobs.items()}
    fill("one", grey, ".png", 1)
    script = "from skimage.filters import threshold_sauvola" + LOOP
    results["One A4 PNG, by a script with OpenCV, scikit-image and Su"] = run(
        sys.executable, "-c", script, "one", "out"
    )
    table(
        ["Command", "s", "Peak, MiB"],
        [[name, f"{seconds:.2f}", f"{peak:.0f}"] for name, (seconds, peak) in results.items()],
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--files", type=int, default=60)
    options = arguments.parse_args()
    a4 = a4_pages(options.data)["clean"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(a4, options.files)
