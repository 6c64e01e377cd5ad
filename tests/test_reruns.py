"""No output is overwritten, skipped or left stale by mistake."""

import csv
import errno
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import DATA, field, load
from test_batches import GREY, listing, posix_only, save

from firstspike.batch import stamps
from firstspike.batch.ledger import Ledger
from firstspike.batch.record import Entry
from firstspike.batch.running import failure
from firstspike.errors import InputError


def column(name, table="t.csv"):
    with Path(table).open(newline="") as file:
        return [float(row[name]) for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("old", "new", "second", "masks"),
    [
        ("p/masks", "q/r/masks", "p/box2", "q/r/masks"),
        ("p/box1", "q/box1", "p/box2", "p/masks"),
        ("p/masks", "q/masks", "q/box1", "q/masks"),  # where the same relative path leads to another scan
    ],
)
def test_the_mask_of_another_input_is_kept_after_a_move(command, old, new, second, masks):
    save("p/box1/a.png")
    save(f"{second}/a.png", GREY.T)
    command("segment", "p/box1", "-o", "p/masks")
    os.renames(old, new)
    status, _, complaint = command("segment", second, "-o", masks)
    assert (status, "another file" in complaint, load(f"{masks}/a.png").shape) == (1, True, GREY.shape)


@pytest.mark.parametrize(("scans", "masks"), [("far/box", "masks"), ("box", "far/masks")])
def test_inputs_and_outputs_can_be_moved_apart(command, scans, masks):
    save("box/a.png")
    command("segment", "box", "-o", "masks")
    os.renames("box", scans)
    os.renames("masks", masks)
    assert "(1 up to date)" in command("segment", scans, "-o", masks)[1]
    save(f"{scans}/a.png", GREY.T)
    assert (command("segment", scans, "-o", masks)[0], load(f"{masks}/a.png").shape) == (0, GREY.T.shape)


def write(ledger, source, recipe):
    with ledger.writing(Path("out/a.png"), Entry(ledger.stamp([Path(source)]), recipe, [])) as file:
        file.write(f"{source} {recipe}".encode())


@pytest.fixture
def runs(here):
    for name in "ab":
        Path(name).write_text(name)
    with closing(Ledger(Path("out"), False)) as first, closing(Ledger(Path("out"), False)) as second:
        yield first, second


@pytest.mark.parametrize(("source", "recipe"), [("b", "usual"), ("a", "other")])
def test_a_run_keeps_the_results_of_one_that_is_still_going(runs, source, recipe):
    write(runs[0], "a", "usual")
    runs[1].overwrite = True
    with pytest.raises(InputError, match="another run"):
        write(runs[1], source, recipe)
    assert Path("out/a.png").read_text() == "a usual"
    runs[0].close()
    write(runs[1], source, recipe)


def test_a_run_keeps_a_result_that_appeared_while_it_worked(runs):
    writing = runs[1].writing(Path("out/a.png"), Entry(runs[1].stamp([Path("b")]), "usual", []))
    writing.__enter__()
    write(runs[0], "a", "usual")
    runs[0].close()
    with pytest.raises(InputError, match="another file"):
        writing.__exit__(None, None, None)


def test_equal_runs_both_succeed(runs):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda ledger: [write(ledger, "a", "usual") for _ in range(20)], runs))
    for ledger in runs:
        assert ledger.claim(Path("out/a.png")).recipe == "usual"
        ledger.close()
    assert listing("out") == [".firstspike.db", "a.png"]


def test_a_file_system_without_locks_is_still_shared_safely(runs, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "lockf", refuse)
    write(runs[0], "a", "usual")
    with pytest.raises(InputError, match=r"another run.*has no locks.*\.lock$"):
        write(runs[1], "a", "other")
    for ledger in runs:
        ledger.close()
    assert sorted(path.name for path in Path("out").iterdir()) == [".firstspike.db", "a.png"]


@pytest.mark.parametrize("result", ["box/b.png", "box/old/b.png"])
@pytest.mark.parametrize("scan", [GREY.T, GREY.T > 128], ids=["grey", "bilevel"])
def test_a_new_scan_may_take_the_name_of_a_deleted_result(command, result, scan):
    save("box/a.png")
    command("segment", "box/a.png", "-o", result)
    save(result, scan)
    assert "2 pages in 2 files" in command("segment", "box", "-o", "out")[1]


def test_a_retouched_mask_inside_the_input_folder_is_no_input(command):
    save("box/a.png")
    command("segment", "box", "-o", "box/masks")
    save("box/masks/a.png", GREY[:9] > 128)
    assert "has been changed" in command("segment", "box", "-o", "box/masks")[2]
    save("box/masks/a.png", GREY[:9])
    assert "never overwritten" in command("segment", "box", "-o", "box/masks", "--overwrite")[2]


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pdf"])
def test_outputs_inside_the_input_folder_are_known_without_the_record(command, suffix):
    if suffix == ".pdf":
        pytest.importorskip("pikepdf")
    save(f"box/a{suffix}")
    for words in ("segment", "box", "-o"), ("count", "box", "-o", "t.csv", "--overlay"):
        command(*words, "box/out")
        before = listing("box")
        Path("box/out/.firstspike.db").unlink()
        assert (command(*words, "box/out", "--overwrite")[0], listing("box")) == (0, before)
        shutil.rmtree("box/out")


