"""Microscopes' own formats, such as CZI, ND2 and LIF, through the reader interface of `bioio`."""

import logging
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from firstspike.errors import InputError, missing_extra
from firstspike.files import kinds
from firstspike.files.czi import CziReader
from firstspike.files.picture import (
    COLOURS,
    Document,
    Index,
    Picture,
    Scale,
    channel_names,
    check_size,
    one_channel,
)
from firstspike.files.raster import opaque
from firstspike.files.units import micrometres, seconds
from firstspike.pixels import to_grey

log = logging.getLogger(__name__)

_WITH_THE_EXTRA = (".czi", ".lif", ".nd2")
_OPENING = threading.Lock()  # bioio fills a global list of readers on first use


def _if_known(reader: Any, name: str) -> Any:
    """Readers raise errors of their own for metadata that a file lacks, though its pixels are sound."""
    try:
        return getattr(reader, name)
    except Exception as error:
        log.info("the reader has no %s: %s", name, error)
        return None


def _scale(reader: Any, sizes: dict[str, int]) -> Scale:
    z, y, x = (micrometres(size, "um") for size in _if_known(reader, "physical_pixel_sizes") or [None] * 3)
    if x == y == 1:  # what an image without a calibration reports
        x = y = z = None
    interval = _if_known(reader, "time_interval") if "T" in sizes else None
    return Scale(x, y, z if "Z" in sizes else None, seconds(interval and interval.total_seconds(), "s"))


def _reads_whole_scenes(reader: Any) -> bool:
    from bioio_base.reader import Reader

    return getattr(type(reader), "_read_indexed", None) is Reader._read_indexed  # the hook for reading less


def _scene(reader: Any, number: int, lock: threading.Lock, most_pixels: int) -> Iterator[Picture]:
    """One picture, or one for each place on axes such as view or phase, which OME has no letter for."""
    with lock:
        reader.set_scene(number)
        try:
            every_size = dict(zip(reader.dims.order, reader.dims.shape, strict=True))
        except Exception as error:  # such as for a colour LIF
            raise InputError(
                f"series {number + 1} is damaged, or of a kind that its reader cannot read ({error}). "
                "Export it as OME-TIFF"
            ) from error
        mosaic = _if_known(reader, "mosaic_xarray_dask_data") if every_size.get("M", 1) > 1 else None
        every_size = every_size if mosaic is None else dict(mosaic.sizes)
        sizes = {axis: size for axis, size in every_size.items() if size > 1 or axis in "YX"}
        scale, labels = _scale(reader, sizes), _if_known(reader, "channel_names") if "C" in sizes else None
        name = f"series {number + 1}" if len(reader.scenes) > 1 else ""
    check_size((sizes["Y"], sizes["X"]), most_pixels)
    if _reads_whole_scenes(reader):
        check_size(tuple(sizes.values()), most_pixels, "a series, which its reader can only read whole,")
    axes = "".join(axis for axis in "TZ" if axis in sizes)
    inner = "YXS" if "S" in sizes else "YX"
    others = {axis: size for axis, size in sizes.items() if axis not in "TZCYXS"}
    channels = channel_names(labels or [], sizes.get("C", 1))
    colour = "S" in sizes and not channels

    def picture(fixed: dict[str, int]) -> Picture:
        def read(index: Index, channel: int | None) -> np.ndarray:
            wanted = fixed | dict(zip(axes, index, strict=True)) | {"C": (channel or 0) if channels else 0}
            places = {axis: wanted.get(axis, 0) for axis in every_size if axis not in inner}
            if mosaic is not None:
                pixels = mosaic.isel(places).transpose(*inner).data.compute(scheduler="synchronous")
            else:
                with lock:
                    reader.set_scene(number)
                    pixels = reader.get_image_data(inner, **places)
            if "S" in sizes:
                pixels = opaque(pixels)
            return one_channel(pixels, channel) if colour else one_channel(to_grey(pixels), None)

        shape = tuple(sizes[axis] for axis in axes + "YX")
        title = " ".join([name, *(f"{axis}{place + 1}" for axis, place in fixed.items())]).strip()
        return Picture(shape, read, axes, COLOURS if colour else channels, scale=scale, name=title)

    for places in np.ndindex(*others.values()):
        yield picture(dict(zip(others, places, strict=True)))


def _no_reader(path: Path) -> InputError:
    suffix = path.suffix.lower()
    if suffix in _WITH_THE_EXTRA:
        return missing_extra("instruments", f"reading {suffix[1:].upper()}")
    if suffix in kinds.INSTRUMENT_SUFFIXES:
        return InputError(
            f"no reader for {suffix[1:].upper()} is installed. Install one for bioio, or export OME-TIFF"
        )
    return InputError(kinds.UNREADABLE)


def _czi_reader(path: Path, stack: ExitStack) -> CziReader:
    from czifile import CziFile

    try:
        return CziReader(stack.enter_context(CziFile(path)))
    except (ValueError, struct.error) as error:
        raise InputError(f"it is damaged, or no CZI file ({error})") from None


def _bioio_reader(path: Path) -> Any:
    with _OPENING:
        from bioio import BioImage
        from bioio.plugins import get_plugins
        from bioio_base.exceptions import UnsupportedFileFormatError

        if not path.name.lower().endswith(tuple(get_plugins(use_cache=True))):
            raise _no_reader(path)
        if "::" in str(path.absolute()):
            raise InputError('bioio takes the "::" in its path for a chain of URLs. Rename it')
        try:
            return BioImage(path.absolute(), use_plugin_cache=True).reader
        except UnsupportedFileFormatError:
            raise InputError(
                f"it is damaged, or no {path.suffix[1:].upper()} file that bioio can read"
            ) from None


def open_instrument_file(path: Path, most_pixels: int, stack: ExitStack) -> Document:
    czi = path.suffix.lower() == ".czi"
    if find_spec("bioio") is None or (czi and find_spec("czifile") is None):
        raise _no_reader(path)
    reader = _czi_reader(path, stack) if czi else _bioio_reader(path)
    count, lock = len(reader.scenes), threading.Lock()  # a reader has one current scene
    pictures = (one for number in range(count) for one in _scene(reader, number, lock, most_pixels))
    return Document(pictures, count, "ome")
