"""ImageJ and OME TIFF: series with axes, channels and a scale."""

import codecs
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from firstspike.errors import InputError
from firstspike.files import kinds
from firstspike.files.picture import COLOURS, Index, Picture, Scale, check_size, windowed
from firstspike.files.tiff import brightness, check_flat, dpi_of, palette_of, resolution
from firstspike.files.tiled import has_windows, read_window
from firstspike.files.units import micrometres, seconds
from firstspike.pixels import frozen, to_grey
from firstspike.tiling import Region, shape_of

_LEAST_TINTS, _TINT_STEP = 200, 16  # lookup tables such as Fire fill their 256 entries in small steps


def has_series(file: tifffile.TiffFile) -> bool:
    if file.flags & {"ome", "imagej", "lsm", "stk"}:
        return True
    return file.is_shaped and any(one.is_truncated or set(one.axes) & set("CZT") for one in file.series)


def companion_path(file: tifffile.TiffFile) -> Path | None:
    link = ElementTree.fromstring(file.ome_metadata or "<none/>").find("{*}BinaryOnly")
    if link is None:
        return None
    return Path(file.filehandle.path).with_name(Path(link.get("MetadataFile", "")).name)


def companion(file: tifffile.TiffFile) -> str | None:
    """The OME description that a file keeps in another file beside it."""
    if (path := companion_path(file)) is None:
        return None
    if not path.is_file():
        raise InputError(f"its channels and scale are described in {path.name}, which is not beside it")
    return str(tifffile.tiffcomment(path)) if kinds.signature(path) == "tiff" else path.read_text("utf-8-sig")


def _imagej(file: tifffile.TiffFile) -> tuple[Scale, list[str]]:
    notes, dots = file.imagej_metadata or {}, resolution(file.pages.first)

    def length(value: object, key: str) -> float | None:
        unit = str(notes.get(key, notes.get("unit")))
        return micrometres(value, codecs.decode(unit, "unicode_escape") if "\\u" in unit else unit)

    x, y = (length(1 / dots[0], "unit"), length(1 / dots[1], "yunit")) if dots else (None, None)
    interval = seconds(notes.get("finterval"), notes.get("tunit", "s"))
    labels = notes.get("Labels")
    # ImageJ leaves out a spacing of 1.
    return Scale(x, y, length(notes.get("spacing", 1), "zunit"), interval), labels if isinstance(
        labels, list
    ) else []


def _ome(file: tifffile.TiffFile) -> list[tuple[Scale, list[str]]]:
    described = []
    for pixels in ElementTree.fromstring(file.ome_metadata or "").iterfind("{*}Image/{*}Pixels"):
        sizes = (f"PhysicalSize{axis}" for axis in "XYZ")
        x, y, z = (micrometres(pixels.get(key), pixels.get(key + "Unit", "µm")) for key in sizes)
        interval = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        described.append(
            (Scale(x, y, z, interval), [c.get("Name", "") for c in pixels.iterfind("{*}Channel")])
        )
    return described


def _plane_reader(series: tifffile.TiffPageSeries) -> Callable[[dict[str, int], Region | None], np.ndarray]:
    """A function from places on the axes that are not Y and X to the samples there."""
    key, lock = series.keyframe, threading.Lock()
    outer = len(series.axes)
    while np.prod(series.shape[outer:], dtype=np.int64) < key.size:
        outer -= 1

    def stored(number: int, region: Region | None) -> np.ndarray:
        if series.is_truncated and series.dataoffset is not None:  # a large ImageJ stack has one directory
            whole = slice(0, key.imagelength), slice(0, key.imagewidth)
            return read_window(key, region or whole, series.dataoffset + number * key.nbytes)
        with lock:  # it may have to be read from the file
            directory = series[number]
        if directory is None:
            raise InputError(
                f"plane {number + 1} is missing. If the data set has other files, put them beside it"
            )
        if region is not None and (key.is_tiled or has_windows(directory)):
            return read_window(directory, region)
        handle = directory.parent.filehandle
        with lock, closing(handle) if handle.closed else nullcontext():  # another file of the data set
            handle.open()
            return directory.asarray(squeeze=False, maxworkers=1).reshape(key.shaped)[:, 0][
                (slice(None), *(region or ()))
            ]

    def read(places: dict[str, int], region: Region | None) -> np.ndarray:
        number = np.ravel_multi_index([places[axis] for axis in series.axes[:outer]], series.shape[:outer])
        sizes = dict(zip(series.axes[outer:], series.shape[outer:], strict=True))
        sizes |= zip("YX", shape_of(region), strict=True) if region else ()
        samples = stored(int(number), region).reshape(list(sizes.values()))
        return samples[tuple(places.get(axis, slice(None)) for axis in sizes)]

    return read


