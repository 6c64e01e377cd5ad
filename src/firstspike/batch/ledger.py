"""The hidden file in an output folder that records what was written there, from what, and how."""

import hashlib
import itertools
import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from firstspike.errors import InputError
from firstspike.files.kinds import is_store

if TYPE_CHECKING:
    from firstspike.batch.plan import Inputs

NAME = ".firstspike.db"
FORMAT_VERSION = 1
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS outputs (name, digest, entry, PRIMARY KEY (name, digest));
    CREATE TABLE IF NOT EXISTS rows (name, source, entry, PRIMARY KEY (name, source));
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_OBJECTS = """
    CREATE TABLE IF NOT EXISTS objects (name, source, number, plane, part, PRIMARY KEY (name, source, number))
"""
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini", NAME)  # what looking at a folder may leave in it
_PART = ".firstspike-part"
_PATIENCE = 60  # seconds to wait for another run that writes to the same folder


@dataclass(frozen=True)
class Entry:
    sources: list[list[Any]]  # path from the ledger, size and time of change
    recipe: str
    notes: list[Any]


def _files(store: Path) -> Iterator[Path]:
    seen = set()
    for place, folders, names in os.walk(store, followlinks=True):
        if (real := os.path.realpath(place)) in seen:  # a loop of links
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(place, name) for name in sorted(names))


def _digest(path: Path) -> str:
    if path.is_dir():
        whole = hashlib.sha256()
        for part in _files(path):
            if part.name not in _LITTER:
                whole.update(os.fsencode(f"{part.relative_to(path).as_posix()}\0{_digest(part)}"))
        return whole.hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _size_and_change(path: Path) -> list[int]:
    """A store changes with any of its files. Their times are summed, because a copy may set them back."""
    size = change = 0
    for part in _files(path) if path.is_dir() else [path]:
        if part.name not in _LITTER:
            status = part.stat()
            size, change = size + status.st_size, change + status.st_mtime_ns
    return [size, change]


def hidden_name(target: Path) -> str:
    return "." + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]


