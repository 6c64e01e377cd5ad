"""From an open file to a table of objects for each plane or volume, and to labels and overlays."""

import math
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firstspike.batch.count_settings import CountSettings
from firstspike.batch.planes import passed_pages, share_of_file
from firstspike.batch.previews import outlined_preview, with_regions
from firstspike.batch.running import Note, Progress
from firstspike.batch.tables import Counted
from firstspike.batch.within import RegionReader, Within, open_regions
from firstspike.batch.workdir import open_workdir
from firstspike.engine import blocks
from firstspike.errors import InputError
from firstspike.files.display import viewable
from firstspike.files.overlays import OverlayWriter
from firstspike.files.picture import Document, Index, Picture, check_size
from firstspike.files.reading import need_zarr
from firstspike.files.tiled import encode_tiles
from firstspike.files.writing import write_series
from firstspike.objects.counting import Findings, label_image
from firstspike.objects.properties import Table, properties
from firstspike.objects.regions import Regions, with_parents
from firstspike.objects.summary import density, per_parent, size_distribution


def _volume_shape(picture: Picture) -> tuple[int, ...]:
    return picture.shape[-3:] if picture.axes.endswith("Z") and picture.shape[-3] > 1 else picture.shape[-2:]


def _spacing(picture: Picture) -> list[float] | None:
    sizes = [picture.scale.z, picture.scale.y, picture.scale.x][-len(_volume_shape(picture)) :]
    return [size for size in sizes if size] if all(sizes) else None


def _channels(picture: Picture) -> dict[str, int | None]:
    """What intensities are read from, by the suffix of their columns. None is the segmented grey."""
    numbered: dict[str, int | None] = {f"_{at + 1}": at for at in range(len(picture.channels))}
    return numbered or {"": picture.intensity_channel}


