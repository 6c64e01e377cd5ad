"""The job of `firstspike segment` with several inputs and one output: a book, as a PDF or a TIFF."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from firstspike.batch.record import Entry
from firstspike.batch.running import Note, Outcome, Progress
from firstspike.batch.segment_job import Segmenter
from firstspike.batch.stamps import Stamp
from firstspike.files.page_files import join_tiffs
from firstspike.files.writing import SOFTWARE


class BookJob:
    """Each input's pages wait in `spool`, a scratch folder, until `bind` joins them in the inputs' order."""

    def __init__(self, segmenter: Segmenter, target: Path, spool: Path) -> None:
        self.segmenter, self.target, self.spool = segmenter, target, spool
        self.suffix = target.suffix.lower()
        sources = [source.path for source in segmenter.inputs.sources]
        home = sources[0].resolve().parent if sources else Path()
        listing = b"\0".join(os.fsencode(os.path.relpath(source.resolve(), home)) for source in sources)
        self.recipe = json.dumps([segmenter.settings.record, hashlib.sha256(listing).hexdigest()])
        whole = sources and not segmenter.inputs.unreadable
        self.previous = (
            segmenter.ledger.current(target, sources[0], self.recipe, segmenter.inputs) if whole else None
        )
        self.stamps: dict[int, list[Stamp]] = {}

    def __call__(self, index: int, progress: Progress) -> Outcome:
        source = self.segmenter.inputs.sources[index].path
        if self.previous and not self.segmenter.watch:
            notes = [Note(*note) for note in self.previous.notes[index]]
        else:
            with self.segmenter.opened(source, self.suffix) as opened:
                if opened is None:
                    return Outcome(source)
                with (self.spool / str(index)).open("w+b") as part:
                    notes = self.segmenter.run(opened, progress, part, apart=self.suffix != ".pdf")
                self.stamps[index] = opened.stamps
        return Outcome(source, notes, up_to_date=self.previous is not None, target=self.target)

    def bind(self, outcomes: Sequence[Outcome]) -> None:
        """Write the book, unless it is up to date. Every input must have succeeded."""
        if self.previous:
            return
        done = sorted(self.stamps)
        stamps = [stamp for index in done for stamp in self.stamps[index]]
        entry = Entry(stamps, self.recipe, [outcome.notes for outcome in outcomes])
        parts = [self.spool / str(index) for index in done]
        with self.segmenter.ledger.writing(self.target, entry) as file:
            if self.suffix == ".pdf":
                from firstspike.files.pdf_book import join_pdfs

                join_pdfs(file, parts, f"{SOFTWARE} {self.segmenter.settings.record}")
            else:
                join_tiffs(file, parts)
