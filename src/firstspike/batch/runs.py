"""Telling the runs that are still writing to a folder from those that were killed."""

import sqlite3
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from firstspike.batch import locks

_MARKER, _PART = ".firstspike-run", ".firstspike-part"
_PATIENCE = 10  # seconds; another run may be trying the lock to see whether this one is alive


class Run:
    """While it writes to `folder`, a run holds the lock on a marker file there. Its name is in its parts."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, uuid.uuid4().hex[:16]
        self._lock: sqlite3.Connection | None = None
        self._threads = threading.Lock()
        self._swept: set[Path] = set()

    def _marker(self, name: str) -> Path:
        return self.folder / f".{name}{_MARKER}"

    def begin(self) -> None:
        with self._threads:
            if self._lock is not None:
                return
            self._lock = locks.lock(self._marker(self.name), _PATIENCE, journal=False)
            if self._lock is not None:  # an empty marker is one that its run has yet to lock
                self._lock.execute("PRAGMA user_version = 1")
            for marker in self.folder.glob(f".*{_MARKER}"):
                name = marker.name.split(".")[1]
                with suppress(OSError):
                    if name != self.name and marker.stat().st_size and not self.is_rival(name):
                        marker.unlink()

    def is_rival(self, name: str, folder: Path | None = None) -> bool:
        """Whether `name` is another run that is still going."""
        marker = (folder or self.folder) / self._marker(name).name
        if name == self.name or not marker.exists():
            return False
        try:
            lock = locks.lock(marker, create=False, journal=False)
        except sqlite3.Error:  # it has just ended, or it is another user's
            return marker.exists()
        if lock is not None:
            lock.close()
        return lock is None

    def stale_lock_hint(self, name: str) -> str:
        return locks.stale_lock_hint(self._marker(name))

    def new_part(self, beside: Path) -> Path:
        """A name to write an output under until it is whole. Those that killed runs left are removed."""
        self.begin()
        if beside not in self._swept:
            self._swept.add(beside)
            folders = beside.resolve(), *beside.resolve().parents  # the other run's output is one of these
            for part in beside.glob(f".*{_PART}"):
                name = part.name.split(".")[1]
                if name != self.name and not any(self.is_rival(name, folder) for folder in folders):
                    with suppress(OSError):
                        part.unlink()
        return beside / f".{self.name}.{uuid.uuid4().hex[:16]}{_PART}"

    def end(self) -> None:
        if self._lock is not None:
            self._lock.close()
            self._marker(self.name).unlink(missing_ok=True)