@dataclass
class FileCounter:
    """One file's work. `counted` is filled as its planes are counted."""

    counting: CountSettings
    within: Within | None
    overlay_suffix: str  # empty if there is no overlay
    shown: bool  # whether a report wants previews
    scratch: Path  # a hidden folder beside this holds the masks of a large image
    document: Document
    progress: Progress
    counted: list[Counted] = field(default_factory=list)
    _planes_done: int = 0

    def __post_init__(self) -> None:
        self.masks, pictures = self.counting.masks, self.counting.pictures(self.document)
        first = next(pictures, None)
        if first is None:
            raise InputError("none of its pages is a plain scan in grey or colour")
        self.pictures, self.by_blocks = chain([first], pictures), self._by_blocks(first)

    def _by_blocks(self, picture: Picture) -> bool:
        shape = _volume_shape(picture)
        if picture.window is None or not blocks.is_large(shape):
            return False
        if math.prod(shape) <= self.masks.most_pixels:  # it can be held, if need be
            return not self.overlay_suffix and find_spec("zarr") is not None
        if self.overlay_suffix:
            raise InputError("it is too large for --overlay. Use --labels, which a viewer can lay over it")
        need_zarr("counting an image of this size")
        return True

    def _place_in_image(self, picture: Picture, table: Table) -> None:
        """Undo the crop, and add the position that the file records."""
        for axis, cropped in zip("zyx", (0, *self.masks.origin), strict=True):
            if axis in table:
                table[axis] += cropped
            if f"{axis}_um" in table:
                table[f"{axis}_um"] += cropped * getattr(picture.scale, axis)
                table[f"{axis}_um"] += getattr(picture.offset, axis) or 0

    def _add(
        self, picture: Picture, indices: list[Index], found: Findings, table: Table, regions: Regions | None
    ) -> Counted:
        self._place_in_image(picture, table)
        name = picture.plane_name(indices[0][:-1] if picture.axes.endswith("Z") else indices[0])
        note = Note.of(name, found.decision, self.masks.cropped_size(picture))
        note, spacing = note._replace(objects=table["label"].size), _spacing(picture)
        if picture.scale.x and not picture.scale.z and len(indices) > 1:
            doubt = "its Z step is unknown, so it has no micrometres. Give --pixel-size as ZxYxX"
            note = note._replace(doubts=[*note.doubts, doubt])
        if regions is not None:
            note = note._replace(doubts=[*note.doubts, *regions.doubts])
        field_area, foreground = found.coverage.sum(1).tolist()
        summary = {
            "area_fraction": foreground / max(field_area, 1),
            "foreground": found.decision.foreground,
            "channels": ", ".join(f"{number} {name}" for number, name in enumerate(picture.channels, 1)),
            "left_out": found.left_out,
            **density(note.objects, field_area, spacing),
            **size_distribution(table),
        }
        parents = per_parent(table["parent"], regions.labels[1:], found.coverage, spacing) if regions else {}
        self.counted.append(Counted(note, summary, table, parents))
        return self.counted[-1]

    def _count_whole(
        self, picture: Picture, indices: list[Index], regions: Regions | None, overlay: OverlayWriter | None
    ) -> np.ndarray:
        """Count one plane or volume in memory. Gives the labels of its uncropped planes."""
        masks, spacing = self.masks, _spacing(picture)
        check_size(_volume_shape(picture), masks.most_pixels)
        planes, image = masks.read(picture, indices, self.progress.executor)
        labels, found = label_image(
            masks.model, image, spacing, self.counting.split, self.counting.limits, regions
        )
        self.progress.executor.check()

        def measured(channel: int | None) -> np.ndarray:
            parts = (
                planes if channel is None else [masks.cropped(picture.read(at, channel)) for at in indices]
            )
            return np.stack(parts) if len(parts) > 1 else parts[0]

        channels = {suffix: measured(channel) for suffix, channel in _channels(picture).items()}
        table, places = properties(labels, channels, spacing), None
        if regions is not None:
            places = regions.whole(labels.shape)
            table, places = with_parents(table, labels, places, regions.labels), places.reshape(image.shape)
        counted, labels = self._add(picture, indices, found, table, regions), labels.reshape(image.shape)
        if self.shown:
            at = int(np.argmax([np.count_nonzero(plane) for plane in labels]))
            inside = None if places is None else places[at]
            counted.preview = outlined_preview(planes[at], labels[at], inside, bool(counted.note.doubts))
        top, right, bottom, left = masks.crop
        margins = (top, bottom), (left, right)
        labels = np.pad(labels, ((0, 0), *margins)) if any(masks.crop) else labels
        for at, plane in enumerate(planes):
            if overlay is not None:
                shown = with_regions(viewable(plane), None if places is None else places[at])
                overlay.add(np.pad(shown, (*margins, (0, 0))[: shown.ndim]), labels[at])
        self.progress.advance(len(indices) * share_of_file(self.document, picture))
        return labels

    def _count_by_blocks(
        self, picture: Picture, indices: list[Index], regions: Regions | None, wanted: bool
    ) -> Iterator[Any]:
        from firstspike.batch.count_large import LargeCounter

        share = share_of_file(self.document, picture)
        with open_workdir(self.scratch) as work:
            progress = Progress(self.progress.executor, lambda planes: self.progress.advance(planes * share))
            large = LargeCounter(picture, indices, self.counting, regions, progress, work.folder.absolute())
            table, found = large.count(_channels(picture), _spacing(picture), wanted, self.shown)
            counted = self._add(picture, indices, found, table, regions)
            if self.shown:
                counted.preview = outlined_preview(*large.miniature(), bool(counted.note.doubts))
            if wanted:
                yield from large.label_tiles()

    def _labels(
        self, picture: Picture, wanted: bool, overlay: OverlayWriter | None, reader: RegionReader | None
    ) -> Generator[Any]:
        """Count a picture. If labels are `wanted`, gives them as planes, or as the tiles of blocks."""
        for indices in picture.volumes():
            regions = reader.regions(picture, indices, self._planes_done) if reader else None
            self._planes_done += len(indices)
            if self.by_blocks and self._by_blocks(picture):
                yield from self._count_by_blocks(picture, indices, regions, wanted)
                continue
            labels = self._count_whole(picture, indices, regions, overlay)
            for plane in labels if wanted else ():
                yield encode_tiles(plane) if self.by_blocks else plane.view(np.uint32)

    def run(self, files: Mapping[str, BinaryIO]) -> list[Counted]:
        """Count every plane or volume. `files` may hold "labels" and "overlay"."""
        overlay = OverlayWriter(files["overlay"], self.overlay_suffix) if "overlay" in files else None

        def series(reader: RegionReader | None) -> Iterator[tuple[Picture, Iterator[Any]]]:
            for picture in self.pictures:
                with closing(self._labels(picture, "labels" in files, overlay, reader)) as labels:
                    yield picture, labels
                    for _ in labels:  # whatever no writer has asked for
                        pass

        with open_regions(self.within, self.masks, self.progress.executor) as reader:
            if "labels" in files:
                write_series(
                    files["labels"], series(reader), "ome", self.masks.record, np.uint32, self.by_blocks
                )
            else:
                for _ in series(reader):
                    pass
            if reader is not None:
                reader.check_all_used(self._planes_done)
        passed = passed_pages(self.document)
        return self.counted + [Counted(note, {"error": f"not counted: {note.passed}"}) for note in passed]
