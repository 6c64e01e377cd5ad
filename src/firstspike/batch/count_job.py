"""The job of `firstspike count`: one file in, rows for the two tables out, unless they are up to date."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from firstspike.batch.cluster import run_file
from firstspike.batch.count_file import CountSettings, FileCounter
from firstspike.batch.inputs import Inputs
from firstspike.batch.ledger import Ledger
from firstspike.batch.planes import is_later_part
from firstspike.batch.record import Entry
from firstspike.batch.running import Note, Outcome, Progress
from firstspike.batch.tables import packed
from firstspike.files.reading import open_document


@dataclass(frozen=True)
class Extra:
    """Where labels or overlays go."""

    ledger: Ledger
    targets: list[Path]


@dataclass(frozen=True)
class CountJob:
    inputs: Inputs
    table: Path
    ledger: Ledger  # keeps each file's rows, so that a rerun need not count it again
    rules: CountSettings
    extras: Mapping[str, Extra]  # "labels", "overlay"

    def __call__(self, index: int, progress: Progress) -> Outcome:
        source, rules = self.inputs.sources[index].path, self.rules
        recipe = rules.settings.record + json.dumps(
            [rules.settings.crop, rules.pixel_size, rules.split, rules.min_area]
        )
        current = [
            extra.ledger.current(extra.targets[index], source, recipe, self.inputs)
            for extra in self.extras.values()
        ]
        kept = self.ledger.recall(self.table, source)
        if kept and self.ledger.still_holds(kept, source, recipe) and all(current):
            return _outcome(source, kept, up_to_date=True)
        stamps = [
            ledger.stamp([source])
            for ledger in (self.ledger, *(extra.ledger for extra in self.extras.values()))
        ]
        with open_document(source, rules.settings.most_pixels) as document, ExitStack() as stack:
            if is_later_part(document, source, self.inputs):
                return Outcome(source)
            files = {
                name: stack.enter_context(
                    extra.ledger.writing(
                        extra.targets[index],
                        Entry(stamp + extra.ledger.stamp(document.dependencies), recipe, []),
                    )
                )
                for (name, extra), stamp in zip(self.extras.items(), stamps[1:], strict=True)
            }
            suffix = self.extras["overlay"].targets[index].suffix if "overlay" in files else ""
            scratch = self.table.with_name(" ".join([self.table.name, *source.absolute().parts[1:]]))
            start = partial(FileCounter, rules, suffix, scratch)
            counted = run_file(start, source, document, rules.settings.most_pixels, progress, files)
            tables = [row.pop("objects") for row in counted]
            rows = [row | {"columns": list(table)} for row, table in zip(counted, tables, strict=True)]
            entry = Entry(stamps[0] + self.ledger.stamp(document.dependencies), recipe, rows)
        self.ledger.remember(self.table, source, entry, packed(tables))
        return _outcome(source, entry, up_to_date=False)


def _outcome(source: Path, entry: Entry, up_to_date: bool) -> Outcome:
    notes = [
        Note(
            row["plane"],
            row.get("blank", False),
            row.get("doubts", ()),
            row.get("error", ""),
            row.get("count", 0),
        )
        for row in entry.notes
    ]
    return Outcome(source, notes, up_to_date=up_to_date)
