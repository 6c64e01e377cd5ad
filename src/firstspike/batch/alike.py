"""`count --alike`: one calibration on all planes of all inputs."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from firstspike.api import Model
from firstspike.batch.count_settings import CountSettings
from firstspike.batch.inputs import Inputs
from firstspike.batch.ledger import Ledger
from firstspike.batch.planes import is_later_part
from firstspike.batch.record import Entry
from firstspike.batch.within import Within, open_regions
from firstspike.engine.blocks import Stack
from firstspike.engine.executors import Executor
from firstspike.files.picture import Index, Picture
from firstspike.files.reading import open_document
from firstspike.objects.regions import Regions, blanked
from firstspike.pixels import to_grey
from firstspike.tiling import Region, shape_of


class _OpenFile:
    """The planes of one input. It closes when the last plane that is being read lets go of it."""

    def __init__(self, source: Path, counting: CountSettings, within: Within | None) -> None:
        self.masks, self._stack, self._lock = counting.masks, ExitStack(), threading.Lock()
        self.document = self._stack.enter_context(open_document(source, self.masks.most_pixels))
        self._reader = self._stack.enter_context(open_regions(within, self.masks, Executor(1)))
        self._last: dict[int, Regions] = {}
        self.planes: list[tuple[Picture, list[Index], int]] = [
            (picture, volume, at)
            for picture in counting.pictures(self.document)
            for volume in picture.volumes()
            for at in range(len(volume))
        ]

    def __del__(self) -> None:
        self._stack.close()

    def read(self, number: int, window: Region) -> np.ndarray:
        """As much of `window` as the plane has."""
        picture, volume, at = self.planes[number]
        size = self.masks.cropped_size(picture)
        window = tuple(slice(part.start, min(part.stop, end)) for part, end in zip(window, size, strict=True))
        with self._lock:
            plane = picture.plane(volume[at], picture.pick(self.masks.channel), self.masks.origin)
            if self._reader and number - at not in self._last:
                self._last = {number - at: self._reader.regions(picture, volume, number - at)}
            regions = self._last.get(number - at)
        return blanked(plane[window], regions.in_plane(at, window)) if regions else plane[window]


@dataclass(frozen=True)
class _Padded:
    """A plane with NaN where it is smaller than the largest, or cannot be read. Its own job reports that."""

    file: _OpenFile
    number: int
    colour: bool  # a stack is all RGB or all grey, and of one dtype

    def __getitem__(self, window: Region) -> np.ndarray:
        samples = (3,) * self.colour
        pixels = np.empty((0, 0, *samples), np.float32)
        with suppress(Exception):
            pixels = self.file.read(self.number, window)
        dtype = np.result_type(pixels.dtype, np.float32)
        padded = np.full((*shape_of(window), *samples), np.nan, dtype)
        padded[: pixels.shape[0], : pixels.shape[1]] = pixels if self.colour else to_grey(pixels)
        return padded


def _calibrated(
    inputs: Inputs, counting: CountSettings, withins: Sequence[Within | None], executor: Executor
) -> Model:
    @lru_cache(maxsize=1)
    def opened(index: int) -> _OpenFile:
        return _OpenFile(inputs.sources[index].path, counting, withins[index])

    def planes() -> Iterator[tuple[int, int, int, int, bool]]:
        for index, source in enumerate(inputs.sources):
            with suppress(Exception):  # its own job says what is wrong with it
                file = opened(index)
                if not is_later_part(file.document, source.path, inputs):
                    for number, (picture, _, _) in enumerate(file.planes):
                        colour = picture.pick(counting.masks.channel) is None and picture.colour
                        yield index, number, *counting.masks.cropped_size(picture), colour

    if not (found := list(planes())):
        return counting.masks.model
    shape = len(found), max(one[2] for one in found), max(one[3] for one in found)
    colour = all(one[4] for one in found)
    stack = Stack(shape, lambda at: _Padded(opened(found[at][0]), found[at][1], colour), executor)
    model: Model = counting.masks.model.calibrate(stack).model
    return model


def calibrate_alike(
    inputs: Inputs,
    counting: CountSettings,
    withins: Sequence[Within | None],
    executor: Executor,
    ledger: Ledger,
    table: Path,
) -> tuple[CountSettings, list[Within | None]]:
    """The same settings with calibrated models. The record keeps those for a rerun on the same inputs."""
    paths = [source.path for source in inputs.sources]

    def remembered(name: str, counting: CountSettings, withins: Sequence[Within | None]) -> Model:
        recipes = dict.fromkeys(map(counting.recipe, withins))
        recipe, key = json.dumps([*recipes, *map(str, paths)]), table / name
        entry = ledger.recall(table, key)
        if entry is None or not ledger.still_holds(entry, paths[0], recipe):
            stamps, model = ledger.stamp(paths), _calibrated(inputs, counting, withins, executor)
            ledger.remember(table, key, Entry(stamps, recipe, [json.dumps(asdict(model), default=str)]), {})
            return model
        fields = json.loads(entry.notes[0])
        restored: dict[str, Any] = {
            name: tuple(one) if isinstance(one, list) else one for name, one in fields.items()
        }
        return type(counting.masks.model)(**restored)

    if withins[0] is not None and withins[0].channel is not None:
        masks = replace(counting.masks, model=withins[0].model, channel=withins[0].channel)
        model = remembered("regions", replace(counting, masks=masks), [None] * len(paths))
        withins = [replace(withins[0], model=model)] * len(paths)
    masks = replace(counting.masks, model=remembered("objects", counting, withins))
    return replace(counting, masks=masks), list(withins)
