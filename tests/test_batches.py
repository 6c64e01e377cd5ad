"""Folders, reruns, and runs that are cut off for real."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import COMMAND, grainy, hear_ctrl_c, load, page
from PIL import Image

import firstspike as fs
from firstspike.batch.inputs import Source
from firstspike.batch.output_names import output_names

GREY = page()[0]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and links")


def save(name, image=GREY, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(name, **options)


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(folder).glob("*.png")}


def test_names_and_formats_in_a_folder(command):
    for name in "a.jpg", "a.bmp", "b.TIF", "deep/er/c.webp", "v1.2.png":
        save(f"in/{name}")
    save("in/0001", format="TIFF")
    Path("in/notes.txt").write_text("x")
    Path("in/._b.TIF").write_text("resource fork")
    status, said, _ = command("segment", "in", "-o", "out")
    assert (status, "notes.txt" in said) == (0, True)
    assert listing("out") == [
        ".firstspike.db",
        "0001.tif",
        "a.bmp.png",
        "a.jpg.png",
        "b.TIF",
        "deep/er/c.png",
        "v1.2.png",
    ]


@given(
    st.lists(
        st.tuples(
            *(
                st.sampled_from(x)
                for x in (["p", "q/p", "q"], ["a", "A", "a.jpg", "a-1"], [".jpg", ".png", ".PNG"])
            )
        ),
        unique=True,
    )
)
def test_no_two_inputs_share_an_output(parts):
    sources = [
        Source(Path(folder, stem + suffix), Path(stem + suffix)) for folder, stem, suffix in set(parts)
    ]
    sources = list({source.path: source for source in sources}.values())
    names = output_names(sources, lambda _: ".png")
    assert len({str(name).casefold() for name in names}) == len(sources)
    assert not any(name.is_absolute() or ".." in name.parts for name in names)


def test_a_bad_file_stops_nothing_and_a_rerun_reports_everything(command):
    save("in/a.png")
    save("in/blank.png", grainy(np.full((90, 90), 230)))
    Path("in/b.heic").write_bytes(b"not readable")
    save("in/c.png")
    for up_to_date in "", " (3 up to date)":
        status, said, complaint = command("segment", "in", "-o", "out")
        assert (status, "b.heic" in complaint, "blank.png" in said) == (1, True, True)
        assert f"3 pages in 3 files{up_to_date}, 1 blank, 1 failed." in said


def test_a_rerun_does_only_what_is_missing_or_out_of_date(command):
    for name in "abc":
        save(f"in/{name}.png")
    command("segment", "in", "-o", "out")
    before = stamps("out")
    Path("out/a.png").unlink()
    save("in/b.png", GREY.T)
    assert "(1 up to date)" in command("segment", "in", "-o", "out")[1]
    assert stamps("out")["c.png"] == before["c.png"]
    assert (load("out/a.png").shape, load("out/b.png").shape) == (GREY.shape, GREY.T.shape)
    assert "up to date" not in command("segment", "in", "-o", "out", "--sensitivity", "0.5")[1]


def test_inputs_and_outputs_can_be_moved_together(command, monkeypatch):
    save("old/in/a.png")
    command("segment", "old/in", "-o", "old/out")
    shutil.move("old", "new")
    monkeypatch.chdir("new")
    assert "(1 up to date)" in command("segment", "in", "-o", "out")[1]


@pytest.mark.parametrize("ours_first", [True, False])
def test_edited_and_foreign_files_need_overwrite(command, ours_first):
    save("in/a.png")
    if ours_first:
        command("segment", "in", "-o", "out")
    save("out/a.png", GREY[:9])
    status, _, complaint = command("segment", "in", "-o", "out")
    assert (status, "--overwrite" in complaint, len(load("out/a.png"))) == (1, True, 9)
    assert command("segment", "in", "-o", "out", "--overwrite")[0] == 0
    assert np.array_equal(load("out/a.png"), fs.segment(GREY))


def test_the_mask_of_another_input_is_kept(command):
    save("box1/a.png")
    save("box2/a.png", GREY.T)
    command("segment", "box1", "-o", "out")
    status, _, complaint = command("segment", "box2", "-o", "out")
    assert (status, "another file" in complaint, load("out/a.png").shape) == (1, True, GREY.shape)
    assert command("segment", "box1", "box2", "-o", "both")[0] == 0
    assert listing("both")[1:] == ["box1/a.png", "box2/a.png"]


@posix_only
def test_an_input_is_never_overwritten(command, here):
    save("a.png")
    (here / "link.png").symlink_to("a.png")
    (here / "hard.png").hardlink_to("a.png")
    for output in "a.png", "link.png", "hard.png", ".":
        status, _, complaint = command("segment", "a.png", "-o", output, "--overwrite")
        assert (status, "never overwritten" in complaint) == (1, True)
    assert np.array_equal(load("a.png"), GREY)


@posix_only
def test_outputs_inside_the_input_folder_and_link_loops_are_not_inputs(command, here):
    save("in/a.png")
    (here / "in" / "loop").symlink_to(here / "in")
    for _ in range(2):
        assert command("segment", "in", "-o", "in/masks")[0] == 0
    assert listing("in/masks") == [".firstspike.db", "a.png"]


@posix_only
def test_odd_names_stay_text_in_the_terminal(command):
    for name in "[bold]x", "\x1b[2Jy", os.fsdecode(b"caf\xe9"):
        save(f"in/{name}.png", np.full((9, 9), 255, np.uint8))
    status, said, _ = command("segment", "in", "-o", "out", "--report", "r.html")
    assert (status, "[bold]x" in said, "\x1b" in said, len(listing("out"))) == (0, True, False, 4)


def _many(count=40):
    save("in/00.png", np.tile(GREY, (12, 6)), compress_level=0)
    for index in range(1, count):
        os.link("in/00.png", f"in/{index:02}.png")
    return fs.segment(np.tile(GREY, (12, 6)))


def _check_that_a_rerun_finishes(command, expected, count=40):
    before = stamps("out")
    assert len(before) < count
    assert all(np.array_equal(load(f"out/{name}"), expected) for name in before)
    status, said, _ = command("segment", "in", "-o", "out")
    assert (status, f"{count} pages in {count} files" in said) == (0, True)
    assert stamps("out").items() >= before.items()
    assert listing("out") == [".firstspike.db", *(f"{index:02}.png" for index in range(count))]


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_rerun_after_a_signal(command, name, status):
    expected = _many()

    with subprocess.Popen(
        [*COMMAND, "segment", "in", "-o", "out"], stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c
    ) as run:
        while len(stamps("out")) < 3 and run.poll() is None:
            time.sleep(0.002)
        run.send_signal(getattr(signal, name))
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode == status
    _check_that_a_rerun_finishes(command, expected)


@pytest.fixture
def small_disk(here):
    (here / "out").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=96k", "tmpfs", here / "out"]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    yield lambda: subprocess.check_call(["mount", "-o", "remount,size=20m", here / "out"])
    subprocess.check_call(["umount", "--lazy", here / "out"])


def test_a_rerun_after_a_full_disk(command, small_disk):
    expected = _many()
    status, _, complaint = command("segment", "in", "-o", "out")
    assert (status, "the disk is full" in complaint) == (1, True), complaint
    small_disk()
    _check_that_a_rerun_finishes(command, expected)


@posix_only
def test_a_terminal_shows_progress_with_time_left(here):
    import pty

    _many()
    reader, terminal = pty.openpty()
    words, shown = [*COMMAND, "segment", "in", "-o", "out"], b""
    with subprocess.Popen(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error
            while chunk := os.read(reader, 1 << 16):  # a full terminal would block the command
                shown += chunk
    os.close(reader)
    assert (run.returncode, b"/40" in shown, b"left" in shown) == (0, True, True)


def test_scans_in_the_output_folder_are_inputs_and_are_safe(command):
    for name in "box/a.png", "box/1950/a.png":
        save(name)
    status, _, complaint = command("segment", "box", "-o", "box/1950", "--overwrite")
    assert (status, "never overwritten" in complaint) == (1, True)
    assert np.array_equal(load("box/1950/a.png"), GREY)


def test_earlier_results_are_inputs_only_when_they_are_named(command):
    save("box/a.png")
    save("box/scan.001", format="BMP")
    command("segment", "box", "-o", "box/masks")
    assert "Left out 2 files" in command("segment", "box", "-o", "box/ocr")[1]
    assert listing("box/ocr")[1:] == ["a.png", "scan.001.png"]
    assert "2 pages" in command("segment", "box/masks", "-o", "again")[1]
