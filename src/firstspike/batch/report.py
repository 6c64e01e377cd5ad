"""One offline HTML page with every page of a batch, before and after."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from firstspike.batch.running import Note, Outcome
from firstspike.reports.pages import templates

_KINDS = ("failed", "doubtful", "blank", "unchanged", "fine")


def _kind(note: Note) -> str:
    return "doubtful" if note.doubts else "blank" if note.blank else "unchanged" if note.passed else "fine"


class BatchReport:
    """Previews wait in `spool`, a scratch folder, so that memory does not grow with the batch."""

    def __init__(self, spool: Path) -> None:
        self.spool = spool

    def _place(self, source: Path, note: Note) -> Path:
        return self.spool / hashlib.sha256(os.fsencode(f"{source}\0{note.page}")).hexdigest()

    def watch(self, source: Path, note: Note, previews: str) -> None:
        self._place(source, note).write_text(previews)

    def _cards(self, outcomes: Sequence[Outcome], kind: str, folder: Path) -> Iterator[dict[str, Any]]:
        for outcome in outcomes:
            if outcome.error and kind == "failed":
                yield {"name": outcome.source, "reasons": [outcome.error], "pictures": [], "link": None}
            for note in outcome.notes:
                if _kind(note) == kind:
                    link = outcome.target and Path(os.path.relpath(outcome.target, folder)).as_posix()
                    yield {
                        "name": f"{outcome.source}, {note.page}" if note.page else outcome.source,
                        "reasons": [note.passed] if note.passed else note.doubts,
                        "pictures": []
                        if note.passed
                        else self._place(outcome.source, note).read_text().split(),
                        "link": link and quote(os.fsencode(link)),
                    }

    def write(self, file: BinaryIO, outcomes: Sequence[Outcome], folder: Path) -> None:
        """Links to the masks are relative to `folder`, where the page will lie."""
        kinds = [_kind(note) for outcome in outcomes for note in outcome.notes]
        kinds += ["failed" for outcome in outcomes if outcome.error]
        sections = [
            (kind, kinds.count(kind), self._cards(outcomes, kind, folder)) for kind in _KINDS if kind in kinds
        ]
        templates().get_template("batch.html").stream(sections=sections).dump(
            file, "utf-8", "backslashreplace"
        )
