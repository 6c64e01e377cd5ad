"""Counting a plane or volume that is not held whole, through a scratch store of its masks."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from firstspike import tiling
from firstspike.batch.count_settings import CountSettings
from firstspike.batch.planes import Settings
from firstspike.batch.previews import thinned
from firstspike.batch.running import Progress
from firstspike.engine import blocks, pipeline
from firstspike.engine.blocks import Plane
from firstspike.engine.protocol import Decision, Prediction, combine, label_names
from firstspike.files.picture import Index, Picture
from firstspike.files.tiled import Tiles, encode_tiles
from firstspike.files.zarr_writing import create_array, open_array
from firstspike.objects.blockwise import Counter, cores, labels_in
from firstspike.objects.counting import Findings, block_coverage, inside, of_field
from firstspike.objects.properties import Table
from firstspike.objects.regions import Regions
from firstspike.objects.side_views import BRICK_STEP, SideViews, within
from firstspike.shapes.watershed import connected
from firstspike.tiling import Region, Tile

_CHUNK = 1024  # small beside the windows that are counted
_GUIDES = {"depth": np.uint8, "tone": np.float16}  # the planes by which objects are parted
_MARKING = 0.3  # of the time, for showing progress


class _Marked(NamedTuple):
    coverage: np.ndarray
    stored: set[str]  # which of _GUIDES the model gave
    samples: list[np.ndarray]  # for the preview: of the pixels, the objects and the regions


def _put_marks(
    scratch: Path,
    regions: Regions | None,
    shown: int | None,
    plane: int,
    core: Region,
    pixels: np.ndarray,
    prediction: Prediction,
) -> _Marked:
    """Store a block for the `Counter`. `shown` is the plane that a preview shows."""
    planes, marks = prediction.planes, open_array(scratch / "marks")
    objects = planes["mask"] == (prediction.foreground == "bright")
    coverage = block_coverage(objects, pixels, regions, plane, core)
    place = (plane, *core)[-marks.ndim :]
    marks[place] = objects.view(np.uint8) + (objects & planes.get("sure", objects))
    stored = planes.keys() & _GUIDES
    for name in stored:
        open_array(scratch / name)[place] = within(objects, planes[name]) if name == "depth" else planes[name]
    sampled = (
        [pixels, objects, *([regions.in_plane(plane, core)] if regions else [])] if plane == shown else []
    )
    return _Marked(coverage, stored, [thinned(one, core, marks.shape[-2:]) for one in sampled])


@dataclass(frozen=True)
class _Marks:
    store: Path

    def __getitem__(self, region: Region) -> np.ndarray:
        return np.asarray(open_array(self.store)[region])


def _put_solid(scratch: Path, views: SideViews, brick: Tile) -> None:
    above, tone, solid = (open_array(scratch / name) for name in ("depth", "tone", "solid"))
    for place, depth in views.depth_in(brick, above, tone):
        solid[place] = depth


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
    counting: CountSettings
    regions: Regions | None
    progress: Progress  # it advances by planes
    scratch: Path
    _reaches: list[tuple[Region, Path, np.ndarray]] = field(default_factory=list)  # of each block's objects
    _stored: set[str] = field(default_factory=set)
    _samples: dict[int, list[list[np.ndarray]]] = field(default_factory=dict)  # by the top of their blocks

    @property
    def settings(self) -> Settings:
        return self.counting.masks

    @property
    def _shape(self) -> tuple[int, ...]:
        size = self.settings.cropped_size(self.picture)
        return (len(self.indices), *size) if len(self.indices) > 1 else size

    def _mark(self, shown: bool) -> tuple[Decision[Any], np.ndarray]:
        """Segment into the scratch store. Gives the decision and the coverage."""
        store, shape = self.scratch / "marks", self._shape
        for name, dtype in {"marks": np.uint8, **_GUIDES}.items():
            create_array(self.scratch / name, shape, "ZYX"[-len(shape) :], dtype, side=_CHUNK)
        image = inside(self.settings.stack(self.picture, self.indices, self.progress.executor), self.regions)
        keep = partial(_put_marks, self.scratch, self.regions, len(self.indices) // 2 if shown else None)
        decisions, total, in_plane = [], np.zeros((), np.int64), np.zeros((), np.int64)
        for step in pipeline.run(self.settings.model, image, label_names(image), keep, image.shape[0]):
            self.progress.advance(_MARKING * step.pixels / math.prod(shape[-2:]))
            in_plane = in_plane + step.kept.coverage
            self._stored |= step.kept.stored
            if step.kept.samples:
                self._samples.setdefault(step.core[0].start, []).append(step.kept.samples)
            if step.decision is not None:
                if in_plane[1].any() and step.decision.blank:  # only all blocks together could show that
                    open_array(store)[step.plane if len(shape) == 3 else ...] = in_plane[1] = 0
                decisions.append(step.decision)
                total = total + (in_plane if self.regions else of_field(in_plane, step.decision, shape[-2:]))
                in_plane = np.zeros_like(in_plane)
        return combine(decisions), total

    def _depth(self, decision: Decision[Any]) -> Plane | None:
        """That by which objects are parted. A volume's takes a pass of its own."""
        if "depth" not in self._stored or not self.counting.split:
            return None
        if "tone" not in self._stored or (views := SideViews.of(decision, self._shape)) is None:
            return _Marks(self.scratch / "depth")
        create_array(self.scratch / "solid", self._shape, "ZYX", np.uint8, side=BRICK_STEP)
        bricks = views.bricks(self._shape)
        for _ in self.progress.executor.run(partial(_put_solid, self.scratch, views, one) for one in bricks):
            self.progress.advance(0)
        return _Marks(self.scratch / "solid")

    def miniature(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Small copies of the middle plane, of the pieces of its foreground, and of its regions."""
        rows = list(self._samples.values())
        pixels, objects, *places = (
            np.vstack([np.hstack([block[kind] for block in row]) for row in rows])
            for kind in range(len(rows[0][0]))
        )
        return pixels, connected(objects), places[0] if places else None

    def count(
        self, channels: Mapping[str, int | None], spacing: Sequence[float] | None, labelled: bool, shown: bool
    ) -> tuple[Table, Findings]:
        """After this, `label_tiles` works if it was `labelled`, and `miniature` if it was `shown`."""
        decision, coverage = self._mark(shown)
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
            self.counting.split,
            self.settings.most_pixels,
            runs,
            self._depth(decision),
            self.regions,
        )
        parts, windows = {}, cores(shape)
        for number, part in enumerate(
            self.progress.executor.run(partial(counter, *one) for one in enumerate(windows))
        ):
            self.progress.advance((1 - _MARKING) * len(self.indices) / len(windows))
            if part is not None:
                parts[number] = part
        table, labels, left_out = counter.combine(list(parts.values()), self.counting.limits, decision.size)
        self._reaches = [
            (part.bounds, self.scratch / f"{number}.npy", own)
            for (number, part), own in zip(parts.items(), labels, strict=True)
        ]
        return table, Findings(decision, left_out, coverage)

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
