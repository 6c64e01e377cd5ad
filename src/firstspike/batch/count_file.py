"""From an open file to a table of objects for each plane or volume, and to labels and overlays."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from firstspike.batch.planes import Settings, passed_pages, share_of_file
from firstspike.batch.running import Progress
from firstspike.batch.workdir import open_workdir
from firstspike.engine import blocks
from firstspike.engine.protocol import Decision
from firstspike.errors import InputError
from firstspike.files.display import viewable
from firstspike.files.overlays import OverlayWriter
from firstspike.files.picture import Document, Index, Picture, Window, check_size
from firstspike.files.reading import need_zarr
from firstspike.files.tiled import encode_tiles
from firstspike.files.writing import write_series
from firstspike.objects.counting import label_image
from firstspike.objects.properties import Table, properties
from firstspike.pixels import to_grey
from firstspike.tiling import Region

Counted = dict[str, Any]  # a plane's or volume's summary, with its table under "objects"


@dataclass(frozen=True)
class CountSettings:
    settings: Settings
    pixel_size: tuple[float, ...] | None
    split: bool
    min_area: int | None


def _window_of_page(pages: Sequence[Window], index: Index, channel: int | None, region: Region) -> np.ndarray:
    return pages[index[0]]((), channel, region)


def _as_volume(pages: list[Picture]) -> Picture:
    """The pages of a plain TIFF, or the planes of a plain array, as the slices of a volume."""
    if len(pages) == 1 and pages[0].axes:
        return replace(pages[0], axes=pages[0].axes[:-1] + "Z")
    if len(pages) < 2 or len({(page.shape, page.channels) for page in pages}) > 1:
        raise InputError("three pixel sizes mean a volume, and it is no stack of like pages")
    windows = [page.window for page in pages if page.window]
    return replace(
        pages[0],
        shape=(len(pages), *pages[0].shape),
        axes="Z",
        name="",
        read=lambda at, channel: pages[at[0]].read((), channel),
        window=partial(_window_of_page, windows) if len(windows) == len(pages) else None,
    )


def _volume_shape(picture: Picture) -> tuple[int, ...]:
    return picture.shape[-3:] if picture.axes.endswith("Z") and picture.shape[-3] > 1 else picture.shape[-2:]


def _spacing(picture: Picture) -> list[float] | None:
    sizes = [picture.scale.z, picture.scale.y, picture.scale.x][-len(_volume_shape(picture)) :]
    return [size for size in sizes if size] if all(sizes) else None


@dataclass
class FileCounter:
    """One file's work. `rows` is filled as its planes are counted."""

    rules: CountSettings
    overlay_suffix: str  # empty if there is no overlay
    scratch: Path  # a hidden folder beside this holds the masks of a large image
    document: Document
    progress: Progress
    rows: list[Counted] = field(default_factory=list)

    def __post_init__(self) -> None:
        pictures, sizes = self.document.pictures, self.rules.pixel_size or ()
        if len(sizes) == 3 and self.document.flavour == "plain":
            pictures, self.document = iter([_as_volume(list(pictures))]), replace(self.document, count=1)
        given = dict(zip("xyz", reversed(sizes), strict=False))
        scaled = (replace(one, scale=replace(one.scale, **given)) for one in pictures)
        first = next(scaled, None)
        if first is None:
            raise InputError("none of its pages is a plain scan in grey or colour")
        self.pictures, self.by_blocks = chain([first], scaled), self._by_blocks(first)

    def _by_blocks(self, picture: Picture) -> bool:
        shape = _volume_shape(picture)
        if picture.window is None or not blocks.is_large(shape):
            return False
        if math.prod(shape) <= self.rules.settings.most_pixels:  # it can be held, if need be
            return not self.overlay_suffix and find_spec("zarr") is not None
        if self.overlay_suffix:
            raise InputError("it is too large for --overlay. Use --labels, which a viewer can lay over it")
        need_zarr("counting an image of this size")
        return True

    def _channels(self, picture: Picture) -> dict[str, int | None]:
        """What intensities are read from, by the suffix of their columns. None is the segmented grey."""
        numbered: dict[str, int | None] = {f"_{at + 1}": at for at in range(len(picture.channels))}
        return numbered or {"": picture.intensity_channel}

    def _add(
        self,
        picture: Picture,
        indices: list[Index],
        decision: Decision[Any],
        table: Table,
        covered: float,
    ) -> None:
        top, _, _, left = self.rules.settings.crop
        for axis, offset in ("y", top), ("x", left):  # back to the whole image
            table[axis] += offset
            if f"{axis}_um" in table:
                table[f"{axis}_um"] += offset * getattr(picture.scale, axis)
        for axis in "zyx":
            if f"{axis}_um" in table:
                table[f"{axis}_um"] += getattr(picture.offset, axis) or 0
        doubts = list(decision.doubts)
        if picture.scale.x and not picture.scale.z and len(indices) > 1:
            doubts.append("its Z step is unknown, so it has no micrometres. Give --pixel-size as ZxYxX")
        self.rows.append(
            {
                "plane": picture.plane_name(indices[0][:-1] if picture.axes.endswith("Z") else indices[0]),
                "count": table["label"].size,
                "area_fraction": covered,
                "foreground": decision.foreground,
                "blank": decision.blank,
                "doubts": doubts,
                "channels": ", ".join(f"{number} {name}" for number, name in enumerate(picture.channels, 1)),
                "objects": table,
            }
        )

    def _count_whole(self, picture: Picture, indices: list[Index]) -> tuple[list[np.ndarray], np.ndarray]:
        """The planes and the labels of one plane or volume."""
        rules, settings, spacing = self.rules, self.rules.settings, _spacing(picture)
        check_size(_volume_shape(picture), settings.most_pixels)
        planes, image = settings.read(picture, indices, self.progress.executor)
        labels, decision, covered = label_image(settings.model, image, spacing, rules.split, rules.min_area)
        self.progress.executor.check()

        def measured(channel: int | None) -> np.ndarray:
            parts = (
                planes if channel is None else [settings.cropped(picture.read(at, channel)) for at in indices]
            )
            return np.stack(parts) if len(parts) > 1 else parts[0]

        channels = {suffix: measured(channel) for suffix, channel in self._channels(picture).items()}
        self._add(picture, indices, decision, properties(labels, channels, spacing), covered)
        self.progress.advance(len(indices) * share_of_file(self.document, picture))
        return planes, labels.reshape(image.shape)

    def _labels(self, picture: Picture, wanted: bool, overlay: OverlayWriter | None) -> Generator[Any]:
        """Count a picture. If labels are `wanted`, gives them as planes, or as the tiles of blocks."""
        top, right, bottom, left = self.rules.settings.crop
        margins = (top, bottom), (left, right)
        for indices in picture.volumes():
            if self.by_blocks and self._by_blocks(picture):
                yield from self._count_by_blocks(picture, indices, wanted)
                continue
            planes, labels = self._count_whole(picture, indices)
            for plane, labelled in zip(planes, labels, strict=True) if wanted or overlay else ():
                whole = np.pad(labelled, margins)
                if overlay:
                    overlay.add(np.pad(viewable(to_grey(plane)), margins), whole)
                yield encode_tiles(whole) if self.by_blocks else whole.view(np.uint32)

    def _count_by_blocks(self, picture: Picture, indices: list[Index], wanted: bool) -> Iterator[Any]:
        from firstspike.batch.count_large import LargeCounter

        rules, share = self.rules, share_of_file(self.document, picture)
        with open_workdir(self.scratch) as work:
            progress = Progress(self.progress.executor, lambda planes: self.progress.advance(planes * share))
            large = LargeCounter(picture, indices, rules.settings, progress, work.folder.absolute())
            decision, covered = large.mark()
            table = large.count(
                self._channels(picture), _spacing(picture), rules.split, rules.min_area, wanted
            )
            self._add(picture, indices, decision, table, covered)
            if wanted:
                yield from large.label_tiles()

    def run(self, files: Mapping[str, BinaryIO]) -> list[Counted]:
        """Count every plane or volume. `files` may hold "labels" and "overlay"."""
        overlay = OverlayWriter(files["overlay"], self.overlay_suffix) if "overlay" in files else None

        def series() -> Iterator[tuple[Picture, Iterator[Any]]]:
            for picture in self.pictures:
                with closing(self._labels(picture, "labels" in files, overlay)) as labels:
                    yield picture, labels
                    for _ in labels:  # whatever no writer has asked for
                        pass

        if "labels" in files:
            write_series(
                files["labels"], series(), "ome", self.rules.settings.record, np.uint32, self.by_blocks
            )
        else:
            for _ in series():
                pass
        for note in passed_pages(self.document):
            self.rows.append({"plane": note.page, "error": f"not counted: {note.passed}", "objects": {}})
        return self.rows
