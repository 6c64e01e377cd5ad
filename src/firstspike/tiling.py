"""Cutting a plane into tiles with halos."""

from collections.abc import Sequence
from dataclasses import dataclass

Region = tuple[slice, ...]
Span = tuple[slice, slice, slice]  # a tile's core, window and inner part along one axis


@dataclass(frozen=True)
class Tile:
    """A rectangle of a plane with its halo. Blocks are tiles, and a model cuts them into smaller ones."""

    core: Region  # the pixels that the tile decides
    window: Region  # the core with as much of its halo as the plane holds
    inner: Region  # where the core lies in the window


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in region)


def moved(region: Region, by: Sequence[int]) -> Region:
    return tuple(slice(part.start + step, part.stop + step) for part, step in zip(region, by, strict=True))


def spans(length: int, size: int, halo: int, within: slice = slice(None)) -> list[Span]:
    found, (begin, end, _) = [], within.indices(length)
    for start in range(begin, end, size):
        stop, first = min(start + size, end), max(start - halo, 0)
        found.append(
            (slice(start, stop), slice(first, min(stop + halo, length)), slice(start - first, stop - first))
        )
    return found


def tile_of(*along_axes: Span) -> Tile:
    return Tile(*zip(*along_axes, strict=True))


def tiles(
    shape: Sequence[int], most: tuple[int, int], halo: int, align: int = 1, within: Region | None = None
) -> list[Tile]:
    """Even tiles of about `most` rows and columns, so that no thread is left with a sliver.

    Their cores, and their halos if `halo` is one too, start at multiples of `align`.
    """
    rows, columns = (
        spans(length, -(-length // (-(-length // size) * align)) * align, halo, part)
        for length, size, part in zip(shape, most, within or [slice(None)] * 2, strict=True)
    )
    return [tile_of(row, column) for row in rows for column in columns]


def tile_at(shape: Sequence[int], place: Sequence[int], halo: int, align: int) -> Tile:
    """The smallest tile whose core holds `place`."""
    return tile_of(
        *(spans(length, align, halo)[at // align] for length, at in zip(shape, place, strict=True))
    )
