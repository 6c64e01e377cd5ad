"""Masks as a Zarr array or an OME-Zarr pyramid. Each block is whole chunks, so any worker may write it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from zarr.codecs import BloscCodec
from zarr.storage import LocalStore

from firstspike import tiling
from firstspike.engine import blocks
from firstspike.errors import InputError
from firstspike.files import tags
from firstspike.files.picture import Index, Layout, Picture, plane_axes
from firstspike.files.units import INCH

_CHUNK = 2048  # chunks of half this width take twice as long to write
_LEAST_LEVEL = 1024  # a new pyramid ends with a level that fits a screen
_OME_VERSIONS = {2: "0.4", 3: "0.5"}
_AXIS_KINDS = {"C": "channel", "T": "time", "Z": "space", "Y": "space", "X": "space"}


def new_layout(picture: Picture, ome: bool) -> Layout:
    """For a picture that does not come from Zarr."""
    attributes = {"tags": tags.by_name(picture.tags)} if picture.tags else {}
    if not ome:
        return Layout(picture.axes + "YX", [picture.shape], 3, None, attributes)
    if len(picture.axes.replace("Z", "")) > 1:
        raise InputError(f"OME-Zarr cannot hold its axes, {picture.axes}. Name a .tif as the output")
    letters, shapes = re.sub("[^Z]", "T", picture.axes) + "YX", [picture.shape]
    while max(shapes[-1][-2:]) > _LEAST_LEVEL and min(shapes[-1][-2:]) > 1:
        shapes.append((*shapes[-1][:-2], *(length // 2 for length in shapes[-1][-2:])))
    names = list(letters.lower())
    dots = dict(zip("xy", picture.dpi or (), strict=False))
    sizes = [getattr(picture.scale, name) or (INCH / dots[name] if name in dots else None) for name in names]
    axes = [
        {"name": name} | ({"unit": "second" if name == "t" else "micrometer"} if size else {})
        for name, size in zip(names, sizes, strict=True)
    ]
    finest, halved = np.array([size or 1.0 for size in sizes]), np.isin(names, ["y", "x"])
    scales = ((finest * 2.0 ** (level * halved)).tolist() for level in range(len(shapes)))
    datasets = [{"coordinateTransformations": [{"type": "scale", "scale": scale}]} for scale in scales]
    return Layout(letters, shapes, 3, {"axes": axes, "datasets": datasets}, attributes)


def _ome_attributes(layout: Layout, multiscale: dict[str, Any]) -> dict[str, Any]:
    """The source's axes and scales. Versions before 0.4 had no scales, so they get those of the shapes."""
    axes = [
        ({"type": _AXIS_KINDS[letter]} if letter in _AXIS_KINDS else {}) | axis
        for letter, axis in zip(layout.letters, multiscale["axes"], strict=True)
    ]
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": dataset.get("coordinateTransformations")
            or [{"type": "scale", "scale": np.divide(layout.shapes[0], shape).tolist()}],
        }
        for level, (dataset, shape) in enumerate(zip(multiscale["datasets"], layout.shapes, strict=True))
    ]
    kept = {key: multiscale[key] for key in ("name", "coordinateTransformations") if key in multiscale}
    window = {"min": 0, "max": 255, "start": 0, "end": 255}
    version = {"version": _OME_VERSIONS[layout.zarr_format]}
    pyramid = kept | {"axes": axes, "datasets": datasets, "type": "nearest"}
    shown = {"omero": {"channels": [{"label": "mask", "color": "FFFFFF", "window": window, "active": True}]}}
    if layout.zarr_format == 2:
        return {"multiscales": [pyramid | version]} | shown
    return {"ome": version | {"multiscales": [pyramid]} | shown}


