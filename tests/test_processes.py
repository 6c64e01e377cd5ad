"""Threads, `fork`, caches and start-up."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pictures import page

import firstspike as fs
from firstspike.neurons import jit

IMAGE = np.tile(page()[0], (14, 3))
MODELS = ["adaptive", "paper"]


def test_many_threads_at_once():
    expected = [fs.segment(IMAGE, model, workers=1) for model in MODELS]
    with ThreadPoolExecutor(6) as pool:
        masks = list(pool.map(lambda model: fs.segment(IMAGE, model, workers=2), MODELS * 6))
    assert all(np.array_equal(mask, expected[index % 2]) for index, mask in enumerate(masks))


def _segment(model):
    return fs.segment(IMAGE, model, workers=2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_fork():
    expected = [_segment(model) for model in MODELS]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert np.array_equal(pool.map_async(_segment, MODELS).get(60), expected)


def test_where_no_cache_folder_is_writable(tmp_path):
    """Files stand where the folders would go, which stops root as well."""
    package = shutil.copytree(
        Path(fs.__file__).parent, tmp_path / "firstspike", ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = tmp_path / "blocked"
    for path in blocked, *(folder.parent / "__pycache__" for folder in package.rglob("__init__.py")):
        path.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = "import firstspike as fs; print(fs.spike_times([[255] * 5] * 5, 'paper')[2, 2], fs.__file__)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | homes, capture_output=True, text=True
    )
    assert done.stdout.split() == ["15.0", str(package / "__init__.py")], done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_cached_kernels_load_without_the_compiler_and_scipy():
    script = """
import sys, numpy as np, firstspike as fs, firstspike.batch.count_job, firstspike.batch.segment_job
image = np.random.default_rng(0).integers(200, 220, (90, 90), np.uint8)
image[20:40, 20:40] -= 150
fs.measure(fs.analyze(image), image), fs.segment(image, "paper")
print([name for name in ("numba.np.arraymath", "scipy.linalg", "scipy.ndimage") if name in sys.modules])
"""
    runs = (subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2))
    assert "[]\n" in runs  # the first may have to compile


def _double(x):
    return 2 * x


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_damaged_cache_is_named_and_mended(tmp_path, monkeypatch, caplog, ending):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit._OptionalCache, "reported", False)
    assert jit.kernel(_double)(3) == 6
    (path,) = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(path.read_bytes()[:40])
    assert jit.kernel(_double)(4) == 8
    assert f"cache in {path.parent} is damaged" in caplog.text
    again = jit.kernel(_double)
    assert (again(5), sum(again.stats.cache_hits.values())) == (10, 1)


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    compiled = jit.kernel(_double)
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert compiled(3) == 6


@pytest.mark.parametrize(
    ("script", "unwanted"),
    [
        ("import firstspike.cli", {"numba", "numpy", "cv2"}),
        ("import firstspike as fs; fs.segment([[0, 9, 200]])", {"torch", "tifffile", "skimage"}),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(script, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{script}; import sys; print(*sys.modules)"], text=True
    )
    assert not unwanted & set(loaded.split())
