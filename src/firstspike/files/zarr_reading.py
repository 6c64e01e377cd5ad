"""Opening a Zarr array or an OME-Zarr image."""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from firstspike.errors import InputError
from firstspike.files.kinds import is_store
from firstspike.files.picture import (
    COLOURS,
    Document,
    Index,
    Layout,
    Picture,
    Scale,
    channel_names,
    check_size,
    one_channel,
    plane_axes,
    windowed,
)
from firstspike.files.raster import opaque
from firstspike.files.units import micrometres, seconds
from firstspike.pixels import check_array, is_colour
from firstspike.tiling import Region, shape_of

_PLAIN_AXES = "PQRAH"  # names for leading axes that have none
_OLD_AXES = "tczyx"  # before version 0.3, every OME-Zarr image had these
_SLAB_BYTES = 1 << 27
_LISTED = 4  # images that a message names, of a store that holds several


class _Reader:
    """Reads a window of one plane.

    A chunk that is several planes deep would be decoded once for each of them. So every thread keeps
    a slab: the same window of all planes in the chunk that it read last.
    """

    def __init__(self, array: zarr.Array[Any], letters: str, depth_axis: str) -> None:
        self.array, self.letters, self.depth_axis, self.kept = array, letters, depth_axis, threading.local()

    def _select(self, places: dict[str, Any]) -> np.ndarray:
        """The axes that are sliced come in the order of depth, rows, columns and colour."""
        sliced = [letter for letter in self.letters if isinstance(places[letter], slice)]
        order = [sliced.index(letter) for letter in self.depth_axis + "YXSC" if letter in sliced]
        return np.asarray(self.array[tuple(places[letter] for letter in self.letters)]).transpose(order)

    def __call__(self, places: dict[str, Any], region: Region) -> np.ndarray:
        places = places | {"Y": region[0], "X": region[1], "S": slice(None)}
        depth = self.array.chunks[self.letters.index(self.depth_axis)] if self.depth_axis else 1
        while depth > 1 and depth * math.prod(shape_of(region)) * self.array.dtype.itemsize > _SLAB_BYTES:
            depth = -(-depth // 2)
        if depth == 1:
            return self._select(places)
        first = places[self.depth_axis] // depth * depth
        wanted = places | {self.depth_axis: slice(first, first + depth)}
        if getattr(self.kept, "wanted", None) != wanted:
            self.kept.wanted = self.kept.slab = None  # so that two slabs are never held
            self.kept.slab, self.kept.wanted = self._select(wanted), wanted
        return np.asarray(self.kept.slab[places[self.depth_axis] - first])


def _picture(array: zarr.Array[Any], letters: str, names: tuple[str, ...], most_pixels: int) -> Picture:
    check_array(array)
    check_size(array.chunks, most_pixels, "each of its chunks")
    sizes = dict(zip(letters, array.shape, strict=True))
    axes = plane_axes(letters)
    read = _Reader(array, letters, axes[-1:])
    if sizes.get("S") == 4 and array.dtype != np.uint8:
        raise InputError(
            f"it has alpha in {array.dtype}, whose full scale is unknown. Save it as 8-bit or without alpha"
        )

    def window(index: Index, channel: int | None, region: Region) -> np.ndarray:
        in_colour = names == COLOURS and channel is None
        places = dict(zip(axes, index, strict=True)) | {"C": slice(None) if in_colour else channel or 0}
        pixels = read(places, region)
        return one_channel(opaque(pixels) if in_colour else pixels, channel)

    shape = tuple(sizes[letter] for letter in axes + "YX")
    return replace(windowed(shape, window, most_pixels), axes=axes, channels=names)


def _plain_array(array: zarr.Array[Any], most_pixels: int) -> tuple[Picture, Layout]:
    check_array(array)
    if array.ndim > 2 and array.shape[-1] < 3:
        raise InputError(f"the last axis of its shape, {array.shape}, is neither colour nor a likely width")
    colour = is_colour(array.shape, None)
    if (leading := array.ndim - 2 - colour) > len(_PLAIN_AXES):
        raise InputError(
            f"it has {array.ndim} axes, and the limit is {len(_PLAIN_AXES)} before rows and columns"
        )
    letters = _PLAIN_AXES[:leading] + "YX"
    picture = _picture(array, letters + "S" * colour, COLOURS if colour else (), most_pixels)
    return replace(picture, nameless_axes=leading > 0), Layout(
        letters, [picture.shape], array.metadata.zarr_format
    )


def _ome_attributes(node: Any) -> dict[str, Any]:
    attributes = dict(node.attrs)
    return dict(attributes.get("ome", attributes))


def _letters(axes: list[dict[str, str]]) -> str:
    """A letter for each axis. Spatial axes go by their names if those are x, y and z, and else by order."""
    by_name = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
    kinds = [axis.get("type") or by_name.get(axis["name"].lower()) for axis in axes]
    named = [axis["name"].upper() for axis, kind in zip(axes, kinds, strict=True) if kind == "space"]
    in_order = "ZYX"[-len(named) :]
    space = iter(named if set(named) == set(in_order) else in_order)
    letters = "".join(
        next(space, "X") if kind == "space" else {"time": "T", "channel": "C"}.get(kind or "", "P")
        for kind in kinds
    )
    if len(set(letters)) < len(letters) or "Y" not in letters:
        listing = ", ".join(axis["name"] for axis in axes)
        raise InputError(f"it is unclear which of its axes, {listing}, are rows and columns")
    return letters


def _scale_and_offset(multiscale: dict[str, Any], letters: str) -> tuple[Scale, Scale]:
    """The finest level's transformations apply first, and then those of the whole pyramid."""
    factors, shifts = np.ones(len(letters)), np.zeros(len(letters))
    for owner in multiscale["datasets"][0], multiscale:
        for step in owner.get("coordinateTransformations") or []:
            factors = factors * step.get("scale", 1)
            shifts = shifts * step.get("scale", 1) + step.get("translation", 0)
    scale, offset = {}, {}
    for letter, factor, shift, axis in zip(letters.lower(), factors, shifts, multiscale["axes"], strict=True):
        convert = seconds if letter == "t" else micrometres
        if letter in "xyzt":
            scale[letter], distance = convert(factor, axis.get("unit")), convert(shift, axis.get("unit"))
            offset[letter] = distance and math.copysign(distance, shift)
    return Scale(**scale), Scale(**offset)


def _ome_image(group: Any, most_pixels: int, level: int = 0) -> tuple[Picture, Layout]:
    multiscale = _ome_attributes(group)["multiscales"][0]
    multiscale = multiscale | {"datasets": multiscale["datasets"][level:]}
    if "coordinateSystems" in multiscale:
        raise InputError("it is in a later OME-Zarr version than 0.5. Name its full-resolution array instead")
    levels = [group[dataset["path"]] for dataset in multiscale["datasets"]]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", _OLD_AXES)]
    letters = _letters(axes)
    labels = [channel.get("label") for channel in _ome_attributes(group).get("omero", {}).get("channels", [])]
    count = levels[0].shape[letters.index("C")] if "C" in letters else 1
    names = channel_names(labels, count)
    names = COLOURS if tuple(map(str.lower, names)) == COLOURS else names
    multiscale["axes"] = axes
    scale, offset = _scale_and_offset(multiscale, letters)
    picture = replace(_picture(levels[0], letters, names, most_pixels), scale=scale, offset=offset)
    shapes = [
        tuple(1 if letter == "C" else n for letter, n in zip(letters, level.shape, strict=True))
        for level in levels
    ]
    return picture, Layout(letters, shapes, group.metadata.zarr_format, multiscale)


def _images(node: Any) -> Iterator[Any]:
    if isinstance(node, zarr.Array) or "multiscales" in _ome_attributes(node):
        yield node
    else:
        for name in sorted(node.keys()):
            yield from _images(node[name])


def _as_level(path: Path, most_pixels: int) -> tuple[Picture, Layout] | None:
    """An array that is a level of a pyramid has that image's axes, channels and scale."""
    for above in takewhile(is_store, path.parents):
        group = zarr.open(LocalStore(above, read_only=True), mode="r")
        for multiscale in _ome_attributes(group).get("multiscales", [])[:1]:
            levels = [above / dataset["path"] for dataset in multiscale["datasets"]]
            if path in levels and "coordinateSystems" not in multiscale:
                return _ome_image(group, most_pixels, levels.index(path))
    return None


def open_zarr(path: Path, most_pixels: int) -> Document:
    try:
        root = zarr.open(LocalStore(path, read_only=True), mode="r")
    except FileNotFoundError:
        raise InputError("it is named like a Zarr store, and has no Zarr metadata") from None
    found = list(islice(_images(root), _LISTED))
    if len(found) != 1:
        listing = ", ".join(str(path / node.path) for node in found)
        raise InputError(
            f"it holds several images. Name the ones to use, such as {listing}"
            if found
            else "it holds no image"
        )
    if isinstance(found[0], zarr.Array):
        picture, layout = _as_level(path.resolve(), most_pixels) or _plain_array(found[0], most_pixels)
    else:
        picture, layout = _ome_image(found[0], most_pixels)
    return Document(
        iter([picture]), 1, "ome" if layout.multiscale else "plain", by_blocks=True, layout=layout
    )
