"""From an open file to its masks: plane by plane, or block by block for Zarr and tiled TIFF."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firstspike.api import Analysis, for_pages
from firstspike.batch.planes import Settings, analyze_volume, inked, passed_pages, share_of_file
from firstspike.batch.previews import previews, thinned
from firstspike.batch.running import Note, Progress
from firstspike.batch.sheets import add_sheet
from firstspike.batch.workdir import Workdir
from firstspike.engine import pipeline
from firstspike.engine.protocol import Prediction
from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.files.enlarging import enlarge
from firstspike.files.page_files import pack_pages
from firstspike.files.picture import Document, Index, PdfPages, Picture
from firstspike.files.reading import need_pdf, need_zarr
from firstspike.files.tiled import encode_tiles
from firstspike.files.writing import SOFTWARE, tiff_flavour, write_masks, write_series
from firstspike.pixels import to_grey
from firstspike.scans.background import in_8_bits
from firstspike.scans.cleaning import cleaned
from firstspike.scans.layers import Layers
from firstspike.scans.upscaling import for_enlarged
from firstspike.tiling import Region

Put = Callable[[Index, Region, np.ndarray], Any]


def _index(plane: int, shape: tuple[int, ...]) -> Index:
    return tuple(map(int, np.unravel_index(plane, shape[:-2])))


def _keep(
    put: Put | None,
    ink: str,
    shape: tuple[int, ...],
    shown: bool,
    plane: int,
    core: Region,
    pixels: np.ndarray,
    prediction: Prediction,
) -> tuple[Any, list[np.ndarray]]:
    """Put a block's mask away. Gives what `put` returns, and the block's part of the previews."""
    mask = inked(prediction.planes["mask"], prediction.foreground, ink)
    samples = [to_grey(thinned(one, core, shape[-2:])) for one in (pixels, mask)] if shown else []
    return put and put(_index(plane, shape), core, mask), samples


def _as_tiles(one_bit: bool, _: Index, __: Region, mask: np.ndarray) -> Any:
    return encode_tiles(mask if one_bit else mask * np.uint8(255))


@dataclass
class FileSegmenter:
    """One file's work. It collects a note for each plane, and previews if they are wanted."""

    settings: Settings
    source: Path
    suffix: str  # of the output
    apart: bool  # each page becomes a file of its own, in an archive
    shown: bool
    document: Document
    progress: Progress
    notes: list[Note] = field(default_factory=list)
    previews: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        settings, model = self.settings, self.settings.model
        self.record = settings.record
        if settings.grey or self.suffix == ".pdf" or kinds.signature(self.source) == "pdf":
            model = for_pages(model)
        if self.suffix != ".pdf":  # a PDF also needs each page at its own size
            self.document = enlarge(self.document, settings.upscale or 1, settings.most_pixels)
            model = for_enlarged(model, settings.upscale or 1)
        self.settings = replace(settings, model=model)

    @property
    def by_blocks(self) -> bool:
        return self.document.by_blocks and not (self.apart or self.settings.grey or self.suffix == ".pdf")

    def _analyses(self, picture: Picture) -> Iterator[tuple[str, np.ndarray, Analysis]]:
        for indices in picture.volumes():
            analyses = analyze_volume(picture, indices, self.settings, self.progress.executor)
            for index, (plane, analysis) in zip(indices, analyses, strict=True):
                yield picture.plane_name(index), plane, analysis
                self.progress.advance(share_of_file(self.document, picture))

    def _planes(self, picture: Picture) -> Iterator[np.ndarray]:
        for name, plane, analysis in self._analyses(picture):
            if self.settings.grey:
                result = cleaned(plane, analysis)
            else:
                result = inked(analysis.mask, analysis.foreground, self.settings.ink)
            self.notes.append(Note.of(name, analysis, result.shape))
            if self.shown:
                self.previews.append(previews(plane, result, bool(analysis.doubts)))
            yield result

    def _write_pdf(self, file: BinaryIO | None) -> None:
        need_pdf("writing a PDF")
        from firstspike.files.pdf_book import NewPdf

        pages = self.document.pdf or NewPdf(self.source, self.document.count)
        for picture in self.document.pictures:
            (self._keep_pages if self.settings.as_scanned else self._convert_pages)(pages, picture)
        if file:
            pages.save(file, f"{SOFTWARE} {self.record}")

    def _keep_pages(self, pages: PdfPages, picture: Picture) -> None:
        for index in np.ndindex(picture.shape[:-2]):
            self.progress.executor.check()
            pages.keep(picture, picture.read(index, picture.pick(self.settings.channel)))
            self.notes.append(Note(picture.plane_name(index)))
            self.progress.advance(share_of_file(self.document, picture))

    def _convert_pages(self, pages: PdfPages, picture: Picture) -> None:
        workers = self.progress.executor.local.threads
        for name, plane, analysis in self._analyses(picture):
            final, result, reason = add_sheet(pages, picture, plane, analysis, self.settings, workers)
            self.notes.append(Note.of(name, final, final.mask.shape)._replace(passed=reason))
            if self.shown:
                after = in_8_bits(plane) if result is None else result
                after = after.drawn() if isinstance(after, Layers) else after
                self.previews.append(previews(plane, after, bool(final.doubts)))

    def _blocks(
        self, picture: Picture, put: Put | None, done: Mapping[str, Any] | None = None
    ) -> Iterator[pipeline.Step]:
        keep = partial(_keep, put, self.settings.ink, picture.shape, self.shown)
        volumes, samples = list(picture.volumes()), []
        image = self.settings.stack(picture, [*chain(*volumes)], self.progress.executor)
        done = None if self.shown else done  # previews need every block again
        for step in pipeline.run(self.settings.model, image, ["mask"], keep, len(volumes[0]), done):
            self.progress.advance(
                step.pixels / math.prod(image.shape[1:]) * share_of_file(self.document, picture)
            )
            if self.shown:
                samples.append((step.core[0].start, step.kept[1]))
            if step.decision is not None:
                self.notes.append(Note.of(image.name(step.plane), step.decision, image.shape[1:]))
            if step.decision is not None and self.shown:
                rows = [[pair for _, pair in row] for _, row in groupby(samples, lambda sample: sample[0])]
                grey, mask = (np.block([[pair[side] for pair in row] for row in rows]) for side in (0, 1))
                self.previews.append(previews(grey, mask, bool(step.decision.doubts)))
                samples = []
            yield step

    def run(self, files: Mapping[str, BinaryIO]) -> tuple[list[Note], list[str]]:
        """Write the masks to `files["mask"]`, if there is one. Gives the notes and the previews."""
        document, record = self.document, self.record
        masks = ((picture, self._planes(picture)) for picture in document.pictures)
        if self.suffix == ".pdf":
            self._write_pdf(files.get("mask"))
        elif not files:
            for picture in document.pictures:
                for _ in self._blocks(picture, None) if self.by_blocks else self._planes(picture):
                    pass
        elif self.by_blocks and self.suffix != ".png":
            plain = tiff_flavour(document, self.suffix) == "plain"
            tiles = (
                (picture, (step.kept[0] for step in self._blocks(picture, partial(_as_tiles, plain))))
                for picture in document.pictures
            )
            write_series(
                files["mask"],
                tiles,
                "plain" if plain else "ome",
                record,
                bool if plain else np.uint8,
                tiled=True,
            )
        elif self.apart:
            pack_pages(files["mask"], self.suffix, masks, record)
        else:
            write_masks(files["mask"], self.suffix, document, masks, record)
        return self.notes + passed_pages(document), self.previews

    def build(self, work: Workdir) -> tuple[list[Note], list[str]]:
        """Fill a Zarr store, leaving out the blocks that an earlier run finished."""
        need_zarr("writing Zarr")
        from firstspike.files.zarr_writing import Store, new_layout

        picture = next(self.document.pictures)
        if next(self.document.pictures, None) is not None:
            raise InputError(
                "it has several pages or series, and a Zarr store holds one. Name a .tif as the output"
            )
        if self.settings.grey:
            raise InputError("--grey writes no Zarr. Name a .tif as the output, or add --format tif")
        layout, ome = self.document.layout, self.suffix == ".ome.zarr"
        if layout is None or (ome and layout.multiscale is None):
            layout = new_layout(picture, ome or self.document.flavour != "plain")
        store, done = Store(work.folder.absolute(), layout), work.done()
        if not done:
            store.create(f"{SOFTWARE} {self.record}")
        for step in self._blocks(picture, store.put, done):
            work.note(step.name, step.state)
        for level in store.shrinking():
            for _ in self.progress.executor.run(level):
                pass
        return self.notes, self.previews
