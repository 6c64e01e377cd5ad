"""The job of `firstspike count`: one file in, rows for the two tables out, and labels or an overlay."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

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
from firstspike.errors import InputError
from firstspike.files.overlays import OverlayWriter, viewable
from firstspike.files.picture import Document, Index, Picture, check_size
from firstspike.files.reading import open_document
from firstspike.files.writing import write_series
from firstspike.objects.properties import Table, properties
from firstspike.objects.splitting import label_objects

Counted = dict[str, Any]  # a plane's or volume's summary, with its table under "objects"


@dataclass(frozen=True)
class Extra:
    """Where labels or overlays go."""

    ledger: Ledger
    targets: list[Path]


def _as_volume(document: Document) -> Document:
    """The pages of a plain TIFF, as the slices of one volume."""
    pages = list(document.pictures)
    if len(pages) < 2 or len({(page.shape, page.channels) for page in pages}) > 1:
        raise InputError("three pixel sizes mean a volume, and it is no stack of like pages")
    first = pages[0]
    stack = replace(
        first,
        shape=(len(pages), *first.shape),
        axes="Z",
        name="",
        read=lambda at, c: pages[at[0]].read((), c),
    )
    return replace(document, pictures=iter([stack]), count=1)


@dataclass(frozen=True)
class Counting:
    inputs: Inputs
    table: Path
    ledger: Ledger  # keeps each file's rows, so that a rerun need not count it again
    settings: Settings
    pixel_size: tuple[float, ...] | None
    split: bool
    min_area: int | None
    extras: Mapping[str, Extra]  # "labels", "overlay"

    def _scaled(self, picture: Picture) -> Picture:
        sizes = dict(zip("xyz", reversed(self.pixel_size or ()), strict=False))
        return replace(picture, scale=replace(picture.scale, **sizes))

    def _table(self, picture: Picture, indices: list[Index], grey: np.ndarray, labels: np.ndarray) -> Table:
        def measured(channel: int) -> np.ndarray:
            return np.stack([self.settings.cropped(picture.read(at, channel)) for at in indices]).reshape(
                labels.shape
            )

        channels = {f"_{channel + 1}": measured(channel) for channel in range(len(picture.channels))}
        single = measured(0) if picture.inverted else grey.reshape(labels.shape)
        spacing = _spacing(picture, labels.ndim)
        table = properties(labels, channels or {"": single}, spacing)
        top, _, _, left = self.settings.crop
        for axis, offset in ("y", top), ("x", left):  # back to the whole image
            table[axis] += offset
            if spacing:
                table[f"{axis}_um"] += offset * getattr(picture.scale, axis)
        return table

    def _count(
        self, picture: Picture, indices: list[Index], pace: Pace
    ) -> tuple[Counted, np.ndarray, np.ndarray]:
        """The rows, the grey planes and the labels of one plane or volume."""
        check_size((len(indices), *picture.shape[-2:]), self.settings.most_pixels)
        planes, analyses = zip(*analyze_volume(picture, indices, self.settings, pace), strict=True)
        grey, part = np.stack(planes), np.s_[:] if len(indices) > 1 else 0
        objects, sure = (
            np.stack([getattr(one, name) for one in analyses])[part] for name in ("objects", "_sure")
        )
        spacing = _spacing(picture, objects.ndim)
        labels = label_objects(objects, sure, spacing or [1] * objects.ndim, self.split, self.min_area)
        table = self._table(picture, indices, grey, labels)
        doubts = list(dict.fromkeys(doubt for one in analyses for doubt in one.doubts))
        if picture.scale.x and not picture.scale.z and objects.ndim == 3:
            doubts.append("its Z step is unknown, so it has no micrometres. Give --pixel-size as ZxYxX")
        counted = {
            "plane": picture.plane_name(indices[0][:-1] if picture.axes.endswith("Z") else indices[0]),
            "count": table["label"].size,
            "area_fraction": float(objects.mean()),
            "foreground": analyses[0].foreground,
            "blank": all(one.blank for one in analyses),
            "doubts": doubts,
            "channels": ", ".join(f"{number} {name}" for number, name in enumerate(picture.channels, 1)),
            "objects": {name: column.tolist() for name, column in table.items()},
        }
        return counted, grey, labels.reshape(grey.shape)

    def _labels(
        self,
        document: Document,
        picture: Picture,
        rows: list[Counted],
        overlay: OverlayWriter | None,
        pace: Pace,
    ) -> Iterator[np.ndarray]:
        top, right, bottom, left = self.settings.crop
        margins = (top, bottom), (left, right)
        for indices in picture.volumes():
            counted, planes, labels = self._count(picture, indices, pace)
            rows.append(counted)
            pace.advance(len(indices) * share_of_file(document, picture))
            for plane, labelled in zip(planes, labels, strict=True) if self.extras else ():
                whole = np.pad(labelled, margins)
                if overlay:
                    overlay.add(np.pad(viewable(plane), margins), whole)
                yield whole.view(np.uint32)

    def __call__(self, index: int, pace: Pace) -> Outcome:
        source = self.inputs.sources[index].path
        recipe = self.settings.record + json.dumps(
            [self.settings.crop, self.pixel_size, self.split, self.min_area]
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
        with open_document(source, self.settings.most_pixels) as document, ExitStack() as stack:
            if is_later_part(document, source, self.inputs):
                return Outcome(source)
            if len(self.pixel_size or ()) == 3 and document.flavour == "plain":
                document = _as_volume(document)
            files = {
                name: stack.enter_context(
                    extra.ledger.writing(extra.targets[index], Entry(stamp, recipe, []))
                )
                for (name, extra), stamp in zip(self.extras.items(), stamps[1:], strict=True)
            }
            overlay, rows = None, list[Counted]()
            if "overlay" in files:
                overlay = OverlayWriter(files["overlay"], self.extras["overlay"].targets[index].suffix)
            series = (
                (one, self._labels(document, one, rows, overlay, pace))
                for one in map(self._scaled, document.pictures)
            )
            if "labels" in files:
                write_series(files["labels"], series, "ome", self.settings.record, np.uint32)
            else:
                sum(1 for _, planes in series for _ in planes)
            if not rows:
                raise InputError("none of its pages is a plain scan in grey or colour")
            for note in passed_pages(document):
                rows.append({"plane": note.page, "error": f"not counted: {note.passed}", "objects": {}})
            entry = Entry(stamps[0] + self.ledger.stamp(document.parts), recipe, rows)
        self.ledger.remember(self.table, source, entry)
        return _outcome(source, entry, up_to_date=False)


def _spacing(picture: Picture, axes: int) -> list[float] | None:
    known = [size for size in [picture.scale.z, picture.scale.y, picture.scale.x][-axes:] if size]
    return known if len(known) == axes else None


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
