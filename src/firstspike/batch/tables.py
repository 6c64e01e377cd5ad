"""CSV files. Those of `firstspike count` are streamed from the rows that the ledger keeps."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firstspike.batch.ledger import Ledger
from firstspike.batch.record import Entry
from firstspike.batch.running import Note, Outcome
from firstspike.objects.properties import Table

_SUMMARY = (
    "file",
    "plane",
    "count",
    "area_fraction",
    "foreground",
    "blank",
    "doubts",
    "channels",
    "error",
    "kind",
    "size",
    "risk",
)
_DIGITS = 9  # a thousandth of a pixel in the largest image
_ROWS_AT_ONCE = 20_000


@dataclass
class Counted:
    """The results of one plane or volume."""

    note: Note
    summary: dict[str, Any]  # the columns that are not in the note
    objects: Table = field(default_factory=dict)
    parents: Table = field(default_factory=dict)
    preview: str = ""


def _packed(tables: Iterable[Table]) -> Iterator[tuple[int, bytes]]:
    """The rows of each plane in parts that the ledger can keep, with the plane's number."""
    for plane, table in enumerate(tables):
        for first in range(0, max(map(len, table.values()), default=0), _ROWS_AT_ONCE):
            part = io.BytesIO()
            columns = [column[first : first + _ROWS_AT_ONCE] for column in table.values()]
            np.save(
                part, np.rec.fromarrays(columns, [(name, column.dtype) for name, column in table.items()])
            )
            yield plane, part.getvalue()


def _file_name(path: Path) -> str:
    """With "./" in front, a name is still a path, and no spreadsheet takes it for a formula or a number."""
    name = path.as_posix()
    return f"./{name}" if re.match(r"[\s=+\-@]|[\d.,:/eE+\- ]+$", name) and not path.is_absolute() else name


def _line(cells: Iterable[Any], quoting: Any = csv.QUOTE_NONNUMERIC) -> str:
    line = io.StringIO()
    rounded = [float(f"{cell:.{_DIGITS}g}") if isinstance(cell, float) else cell for cell in cells]
    csv.writer(line, quoting=quoting).writerow(rounded)
    return line.getvalue()


def _write(file: BinaryIO, header: Sequence[str], lines: Iterable[str], plain: bool) -> None:
    # Excel needs a byte order mark to read UTF-8, and many scripts trip over one, so ASCII gets none.
    text = io.TextIOWrapper(file, "utf-8" if plain else "utf-8-sig", "backslashreplace", newline="")
    text.write(_line(header, csv.QUOTE_MINIMAL))
    text.writelines(lines)
    text.detach()


def _number_lines(place: Sequence[str], found: np.ndarray, columns: Iterable[str]) -> Iterator[str]:
    """Numbers need no quoting, and one format for a whole row is four times as fast as the csv module."""
    kinds = {name: found.dtype[name].kind for name in found.dtype.names or ()}
    formats = ({"f": f"%.{_DIGITS}g", None: ""}.get(kinds.get(name), "%s") for name in columns)
    start, line = _line(place).removesuffix("\r\n"), "".join(f",{one}" for one in formats) + "\r\n"
    return (start + line % row for row in found[[name for name in columns if name in kinds]].tolist())


def write_csv(file: BinaryIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A missing cell is empty, and a `Path` is written so that a spreadsheet keeps it as text."""
    cells = ((row.get(name) for name in columns) for row in rows)
    lines = [_line(_file_name(cell) if isinstance(cell, Path) else cell for cell in row) for row in cells]
    _write(file, columns, lines, all(map(str.isascii, lines)))


@dataclass(frozen=True)
class Tables:
    """The tables of one count. The ledger keeps each input's rows, so a rerun need not count it again."""

    ledger: Ledger
    objects: Path
    with_parents: bool

    @property
    def summary(self) -> Path:
        return self.objects.with_suffix(".summary.csv")

    @property
    def parents(self) -> Path:
        return self.objects.with_suffix(".parents.csv")

    @property
    def paths(self) -> list[Path]:
        return [self.objects, self.summary, *[self.parents] * self.with_parents]

    def remember(self, source: Path, entry: Entry, counted: Sequence[Counted]) -> None:
        """Fill in the notes of `entry`, and keep it with the rows."""
        for one in counted:
            columns = {"columns": list(one.objects), "parent_columns": list(one.parents)}
            entry.notes.append({"note": one.note, "summary": one.summary} | columns)
        parts = {
            self.objects: _packed(one.objects for one in counted),
            self.parents: _packed(one.parents for one in counted),
        }
        self.ledger.remember(self.objects, source, entry, parts)

    def _kept(self, outcome: Outcome) -> list[dict[str, Any]]:
        entry = self.ledger.recall(self.objects, outcome.source) if outcome.notes else None
        return entry.notes if entry else []

    def summaries(self, outcome: Outcome) -> list[dict[str, Any]]:
        """An input's rows of the summary, one for each of its notes."""
        rows = []
        for note, kept in zip(outcome.notes, self._kept(outcome), strict=True):
            decided = note._asdict() | {"count": note.objects, "doubts": "; ".join(note.doubts)}
            shown = {} if note.passed else {name: decided[name] for name in _SUMMARY if name in decided}
            rows.append({"file": outcome.source, "plane": note.page} | shown | kept["summary"])
        return rows

    def parts(self, table: Path, outcome: Outcome) -> Iterator[tuple[Note, np.ndarray]]:
        """An input's rows of the objects or the parents, as record arrays."""
        for plane, part in self.ledger.objects(table, outcome.source) if outcome.notes else ():
            yield outcome.notes[plane], np.load(io.BytesIO(part))

    def _write_numbers(self, table: Path, key: str, outcomes: Sequence[Outcome]) -> None:
        columns = dict.fromkeys(name for one in outcomes for kept in self._kept(one) for name in kept[key])
        lines = (
            line
            for outcome in outcomes
            for note, part in self.parts(table, outcome)
            for line in _number_lines((_file_name(outcome.source), note.page), part, columns)
        )
        plain = all(f"{one.source}{note.page}".isascii() for one in outcomes for note in one.notes)
        with self.ledger.writing(table) as file:
            _write(file, ["file", "plane", *columns], lines, plain)

    def write(self, outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
        """Write all the tables. Gives the rows of the summary."""
        self._write_numbers(self.objects, "columns", outcomes)
        if self.with_parents:
            self._write_numbers(self.parents, "parent_columns", outcomes)
        rows: list[dict[str, Any]] = []
        for one in outcomes:
            rows += (
                [{"file": one.source, "error": f"failed: {one.error}"}] if one.error else self.summaries(one)
            )
        with self.ledger.writing(self.summary) as file:
            write_csv(file, list(dict.fromkeys([*_SUMMARY, *(name for row in rows for name in row)])), rows)
        return rows
