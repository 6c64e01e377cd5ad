"""The job of `firstspike count`: one file in, rows for the tables out, unless they are up to date."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from firstspike.batch.cluster import run_file
from firstspike.batch.count_file import FileCounter
from firstspike.batch.count_settings import CountSettings
from firstspike.batch.inputs import Inputs
from firstspike.batch.ledger import Ledger
from firstspike.batch.planes import is_later_part
from firstspike.batch.record import Entry
from firstspike.batch.running import Note, Outcome, Progress
from firstspike.batch.tables import Tables
from firstspike.batch.within import Within
from firstspike.files.reading import open_document


@dataclass(frozen=True)
class Extra:
    """Where labels or overlays go."""

    ledger: Ledger
    targets: list[Path]


@dataclass(frozen=True)
class CountJob:
    inputs: Inputs
    tables: Tables
    counting: CountSettings
    withins: Sequence[Within | None]  # for each input
    extras: Mapping[str, Extra]  # "labels", "overlay"
    watch: Callable[[Path, Note, str], None] | None = None  # is given the source, a note and its preview

    def __call__(self, index: int, progress: Progress) -> Outcome:
        source, within, ledger = self.inputs.sources[index].path, self.withins[index], self.tables.ledger
        recipe, most_pixels = self.counting.recipe(within), self.counting.masks.most_pixels
        outdated = {
            name: extra
            for name, extra in self.extras.items()
            if not extra.ledger.current(extra.targets[index], source, recipe, self.inputs)
        }
        kept = ledger.recall(self.tables.objects, source)
        up_to_date = bool(kept and ledger.still_holds(kept, source, recipe)) and not outdated
        target = self.extras["overlay"].targets[index] if "overlay" in self.extras else None
        if kept and up_to_date and not self.watch:
            return Outcome(source, _notes(kept), up_to_date=True)
        # Stamped before it is read, so that a file that is still being copied is counted again.
        stamps = {one: one.stamp([source]) for one in (ledger, *(x.ledger for x in outdated.values()))}
        with open_document(source, most_pixels) as document, ExitStack() as stack:
            if is_later_part(document, source, self.inputs):
                return Outcome(source)
            entries = {
                one: Entry(stamps[one] + one.stamp(document.dependencies), recipe, []) for one in stamps
            }
            files = {
                name: stack.enter_context(extra.ledger.writing(extra.targets[index], entries[extra.ledger]))
                for name, extra in outdated.items()
            }
            table = self.tables.objects
            scratch = table.with_name(" ".join([table.name, *source.absolute().parts[1:]]))
            suffix = target.suffix if target else ""
            start = partial(FileCounter, self.counting, within, suffix, self.watch is not None, scratch)
            counted = run_file(start, source, document, most_pixels, progress, files)
        self.tables.remember(source, entries[ledger], counted)
        notes = _notes(entries[ledger])
        if self.watch:
            for note, one in zip(notes, counted, strict=True):
                self.watch(source, note, one.preview)
        return Outcome(source, notes, up_to_date=up_to_date, target=target)


def _notes(entry: Entry) -> list[Note]:
    return [Note(*row["note"]) for row in entry.notes]