class Ledger:
    """A file is ours while it has the checksum that was recorded before it got its name.

    So a run that is killed at any point leaves the old file or the new one, and both are known.
    """

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.folder, self.overwrite = folder, overwrite
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._leftovers: dict[Path, list[Path]] = {}

    def _run(self, statement: str, *values: object) -> list[Any]:
        path = self.folder / NAME
        with self._lock:
            try:
                if self._database is None:
                    database = sqlite3.connect(path, _PATIENCE, isolation_level=None, check_same_thread=False)
                    ((version,),) = database.execute("PRAGMA user_version")
                    if version > FORMAT_VERSION:
                        raise InputError(
                            f"{path} was written by a newer firstspike: upgrade, or use another folder"
                        )
                    if version == 0:
                        database.executescript(_SCHEMA)
                    self._database = database
                return self._database.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                raise OSError(f"cannot keep the record in {path}: {error}") from error
            except sqlite3.DatabaseError as error:
                raise InputError(f"{path} is damaged. Delete it, and run again with --overwrite") from error

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _name(self, target: Path) -> bytes:
        return os.fsencode(target.relative_to(self.folder).as_posix())

    def stamp(self, sources: Sequence[Path]) -> list[list[Any]]:
        """Paths are relative, so that inputs and outputs can be moved together."""
        here = self.folder.resolve()
        return [
            [
                os.path.relpath(place, here) if place.drive == here.drive else str(place),
                *_size_and_change(place),
            ]
            for place in map(Path.resolve, sources)
        ]

    def claim(self, target: Path, inputs: "Inputs | None" = None) -> Entry | None:
        """What `target` was made from, if it is ours. Raises if it is someone else's and must stay."""
        if inputs is not None and inputs.overlaps(target):
            raise InputError(
                f"the output {target} is an input or part of one, and an input is never overwritten"
            )
        if target.is_dir() and not (is_store(target) and target.suffix.lower() == ".zarr"):
            raise InputError(f"the output {target} is a folder")
        if not target.exists():
            return None
        known = (self.folder / NAME).exists()
        entries = dict(
            self._run("SELECT digest, entry FROM outputs WHERE name = ?", self._name(target)) if known else []
        )
        if entries and (entry := entries.get(_digest(target))):
            return Entry(**json.loads(entry))
        if not self.overwrite:
            history = (
                "has been changed since firstspike wrote it" if entries else "was not written by firstspike"
            )
            raise InputError(f"{target} exists and {history}. To replace it, add --overwrite")
        return None

    def _sources(self, entry: Entry) -> list[Path]:
        return [self.folder.resolve() / place for place, _, _ in entry.sources]

    def still_holds(self, entry: Entry, source: Path, recipe: str) -> bool:
        """Whether `entry` was made in this way from `source` as it is now."""
        others = self._sources(entry)[1:]
        return (
            entry.recipe == recipe
            and all(map(Path.exists, others))
            and self.stamp([source, *others]) == entry.sources
        )

    def current(
        self, target: Path, source: Path, recipe: str, inputs: "Inputs", chosen: bool = False
    ) -> Entry | None:
        """`claim`, if `target` is up to date. Another input's result stays unless its name was `chosen`."""
        entry = self.claim(target, inputs)
        if entry is None:
            return None
        for other in self._sources(entry)[:1]:
            if other.exists() and not other.samefile(source) and not (chosen or self.overwrite):
                raise InputError(
                    f"{target} was made from another file, {other.resolve()}. To replace it, add --overwrite"
                )
        return entry if self.still_holds(entry, source, recipe) else None

    def remember(self, table: Path, source: Path, entry: Entry, objects: Iterable[tuple[int, bytes]]) -> None:
        """Keep what one input adds to the tables: its summary, and the objects of its planes in parts."""
        self.folder.mkdir(parents=True, exist_ok=True)
        key = self._name(table), os.fsencode(source)
        with self._lock:
            self._run("BEGIN IMMEDIATE")
            assert self._database is not None
            with self._database:  # all or nothing
                self._run(_OBJECTS)
                self._run("DELETE FROM objects WHERE name = ? AND source = ?", *key)
                for number, (plane, part) in enumerate(objects):
                    self._run("INSERT INTO objects VALUES (?, ?, ?, ?, ?)", *key, number, plane, part)
                self._run("REPLACE INTO rows VALUES (?, ?, ?)", *key, json.dumps(vars(entry)))
                self._run("COMMIT")

    def objects(self, table: Path, source: Path) -> Iterator[tuple[int, bytes]]:
        query = "SELECT plane, part FROM objects WHERE name = ? AND source = ? AND number = ?"
        for number in itertools.count():
            if not (found := self._run(query, self._name(table), os.fsencode(source), number)):
                return
            yield found[0]

    def recall(self, table: Path, source: Path) -> Entry | None:
        query = "SELECT entry FROM rows WHERE name = ? AND source = ?"
        found = (
            self._run(query, self._name(table), os.fsencode(source)) if (self.folder / NAME).exists() else []
        )
        return Entry(**json.loads(found[0][0])) if found else None

    def _sweep(self, target: Path) -> None:
        """Remove what a killed run left of this output."""
        with self._lock:
            if target.parent not in self._leftovers:
                self._leftovers[target.parent] = list(target.parent.glob(f".*{_PART}"))
        for part in self._leftovers[target.parent]:
            if part.name.startswith(hidden_name(target)):
                part.unlink(missing_ok=True)

    @contextmanager
    def naming(self, part: Path, target: Path, entry: Entry) -> Iterator[None]:
        """Record a whole `part` before the caller renames it to `target`, and forget the old one after."""
        self.claim(target)  # it may have been edited while this one was made
        name, digest, existed = self._name(target), _digest(part), target.exists()
        self._run("REPLACE INTO outputs VALUES (?, ?, ?)", name, digest, json.dumps(vars(entry)))
        yield
        if existed:
            self._run("DELETE FROM outputs WHERE name = ? AND digest != ?", name, digest)

    @contextmanager
    def writing(self, target: Path, entry: Entry | None = None) -> Iterator[BinaryIO]:
        """A file that becomes `target` only when it is whole. `entry` may be filled in meanwhile."""
        target.parent.mkdir(parents=True, exist_ok=True)
        self._sweep(target)
        part = target.with_name(f"{hidden_name(target)}.{os.getpid()}{_PART}")
        try:
            with part.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with self.naming(part, target, entry or Entry([], "", [])):
                part.replace(target)
        finally:
            part.unlink(missing_ok=True)


def written_in(folder: Path, beside_sources: bool) -> set[Path]:
    """The files below `folder` that its ledger knows as outputs, or only those made from files in it."""
    if not (folder / NAME).is_file():
        return set()
    with closing(Ledger(folder, overwrite=False)) as ledger:
        return {
            folder / os.fsdecode(name)
            for name, entry in ledger._run("SELECT name, entry FROM outputs")
            if not beside_sources
            or any(
                Path(place).parent == Path(os.fsdecode(name)).parent
                for place, *_ in json.loads(entry)["sources"]
            )
        }
