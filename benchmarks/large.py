"""Time very large images through the command, Dask and a cluster, with Sauvola beside them."""

import os
import subprocess
import sys
import tempfile
import time

import dask.array as da
import numpy as np
import tifffile
import zarr
from common import COMMAND, a4_pages, parser, race, run, table
from distributed import LocalCluster

import firstspike as fs

# Both run under Dask's threads: from Zarr to Zarr, or from chunks in memory to chunks in memory.
DASK = """
import sys, dask.array as da
if sys.argv[1] == "ours":
    from firstspike import segment
else:
    from skimage.filters import threshold_sauvola as sauvola
    segment = lambda x: x.map_overlap(lambda x: x > sauvola(x, 25), depth=12, boundary="none", dtype=bool)
"""
STORED = DASK + 'segment(da.from_zarr(sys.argv[2])).to_zarr("out")'
HELD = (
    DASK
    + """
import time
image = da.from_zarr(sys.argv[2]).persist()
segment(image[:2048, :2048]).compute()
start = time.perf_counter()
segment(image).map_blocks(lambda mask: mask.any(keepdims=True), chunks=(1, 1)).compute()
print(time.perf_counter() - start)
"""
)
WHOLE = """
import sys, zarr, firstspike as fs
from zarr.codecs import BloscCodec
mask, packed = fs.segment(zarr.open_array(sys.argv[1])[:]), BloscCodec(cname="lz4", shuffle="bitshuffle")
zarr.create_array("out", data=mask, chunks=(2048, 2048), compressors=packed)
"""


def sheet(page, side):
    return np.tile(page, [-(-side // length) for length in page.shape])[:side, :side].copy()


def sizes(page, side):
    rows = []
    for name, length in ("tenth", round(side / 10**0.5)), ("whole", side):
        image = sheet(page, length)
        (in_memory,) = race(lambda image=image: fs.segment(image), rounds=2)
        zarr.create_array(f"{name}.zarr", data=image, chunks=(1024, 1024))
        tifffile.imwrite(f"{name}.tif", image, tile=(512, 512), bigtiff=True)
        tifffile.imwrite(f"{name}.zstd.tif", image, tile=(512, 512), bigtiff=True, compression="zstd")
        del image
        ways = {
            "Command, tiled BigTIFF": [*COMMAND, "segment", f"{name}.tif", "-o", "out/m.tif"],
            "Command, tiled BigTIFF in Zstd": [*COMMAND, "segment", f"{name}.zstd.tif", "-o", "out/m.tif"],
            "Command, Zarr in Zstd": [*COMMAND, "segment", f"{name}.zarr", "-o", "out/m.zarr"],
            "Zarr in Zstd, loaded whole": [sys.executable, "-c", WHOLE, f"{name}.zarr"],
            "Dask, Zarr in Zstd": [sys.executable, "-c", STORED, "ours", f"{name}.zarr"],
            "Dask, scikit-image's Sauvola": [sys.executable, "-c", STORED, "sauvola", f"{name}.zarr"],
            "`count`, Zarr in Zstd": [*COMMAND, "count", f"{name}.zarr", "-o", "out/a.csv"],
        }
        rows.append([f"{length:,}", "`fs.segment` in memory, no files", f"{in_memory:.2f}", "100%", ""])
        for way, words in ways.items():
            seconds, peak = run(*words, rounds=1 if "count" in way or "Sauvola" in way else 2)
            rows.append([f"{length:,}", way, f"{seconds:.1f}", f"{in_memory / seconds:.0%}", f"{peak:.0f}"])
    table(["Side", "Way", "s", "Speed against memory", "Peak, MiB"], rows)


def without_files():
    ours, sauvola = (
        float(subprocess.check_output([sys.executable, "-c", HELD, way, "whole.zarr"]))
        for way in ("ours", "sauvola")
    )
    table(
        ["Dask chunks in memory, s", "Sauvola, s", "Speed"],
        [[f"{ours:.1f}", f"{sauvola:.1f}", f"{sauvola / ours:.1f}x"]],
    )


def scaling():
    words = [*COMMAND, "segment", "whole.zarr", "-o", "out/m.zarr"]
    # Threads come first, because a LocalCluster leaves a slower malloc setting in the environment.
    rows = [[workers, f"{run(*words, '--workers', str(workers))[0]:.1f}"] for workers in (1, 2)]
    for row in rows:
        with LocalCluster(
            n_workers=row[0], threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            row.append(f"{run(*words, '--scheduler', cluster.scheduler_address)[0]:.1f}")
    table(["Workers", "Threads, s", "Cluster of processes, s"], rows)


def graphs():
    rows = []
    for chunk in 4096, 2048:
        image, start = da.zeros((10**6, 10**6), dtype="u1", chunks=chunk), time.perf_counter()
        tasks = len(fs.segment(image).dask)
        rows.append(
            [
                f"{image.npartitions:,} of {chunk} x {chunk}",
                f"{tasks:,}",
                f"{time.perf_counter() - start:.0f}",
            ]
        )
    table(["Chunks of a terapixel image", "Tasks", "Seconds to build"], rows)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--side", type=int, default=34_000)
    options = arguments.parse_args()
    a4 = a4_pages(options.data)["clean"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sizes(a4, options.side)
        without_files()
        scaling()
        graphs()
