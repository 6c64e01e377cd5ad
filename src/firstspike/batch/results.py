"""Telling earlier results from inputs, in a folder that is searched for images."""

import mmap
import os
import re
from collections import defaultdict
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path

from firstspike.batch.record import Entry, Record
from firstspike.batch.stamps import checksum
from firstspike.errors import InputError
from firstspike.files.kinds import signature

_SOFTWARE = re.compile(rb"firstspike \d+\.\d+\.\d+")


def _names_firstspike(path: Path) -> bool:
    """Whether it has our name as its software, which all formats but PDF store as plain text."""
    if path.is_dir():
        return any(_names_firstspike(one) for one in (path / "zarr.json", path / ".zattrs"))
    if not path.is_file() or not path.stat().st_size:
        return False
    if signature(path) == "pdf" and find_spec("pikepdf"):
        import pikepdf

        with suppress(pikepdf.PdfError, pikepdf.PasswordError), pikepdf.open(path) as pdf:
            return (
                _SOFTWARE.search(f"{pdf.docinfo.get('/firstspike')} {pdf.open_metadata()}".encode())
                is not None
            )
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return _SOFTWARE.search(content) is not None


def _has_two_levels(path: Path) -> bool:
    from firstspike.files.reading import read_planes

    try:
        planes = (read() for _, read in read_planes(path))
        return all(((plane == plane.min()) | (plane == plane.max())).all() for plane in planes)
    except Exception:  # then it is an input, and its job reports what is wrong with it
        return False


class Results:
    """The files that firstspike wrote, in the folders that a search has entered."""

    def __init__(self) -> None:
        self._checksums: dict[Path, set[str]] = defaultdict(set)
        self._outputs: set[Path] = set()  # folders that this run writes to
        self._unrecorded: set[Path] = set()  # folders whose record cannot be read

    def enter(self, folder: Path, named: bool, is_output: bool) -> None:
        """A folder that was `named` may be one of results. Only those beside their sources are left out."""
        if is_output:
            self._outputs.add(folder)
        try:
            with closing(Record(folder)) as record:
                rows = record.select("SELECT name, digest, entry FROM outputs")
        except InputError, OSError:
            rows = []
            self._unrecorded |= set() if named else {folder}
        for stored, digest, entry in rows:
            name = Path(os.fsdecode(stored))
            beside = any(Path(one.place).parent == name.parent for one in Entry.loads(entry).sources)
            if is_output or beside or not named:
                self._checksums[folder / name].add(digest)

    def __contains__(self, path: Path) -> bool:
        """A name proves nothing, because a new scan may have taken that of a deleted result."""
        recorded, in_output = path in self._checksums, not self._outputs.isdisjoint(path.parents)
        try:
            if recorded and (path.is_file() or path.is_dir()) and checksum(path) in self._checksums[path]:
                return True
            if recorded or in_output or not self._unrecorded.isdisjoint(path.parents):
                return _names_firstspike(path) or (recorded and in_output and _has_two_levels(path))
        except OSError:
            pass
        return False