def test_swapped_files_of_equal_size_and_time_are_redone(command):
    for name, image in ("a", GREY), ("b", GREY[::-1]):
        save(f"in/{name}.bmp", image)
        os.utime(f"in/{name}.bmp", (9, 9))
    command("segment", "in", "-o", "out")
    before = load("out/a.png")
    for old, new in "ac", "ba", "cb":
        Path(f"in/{old}.bmp").rename(f"in/{new}.bmp")
    assert "up to date" not in command("segment", "in", "-o", "out")[1]
    assert np.array_equal(load("out/b.png"), before)


@pytest.mark.parametrize("sizes", [[64], [1, 30, 33], [9] * 7])
def test_every_byte_of_a_small_input_is_compared(here, monkeypatch, sizes):
    monkeypatch.setattr(stamps, "_SAMPLE_BYTES", 8)
    monkeypatch.setattr(stamps, "_SAMPLES", 8)
    files, seen = [here / str(number) for number in range(len(sizes))], set()
    for place in range(sum(sizes)):
        parts = np.split(np.arange(sum(sizes)) == place, np.cumsum(sizes)[:-1])
        for path, part in zip(files, parts, strict=True):
            path.write_bytes(part.tobytes())
        seen.add(stamps.stamp(here, here).content)
    assert len(seen) == sum(sizes)


def test_a_corrected_companion_file_is_counted_again(command):
    tifffile.imwrite("a.ome.tif", field(), metadata={"PhysicalSizeX": 2, "PhysicalSizeY": 2})
    whole = tifffile.tiffcomment("a.ome.tif")
    link = whole[: whole.index("<Image")] + '<BinaryOnly MetadataFile="a.companion.ome" UUID="x"/></OME>'
    tifffile.tiffcomment("a.ome.tif", link)
    for size in 2, 3:
        Path("a.companion.ome").write_text(whole.replace('X="2"', f'X="{size}"'))
        command("count", "a.ome.tif", "-o", "t.csv")
        assert column("x_um") == pytest.approx(np.multiply(column("x"), size))
    assert "(1 up to date)" in command("count", "a.ome.tif", "-o", "t.csv")[1]


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_corrected_parent_group_is_counted_again(command, zarr_format):
    group = pytest.importorskip("zarr").create_group("a.zarr", zarr_format=zarr_format)
    group.create_array("0", data=field())
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    for size in 2, 3:
        level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [size, size]}]}
        group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [level]}]
        assert command("count", "a.zarr/0", "-o", "t.csv")[0] == 0
        assert column("x_um") == pytest.approx(np.multiply(column("x"), size))


def test_a_damaged_record_among_the_inputs_stops_nothing(command):
    save("box/a.png")
    command("segment", "box", "-o", "box/old")
    for folder in "box", "box/old":
        Path(folder, ".firstspike.db").write_bytes(b"damaged" * 99)
    assert (command("segment", "box", "-o", "out")[0], listing("out")) == (0, [".firstspike.db", "a.png"])


@posix_only
def test_an_unreadable_subfolder_is_named_and_stops_nothing(command, monkeypatch):
    save("box/a.png")
    Path("box/lost+found").mkdir()

    def denying(function, part):  # permissions do not bind root
        def call(path, **options):
            if part in str(path):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return function(path, **options)

        return call

    monkeypatch.setattr(os, "stat", denying(os.stat, "lost+found/"))
    monkeypatch.setattr(os, "scandir", denying(os.scandir, "lost+found"))
    status, _, complaint = command("segment", "box", "-o", "out")
    assert (status, "lost+found: Permission denied" in complaint) == (1, True)
    assert listing("out") == [".firstspike.db", "a.png"]


@posix_only
@pytest.mark.parametrize("words", [("segment", "loop"), ("segment", "loop/x.png"), ("count", "loop/t.csv")])
def test_a_loop_of_links_as_the_output_is_refused(command, words):
    save("a.png")
    Path("loop").symlink_to("loop")
    status, _, complaint = command(words[0], "a.png", "-o", words[1])
    assert (status, "leads nowhere" in complaint) == (2, True)


def test_only_an_error_in_reading_blames_the_input(command, monkeypatch):
    save("a.png")
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:999])
    assert "damaged" in command("segment", "cut.png", "-o", "out")[2]
    monkeypatch.setattr("PIL.Image.Image.save", lambda *_, **__: 1 / 0)
    complaint = command("segment", "a.png", "-o", "out")[2]
    assert ("damaged" in complaint, "ZeroDivisionError" in complaint) == (False, True)
    assert "damaged" not in failure(Path("a.png"), sqlite3.OperationalError("disk I/O error")).error


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_record_of_a_release_opens_whole(command, here, release):
    """That release wrote the folder with `segment in -o out` and `count in -o out/t.csv`, by `paper`."""
    shutil.copytree(DATA / f"record-{release}", here, dirs_exist_ok=True)
    os.utime("in/a.png", ns=(10**18, 10**18))
    source, table = Path("in/a.png"), Path("out/t.csv")
    with closing(Ledger(Path("out"), False)) as ledger:
        for entry in ledger.claim(Path("out/a.png")), ledger.recall(table, source):
            assert release in entry.recipe
            assert ledger.still_holds(entry, source, entry.recipe)
        assert entry.notes[0]["count"] == 12
        assert release == "0.1.0" or len(list(ledger.objects(table, source))) == 1
    save("other/a.png")
    assert "another file" in command("segment", "other", "-o", "out")[2]
    assert command("segment", "in", "-o", "out")[0] == 0
    assert (command("count", "in", "-o", table)[0], len(column("area", table))) == (0, 2)
