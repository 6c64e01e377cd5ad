"""Telling whether a file or a Zarr store is still what it was."""

import hashlib
import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from firstspike.files.kinds import is_store

_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")  # what looking at a folder may leave in it
_GROUP_METADATA = ("zarr.json", ".zattrs")
_SAMPLE_BYTES, _SAMPLES = 1 << 18, 256  # so an input of up to 64 MB is read whole


class Status(NamedTuple):
    """What the file system says, summed over the files of a store."""

    size: int
    modified: int
    inode: int  # with its time of change, which no copy or rename can set back


class Stamp(NamedTuple):
    """An input as it was when an output was made from it. Format 1 of the record has the first three."""

    place: str  # from the record's folder
    size: int
    modified: int
    inode: int | None = None
    content: str | None = None


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    seen = set()
    for place, folders, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(place)) in seen:  # a loop of links
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(place, name) for name in sorted(names) if not _is_litter(name))


def _is_litter(name: str) -> bool:
    return name in _LITTER or name.startswith(".firstspike")


def _input_files(path: Path) -> list[Path]:
    """An array within a Zarr group takes its axes and scale from the groups above it."""
    groups = takewhile(is_store, path.parents) if path.is_dir() else ()
    metadata = (group / name for group in groups for name in _GROUP_METADATA)
    return [*filter(Path.is_file, metadata), *_files(path)]


def _status(files: list[Path]) -> Status:
    size = modified = inode = 0
    for one in map(Path.stat, files):
        size, modified = size + one.st_size, modified + one.st_mtime_ns
        inode += one.st_ino + one.st_ctime_ns
    return Status(size, modified, inode)


def status(path: Path) -> Status:
    return _status(list(_files(path)))


def checksum(path: Path) -> str:
    """Of all of an output."""
    if path.is_dir():
        whole = hashlib.sha256()
        for part in _files(path):
            whole.update(os.fsencode(f"{part.relative_to(path).as_posix()}\0{checksum(part)}"))
        return whole.hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sampled_checksum(files: list[Path], size: int) -> str:
    """Of evenly spread samples of the files laid end to end, since an input may have terabytes."""
    whole, step, offset = hashlib.sha256(), max(size // _SAMPLES, _SAMPLE_BYTES), 0
    for path in files:
        length = path.stat().st_size
        whole.update(length.to_bytes(8))
        starts = range(-(offset % step), length, step)
        if samples := [start for start in starts if start + _SAMPLE_BYTES > 0]:
            with path.open("rb") as file:
                for start in samples:
                    file.seek(max(start, 0))
                    whole.update(file.read(_SAMPLE_BYTES + min(start, 0)))
        offset += length
    return whole.hexdigest()[:32]


def stamp(path: Path, folder: Path, earlier: Stamp | None = None) -> Stamp:
    """Of `path`, as seen from `folder`. Its content is not read if nothing has touched it since `earlier`."""
    path, folder = path.resolve(), folder.resolve()
    files = _input_files(path)
    now = _status(files)
    untouched = earlier is not None and now == (earlier.size, earlier.modified, earlier.inode)
    content = earlier.content if earlier and untouched else _sampled_checksum(files, now.size)
    return Stamp(os.path.relpath(path, folder) if path.drive == folder.drive else str(path), *now, content)


def unchanged(earlier: Stamp, now: Stamp) -> bool:
    """Whether it is the same input, wherever it lies now."""
    same = earlier.place == now.place if earlier.content is None else earlier.content == now.content
    return same and (earlier.size, earlier.modified) == (now.size, now.modified)
