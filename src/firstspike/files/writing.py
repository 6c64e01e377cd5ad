"""Writing masks, with the resolution or scale of their source and a record of how they were made."""

import io
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin, TiffImagePlugin

from firstspike import __version__
from firstspike.errors import InputError
from firstspike.files import tags
from firstspike.files.picture import Document, Index, Masked, Picture
from firstspike.files.tiled import in_file_order, tile_shape
from firstspike.scans.background import in_8_bits

SOFTWARE = f"firstspike {__version__}"


def group_4(mask: np.ndarray, kept: tags.Tags | None = None, **options: Any) -> bytes:
    """A one-page TIFF. Zero is white in it, which the code is made for and fax software expects."""
    buffer = io.BytesIO()
    directory = tags.for_pillow(kept or {})
    directory[TiffImagePlugin.PHOTOMETRIC_INTERPRETATION] = 0
    Image.fromarray(mask).save(
        buffer, "TIFF", compression="group4", tiffinfo=directory, strip_size=1 << 31, **options
    )
    return buffer.getvalue()


def _deflated(grey: np.ndarray, kept: tags.Tags, **options: Any) -> bytes:
    """A one-page TIFF."""
    buffer = io.BytesIO()
    Image.fromarray(grey).save(
        buffer, "TIFF", compression="tiff_adobe_deflate", tiffinfo=tags.for_pillow(kept), **options
    )
    return buffer.getvalue()


def _resolution(picture: Picture) -> dict[str, Any]:
    return {} if picture.dpi is None else {"dpi": picture.dpi}


def _write_png(file: BinaryIO, masked: Iterator[Masked], record: str) -> None:
    planes = ((picture, mask) for picture, masks in masked for mask in masks)
    picture, mask = next(planes)
    if next(planes, None) is not None:
        raise InputError(
            "it has several pages or planes, and a PNG holds one. "
            "Name a .tif as the output, or a folder with --format png"
        )
    text = PngImagePlugin.PngInfo()
    for keyword, value in (
        tags.for_png(picture.tags) | {"Software": SOFTWARE, "Description": record}
    ).items():
        text.add_text(keyword, value)
    # A mask is all runs, so looking for nothing else is quicker and gives a smaller file.
    Image.fromarray(mask).save(file, "PNG", pnginfo=text, compress_type=zlib.Z_RLE, **_resolution(picture))


def _write_pages(file: BinaryIO, masked: Iterator[Masked], record: str) -> None:
    pages = TiffImagePlugin.AppendingTiffWriter(file)
    for picture, masks in masked:
        for mask in masks:
            code = group_4 if mask.dtype == bool else _deflated
            pages.write(
                code(mask, picture.tags, software=SOFTWARE, description=record, **_resolution(picture))
            )
            pages.newFrame()


def _imagej_options(picture: Picture, record: str) -> dict[str, Any]:
    scale = picture.scale
    axes = picture.axes if set(picture.axes) <= set("TZ") else "T"  # ImageJ has no other name for a series
    notes = {"axes": axes + "YX", "Info": record, "spacing": scale.z, "finterval": scale.t}
    options: dict[str, Any] = {"resolution": picture.dpi, "resolutionunit": picture.dpi and "inch"}
    if scale.x and scale.y:
        notes["unit"], options = "um", {"resolution": (1 / scale.x, 1 / scale.y)}
    return options | {"metadata": {key: value for key, value in notes.items() if value is not None}}


def _position(picture: Picture, index: Index) -> dict[str, Any]:
    """Where a plane lies, as the attributes of an OME Plane."""
    offset, step = picture.offset, picture.scale.z
    z = (offset.z or 0) + step * index[-1] if step and picture.axes.endswith("Z") else None
    known = {axis: at for axis, at in zip("XYZ", (offset.x, offset.y, z), strict=True) if at is not None}
    return {f"Position{axis}": at for axis, at in known.items()} | {
        f"Position{axis}Unit": "µm" for axis in known
    }


def _ome_options(picture: Picture, record: str) -> dict[str, Any]:
    scale = picture.scale
    sizes = {
        "PhysicalSizeX": scale.x,
        "PhysicalSizeY": scale.y,
        "PhysicalSizeZ": scale.z,
        "TimeIncrement": scale.t,
    }
    axes = "".join(axis if axis in "TZ" else "T" for axis in picture.axes)
    axes = axes if len(set(axes)) == len(axes) else picture.axes
    notes: dict[str, Any] = {"axes": axes + "YX", "Description": record} | {
        k: v for k, v in sizes.items() if v
    }
    if picture.offset.x or picture.offset.y or picture.offset.z:
        notes["Plane"] = [_position(picture, index) for index in np.ndindex(picture.shape[:-2])]
    return _plain_options(picture, record) | {"description": None, "metadata": notes}


def _plain_options(picture: Picture, record: str) -> dict[str, Any]:
    resolution = {"resolution": picture.dpi, "resolutionunit": "inch"} if picture.dpi else {}
    return resolution | {
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "maxworkers": 1,
        "description": record,
        "metadata": None,
    }


def write_series(
    file: BinaryIO,
    series: Iterable[tuple[Picture, Iterator[Any]]],
    flavour: str,
    record: str,
    dtype: type,
    tiled: bool = False,
) -> None:
    """Pictures with their axes and scale: from their planes, or as BigTIFF from their encoded tiles."""
    describe = {"imagej": _imagej_options, "ome": _ome_options, "plain": _plain_options}[flavour]
    with tifffile.TiffWriter(file, imagej=flavour == "imagej", ome=flavour == "ome", bigtiff=tiled) as writer:
        for picture, parts in series:
            writer.write(
                in_file_order(parts, picture.shape[-1]) if tiled else parts,
                shape=picture.shape,
                dtype=dtype,
                photometric="minisblack",
                software=SOFTWARE,
                extratags=tags.for_tifffile(picture.tags),
                tile=tile_shape() if tiled else None,
                **describe(picture, record),
            )


def tiff_flavour(source: Document, suffix: str) -> str:
    """The kind of TIFF to write: that of the source, unless the name asks for OME."""
    return "ome" if suffix.startswith(".ome") else source.flavour


def write_masks(file: BinaryIO, suffix: str, source: Document, masked: Iterator[Masked], record: str) -> None:
    """Write in the format of `suffix`, one page at a time. `file` must be readable too."""
    if suffix == ".png":
        _write_png(file, masked, record)
    elif (flavour := tiff_flavour(source, suffix)) == "plain":
        _write_pages(file, masked, record)
    else:
        as_bytes = ((picture, map(in_8_bits, masks)) for picture, masks in masked)
        write_series(file, as_bytes, flavour, record, np.uint8)
