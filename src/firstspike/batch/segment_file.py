"""From an open file to its masks: plane by plane, or block by block for Zarr and tiled TIFF."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firstspike.batch import photographs
from firstspike.batch.blockwise import Step, paint_volumes
from firstspike.batch.planes import Settings, analyze_volume, passed_pages, share_of_file
from firstspike.batch.previews import previews, thinned
from firstspike.batch.running import Note, Pace
from firstspike.batch.sites import Site
from firstspike.engine.protocol import Painted
from firstspike.errors import InputError
from firstspike.files.picture import Document, Index, Picture
from firstspike.files.reading import need_zarr, open_document
from firstspike.files.tiled import encode_tiles
from firstspike.files.writing import SOFTWARE, tiff_flavour, write_masks, write_series
from firstspike.tiling import Region

Put = Callable[[Index, Region, np.ndarray], Any]


def _inked(mask: np.ndarray, foreground: str, ink: str) -> np.ndarray:
    return mask if ink == "keep" or (ink == "white") == (foreground == "bright") else ~mask


def _keep(
    put: Put | None,
    ink: str,
    shown: tuple[int, ...] | None,
    index: Index,
    core: Region,
    grey: np.ndarray,
    painted: Painted,
) -> tuple[Any, list[np.ndarray]]:
    mask = _inked(painted.mask, painted.foreground, ink)
    return put and put(index, core, mask), [
        thinned(one, core, shown) for one in (grey, mask)
    ] if shown else []


def _as_tiles(one_bit: bool, _: Index, __: Region, mask: np.ndarray) -> Any:
    return encode_tiles(mask if one_bit else mask * np.uint8(255))


@dataclass
class FileSegmenter:
    """One file's work. It collects a note for each plane, and previews if they are wanted."""

    document: Document
    settings: Settings
    pace: Pace
    shown: bool
    notes: list[Note] = field(default_factory=list)
    previews: list[str] = field(default_factory=list)

    def _planes(self, picture: Picture) -> Iterator[np.ndarray]:
        for indices in picture.volumes():
            analyses = analyze_volume(picture, indices, self.settings, self.pace.executor)
            for index, (plane, analysis) in zip(indices, analyses, strict=True):
                mask = _inked(analysis.mask, analysis.foreground, self.settings.ink)
                photograph = self.document.flavour == "pdf" and photographs.is_photograph(plane)
                doubts = (*analysis.doubts, *[photographs.DOUBT] * photograph)
                self.notes.append(Note(picture.plane_name(index), analysis.blank, doubts))
                if self.shown:
                    self.previews.append(previews(plane, mask, bool(doubts)))
                self.pace.advance(share_of_file(self.document, picture))
                yield mask

    def _blocks(
        self, picture: Picture, put: Put | None, done: Mapping[str, list[Any]] | None = None
    ) -> Iterator[Step]:
        keep = partial(_keep, put, self.settings.ink, picture.shape[-2:] if self.shown else None)
        samples: list[tuple[int, list[np.ndarray]]] = []
        # Previews need every block again.
        for step in paint_volumes(
            picture, picture.volumes(), self.settings, self.pace.executor, keep, None if self.shown else done
        ):
            self.pace.advance(step.share * share_of_file(self.document, picture))
            if self.shown:
                samples.append((step.core[0].start, step.kept[1]))
            if step.decision is not None:
                self.notes.append(
                    Note(picture.plane_name(step.plane), step.decision.blank, step.decision.doubts)
                )
            if step.decision is not None and self.shown:
                rows = [[pair for _, pair in row] for _, row in groupby(samples, lambda sample: sample[0])]
                grey, mask = (np.block([[pair[side] for pair in row] for row in rows]) for side in (0, 1))
                self.previews.append(previews(grey, mask, bool(step.decision.doubts)))
                samples = []
            yield step

    def look(self) -> None:
        """Decide everything and write nothing."""
        for picture in self.document.pictures:
            for _ in self._blocks(picture, None) if self.document.by_blocks else self._planes(picture):
                pass
        self.notes += passed_pages(self.document)

    def write(self, file: BinaryIO, suffix: str) -> None:
        document, record = self.document, self.settings.record
        if document.by_blocks and suffix != ".png":
            plain = tiff_flavour(document, suffix) == "plain"
            tiles = (
                (picture, (step.kept[0] for step in self._blocks(picture, partial(_as_tiles, plain))))
                for picture in document.pictures
            )
            write_series(
                file, tiles, "plain" if plain else "ome", record, bool if plain else np.uint8, tiled=True
            )
        else:
            write_masks(
                file, suffix, document, ((one, self._planes(one)) for one in document.pictures), record
            )
        self.notes += passed_pages(document)

    def build(self, site: Site, ome: bool) -> None:
        """Fill a Zarr store, leaving out the blocks that an earlier run finished."""
        need_zarr("writing Zarr")
        from firstspike.files.zarr_writing import Store, new_layout

        picture = next(self.document.pictures)
        if next(self.document.pictures, None) is not None:
            raise InputError(
                "it has several pages or series, and a Zarr store holds one. Name a .tif as the output"
            )
        layout = self.document.layout
        if layout is None or (ome and layout.multiscale is None):
            layout = new_layout(picture, ome or self.document.flavour != "plain")
        store, done = Store(site.folder.absolute(), layout), site.done()
        if not done:
            store.create(f"{SOFTWARE} {self.settings.record}")
        for step in self._blocks(picture, store.put, done):
            site.note(step.name, step.tally)
        for level in store.shrinking():
            for _ in self.pace.executor.run(level):
                pass


def mask_elsewhere(
    source: Path, suffix: str | None, settings: Settings, shown: bool
) -> tuple[bytes, list[Note], list[str]]:
    """A cluster's task for a file that fits in memory. It writes nothing, so a lost worker leaves nothing."""
    with open_document(source, settings.most_pixels) as document:
        masking, file = FileSegmenter(document, settings, Pace.alone(), shown), io.BytesIO()
        masking.look() if suffix is None else masking.write(file, suffix)
    return file.getvalue(), masking.notes, masking.previews
