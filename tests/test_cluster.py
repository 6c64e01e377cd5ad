"""A real cluster on loopback. Its worker processes are not patched, so planes are of real size."""

import os
import signal
import socket
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import CASES, load, mosaic, page
from PIL import Image

import firstspike as fs
from firstspike.models.weights import SHIPPED

pytestmark = pytest.mark.filterwarnings("ignore:Sending large graph")
distributed, zarr, da = (pytest.importorskip(name) for name in ("distributed", "zarr", "dask.array"))


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def large():
    image = np.tile(mosaic(), (3, 25))
    return image, fs.segment(image)


def tasks_done(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def test_a_folder_with_own_weights_a_bad_file_and_a_report(client, command):
    Path("in").mkdir()
    Path("mine").write_bytes(SHIPPED["document"].read_bytes())
    for seed in range(5):
        Image.fromarray(page(seed=seed)[0]).save(f"in/{seed}.{'tif' if seed % 2 else 'png'}")
    Path("in/cut.png").write_bytes(Path("in/0.png").read_bytes()[:900])
    before, words = tasks_done(client), ["segment", "in", "--model", "mine", "--report"]
    there = command(*words, "there.html", "-o", "there", "--scheduler", client.scheduler.address)
    assert (there[0], tasks_done(client) - before) == (1, 6)
    here = command(*words, "here.html", "-o", "here")
    assert there[2].split("Failed:")[1] == here[2].split("Failed:")[1]  # a slow run first reports progress
    assert Path("there.html").read_text().replace("there/", "here/") == Path("here.html").read_text()
    for path in Path("here").glob("[!.]*"):
        assert np.array_equal(load(path), load(Path("there", path.name)))


def test_counts_of_a_small_and_a_large_image(client, command):
    image = load(CASES / "touching-discs.png")
    tifffile.imwrite("small.tif", image)
    tifffile.imwrite("large.tif", np.tile(image, (2, 21_000_000 // image.size)), tile=(512, 512))
    words = "count", "small.tif", "large.tif"
    assert (
        command(*words, "-o", "there.csv", "--labels", "there", "--scheduler", client.scheduler.address)[0]
        == 0
    )
    command(*words, "-o", "here.csv", "--labels", "here", "--overlay", "drawn")
    assert Path("there.csv").read_text() == Path("here.csv").read_text()
    for name in "small.labels.ome.tif", "large.labels.ome.tif":
        assert np.array_equal(tifffile.imread(f"there/{name}"), tifffile.imread(f"here/{name}"))


def test_a_count_within_regions_and_its_report(client, command):
    image = load(CASES / "touching-discs.png")
    tifffile.imwrite("a.tif", image)
    tifffile.imwrite("halves.tif", np.indices(image.shape, np.uint16)[1] * 2 // image.shape[1] + 1)
    words = "count", "a.tif", "--within", "halves.tif", "--alike", "--report", "r.html"
    assert command(*words, "-o", "there.csv", "--scheduler", client.scheduler.address)[0] == 0
    assert "image/webp" in Path("r.html").read_text("utf-8")
    command(*words, "-o", "here.csv")
    assert Path("there.parents.csv").read_text() == Path("here.parents.csv").read_text()


@pytest.mark.parametrize("persisted", [False, True])
def test_a_dask_array(client, large, persisted):
    image = da.from_array(large[0], 1500) + 0
    mask = fs.segment(client.persist(image) if persisted else image)
    assert np.array_equal(client.compute(mask).result(), large[1])


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_worker_is_killed_midway(client, command, large, here):
    zarr.create_array("a.zarr", data=large[0], chunks=(1024, 1024))
    victim = next(iter(client.run(os.getpid).values()))

    def kill():
        while not list(here.glob(".*work/new/c")) and not Path("m.zarr").exists():
            time.sleep(0.001)
        midway.append(not Path("m.zarr").exists())
        os.kill(victim, signal.SIGKILL)

    midway, killer = [], threading.Thread(target=kill, daemon=True)
    killer.start()
    status = command("segment", "a.zarr", "-o", "m.zarr", "--scheduler", client.scheduler.address)[0]
    assert (status, midway) == (0, [True])
    assert np.array_equal(zarr.open_array("m.zarr")[:], large[1])


def test_an_address_where_nothing_answers(command, monkeypatch):
    monkeypatch.setattr("firstspike.batch.cluster._PATIENCE", 0.3)
    Image.fromarray(page()[0]).save("a.png")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, _, complaint = command("segment", "a.png", "-o", "m.png", "--scheduler", address)
    assert (status, "no Dask scheduler answers" in complaint) == (2, True)


def test_a_book_and_its_pages(client, command):
    pytest.importorskip("pikepdf")
    Path("in").mkdir()
    for seed in range(3):
        Image.fromarray(page(seed=seed)[0]).save(f"in/{seed}.png")
    before = tasks_done(client)
    for place, options in ("here", []), ("there", ["--scheduler", client.scheduler.address]):
        assert command("segment", "in", "-o", f"{place}.pdf", *options)[0] == 0
        assert command("segment", f"{place}.pdf", "-o", place, "--format", "png", *options)[0] == 0
    assert tasks_done(client) - before == 4
    for name in "0001.png", "0003.png":
        assert np.array_equal(load(f"here/here/{name}"), load(f"there/there/{name}"))
