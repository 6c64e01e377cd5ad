"""The examples of the manual run, and its links lead somewhere."""

import itertools
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from pictures import discs, field, page
from PIL import Image

import firstspike as fs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {".zarr": "zarr", "dask": "dask", ".pdf": "pikepdf", "train": "torch", "ocrmypdf": "ocrmypdf"}


def examples(language):
    found = {one: re.findall(rf"```{language}\n(.*?)```", one.read_text("utf-8"), re.DOTALL) for one in PAGES}
    return [pytest.param("".join(blocks), id=one.name) for one, blocks in found.items() if blocks]


def lay_out_files(text):
    """What the examples take for granted."""
    for word, module in NEEDS.items():
        if word in text:
            pytest.importorskip(module)
    for folder, number in itertools.product(["scans", "box12", "negatives", "images", "masks"], range(3)):
        grey, ink = page((200, 300), number)
        if folder != "masks" or "train" in text:
            Path(folder).mkdir(exist_ok=True)
            Image.fromarray({"negatives": ~grey, "masks": ink}.get(folder, grey)).save(
                f"{folder}/{number}.png"
            )
    for name in "page.jpg", "leaf.png", "letters.pdf":
        Image.fromarray(grey).save(name, resolution=150)
    for name in "cell.tif", "cells/a.tif", "sem/a.tif":
        Path(name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(name, field())
    for folder, number in itertools.product(["nuclei", "labels"] * ("--objects" in text), range(3)):
        Path(folder).mkdir(exist_ok=True)
        planes = {"nuclei": field(seed=number), "labels": fs.label(field() > 1200).astype(np.uint8)}
        Image.fromarray(planes[folder]).save(f"{folder}/{number}.png")
    Path("drawn").mkdir()
    for name in "core.png", "drawn/a.png":
        Image.fromarray(discs((128, 128), [(64, 64)], 60)).save(name)
    Path("plate").mkdir()
    notes = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite("plate/A1.ome.tif", np.stack([field(), field()]), metadata=notes)
    tifffile.imwrite("sheet.tif", grey, tile=(64, 64), bigtiff=True)
    if ".zarr" in text:
        zarr = pytest.importorskip("zarr")
        zarr.create_array("sheet.zarr", data=grey)
        scales = [{"axes": list("cyx"), "datasets": [{"path": "0"}]}]
        notes = {"multiscales": scales, "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}}
        group = zarr.create_group("brain.ome.zarr", zarr_format=2, attributes=notes)
        group.create_array("0", data=np.stack([field(), field()]))


@pytest.mark.parametrize("text", examples("python"))
def test_python_examples_run(text, here):
    lay_out_files(text)
    exec(text, names := {})
    assert "fs" in names


@pytest.mark.parametrize("text", examples("sh"))
def test_commands_run(text, command, monkeypatch):
    """Installing and retraining have checks of their own."""
    lay_out_files(text)
    if "train" in text:
        ticks = itertools.count(step=30)
        monkeypatch.setattr(
            "firstspike.training.fitting.time", SimpleNamespace(monotonic=lambda: next(ticks))
        )
    for program, *words in (shlex.split(line, comments=True) for line in text.splitlines()):
        if program == "firstspike":
            status, _, complaint = command(*words)
            assert (status, Path(words[words.index("-o") + 1]).exists()) == (0, True), complaint
        elif program == "ocrmypdf":
            if not shutil.which("tesseract"):
                pytest.skip("needs Tesseract")
            subprocess.run([sys.executable, "-m", program, *words], check=True)
        else:
            assert program in ("./run", "pip", "python")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor
