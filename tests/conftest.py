import os
from pathlib import Path

import pytest
from hypothesis import settings

# As in the command, but before any test imports PyTorch: spinning threads crawl on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# The first example of a test may compile a kernel, so no example has a deadline.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public():
    """The folder of public images, which are not part of the repository."""
    folder = Path(os.environ.get("FIRSTSPIKE_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no public images in {folder}; set FIRSTSPIKE_DATA")
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(here, capsys, monkeypatch):
    """Run the command in this process, in an empty folder. Gives its status and what it printed."""
    from firstspike.cli import main

    def run(*words):
        monkeypatch.setattr("sys.argv", ["firstspike", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes pictures of over 200,000 pixels large."""
    monkeypatch.setattr("firstspike.engine.blocks.WHOLE_PIXELS", 200_000)
    monkeypatch.setattr("firstspike.engine.blocks.SIDE", 256)
    monkeypatch.setattr("firstspike.calibration.miniature._MINIATURE_PIXELS", 100_000)
    monkeypatch.setattr("firstspike.objects.blockwise._SIDES", {2: (96, 128), 3: (8, 64, 48)})
    monkeypatch.setattr("firstspike.objects.blockwise._FIRST_MARGINS", {2: 12, 3: 12})


def pytest_collection_modifyitems(items):
    causes, cause = {}, ""
    for line in Path(__file__).with_name("known_failures.txt").read_text().splitlines():
        if line.startswith("#"):
            cause = line.lstrip("# ")
        elif line:
            causes[line] = cause
    for item in items:
        if reason := causes.get(item.nodeid.removeprefix("tests/")):
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
