"""Building an output that is a folder, such as a Zarr store, under a hidden name and over several runs."""

import hashlib
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firstspike.batch import locks
from firstspike.batch.ledger import Ledger
from firstspike.batch.record import Entry
from firstspike.errors import InputError

_SCHEMA = "CREATE TABLE IF NOT EXISTS done (job, step, result, PRIMARY KEY (job, step))"


@dataclass(frozen=True)
class Workdir:
    """A hidden `folder` to work in, and the steps that are done there."""

    folder: Path
    _database: sqlite3.Connection
    _job: str

    def done(self) -> dict[str, Any]:
        """The steps that this run, or an earlier one with the same input and settings, has finished."""
        rows = self._database.execute("SELECT step, result FROM done WHERE job = ?", [self._job])
        return {step: json.loads(result) for step, result in rows}

    def note(self, step: str, result: object) -> None:
        self._database.execute("REPLACE INTO done VALUES (?, ?, ?)", [self._job, step, json.dumps(result)])


@contextmanager
def open_workdir(target: Path, job: str = "") -> Iterator[Workdir]:
    """A hidden folder beside `target`. If the work fails, the folder stays as long as some steps are done."""
    place = target.with_name(f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}.firstspike-work")
    place.mkdir(parents=True, exist_ok=True)
    if (database := locks.lock(place / "progress.db")) is None:
        raise InputError(f"another run is writing {target}{locks.stale_lock_hint(place / 'progress.db')}")
    with closing(database):
        database.execute(_SCHEMA)
        work = Workdir(place / "new", database, job)
        database.execute("DELETE FROM done WHERE job != ? OR ?", [job, not work.folder.exists()])
        for leftover in place / "old", *([] if work.done() else [work.folder]):
            shutil.rmtree(leftover, ignore_errors=True)
        try:
            yield work
            database.execute("DELETE FROM done")
        finally:
            if not work.done():
                database.close()  # Windows cannot remove an open file
                shutil.rmtree(place, ignore_errors=True)


@contextmanager
def building(ledger: Ledger, target: Path, entry: Entry) -> Iterator[Workdir]:
    """A folder that becomes `target` only when it is whole. `entry` may be filled in meanwhile."""
    sources = [(one.size, one.modified, one.content) for one in entry.sources]
    with open_workdir(target, json.dumps([sources, entry.recipe])) as work:
        yield work
        with ledger.naming(work.folder, target, entry):
            if target.exists():  # a folder cannot be replaced in one step
                target.rename(work.folder.with_name("old"))
            work.folder.rename(target)