def create_array(
    path: Path,
    shape: tuple[int, ...],
    letters: str,
    dtype: type,
    zarr_format: Any = 3,
    side: int = _CHUNK,
    **options: Any,
) -> None:
    """An empty array. Bit shuffling lets a mask compress as if it had one bit per pixel."""
    chunks = tuple(
        min(side, blocks.SIDE, n) if letter in "YX" else 1 for letter, n in zip(letters, shape, strict=True)
    )
    if zarr_format == 2:
        options |= {
            "compressors": numcodecs.Blosc("lz4", 5, numcodecs.Blosc.BITSHUFFLE),
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
        }
    else:
        options |= {"compressors": BloscCodec(cname="lz4", shuffle="bitshuffle")}
    zarr.create_array(
        LocalStore(path),
        shape=shape,
        chunks=chunks,
        dtype=dtype,
        fill_value=0,
        zarr_format=zarr_format,
        **options,
    )


def open_array(path: Path) -> Any:
    return zarr.open_array(LocalStore(path), mode="r+")


def _nearest(places: np.ndarray, fine: int, coarse: int) -> np.ndarray:
    """The indices along an axis of length `fine` from which these `places` of length `coarse` are taken.

    Where the lengths differ by a whole factor, rounded up or down, the steps are even.
    """
    step = max(round(fine / coarse), 1)
    return np.minimum(
        places * step if abs(fine - step * coarse) < step else places * fine // coarse, fine - 1
    )


def _shrink(finer: Path, coarser: Path, region: Sequence[slice]) -> None:
    """Each pixel takes the nearest one of the finer level, so that the mask stays black and white."""
    source, target = open_array(finer), open_array(coarser)
    wanted = (np.arange(part.start, part.stop) for part in region)
    nearest = list(map(_nearest, wanted, source.shape, target.shape, strict=False))
    window = np.asarray(source[tuple(slice(int(at[0]), int(at[-1]) + 1) for at in nearest)])
    for axis, at in enumerate(nearest):
        window = window.take(at - at[0], axis) if len(at) > 1 else window
    target[tuple(region)] = window


@dataclass(frozen=True)
class Store:
    path: Path
    layout: Layout

    def _level(self, number: int) -> Path:
        return self.path / str(number) if self.layout.multiscale else self.path

    def create(self, record: str) -> None:
        layout, notes = self.layout, self.layout.attributes | {"firstspike": record}
        if layout.multiscale is None:
            create_array(
                self.path, layout.shapes[0], layout.letters, bool, layout.zarr_format, attributes=notes
            )
            return
        attributes = _ome_attributes(layout, layout.multiscale)
        zarr.create_group(
            LocalStore(self.path), zarr_format=layout.zarr_format, attributes=attributes | notes
        )
        names = [axis["name"] for axis in attributes.get("ome", attributes)["multiscales"][0]["axes"]]
        options: dict[str, Any] = {"dimension_names": names} if layout.zarr_format == 3 else {}
        for number, shape in enumerate(layout.shapes):
            create_array(self._level(number), shape, layout.letters, np.uint8, layout.zarr_format, **options)

    def put(self, index: Index, core: tiling.Region, mask: np.ndarray) -> None:
        """Write a block of a plane. The store has the order of axes that its source had."""
        letters = self.layout.letters
        places = dict(zip(plane_axes(letters) + "YXC", (*index, *core, 0), strict=True))
        mask = mask.T if letters.index("X") < letters.index("Y") else mask
        stored = mask * np.uint8(255) if self.layout.multiscale else mask
        open_array(self._level(0))[tuple(places[letter] for letter in letters)] = stored

    def shrinking(self) -> Iterator[Iterator[Callable[[], None]]]:
        """For each coarser level in turn, the calls that fill it."""
        steps = [min(_CHUNK, blocks.SIDE) if letter in "YX" else 1 for letter in self.layout.letters]
        for number, shape in enumerate(self.layout.shapes[1:], 1):
            parts = (
                [slice(start, min(start + step, length)) for start in range(0, length, step)]
                for length, step in zip(shape, steps, strict=True)
            )
            finer, coarser = self._level(number - 1), self._level(number)
            yield (partial(_shrink, finer, coarser, region) for region in product(*parts))
