"""Counting a plane or volume that is not held whole, through a scratch store of its masks."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from firstspike import tiling
from firstspike.batch.planes import Settings
from firstspike.batch.running import Progress
from firstspike.engine import blocks, pipeline
from firstspike.engine.blocks import Plane
from firstspike.engine.protocol import Decision, Prediction, combine
from firstspike.files.picture import Index, Picture
from firstspike.files.tiled import Tiles, encode_tiles
from firstspike.files.zarr_writing import create_array, open_array
from firstspike.objects.blockwise import Counter, cores, labels_in
from firstspike.objects.counting import NAMES
from firstspike.objects.properties import Table
from firstspike.tiling import Region

_CHUNK = 1024  # small beside the windows that are counted
_MARKING = 0.3  # of the time, for showing progress


def _put_marks(
    scratch: Path, plane: int, core: Region, _: np.ndarray, prediction: Prediction
) -> tuple[int, bool]:
    """Store a block for the `Counter`. Gives its pixels of foreground, and whether it has depth."""
    planes, marks = prediction.planes, open_array(scratch / "marks")
    objects = planes["mask"] if prediction.foreground == "bright" else ~planes["mask"]
    place = (plane, *core)[-marks.ndim :]
    marks[place] = objects.view(np.uint8) + (objects & planes.get("sure", objects))
    if "depth" in planes:
        open_array(scratch / "depth")[place] = planes["depth"] * objects
    return int(np.count_nonzero(objects)), "depth" in planes


@dataclass(frozen=True)
class _Marks:
    store: Path

    def __getitem__(self, region: Region) -> np.ndarray:
        return np.asarray(open_array(self.store)[region])


@dataclass(frozen=True)
class _Slices:
    planes: list[Plane]

    def __getitem__(self, region: Region) -> np.ndarray:
        if len(region) == 2:
            return self.planes[0][region]
        return np.stack([plane[region[1:]] for plane in self.planes[region[0]]])


def _label_tiles(plane: int, region: Region, near: Sequence[tuple[Path, np.ndarray]]) -> Tiles:
    return encode_tiles(labels_in(plane, region, near))


@dataclass
class LargeCounter:
    picture: Picture
    indices: list[Index]
    settings: Settings
    progress: Progress  # it advances by planes
    scratch: Path
    _reaches: list[tuple[Region, Path, np.ndarray]] = field(default_factory=list)  # of each block's objects
    _has_depth: bool = False

    @property
    def _shape(self) -> tuple[int, ...]:
        size = self.settings.cropped_size(self.picture)
        return (len(self.indices), *size) if len(self.indices) > 1 else size

    def mark(self) -> tuple[Decision[Any], float]:
        """Segment into the scratch store. Gives the decision, and the share of foreground."""
        store, shape = self.scratch / "marks", self._shape
        for path in store, self.scratch / "depth":
            create_array(path, shape, "ZYX"[-len(shape) :], np.uint8, side=_CHUNK)
        image = self.settings.stack(self.picture, self.indices, self.progress.executor)
        decisions, found, in_plane = [], 0, 0
        for step in pipeline.run(
            self.settings.model, image, NAMES, partial(_put_marks, self.scratch), image.shape[0]
        ):
            self.progress.advance(_MARKING * step.pixels / math.prod(shape[-2:]))
            in_plane += step.kept[0]
            self._has_depth |= step.kept[1]
            if step.decision is not None:
                if in_plane and step.decision.blank:  # only all blocks together could show that
                    open_array(store)[step.plane if len(shape) == 3 else ...] = in_plane = 0
                decisions.append(step.decision)
                found, in_plane = found + in_plane, 0
        return combine(decisions), found / math.prod(shape)

    def count(
        self,
        channels: Mapping[str, int | None],
        spacing: Sequence[float] | None,
        split: bool,
        min_area: int | None,
        labelled: bool,
    ) -> Table:
        shape, origin = self._shape, self.settings.origin
        measured = {
            name: _Slices([self.picture.plane(index, channel, origin) for index in self.indices])
            for name, channel in channels.items()
        }
        runs = self.scratch if labelled else None
        counter = Counter(
            _Marks(self.scratch / "marks"),
            measured,
            shape,
            spacing,
            split,
            self.settings.most_pixels,
            runs,
            _Marks(self.scratch / "depth") if self._has_depth else None,
        )
        parts, regions = {}, cores(shape)
        for number, part in enumerate(
            self.progress.executor.run(partial(counter, *one) for one in enumerate(regions))
        ):
            self.progress.advance((1 - _MARKING) * len(self.indices) / len(regions))
            if part is not None:
                parts[number] = part
        table, labels = counter.combine(list(parts.values()), min_area)
        self._reaches = [
            (part.bounds, self.scratch / f"{number}.npy", own)
            for (number, part), own in zip(parts.items(), labels, strict=True)
        ]
        return table

    def label_tiles(self) -> Iterator[Tiles]:
        """The labels of the uncropped planes, block by block."""
        rows, columns = blocks.grid(self.picture.shape[-2:], 0)
        back = [-offset for offset in self.settings.origin]
        bounds = np.array(
            [
                [(part.start, part.stop) for part in (slice(0, 1), *reach)[-3:]]
                for reach, _, _ in self._reaches
            ]
        ).reshape(-1, 3, 2)

        def calls() -> Iterator[Callable[[], Tiles]]:
            for plane, y, x in np.ndindex(len(self.indices), len(rows), len(columns)):
                region = tiling.moved((rows[y][0], columns[x][0]), back)
                starts, stops = (
                    [plane, *(part.start for part in region)],
                    [plane + 1, *(part.stop for part in region)],
                )
                touching = np.flatnonzero(((bounds[..., 0] < stops) & (bounds[..., 1] > starts)).all(1))
                yield partial(_label_tiles, plane, region, [self._reaches[at][1:] for at in touching])

        return self.progress.executor.run(calls())
