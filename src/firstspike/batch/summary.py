"""The table of `firstspike segment --summary`, with a row for each page."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from natsort import natsorted

from firstspike.batch.running import Outcome
from firstspike.batch.tables import write_csv

_COLUMNS = ("file", "page", "kind", "risk", "blank", "doubts", "unchanged", "error")


def _rows(outcome: Outcome) -> Iterator[dict[str, Any]]:
    if outcome.error:
        yield {"file": outcome.source, "error": f"failed: {outcome.error}"}
    for note in natsorted(outcome.notes, key=lambda note: note.page):
        yield note._asdict() | {
            "file": outcome.source,
            "risk": note.risk and round(note.risk, 3),
            "doubts": "; ".join(note.doubts),
            "unchanged": note.passed,
        }


def write_summary(file: BinaryIO, outcomes: Sequence[Outcome]) -> None:
    write_csv(file, _COLUMNS, (row for outcome in outcomes for row in _rows(outcome)))
