"""The job of `firstspike segment`: one file in and its masks out, unless those are up to date."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from firstspike.batch.cluster import run_file
from firstspike.batch.inputs import Inputs
from firstspike.batch.ledger import Ledger
from firstspike.batch.planes import Settings, is_later_part
from firstspike.batch.record import Entry
from firstspike.batch.running import Note, Outcome, Progress
from firstspike.batch.segment_file import FileSegmenter
from firstspike.batch.stamps import Stamp
from firstspike.batch.workdir import building
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.files.page_files import unpack_pages
from firstspike.files.picture import Document
from firstspike.files.reading import open_document

Watcher = Callable[[Path, Note, str], None]  # source, note and previews


class Opened(NamedTuple):
    source: Path
    suffix: str  # of the output
    document: Document
    stamps: list[Stamp]


@dataclass(frozen=True)
class Segmenter:
    """What all jobs of one run share."""

    inputs: Inputs
    ledger: Ledger
    settings: Settings
    watch: Watcher | None = None

    @contextmanager
    def opened(self, source: Path, suffix: str) -> Iterator[Opened | None]:
        """None for a file that another input stands for."""
        stamps = self.ledger.stamp(
            [source]
        )  # before reading, so that a file still being copied is done again
        with open_document(source, self.settings.most_pixels, every_page=suffix != ".pdf") as document:
            stamps += self.ledger.stamp(document.dependencies)
            later = is_later_part(document, source, self.inputs)
            yield None if later else Opened(source, suffix, document, stamps)

    def _start(self, opened: Opened, apart: bool = False) -> Callable[[Document, Progress], FileSegmenter]:
        shown = self.watch is not None
        return partial(FileSegmenter, self.settings, opened.source.absolute(), opened.suffix, apart, shown)

    def _show(self, source: Path, notes: list[Note], shown: list[str]) -> list[Note]:
        for note, previews in zip(notes, shown, strict=False):
            assert self.watch is not None
            self.watch(source, note, previews)
        return notes

    def run(
        self, opened: Opened, progress: Progress, file: BinaryIO | None, apart: bool = False
    ) -> list[Note]:
        """Write to `file`: the output, or an archive of its pages `apart`. A report alone needs no file."""
        source, suffix, document, _ = opened
        start, files = self._start(opened, apart), {"mask": file} if file else {}
        most = self.settings.most_pixels
        return self._show(source, *run_file(start, source, document, most, progress, files, suffix != ".pdf"))

    def write(self, opened: Opened, progress: Progress, target: Path) -> list[Note]:
        entry = Entry(opened.stamps, self.settings.record, [])
        if opened.suffix.endswith(".zarr"):
            with building(self.ledger, target, entry) as workdir:
                work = self._start(opened)(opened.document, progress)
                entry.notes[:] = self._show(opened.source, *work.build(workdir))
        else:
            with self.ledger.writing(target, entry) as file:
                entry.notes[:] = self.run(opened, progress, file)
        return entry.notes

    def current(self, target: Path, source: Path) -> Entry | None:
        return self.ledger.current(target, source, self.settings.record, self.inputs)


@dataclass(frozen=True)
class SegmentJob:
    """Each input gives one file."""

    segmenter: Segmenter
    targets: list[Path]

    def _previous(self, target: Path, source: Path) -> Entry | None:
        return self.segmenter.current(target, source)

    def _write(self, opened: Opened, progress: Progress, target: Path) -> list[Note]:
        return self.segmenter.write(opened, progress, target)

    def _link(self, target: Path) -> Path:
        return target

    def __call__(self, index: int, progress: Progress) -> Outcome:
        source, target = self.segmenter.inputs.sources[index].path, self.targets[index]
        previous = self._previous(target, source)
        if previous and not self.segmenter.watch:
            notes = [Note(*note) for note in previous.notes]
        else:
            with self.segmenter.opened(source, kinds.output_suffix(target)) as opened:
                if opened is None:
                    return Outcome(source)
                notes = (
                    self.segmenter.run(opened, progress, None)
                    if previous
                    else self._write(opened, progress, target)
                )
        return Outcome(source, notes, up_to_date=previous is not None, target=self._link(target))


def _page_name(target: Path, number: int) -> Path:
    return target.with_suffix("") / f"{number:04}{target.suffix}"


class PagesJob(SegmentJob):
    """Each page gives one file. A PDF, or any file of several pages, gets a folder: `letters/0001.png`."""

    def _link(self, target: Path) -> Path:
        return target.with_suffix("") if _page_name(target, 1).exists() and not target.exists() else target

    def _previous(self, target: Path, source: Path) -> Entry | None:
        if self._link(target) == target:
            return super()._previous(target, source)
        with suppress(InputError):  # the folder may be that of other results
            first = self.segmenter.current(_page_name(target, 1), source)
            rest = (_page_name(target, number) for number in range(2, len(first.notes) + 1 if first else 0))
            return first if all(self.segmenter.current(name, source) for name in rest) else None
        return None

    def _remove_later_pages(self, target: Path, first: int, source: Stamp) -> None:
        """Those that an earlier, longer version of the input gave."""
        with suppress(InputError):
            for name in (_page_name(target, number) for number in itertools.count(first)):
                entry = self.segmenter.ledger.claim(name, self.segmenter.inputs)
                if entry is None or [one.place for one in entry.sources[:1]] != [source.place]:
                    return
                name.unlink()

    def _write(self, opened: Opened, progress: Progress, target: Path) -> list[Note]:
        with TemporaryFile() as archive:
            notes = self.segmenter.run(opened, progress, archive, apart=True)
            single = len(notes) == 1 and kinds.signature(opened.source) != "pdf"
            names = [target] if single else [_page_name(target, number + 1) for number in range(len(notes))]
            current = [self.segmenter.current(name, opened.source) for name in names]
            entry = Entry(opened.stamps, self.segmenter.settings.record, notes)
            for name, done, page in zip(names, current, unpack_pages(archive), strict=True):
                if not done:
                    with self.segmenter.ledger.writing(name, entry) as file:
                        file.write(page)
                entry = replace(entry, notes=[])  # the first page holds the notes of all
        self._remove_later_pages(target, 1 if single else len(notes) + 1, opened.stamps[0])
        return notes
