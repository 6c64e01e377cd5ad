"""The stored samples of a TIFF directory, whole or by windows, and the tiles of a BigTIFF to be written."""

from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from firstspike.engine import blocks
from firstspike.errors import InputError
from firstspike.tiling import Region, shape_of

Directory = tifffile.TiffPage | tifffile.TiffFrame
Tiles = list[list[bytes]]  # by row and column

_TILE = 512
CUT_SHORT = "it is cut short: some of its pixels are missing"
_MAPPED_ROWS = 256  # at a time, because all that is mapped counts as the process's memory


def has_windows(directory: Directory) -> bool:
    """Whether a part can be read without the rest. Compressed strips span the whole width, so they cannot."""
    key = directory.keyframe
    if key is None or key.dtype is None or key.imagedepth > 1:
        return False
    # Inverting floats, or laying them on white, needs their range, which no window knows.
    needs_white = key.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB) or any(
        key.extrasamples
    )
    ends = np.add(directory.dataoffsets, directory.databytecounts)
    contiguous = key.is_final and np.array_equal(ends[:-1], directory.dataoffsets[1:])
    return (key.is_tiled or contiguous) and not (key.dtype.kind == "f" and needs_white)


def _from_tiles(
    directory: Directory, key: tifffile.TiffPage, path: Path, region: Region, out: np.ndarray
) -> None:
    sizes = key.tilelength, key.tilewidth
    counts = len(out), -(-key.imagelength // sizes[0]), -(-key.imagewidth // sizes[1])
    touched = (
        range(part.start // size, -(-part.stop // size)) for part, size in zip(region, sizes, strict=True)
    )
    with path.open("rb") as file:
        for sample, *place in product(range(len(out)), *touched):
            number = int(np.ravel_multi_index((sample, *place), counts))
            file.seek(directory.dataoffsets[number])
            coded = file.read(directory.databytecounts[number])
            if len(coded) < directory.databytecounts[number]:
                raise InputError(CUT_SHORT)
            jpeg = {"jpegtables": directory.jpegtables, "jpegheader": key.jpegheader}
            tile = key.decode(coded or None, number, **jpeg)[0]
            offsets = [at * size - part.start for at, size, part in zip(place, sizes, region, strict=True)]
            target = out[sample][
                tuple(slice(max(at, 0), at + size) for at, size in zip(offsets, sizes, strict=True))
            ]
            if tile is None:
                target[:] = key.nodata
            else:
                target[:] = tile[0, max(-offsets[0], 0) :, max(-offsets[1], 0) :][
                    : target.shape[0], : target.shape[1]
                ]


def read_window(directory: Directory, region: Region, offset: int | None = None) -> np.ndarray:
    """(separate samples, rows, columns, adjacent samples). Safe on several threads.

    `offset` is where uncompressed pixels start, for the planes that have no directory of their own.
    """
    key, path = directory.keyframe, Path(directory.parent.filehandle.path)
    assert key is not None
    assert key.dtype is not None
    separate, _, height, width, adjacent = key.shaped
    out = np.empty((separate, *shape_of(region), adjacent), key.dtype)
    if key.is_tiled:
        _from_tiles(directory, key, path, region, out)
        return out
    dtype, start = key.dtype.newbyteorder(key.parent.byteorder), offset or directory.dataoffsets[0]
    if path.stat().st_size < start + key.nbytes:
        raise InputError(CUT_SHORT)
    for top in range(0, out.shape[1], _MAPPED_ROWS):
        stored = np.memmap(path, dtype, "r", start, (separate, height, width, adjacent))
        out[:, top : top + _MAPPED_ROWS] = stored[:, *region][:, top : top + _MAPPED_ROWS]
    return out


def read_whole(directory: Directory) -> np.ndarray:
    """The same axes as `read_window`, for any directory. It uses the handle of the open file."""
    key = directory.keyframe
    assert key is not None
    return directory.asarray(squeeze=False, maxworkers=1).reshape(key.shaped)[:, 0]


def tile_shape() -> tuple[int, int]:
    return (min(_TILE, blocks.SIDE),) * 2


def encode_tiles(pixels: np.ndarray) -> Tiles:
    """A block's tiles in Deflate, with bool as one bit."""
    side = tile_shape()[0]

    def encode(top: int, left: int) -> bytes:
        tile = pixels[top : top + side, left : left + side]
        if tile.shape != (side, side):
            tile = np.pad(tile, [(0, side - length) for length in tile.shape])
        stored = np.packbits(tile, 1) if tile.dtype == bool else tile
        return bytes(imagecodecs.deflate_encode(stored.tobytes(), level=1))

    return [
        [encode(top, left) for left in range(0, pixels.shape[1], side)] for top in range(0, len(pixels), side)
    ]


def in_file_order(encoded: Iterable[Tiles], width: int) -> Iterator[bytes]:
    """From blocks in reading order to tiles in reading order."""
    across: list[Tiles] = []
    for block in encoded:
        across.append(block)
        if sum(len(one[0]) for one in across) * tile_shape()[1] >= width:
            yield from (tile for row in zip(*across, strict=True) for part in row for tile in part)
            across = []
