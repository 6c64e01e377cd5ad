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
    check_size,
    one_channel,
    windowed,
)
from firstspike.files.units import micrometres, seconds
from firstspike.pixels import check_array, is_colour
from firstspike.tiling import Region, shape_of

_PLAIN_AXES = "PQRAH"  # names for leading axes that have none
_OLD_AXES = "tczyx"  # before version 0.3, every OME-Zarr image had these
_SLAB_BYTES = 1 << 27
_LISTED = 4


class _Reader:
    """Chunks that are several planes deep would be decoded once for each, so every thread keeps a slab."""

    def __init__(self, array: "zarr.Array[Any]", letters: str, depth_axis: str) -> None:
        self.array, self.letters, self.depth_axis, self.kept = array, letters, depth_axis, threading.local()

    def __call__(self, places: dict[str, Any], region: Region) -> np.ndarray:
        places = places | {"Y": region[0], "X": region[1], "S": slice(None)}
        axis = self.letters.find(self.depth_axis or "?")
        depth = 1 if axis < 0 else self.array.chunks[axis]
        while depth > 1 and depth * math.prod(shape_of(region)) * self.array.dtype.itemsize > _SLAB_BYTES:
            depth = -(-depth // 2)
        if depth == 1:
            return np.asarray(self.array[tuple(places[letter] for letter in self.letters)])
        first = places[self.depth_axis] // depth * depth
        wanted = tuple(
            (places | {self.depth_axis: slice(first, first + depth)})[letter] for letter in self.letters
        )
        if getattr(self.kept, "wanted", None) != wanted:
            self.kept.wanted = self.kept.slab = None
            self.kept.slab, self.kept.wanted = self.array[wanted], wanted
        return np.asarray(self.kept.slab[places[self.depth_axis] - first])


def _picture(array: "zarr.Array[Any]", letters: str, names: tuple[str, ...], most_pixels: int) -> Picture:
    check_array(array)
    check_size(array.chunks, most_pixels, "each of its chunks")
    sizes = dict(zip(letters, array.shape, strict=True))
    axes = "".join(letter for letter in letters if letter not in "CYXS")
    read = _Reader(array, letters, axes[-1:])
    if sizes.get("S") == 4 and array.dtype != np.uint8:
        raise InputError(
            f"it has alpha in {array.dtype}, whose full scale is unknown. Save it as 8-bit or without alpha"
        )

    def window(index: Index, channel: int | None, region: Region) -> np.ndarray:
        places = dict(zip(axes, index, strict=True))
        if "C" in sizes and names == COLOURS and channel is None:
            return one_channel(np.stack([read(places | {"C": at}, region) for at in range(3)], -1), None)
        return one_channel(read(places | {"C": channel or 0}, region), channel)

    shape = tuple(sizes[letter] for letter in axes + "YX")
    return replace(windowed(shape, window, most_pixels), axes=axes, channels=names)


def _plain(array: "zarr.Array[Any]", most_pixels: int) -> tuple[Picture, Layout]:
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


def _described(node: Any) -> dict[str, Any]:
    attributes = dict(node.attrs)
    return dict(attributes.get("ome", attributes))


def _letters(axes: list[dict[str, str]]) -> str:
    by_name = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
    kinds = [axis.get("type") or by_name.get(axis["name"].lower()) for axis in axes]
    space = iter("ZYX"[-kinds.count("space") :])
    letters = "".join(
        next(space, "X") if kind == "space" else {"time": "T", "channel": "C"}.get(kind or "", "P")
        for kind in kinds
    )
    if len(set(letters)) < len(letters) or letters[-2:] != "YX":
        raise InputError(
            f"its axes, {', '.join(axis['name'] for axis in axes)}, do not end in rows and columns"
        )
    return letters


def _scale(multiscale: dict[str, Any], axes: list[dict[str, str]], letters: str) -> Scale:
    steps = [
        *multiscale["datasets"][0].get("coordinateTransformations", []),
        *multiscale.get("coordinateTransformations", []),
    ]
    factors = np.prod([np.ones(len(axes)), *(step["scale"] for step in steps if "scale" in step)], 0)
    return Scale(
        **{
            letter.lower(): (seconds if letter == "T" else micrometres)(factor, axis.get("unit"))
            for letter, factor, axis in zip(letters, factors, axes, strict=True)
            if letter in "XYZT"
        }
    )


def _ome(group: Any, most_pixels: int, level: int = 0) -> tuple[Picture, Layout]:
    multiscale = _described(group)["multiscales"][0]
    multiscale = multiscale | {"datasets": multiscale["datasets"][level:]}
    if "coordinateSystems" in multiscale:
        raise InputError("it is in a later OME-Zarr version than 0.5. Name its full-resolution array instead")
    levels = [group[dataset["path"]] for dataset in multiscale["datasets"]]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", _OLD_AXES)]
    letters = _letters(axes)
    labels = [channel.get("label") for channel in _described(group).get("omero", {}).get("channels", [])]
    count = levels[0].shape[letters.index("C")] if "C" in letters else 1
    names = tuple(str((labels[at:] or [None])[0] or f"channel {at + 1}") for at in range(count))
    names = COLOURS if tuple(map(str.lower, names)) == COLOURS else names if count > 1 else ()
    picture = replace(
        _picture(levels[0], letters, names, most_pixels), scale=_scale(multiscale, axes, letters)
    )
    shapes = [
        tuple(1 if letter == "C" else n for letter, n in zip(letters, level.shape, strict=True))
        for level in levels
    ]
    return picture, Layout(letters, shapes, group.metadata.zarr_format, multiscale | {"axes": axes})


def _images(node: Any) -> Iterator[Any]:
    if isinstance(node, zarr.Array) or "multiscales" in _described(node):
        yield node
    else:
        for name in sorted(node.keys()):
            yield from _images(node[name])


def _as_level(path: Path, most_pixels: int) -> tuple[Picture, Layout] | None:
    """An array that is a level of a pyramid has that image's axes, channels and scale."""
    for above in takewhile(is_store, path.parents):
        group = zarr.open(LocalStore(above, read_only=True), mode="r")
        for multiscale in _described(group).get("multiscales", [])[:1]:
            levels = [above / dataset["path"] for dataset in multiscale["datasets"]]
            if path in levels and "coordinateSystems" not in multiscale:
                return _ome(group, most_pixels, levels.index(path))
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
        picture, layout = _as_level(path.resolve(), most_pixels) or _plain(found[0], most_pixels)
    else:
        picture, layout = _ome(found[0], most_pixels)
    return Document(
        iter([picture]), 1, "ome" if layout.multiscale else "plain", by_blocks=True, layout=layout
    )
