"""Time both networks beside their peers, on one thread, as ratios in one run."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np
from common import a4_pages, doxa, parser, race, su_pipeline, table

import firstspike as fs
from firstspike.pixels import to_grey
from firstspike.training.collections import PAGE_GROUPS, pairs

GIVEN = fs.Paper(t_threshold=7.4)
PEERS = {
    "bilateral": lambda image: cv2.bilateralFilter(image, 5, 50, 2),
    "Sauvola": partial(doxa, "sauvola"),
    "Su pipeline": su_pipeline,
    "Gatos": partial(doxa, "gatos"),
}
JOBS = {
    "`spike_times`, paper": (partial(fs.spike_times, model=GIVEN), "bilateral"),
    "`segment`, paper, given deadline": (partial(fs.segment, model=GIVEN), "Sauvola"),
    "`segment`, adaptive": (fs.segment, "Su pipeline"),
    "`segment`, document": (partial(fs.segment, model="document"), "Gatos"),
}
MEMORY = """
import numpy as np, firstspike as fs
from pathlib import Path
def kib(name): return int(Path("/proc/self/status").read_text().split(name)[1].split()[0])
image = np.load("{page}")
{call}(image[:256, :256], {model}, workers=1)
Path("/proc/self/clear_refs").write_text("5")
before = kib("VmRSS:")
out = {call}(image, {model}, workers=1)
print(((kib("VmHWM:") - before) * 1024 - out.nbytes) / image.size)
"""


def beside_peers(pages):
    rows = []
    for name, (ours, peer) in JOBS.items():
        for kind, page in pages.items():
            one, theirs, two = race(
                partial(ours, page, workers=1), partial(PEERS[peer], page), partial(ours, page, workers=2)
            )
            each = 1e9 / page.size
            rows.append(
                [
                    name,
                    kind,
                    f"{one * each:.2f}",
                    f"{peer} {theirs * each:.2f}",
                    f"{theirs / one:.2f}x",
                    f"{one / two:.2f}x",
                ]
            )
    table(["A4 page", "", "Ours, ns per pixel", "Peer", "Speed against it", "Two threads"], rows)


def whole_pages(data):
    """Real pages as they were scanned, with their margins, in grey."""
    rows = []
    for name in "bickley", "dibco2013", "nabuco":
        chosen = (one for one in pairs(data / "data", PAGE_GROUPS, test=True) if one.collection == name)
        pages = [to_grey(one.image()).copy() for one in chosen]
        ours, theirs = sum(
            race(partial(fs.segment, page, workers=1), partial(su_pipeline, page), rounds=3) for page in pages
        )
        pixels = sum(page.size for page in pages)
        rows.append(
            [name, f"{pixels / len(pages) / 1e6:.1f}", f"{1e9 * ours / pixels:.1f}", f"{theirs / ours:.2f}x"]
        )
    table(["Whole pages", "Million pixels each", "Ours, ns per pixel", "Against the Su pipeline"], rows)


def other_inputs(page):
    inputs = {
        "8-bit": page,
        "16-bit": page.astype(np.uint16) * 257,
        "float32": page.astype(np.float32) / 255,
        "float64": page / 255,
        "RGB": np.dstack([page] * 3),
        "64 x 64": page[200:264, 200:264].copy(),
        "512 x 512": page[:512, :512].copy(),
        "A2": np.tile(page, (2, 2)),
    }

    def cost(job, image, **options):
        (seconds,) = race(partial(job, image, workers=1, **options), rounds=3 if image.size > 1e6 else 50)
        return f"{seconds * 1e9 / (image.shape[0] * image.shape[1]):.1f}"

    rows = [[name, *(cost(job, image) for job, _ in JOBS.values())] for name, image in inputs.items()]
    for field in 3, 7, 9:
        model = fs.Paper(field, t_threshold=7.4)
        rows.append(
            [
                f"field {field}",
                cost(fs.spike_times, page, model=model),
                cost(fs.segment, page, model=model),
                "",
                "",
            ]
        )
    table(["ns per pixel", *JOBS], rows)


def fresh_process(script, **environment):
    return float(subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment))


def memory_and_compiling(page):
    """Memory is the peak resident size beyond input and output, as Linux reports it."""
    calls = [
        ("fs.spike_times", "'paper'"),
        ("fs.segment", "fs.Paper(t_threshold='otsu')"),
        ("fs.segment", "'adaptive'"),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/page.npy", page)
        for index, (call, model) in enumerate(calls):
            first = (
                "import time; start = time.perf_counter(); import numpy as np, firstspike as fs;"
                f"{call}(np.load('{folder}/page.npy')[:999, :999], {model});"
                "print(time.perf_counter() - start)"
            )
            seconds = [fresh_process(first, NUMBA_CACHE_DIR=f"{folder}/{index}") for _ in range(2)]
            memory = fresh_process(MEMORY.format(page=f"{folder}/page.npy", call=call, model=model))
            rows.append([f"`{call}(image, {model})`", f"{memory:.1f}", *(f"{s:.1f}" for s in seconds)])
    table(["Call", "Bytes per pixel", "First call ever, s", "First call in a later process, s"], rows)


def nest_for_scale(image):
    """The middle layer in NEST, with precise spike times. Wiring is not timed."""
    os.environ["PYNEST_QUIET"] = "1"
    import nest

    from firstspike.neurons.paper_reference import inputs, published_weight

    nest.verbosity, delay = nest.VerbosityLevel.ERROR, 1.0
    grey, places = image.astype(float), np.arange(image.size).reshape(image.shape)
    onsets = [{"spike_times": [delay + GIVEN.t_max * p / 255], "precise_times": True} for p in grey.flat]
    sources = nest.Create("spike_generator", image.size, onsets)
    rest = dict.fromkeys(("E_L", "V_m", "V_reset"), GIVEN.v_rest)
    neurons = nest.Create(
        "iaf_psc_delta_ps", image.size, rest | {"V_th": GIVEN.v_threshold, "tau_m": GIVEN.tau, "t_ref": 99.0}
    )
    for y, x in np.ndindex(image.shape):
        senders = places[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3].ravel().tolist()
        weights = [[spike.weight for spike in inputs(grey, grey, y, x, GIVEN.field, published_weight(GIVEN))]]
        nest.Connect(
            sources[senders],
            neurons[int(places[y, x])],
            syn_spec={"weight": np.array(weights), "delay": delay},
        )
    recorder = nest.Create("spike_recorder")
    nest.Connect(neurons, recorder)
    start = time.perf_counter()
    nest.Simulate(GIVEN.t_max + 3 * delay)
    seconds, ours = time.perf_counter() - start, np.isfinite(fs.spike_times(image, GIVEN)).sum()
    print(
        f"NEST, 64 x 64: {seconds * 1e9 / image.size:,.0f} ns per pixel;",
        f"{recorder.n_events} spikes, and ours {ours}",
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--brief", action="store_true", help="only the table beside the peers")
    options = arguments.parse_args()
    pages = a4_pages(options.data)
    beside_peers(pages)
    if not options.brief:
        whole_pages(options.data)
        other_inputs(pages["clean"])
        memory_and_compiling(pages["clean"])
        if find_spec("nest"):
            nest_for_scale(pages["clean"][200:264, 200:264])
