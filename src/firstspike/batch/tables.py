"""The two CSV files of `firstspike count`, streamed from the rows that the ledger keeps."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firstspike.batch.ledger import Ledger
from firstspike.batch.running import Outcome
from firstspike.objects.properties import Table

_SUMMARY = ("file", "plane", "count", "area_fraction", "foreground", "blank", "doubts", "channels", "error")
_DIGITS = 9  # a thousandth of a pixel in the largest image
_ROWS_AT_ONCE = 20_000


def packed(tables: Iterable[Table]) -> Iterator[tuple[int, bytes]]:
    """The objects of each plane in parts that the ledger can keep, with the plane's number."""
    for plane, table in enumerate(tables):
        for first in range(0, len(table.get("label", ())), _ROWS_AT_ONCE):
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


def write_tables(ledger: Ledger, table: Path, summary: Path, outcomes: Sequence[Outcome]) -> None:
    def counted(outcome: Outcome) -> list[dict[str, Any]]:
        entry = ledger.recall(table, outcome.source) if outcome.notes else None
        return entry.notes if entry else []

    def summaries() -> Iterator[str]:
        for outcome in outcomes:
            for row in [{"error": f"failed: {outcome.error}"}] if outcome.error else counted(outcome):
                row |= {"file": _file_name(outcome.source), "doubts": "; ".join(row.get("doubts", ()))}
                yield _line(row.get(name) for name in _SUMMARY)

    def objects() -> Iterator[str]:
        for outcome in outcomes:
            rows = counted(outcome)
            for plane, part in ledger.objects(table, outcome.source) if rows else ():
                place = _file_name(outcome.source), rows[plane]["plane"]
                yield from _number_lines(place, np.load(io.BytesIO(part)), columns)

    columns, plain = dict[str, None](), True
    for outcome in outcomes:
        plain &= f"{outcome.source}{outcome.error}".isascii()
        for row in counted(outcome):
            columns |= dict.fromkeys(row["columns"])
            plain &= row.get("channels", "").isascii()
    with ledger.writing(table) as file:
        _write(file, ["file", "plane", *columns], objects(), plain)
    with ledger.writing(summary) as file:
        _write(file, _SUMMARY, summaries(), plain)
