"""The job of `firstspike segment`: one file in, one mask file out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firstspike.batch import photographs
from firstspike.batch.ledger import Entry, Ledger
from firstspike.batch.plan import Inputs
from firstspike.batch.planes import (
    Settings,
    analyze_volume,
    is_later_part,
    passed_pages,
    share_of_file,
)
from firstspike.batch.running import Note, Outcome, Pace
from firstspike.files.picture import Document, Picture
from firstspike.files.reading import open_document
from firstspike.files.writing import write_masks

Watcher = Callable[[Path, Note, np.ndarray, np.ndarray], None]  # source, note, plane and mask


@dataclass(frozen=True)
class Segmenting:
    inputs: Inputs
    targets: list[Path]
    ledger: Ledger
    settings: Settings
    named_output: bool  # the user chose this very file, and not just its folder
    watch: Watcher | None = None

    def _masks(
        self, document: Document, picture: Picture, outcome: Outcome, pace: Pace
    ) -> Iterator[np.ndarray]:
        for indices in picture.volumes():
            analyses = analyze_volume(picture, indices, self.settings, pace)
            for index, (plane, analysis) in zip(indices, analyses, strict=True):
                keep = self.settings.ink == "keep" or (self.settings.ink == "white") == (
                    analysis.foreground == "bright"
                )
                mask = analysis.mask if keep else ~analysis.mask
                photograph = document.flavour == "pdf" and photographs.is_photograph(plane)
                doubts = (*analysis.doubts, *[photographs.DOUBT] * photograph)
                outcome.notes.append(Note(picture.plane_name(index), analysis.blank, doubts))
                if self.watch:
                    self.watch(outcome.source, outcome.notes[-1], plane, mask)
                pace.advance(share_of_file(document, picture))
                yield mask

    def __call__(self, index: int, pace: Pace) -> Outcome:
        source, target = self.inputs.sources[index].path, self.targets[index]
        recipe = self.settings.record
        previous = self.ledger.current(target, source, recipe, self.inputs, self.named_output)
        outcome = Outcome(source, up_to_date=previous is not None, target=target)
        if previous and not self.watch:
            outcome.notes = [Note(*note) for note in previous.notes]
            return outcome
        stamp = self.ledger.stamp([source])  # before reading, so that a file still being copied is done again
        with open_document(source, self.settings.most_pixels) as document:
            if is_later_part(document, source, self.inputs):
                return Outcome(source)
            masked = (
                (picture, self._masks(document, picture, outcome, pace)) for picture in document.pictures
            )
            if outcome.up_to_date:  # only the report needs them
                for _, masks in masked:
                    sum(1 for _ in masks)
                outcome.notes += passed_pages(document)
                return outcome
            entry = Entry(stamp + self.ledger.stamp(document.parts), recipe, outcome.notes)
            with self.ledger.writing(target, entry) as file:
                write_masks(file, target.suffix.lower(), document, masked, recipe)
                outcome.notes += passed_pages(document)
        return outcome
