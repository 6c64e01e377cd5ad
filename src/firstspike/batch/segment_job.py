"""The job of `firstspike segment`: one file in, one mask file out, unless that is up to date."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from firstspike.batch.cluster import run_file
from firstspike.batch.inputs import Inputs
from firstspike.batch.ledger import Ledger
from firstspike.batch.planes import Settings, is_later_part
from firstspike.batch.record import Entry
from firstspike.batch.running import Note, Outcome, Progress
from firstspike.batch.segment_file import FileSegmenter
from firstspike.batch.workdir import building
from firstspike.files import kinds
from firstspike.files.picture import Document
from firstspike.files.reading import open_document

Watcher = Callable[[Path, Note, str], None]  # source, note and previews


@dataclass(frozen=True)
class SegmentJob:
    inputs: Inputs
    targets: list[Path]
    ledger: Ledger
    settings: Settings
    watch: Watcher | None = None

    def _make(
        self, source: Path, document: Document, target: Path, entry: Entry, write: bool, progress: Progress
    ) -> list[str]:
        """Fill in the entry's notes, and give the previews. A report needs them even without a `write`."""
        suffix = kinds.output_suffix(target)
        start = partial(FileSegmenter, self.settings, suffix, self.watch is not None)
        if write and suffix.endswith(".zarr"):
            with building(self.ledger, target, entry) as work:
                ome = suffix == ".ome.zarr"
                entry.notes[:], previews = start(document, progress).build(work, ome)
        else:
            with self.ledger.writing(target, entry) if write else nullcontext() as file:
                files = {"mask": file} if file else {}
                entry.notes[:], previews = run_file(
                    start, source, document, self.settings.most_pixels, progress, files
                )
        return previews

    def __call__(self, index: int, progress: Progress) -> Outcome:
        source, target = self.inputs.sources[index].path, self.targets[index]
        recipe = self.settings.record
        previous = self.ledger.current(target, source, recipe, self.inputs)
        if previous and not self.watch:
            return Outcome(source, [Note(*note) for note in previous.notes], up_to_date=True, target=target)
        stamp = self.ledger.stamp([source])  # before reading, so that a file still being copied is done again
        with open_document(source, self.settings.most_pixels) as document:
            if is_later_part(document, source, self.inputs):
                return Outcome(source)
            kinds.check_pdf_pair(document.flavour == "pdf", target)
            entry = Entry(stamp + self.ledger.stamp(document.dependencies), recipe, [])
            shown = self._make(source, document, target, entry, not previous, progress)
        for note, previews in zip(entry.notes, shown, strict=False):
            assert self.watch is not None
            self.watch(source, note, previews)
        return Outcome(source, entry.notes, up_to_date=previous is not None, target=target)