def _indexed_greys(directory: tifffile.TiffPage) -> np.ndarray | None:
    """The greys of a palette of unrelated colours. A smooth palette only tints a measurement."""
    palette = palette_of(directory)
    if palette is None:
        return None
    steps = np.abs(np.diff(palette[palette.any(1)].astype(int), axis=0)).max(1)
    rising = (np.diff(to_grey(palette[None])[0].astype(int)) >= 0).all()
    smooth = len(steps) >= _LEAST_TINTS and np.quantile(steps, 0.9) <= _TINT_STEP
    return None if rising or smooth else to_grey(palette[None])[0]


def _picture(series: tifffile.TiffPageSeries, scale: Scale, names: list[str], most_pixels: int) -> Picture:
    check_flat(series.keyframe)
    sizes = dict(zip(series.axes, series.shape, strict=True))
    if len(sizes) < len(series.axes):
        raise InputError(f"its axes, {series.axes}, cannot be told apart")
    colour = sizes.get("S", 0) >= 3 and series.keyframe.photometric in (
        tifffile.PHOTOMETRIC.RGB,
        tifffile.PHOTOMETRIC.YCBCR,
    )
    axes = "".join(axis for axis in series.axes if axis not in "CYXS")
    axes = axes.replace("Z", "") + "Z" * ("Z" in axes)  # a volume's planes come one after the other
    samples = 1 if colour and "C" in sizes else sizes.get("S", 1)
    count = sizes.get("C", 1) * samples
    channels = tuple(names[i] if i < len(names) and names[i] else f"channel {i + 1}" for i in range(count))
    read_plane, greys = _plane_reader(series), _indexed_greys(series.keyframe)

    def read(index: Index, channel: int | None, region: Region | None = None) -> np.ndarray:
        places = dict(zip(axes, index, strict=True)) | {"C": (channel or 0) // samples}
        if colour and (channel is None or "C" in sizes):
            return frozen(
                to_grey(np.stack([read_plane(places | {"S": sample}, region) for sample in range(3)], -1))
            )
        stored = read_plane(places | {"S": (channel or 0) % samples}, region)
        if channel is not None:  # a measurement, whatever table it is shown through
            return frozen(stored)
        return frozen(brightness(stored, series.keyframe) if greys is None else greys[stored])

    inverted = series.keyframe.photometric == tifffile.PHOTOMETRIC.MINISWHITE
    listed = COLOURS if colour and "C" not in sizes else channels if count > 1 else ()
    shape = tuple(sizes[axis] for axis in axes + "YX")
    if has_windows(series.keyframe):
        picture = windowed(shape, read, most_pixels)
    else:
        check_size(shape[-2:], most_pixels)
        picture = Picture(shape, read)
    return replace(picture, axes=axes, channels=listed, scale=scale, inverted=inverted)


def pictures(file: tifffile.TiffFile, most_pixels: int) -> Iterator[Picture]:
    """Each series once, at its full resolution."""
    found = [series for series in file.series if not series.keyframe.is_reduced] or file.series
    described = _ome(file) if file.is_ome else [_imagej(file)] if file.is_imagej else []
    if len(described) > 1 and len(described) != len(found):
        raise InputError(
            f"it describes {len(described)} series and holds {len(found)}. Are some of its files missing?"
        )
    promised = (file.imagej_metadata or {}).get("images", 1)
    if not file.is_ome and sum(one.size // one.keyframe.size for one in found) < promised:
        raise InputError(f"it is cut short: it should hold {promised} planes")
    for number, series in enumerate(found):
        picture = _picture(
            series, *(described[number] if number < len(described) else (Scale(), [])), most_pixels
        )
        dpi = None if file.is_ome else dpi_of(file.pages.first)
        yield replace(picture, name=f"series {number + 1}" if len(found) > 1 else "", dpi=dpi)


def parts(file: tifffile.TiffFile) -> tuple[Path, ...]:
    """The files of an OME data set, if it has more than one."""
    handles = {
        page.parent.filehandle.path
        for series in file.series
        if series.is_multifile
        for page in series
        if page
    }
    if file.is_ome:
        handles |= {series.keyframe.parent.filehandle.path for series in file.series}
    return tuple(sorted(Path(path).resolve() for path in handles)) if len(handles) > 1 else ()
