"""ImageJ and OME TIFF: series with axes, channels and a scale."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from firstspike.errors import InputError
from firstspike.files import imagej, ome, tags
from firstspike.files.picture import (
    COLOURS,
    Index,
    Picture,
    Scale,
    channel_names,
    check_size,
    one_channel,
    plane_axes,
    windowed,
)
from firstspike.files.tiff import (
    brightness,
    check_flat,
    dpi_of,
    holds_channels,
    no_data_value,
    shown,
    with_nan,
)
from firstspike.files.tiled import has_windows, read_whole, read_window
from firstspike.pixels import to_grey
from firstspike.tiling import Region, shape_of

_RGB = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)


def has_series(file: tifffile.TiffFile) -> bool:
    """Whether its directories are the planes of a stack, and not the pages of a document."""
    if file.flags & {"ome", "imagej", "lsm", "stk"}:
        return True
    return file.is_shaped and any(one.is_truncated or set(one.axes) & set("CZT") for one in file.series)


def _plane_reader(series: tifffile.TiffPageSeries) -> Callable[[dict[str, int], Region | None], np.ndarray]:
    """A function that reads a plane, or a region of it, given an index on each axis other than Y and X."""
    key, lock = series.keyframe, threading.Lock()
    outer = len(series.axes)  # the first `outer` axes count directories, and the others lie within one
    while np.prod(series.shape[outer:], dtype=np.int64) < key.size:
        outer -= 1

    def stored(number: int, region: Region | None) -> np.ndarray:
        if series.is_truncated and series.dataoffset is not None:  # a large ImageJ stack has one directory
            whole = slice(0, key.imagelength), slice(0, key.imagewidth)
            return read_window(key, region or whole, series.dataoffset + number * key.nbytes)
        with lock:  # tifffile may read the directory through its shared file handle
            directory = series[number]
        if directory is None:
            raise InputError(
                f"plane {number + 1} is missing. If the data set has other files, put them beside it"
            )
        if region is not None and (key.is_tiled or has_windows(directory)):
            return read_window(directory, region)
        handle = directory.parent.filehandle
        # tifffile keeps the other files of a data set closed.
        with lock, closing(handle) if handle.closed else nullcontext():
            handle.open()
            return read_whole(directory)[:, *(region or ())]

    def read(places: dict[str, int], region: Region | None) -> np.ndarray:
        number = np.ravel_multi_index([places[axis] for axis in series.axes[:outer]], series.shape[:outer])
        sizes = dict(zip(series.axes[outer:], series.shape[outer:], strict=True))
        sizes |= zip("YX", shape_of(region), strict=True) if region else ()
        samples = stored(int(number), region).reshape(list(sizes.values()))
        return samples[tuple(places.get(axis, slice(None)) for axis in sizes)]

    return read


def _picture(
    series: tifffile.TiffPageSeries, names: list[str], notes: dict[str, Any], most_pixels: int
) -> Picture:
    """`names` are those of its channels, and `notes` is ImageJ's metadata."""
    key, sizes = series.keyframe, dict(zip(series.axes, series.shape, strict=True))
    check_flat(key)
    if len(sizes) < len(series.axes):
        raise InputError(f"its axes, {series.axes}, cannot be told apart")
    # ImageJ saves a composite of three channels as RGB if it was opened from such a file.
    composite = "C" not in sizes and notes.get("channels", 1) > 1
    rgb = sizes.get("S", 0) >= 3 and key.photometric in _RGB and not (composite or holds_channels(key))
    axes, inner_axes = plane_axes(series.axes), [axis for axis in series.axes if axis in "YXS"]
    samples = 1 if rgb else sizes.get("S", 1)  # those that are channels of their own
    channels = channel_names(names, sizes.get("C", 1) * samples)
    read_plane, palette = _plane_reader(series), imagej.indexed_colours(key)
    values = imagej.calibrated_values(key, notes)
    colour = not channels and (rgb or (palette is not None and palette.ndim == 2))
    remapped = values is not None or key.photometric == tifffile.PHOTOMETRIC.MINISWHITE

    def read(index: Index, channel: int | None, region: Region | None = None) -> np.ndarray:
        places = dict(zip(axes, index, strict=True)) | {"C": (channel or 0) // samples}
        if rgb:
            stored = np.moveaxis(read_plane(places, region), inner_axes.index("S"), 2)
            pixels = with_nan(shown(stored, key), stored[..., :3], key)
            return one_channel(pixels, channel) if colour else to_grey(pixels)
        stored = read_plane(places | {"S": (channel or 0) % samples}, region)
        if channel is None or colour:
            pixels = brightness(stored, key) if palette is None else palette[stored]
        else:  # a measurement, whatever table it is shown through
            pixels = stored if values is None else values[stored]
        return one_channel(with_nan(pixels, stored, key), channel)

    shape = tuple(sizes[axis] for axis in axes + "YX")
    if has_windows(key):
        picture = windowed(shape, read, most_pixels)
    else:
        check_size(shape[-2:], most_pixels)
        picture = Picture(shape, read)
    channels = COLOURS if colour else channels
    picture = replace(picture, axes=axes, channels=channels, remapped=remapped)
    return replace(picture, tags=tags.of_tiff(key), no_data=no_data_value(key))


def pictures(file: tifffile.TiffFile, most_pixels: int) -> Iterator[Picture]:
    """Each series once, at its full resolution."""
    found = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    described = (
        ome.scales_and_channels(file)
        if file.is_ome
        else [imagej.scale_and_channels(file)]
        if file.is_imagej
        else []
    )
    if len(described) > 1 and len(described) != len(found):
        raise InputError(
            f"it describes {len(described)} series and holds {len(found)}. Are some of its files missing?"
        )
    notes = {} if file.is_ome else file.imagej_metadata or {}
    promised = notes.get("images", 1)
    if sum(one.size // one.keyframe.size for one in found) < promised:
        raise InputError(f"it is cut short: it should hold {promised} planes")
    for number, series in enumerate(found):
        scale, names = described[number] if number < len(described) else (Scale(), [])
        picture = _picture(series, names, notes, most_pixels)
        dpi = None if file.is_ome else dpi_of(file.pages.first)
        yield replace(picture, name=f"series {number + 1}" if len(found) > 1 else "", dpi=dpi, scale=scale)
