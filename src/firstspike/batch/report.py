"""One offline HTML page with every page of a batch, before and after, and the riskiest first."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from firstspike.batch.previews import aspect_ratio
from firstspike.batch.running import Note, Outcome
from firstspike.reports.pages import templates

_SECTIONS = ("doubtful", "blank", "unchanged", "fine")

Page = tuple[Outcome, Note]


def _section(note: Note) -> str:
    return "doubtful" if note.doubts else "blank" if note.blank else "unchanged" if note.passed else "fine"


def riskiest_first(outcomes: Sequence[Outcome]) -> list[Page]:
    """Pages with a doubt come before all others, because some doubts add nothing to the risk."""
    pages = ((outcome, note) for outcome in outcomes for note in outcome.notes)
    return sorted(pages, key=lambda page: (not page[1].doubts, -(page[1].risk or 0)))


def page_name(outcome: Outcome, note: Note) -> str:
    return f"{outcome.source}, {note.page}" if note.page else str(outcome.source)


class BatchReport:
    """Previews wait in `spool`, a scratch folder, so that memory does not grow with the batch."""

    def __init__(self, spool: Path) -> None:
        self.spool = spool

    def _place(self, source: Path, note: Note) -> Path:
        return self.spool / hashlib.sha256(os.fsencode(f"{source}\0{note.page}")).hexdigest()

    def watch(self, source: Path, note: Note, previews: str) -> None:
        self._place(source, note).write_text(previews)

    def cards(self, pages: Sequence[Page], folder: Path) -> Iterator[dict[str, Any]]:
        """Links to the outputs are relative to `folder`, where the report will lie."""
        for outcome, note in pages:
            link = outcome.target and Path(os.path.relpath(outcome.target, folder)).as_posix()
            stored = self._place(outcome.source, note)
            pictures = stored.read_text().split() if stored.exists() else []
            yield {
                "name": page_name(outcome, note),
                "note": note,
                "doubts": list(zip_longest(note.doubts, note.places[: len(note.doubts)])),
                "pictures": [(picture, aspect_ratio(picture)) for picture in pictures],
                "link": link and quote(os.fsencode(link)),
            }

    def write(self, file: BinaryIO, outcomes: Sequence[Outcome], folder: Path) -> None:
        ordered = riskiest_first(outcomes)
        groups = {name: [page for page in ordered if _section(page[1]) == name] for name in _SECTIONS}
        sections = [(name, len(pages), self.cards(pages, folder)) for name, pages in groups.items() if pages]
        failed = [outcome for outcome in outcomes if outcome.error]
        page = templates().get_template("batch.html").stream(failed=failed, sections=sections)
        page.dump(file, "utf-8", "backslashreplace")
