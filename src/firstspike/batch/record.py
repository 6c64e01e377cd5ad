"""The hidden SQLite file in an output folder that records what was written there, from what, and how."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firstspike.batch import locks
from firstspike.batch.stamps import Stamp
from firstspike.errors import InputError

NAME = ".firstspike.db"
# Format 2 only adds fields to entries and stamps. Those of format 1 are read with the defaults.
FORMAT_VERSION = 2
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS outputs (name, digest, entry, PRIMARY KEY (name, digest))",
    "CREATE TABLE IF NOT EXISTS rows (name, source, entry, PRIMARY KEY (name, source))",
    "CREATE TABLE IF NOT EXISTS objects (name, source, number, plane, part, "
    "PRIMARY KEY (name, source, number))",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_PATIENCE = 60  # seconds to wait for another run that writes to the same folder


class RecordError(OSError):
    """The record cannot be read or written, through no fault of any input."""


@dataclass(frozen=True)
class Entry:
    """How an output, or one input's rows of a table, came about."""

    sources: list[Stamp]  # the input, and then the other files that it depends on
    recipe: str
    notes: list[Any]
    folder: str = ""  # where the record lay then
    run: str = ""

    @classmethod
    def loads(cls, text: str) -> Entry:
        fields = json.loads(text)
        return cls(**fields | {"sources": [Stamp(*one) for one in fields["sources"]]})

    def dumps(self) -> str:
        return json.dumps(vars(self))


class Record:
    """One connection for all threads. Reading never makes the file or changes its format."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None

    def execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                self._database = self._database or locks.connect(self.path, _PATIENCE)
                return self._database.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                hint = locks.stale_lock_hint(self.path) * locks.is_busy(error)
                raise RecordError(f"cannot keep the record in {self.path}: {error}{hint}") from error
            except sqlite3.DatabaseError as error:
                raise InputError(
                    f"{self.path} is damaged. Delete it, and run again with --overwrite"
                ) from error

    def _version(self) -> int:
        ((version,),) = self.execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer firstspike: upgrade, or use another folder")
        return int(version)

    def select(self, query: str, *values: object) -> list[Any]:
        return self.execute(query, *values) if self.path.exists() and self._version() else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, while every other thread and run waits."""
        with self._lock:
            self.execute("BEGIN EXCLUSIVE")
            assert self._database is not None
            with self._database:
                for statement in _SCHEMA if self._version() < FORMAT_VERSION else ():
                    self.execute(statement)
                yield
                self.execute("COMMIT")

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
