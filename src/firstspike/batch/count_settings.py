"""What `firstspike count` was asked for, and how that makes planes and volumes of a file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from firstspike.batch import stamps
from firstspike.batch.planes import Settings
from firstspike.batch.within import Within
from firstspike.errors import InputError
from firstspike.files.picture import Document, Index, Picture, Window
from firstspike.objects.selection import Limits
from firstspike.tiling import Region


@dataclass(frozen=True)
class CountSettings:
    masks: Settings
    pixel_size: tuple[float, ...] | None
    split: bool
    limits: Limits

    def recipe(self, within: Within | None) -> str:
        """All that decides an input's rows, but for the input itself."""
        regions = within and [
            replace(self.masks, model=within.model, channel=within.channel).record,
            within.file and _version(within.file, stamps.status(within.file)),
            within.problem,
        ]
        choices = [self.masks.crop, self.pixel_size, self.split, astuple(self.limits), regions]
        return self.masks.record + json.dumps(choices)

    def pictures(self, document: Document) -> Iterator[Picture]:
        """With the given pixel size. Three sizes make one volume of a file that has no named axes."""
        pictures, sizes = document.pictures, self.pixel_size or ()
        if len(sizes) == 3 and document.flavour == "plain":
            pictures = iter([_as_volume(list(pictures))])
        given = dict(zip("xyz", reversed(sizes), strict=False))
        return (replace(one, scale=replace(one.scale, **given)) for one in pictures)


@cache  # one file of regions may serve every input
def _version(path: Path, _: stamps.Status) -> list[object]:
    stamp = stamps.stamp(path, path.parent)
    return [stamp.size, stamp.modified, stamp.content]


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
