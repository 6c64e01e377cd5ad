"""Many small files, of which other processes do a part."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pictures import field, hear_ctrl_c, page
from PIL import Image

from firstspike.batch.processes import Processes

FILES = 12


@pytest.fixture
def taken(monkeypatch):
    """Fills a folder `in`. Gives a list that will say of each job whether another process did it."""
    monkeypatch.setattr("firstspike.batch.processes._FILES_PER_PROCESS", 2)
    attempt, taken = Processes.attempt, []

    def spy(*arguments):
        taken.append((result := attempt(*arguments)) is not None)
        return result

    monkeypatch.setattr(Processes, "attempt", spy)
    return taken


def fill(image, count=FILES):
    Path("in").mkdir()
    for index in range(count):
        Image.fromarray(np.roll(image, index, 1)).save(f"in/{index}.png")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.mark.parametrize("job", ["segment", "count"])
def test_results_and_errors_are_those_of_one_thread(command, taken, job):
    fill(page()[0] if job == "segment" else field())
    Path("in/0.png").write_bytes(Path("in/1.png").read_bytes()[:200])
    ending = "/table.csv" * (job == "count")
    one, several = (command(job, "in", "-o", f"out{n}{ending}", "--workers", n) for n in (1, 3))
    assert any(taken)
    assert (several[0], several[2]) == (1, one[2])
    assert "0.png" in one[2]
    assert contents("out3") == contents("out1") != {}


def test_a_process_that_dies_costs_no_file(command, taken, monkeypatch):
    fill(page()[0])
    monkeypatch.setattr("firstspike.batch.processes._start", sys.exit)
    assert command("segment", "in", "-o", "out", "--workers", 3)[0] == 0
    assert (len(contents("out")), taken) == (FILES, [False] * FILES)


def test_none_outlives_the_run(command, taken):
    fill(page()[0])
    before = set(multiprocessing.active_children())
    command("segment", "in", "-o", "out", "--workers", 2)
    # The pool's own thread reaps them too, so `join` may return before the exit code is known.
    deadline = time.monotonic() + 30
    while set(multiprocessing.active_children()) - before and time.monotonic() < deadline:
        time.sleep(0.05)
    assert any(taken)
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_none_outlives_a_signal(here, name, status):
    fill(page((64, 64))[0], 400)
    words = [sys.executable, "-m", "firstspike", "segment", "in", "-o", "out", "--workers", "2"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c, process_group=0) as run:
        while len(contents("out")) < 3 and run.poll() is None:
            time.sleep(0.002)
        (os.killpg if name == "SIGINT" else os.kill)(run.pid, getattr(signal, name))  # as a terminal does
        complaint = run.communicate(timeout=60)[1]  # the pipe stays open while any of them lives
    assert (run.returncode, b"Traceback" in complaint) == (status, False), complaint
