"""Writing outputs safely: which files are ours to replace, and which are up to date."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from firstspike.batch import stamps
from firstspike.batch.inputs import Inputs
from firstspike.batch.record import Entry, Record, RecordError
from firstspike.batch.runs import Run
from firstspike.batch.stamps import Stamp
from firstspike.errors import InputError
from firstspike.files.kinds import is_store


class Ledger:
    """The outputs in one folder. A file is ours while it has the checksum that was recorded for it.

    The checksum is recorded before the file gets its name, so a run that is killed at any point leaves the
    old file or the new one, and both are known. If the user `named` the output itself, and not just its
    folder, it may replace the result of another input.
    """

    def __init__(self, folder: Path, overwrite: bool, named: bool = False) -> None:
        self.folder, self.overwrite, self.named = folder, overwrite, named
        self._record, self._run = Record(folder), Run(folder)
        self._checksums: dict[Path, tuple[stamps.Status, str]] = {}

    def close(self) -> None:
        self._run.end()
        self._record.close()

    def _name(self, target: Path) -> bytes:
        return os.fsencode(target.relative_to(self.folder).as_posix())

    def _signed(self, entry: Entry) -> str:
        return replace(entry, folder=str(self.folder.resolve()), run=self._run.name).dumps()

    def stamp(self, sources: Sequence[Path]) -> list[Stamp]:
        return [stamps.stamp(source, self.folder) for source in sources]

    def _checksum(self, target: Path) -> str:
        """Kept, so that a large output is not read again while other runs wait."""
        status = stamps.status(target)
        if target not in self._checksums or self._checksums[target][0] != status:
            self._checksums[target] = status, stamps.checksum(target)
        return self._checksums[target][1]

    def _entries(self, target: Path) -> dict[str, Entry]:
        rows = self._record.select("SELECT digest, entry FROM outputs WHERE name = ?", self._name(target))
        return {checksum: Entry.loads(entry) for checksum, entry in rows}

    def claim(self, target: Path, inputs: Inputs | None = None) -> Entry | None:
        """What `target` was made from, if it is ours. Raises if it is someone else's and must stay."""
        if inputs is not None and inputs.overlaps(target):
            raise InputError(
                f"the output {target} is an input or part of one, and an input is never overwritten"
            )
        if target.is_dir() and not (is_store(target) and target.suffix.lower() == ".zarr"):
            raise InputError(f"the output {target} is a folder")
        if not target.exists():
            return None
        if entries := self._entries(target):
            checksum = self._checksum(target)
            # Another run may have replaced it since the first look.
            if entry := entries.get(checksum) or self._entries(target).get(checksum):
                return entry
        if not self.overwrite:
            history = (
                "has been changed since firstspike wrote it" if entries else "was not written by firstspike"
            )
            raise InputError(f"{target} exists and {history}. To replace it, add --overwrite")
        return None

    def _same_input(self, entry: Entry, now: Stamp) -> bool:
        """Whether `entry` was made from the input of `now`: moved, or changed in its place."""
        earlier, here = entry.sources[0], self.folder.resolve()
        then = Path(entry.folder or here)
        original, source = then / earlier.place, here / now.place
        if os.path.normpath(original) == os.path.normpath(source) or earlier.content == now.content:
            return True
        original = Path(os.path.normpath(original))
        if earlier.place == now.place:  # inputs and outputs have moved together, unless the input stayed
            return not original.exists() or Record(then).path.exists() or original.samefile(source)
        if original.exists():
            return original.samefile(source)
        return earlier.content is None and (earlier.size, earlier.modified) == (now.size, now.modified)

    def _keep_other_result(self, target: Path, entry: Entry | None, now: Stamp) -> None:
        if entry and entry.sources and not (self.named or self.overwrite or self._same_input(entry, now)):
            other = os.path.normpath(Path(entry.folder or self.folder.resolve(), entry.sources[0].place))
            raise InputError(f"{target} was made from another file, {other}. To replace it, add --overwrite")

    def _keep_rival_result(self, target: Path, others: Iterable[Entry], ours: Entry) -> None:
        """A run that is still going will report its results as done, so only equal ones may replace them."""
        for other in others:
            equal = other.recipe == ours.recipe and all(
                map(stamps.unchanged, other.sources, ours.sources, strict=False)
            )
            if not equal and self._run.is_rival(other.run):
                raise InputError(
                    f"another run is writing {target}, from another input or with other settings"
                    + self._run.stale_lock_hint(other.run)
                )

    def _restamped(self, entry: Entry, source: Path) -> list[Stamp] | None:
        """The files of `entry` as they are now, found from `source`. None if one is missing."""
        home, then = source.resolve().parent, Path(entry.folder or self.folder.resolve())
        places = [then / one.place for one in entry.sources]
        paths = [source, *(home / os.path.relpath(place, places[0].parent) for place in places[1:])]
        if not (entry.sources and all(map(Path.exists, paths))):
            return None
        return [stamps.stamp(path, self.folder, one) for path, one in zip(paths, entry.sources, strict=True)]

    def still_holds(self, entry: Entry, source: Path, recipe: str) -> list[Stamp] | None:
        """Today's stamps, if `entry` was made in this way from `source` as it is now."""
        now = self._restamped(entry, source) if entry.recipe == recipe else None
        return now if now and all(map(stamps.unchanged, entry.sources, now, strict=False)) else None

    def current(self, target: Path, source: Path, recipe: str, inputs: Inputs) -> Entry | None:
        """`claim`, if `target` is up to date. Raises if it is the result of another input."""
        entry = self.claim(target, inputs)
        if entry is None or not entry.sources:
            return None
        if not (now := self.still_holds(entry, source, recipe)):
            self._keep_other_result(target, entry, stamps.stamp(source, self.folder, entry.sources[0]))
            return None
        if now != entry.sources or entry.folder != str(self.folder.resolve()):  # something has moved
            moved = replace(entry, sources=now, folder=str(self.folder.resolve()))
            with suppress(RecordError), self._record.transaction():  # the folder may be read-only
                self._record.execute(
                    "UPDATE outputs SET entry = ? WHERE name = ? AND digest = ?",
                    *(moved.dumps(), self._name(target), self._checksums[target][1]),
                )
        return entry

    def remember(
        self, table: Path, source: Path, entry: Entry, parts: Mapping[Path, Iterable[tuple[int, bytes]]]
    ) -> None:
        """Keep what one input adds to the tables: its entry, and the rows of its planes in parts."""
        self.folder.mkdir(parents=True, exist_ok=True)
        stored, execute = os.fsencode(source), self._record.execute
        with self._record.transaction():
            for name, own in ((self._name(path), own) for path, own in parts.items()):
                execute("DELETE FROM objects WHERE name = ? AND source = ?", name, stored)
                for number, (plane, part) in enumerate(own):
                    execute("INSERT INTO objects VALUES (?, ?, ?, ?, ?)", name, stored, number, plane, part)
            execute("REPLACE INTO rows VALUES (?, ?, ?)", self._name(table), stored, self._signed(entry))

    def objects(self, table: Path, source: Path) -> Iterator[tuple[int, bytes]]:
        query = "SELECT plane, part FROM objects WHERE name = ? AND source = ? AND number = ?"
        for number in itertools.count():
            if not (found := self._record.select(query, self._name(table), os.fsencode(source), number)):
                return
            yield found[0]

    def recall(self, table: Path, source: Path) -> Entry | None:
        query = "SELECT entry FROM rows WHERE name = ? AND source = ?"
        found = self._record.select(query, self._name(table), os.fsencode(source))
        return Entry.loads(found[0][0]) if found else None

    @contextmanager
    def naming(self, part: Path, target: Path, entry: Entry) -> Iterator[None]:
        """Record a whole `part` before the caller renames it to `target`, and forget the old one after."""
        row, execute = (self._name(target), stamps.checksum(part), self._signed(entry)), self._record.execute
        self._run.begin()
        with self._record.transaction():
            self._keep_rival_result(target, self._entries(target).values(), entry)
            earlier = self.claim(target)  # a user or another run may have written it meanwhile
            if entry.sources:
                self._keep_other_result(target, earlier, entry.sources[0])
            execute("REPLACE INTO outputs VALUES (?, ?, ?)", *row)
        with self._record.transaction():
            execute("INSERT OR IGNORE INTO outputs VALUES (?, ?, ?)", *row)  # an equal run may drop it
            yield
            execute("DELETE FROM outputs WHERE name = ? AND digest != ?", *row[:2])
        self._checksums.pop(target, None)

    @contextmanager
    def writing(self, target: Path, entry: Entry | None = None) -> Iterator[BinaryIO]:
        """A file that becomes `target` only when it is whole. `entry` may be filled in meanwhile."""
        target.parent.mkdir(parents=True, exist_ok=True)
        part = self._run.new_part(target.parent)
        try:
            with part.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with self.naming(part, target, entry or Entry([], "", [])):
                part.replace(target)
        finally:
            part.unlink(missing_ok=True)
