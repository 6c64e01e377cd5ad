"""The job of `firstspike segment`: one file in, one mask file out, unless that is up to date."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from firstspike.batch.ledger import Entry, Ledger
from firstspike.batch.plan import Inputs
from firstspike.batch.planes import Settings, is_later_part
from firstspike.batch.running import Note, Outcome, Pace
from firstspike.batch.segment_file import FileSegmenter, mask_elsewhere
from firstspike.batch.sites import building
from firstspike.files import kinds
from firstspike.files.reading import open_document

Watcher = Callable[[Path, Note, str], None]  # source, note and previews


@dataclass(frozen=True)
class Segmenting:
    inputs: Inputs
    targets: list[Path]
    ledger: Ledger
    settings: Settings
    watch: Watcher | None = None

    def _make(self, masking: FileSegmenter, source: Path, target: Path, entry: Entry | None) -> None:
        """Without an entry, the output is up to date and only the report needs the masks."""
        suffix, executor = kinds.output_suffix(target), masking.pace.executor
        if entry and suffix.endswith(".zarr"):
            with building(self.ledger, target, entry) as site:
                masking.build(site, ome=suffix == ".ome.zarr")
            return
        with self.ledger.writing(target, entry) if entry else nullcontext() as file:
            if executor.cluster is not None and not masking.document.by_blocks:
                task = partial(
                    mask_elsewhere, source.absolute(), suffix if file else None, self.settings, masking.shown
                )
                ((content, masking.notes[:], masking.previews),) = executor.run([task])
                if file:
                    file.write(content)
            elif file:
                masking.write(file, suffix)
            else:
                masking.look()

    def __call__(self, index: int, pace: Pace) -> Outcome:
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
            masking = FileSegmenter(document, self.settings, pace, shown=self.watch is not None)
            entry = Entry(stamp + self.ledger.stamp(document.dependencies), recipe, masking.notes)
            self._make(masking, source, target, None if previous else entry)
        for note, previews in zip(masking.notes, masking.previews, strict=False):
            assert self.watch is not None
            self.watch(source, note, previews)
        return Outcome(source, masking.notes, up_to_date=previous is not None, target=target)
