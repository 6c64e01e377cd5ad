"""SQLite connections and locks that other runs respect, also on file systems that have no locks."""

import errno
import os
import sqlite3
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote


def _has_locks(folder: Path) -> bool:
    """NFS without its lock daemon, and Lustre without `flock`, refuse every lock."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
    return True


def connect(path: Path, patience: float, create: bool = True) -> sqlite3.Connection:
    """It waits `patience` seconds for a lock. Without locks, SQLite makes a folder `path`.lock instead."""
    options = f"?mode={'rwc' if create else 'rw'}" + ("" if _has_locks(path.parent) else "&vfs=unix-dotfile")
    # Unlike `as_uri`, this keeps the host of a Windows share in the path, where SQLite wants it.
    place = quote(os.fsencode(path.absolute().as_posix()))
    address = f"file://{'' if place.startswith('/') else '/'}{place}{options}"
    return sqlite3.connect(address, timeout=patience, isolation_level=None, check_same_thread=False, uri=True)


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def lock(
    path: Path, patience: float = 0, create: bool = True, journal: bool = True
) -> sqlite3.Connection | None:
    """A connection that keeps others out until it is closed or its process dies. None if another has it."""
    connection = connect(path, patience, create)
    try:
        connection.executescript(
            f"PRAGMA journal_mode = {'DELETE' if journal else 'OFF'}; PRAGMA synchronous = OFF; "
            "BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT;"
        )
    except sqlite3.Error as error:
        connection.close()
        if is_busy(error):
            return None
        raise
    return connection


def stale_lock_hint(path: Path) -> str:
    """A lock that is a folder outlives a run that was killed."""
    folder = Path(f"{path}.lock")
    return f". This file system has no locks, so if no run is going, delete {folder}" * folder.exists()
