"""Regions within which objects are counted, and the parent of each object among them."""

from dataclasses import dataclass, replace

import numpy as np

from firstspike.objects.properties import Table
from firstspike.shapes.watershed import connected
from firstspike.tiling import Region


@dataclass(frozen=True, eq=False)
class Regions:
    """Regions laid over an image. A slice gives 0 outside them, and inside, their place in `labels`.

    `places` may be coarser than the image, or one plane for a whole volume. It is stretched when sliced.
    """

    places: np.ndarray
    labels: np.ndarray  # the user's own number for each place, after a 0
    shape: tuple[int, ...]  # of the image
    origin: tuple[int, int] = (0, 0)  # of the part of the image that slices refer to
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, regions: np.ndarray) -> Regions:
        """From a label image, or from a bool mask, whose connected pieces are numbered."""
        numbered = connected(np.ascontiguousarray(regions)) if regions.dtype == bool else regions
        labels = np.unique(numbered)
        labels = np.append(labels.dtype.type(0), labels[labels != 0])
        places = np.empty(regions.shape, np.min_scalar_type(labels.size))
        for line in np.ndindex(regions.shape[:-1]):  # so that no array of 8 bytes a pixel is made
            places[line] = (np.searchsorted(labels[1:], numbered[line]) + 1) * (numbered[line] != 0)
        return cls(places, labels, regions.shape)

    def over(self, shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)) -> Regions:
        places = self.places[None] if len(shape) > self.places.ndim else self.places
        return replace(self, places=places, shape=shape, origin=origin)

    def __getitem__(self, window: Region) -> np.ndarray:
        found = self.places
        starts = (0, *self.origin)[-len(window) :]
        spans = [(part.start + start, part.stop + start) for part, start in zip(window, starts, strict=True)]
        if found.shape == self.shape:
            return found[tuple(slice(*span) for span in spans)]
        nearest = (
            (2 * np.arange(*span) + 1) * own // (2 * length)
            for span, own, length in zip(spans, found.shape, self.shape, strict=True)
        )
        return np.asarray(found[np.ix_(*nearest)])

    def whole(self, shape: tuple[int, ...]) -> np.ndarray:
        return self[tuple(slice(0, length) for length in shape)]

    def in_plane(self, plane: int, window: Region) -> np.ndarray:
        return self[window] if len(self.shape) == 2 else self[(slice(plane, plane + 1), *window)][0]


def blanked(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Grey or RGB with NaN outside the regions, which no model looks at or takes for foreground."""
    values = pixels.astype(np.result_type(pixels.dtype, np.float32))
    values[places == 0] = np.nan
    return values


def at_rim(places: np.ndarray) -> np.ndarray:
    """The pixels that have a side on the outside of the regions."""
    outside, rim = places == 0, np.zeros(places.shape, bool)
    for axis in range(places.ndim):
        own, other = np.moveaxis(rim, axis, 0), np.moveaxis(outside, axis, 0)
        own[1:] |= other[:-1]
        own[:-1] |= other[1:]
    return rim


def _parents(labels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each label that occurs, in order, the place that holds most of it. A tie goes to the first."""
    found, count = labels > 0, int(places.max()) + 1
    pairs, overlaps = np.unique(labels[found].astype(np.int64) * count + places[found], return_counts=True)
    pairs = pairs[np.lexsort((-overlaps, pairs // count))]
    return np.asarray(pairs[np.unique(pairs // count, return_index=True)[1]] % count)


def with_parents(table: Table, labels: np.ndarray, places: np.ndarray, names: np.ndarray) -> Table:
    """The table of `labels` with a "parent" column, from the regions' `places` and their `names`."""
    cut = np.isin(table["label"], labels[at_rim(places)])
    first = {"label": table["label"], "parent": names[_parents(labels, places)]}
    return first | table | {"touches_edge": table["touches_edge"] | cut}
