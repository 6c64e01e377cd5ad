"""The public functions that turn an analysis into labels and into a table."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike

from firstspike.api import Analysis
from firstspike.errors import InputError
from firstspike.models.settings import number
from firstspike.objects.properties import Table, joined, properties
from firstspike.objects.regions import Regions, with_parents
from firstspike.objects.selection import SPECK_PIXELS, Limits, number_objects
from firstspike.objects.side_views import volume_depth
from firstspike.objects.splitting import raw_labels
from firstspike.pixels import as_array

PixelSize = float | Sequence[float] | None
_SPARSE = 32  # pixels per label number, below which a row for every number would outweigh the image


def spacing_of(pixel_size: PixelSize) -> tuple[float, ...] | None:
    if pixel_size is None:
        return None
    sizes = tuple(pixel_size) if isinstance(pixel_size, Iterable) else (pixel_size, pixel_size)
    if len(sizes) not in (2, 3) or isinstance(pixel_size, str):
        raise InputError(f"pixel_size must be one number, (y, x) or (z, y, x), not {pixel_size!r}")
    return tuple(number("pixel_size", size, positive=True) for size in sizes)


def _axes(found: np.ndarray, spacing: tuple[float, ...] | None) -> int:
    if spacing is not None and len(spacing) > found.ndim:
        raise InputError(f"three spacings mean a volume, and the mask has shape {found.shape}")
    return len(spacing) if spacing else 2


def _regions(within: ArrayLike | None, shape: tuple[int, ...], axes: int) -> Iterator[Regions | None]:
    """Those of each plane or volume of a mask of `shape`."""
    count = math.prod(shape[:-axes])
    if within is None:
        return repeat(None, count)
    regions = as_array(within)
    if regions.dtype.kind not in "biu":
        raise InputError(f"within must be a bool mask or integer labels, not {regions.dtype}")
    if regions.shape != shape[-regions.ndim :]:
        raise InputError(f"within has shape {regions.shape}, and the mask {shape}")
    if regions.ndim <= axes:
        return repeat(Regions.of(regions).over(shape[-axes:]), count)
    return (Regions.of(np.broadcast_to(regions, shape)[index]) for index in np.ndindex(shape[:-axes]))


def label(
    result: Analysis | ArrayLike,
    *,
    pixel_size: PixelSize = None,
    split: bool = True,
    min_area: int | None = None,
    max_area: int | None = None,
    exclude_edge: bool = False,
    within: ArrayLike | None = None,
) -> np.ndarray:
    """Number the objects from 1 in each plane or volume.

    Args:
        result: An `Analysis`, or a bool array in which True is an object.
        pixel_size, split, min_area, max_area, exclude_edge, within: As for `measure`.

    Returns:
        Int32 of the mask's shape, with 0 for the background and for what is not counted.

    Examples:
        >>> objects = np.zeros((20, 30), bool)
        >>> objects[0:6, 3:9] = objects[10:15, 20:25] = True
        >>> int(label(objects).max()), int(label(objects, exclude_edge=True).max())
        (2, 1)
    """
    if isinstance(result, Analysis):
        objects, sure, depth, size = result.objects, result._sure, result.depth, result.size
        tone = result._tone
    else:  # nothing in a user's own mask is debris
        objects, sure, depth, size, tone = as_array(result), None, None, None, None
        min_area = min(SPECK_PIXELS, max_area or SPECK_PIXELS) if min_area is None else min_area
    if objects.dtype != bool:
        raise InputError(
            f"expected an Analysis, or a bool array in which True is an object, not {objects.dtype}"
        )
    spacing, limits = spacing_of(pixel_size), Limits(min_area, max_area, exclude_edge)
    axes, steps, labels = _axes(objects, spacing), spacing or (1, 1), np.empty(objects.shape, np.int32)
    for index, regions in zip(
        np.ndindex(objects.shape[:-axes]), _regions(within, objects.shape, axes), strict=True
    ):
        places = regions.whole(objects.shape[-axes:]) if regions else None
        own = objects[index] if places is None else objects[index] & (places > 0)
        own_depth, own_tone = (None if plane is None else plane[index] for plane in (depth, tone))
        if split and isinstance(result, Analysis):
            own_depth = volume_depth(result, own, own_depth, own_tone)
        labels[index] = raw_labels(own, own_depth, steps, split)
        number_objects(labels[index], own if sure is None else sure[index], limits, size, steps, places)
    return labels


def _channels(
    image: ArrayLike | Mapping[str, ArrayLike] | None, shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    if image is None:
        return {}
    if isinstance(image, Mapping):
        channels = {f"_{name}": as_array(channel) for name, channel in image.items()}
    elif (array := as_array(image)).shape[:-1] == shape:
        channels = {f"_{index + 1}": array[..., index] for index in range(array.shape[-1])}
    else:
        channels = {"": array}
    for channel in channels.values():
        if channel.shape != shape:
            raise InputError(f"the image has shape {channel.shape}, and the mask {shape}")
    return channels


def _table(
    labels: np.ndarray,
    channels: dict[str, np.ndarray],
    spacing: Sequence[float] | None,
    regions: Regions | None,
) -> Table:
    places = regions.whole(labels.shape) if regions else None
    labels, numbers, dtype = labels if places is None else labels * (places > 0), None, labels.dtype
    if labels.min() < 0 or labels.max() > labels.size // _SPARSE:
        numbers = np.unique(labels)  # such as the 64-bit identifiers of another program
        labels = (np.searchsorted(numbers, labels) + 1) * (labels != 0)
    table = properties(labels, channels, spacing)
    if regions is not None and places is not None:
        table = with_parents(table, labels, places, regions.labels)
    return table | {"label": table["label"].astype(dtype) if numbers is None else numbers[table["label"] - 1]}


def measure(
    result: Analysis | ArrayLike,
    image: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    pixel_size: PixelSize = None,
    split: bool = True,
    min_area: int | None = None,
    max_area: int | None = None,
    exclude_edge: bool = False,
    within: ArrayLike | None = None,
) -> Table:
    """Measure each object.

    Args:
        result: An `Analysis`, a bool array in which True is an object, or integer labels, which are kept.
        image: Where intensities are read: an array like the mask, one with a further last axis of
            channels, or a dict of named channels.
        pixel_size: Micrometres per pixel: one number, (y, x), or (z, y, x), which makes a stack one volume.
        split: Part objects that touch.
        min_area: The fewest pixels that an object has. By default it is 3, and of an `Analysis`, debris is
            left out too: what is under a fiftieth of the usual area, or under a quarter and unsure.
        max_area: The most pixels that an object has.
        exclude_edge: Leave out the objects that the frame or the edge of a region cuts.
        within: Integer labels, or a bool mask whose connected pieces are numbered, of the mask's shape or
            its last axes. Only what lies inside is measured, and a "parent" column has the label that holds
            most of each object. To calibrate inside too, analyze ``np.where(within, image, np.nan)``.

    Returns:
        A dict of columns, one row per object, which ``pandas.DataFrame`` takes as it is. A stack has a
        "plane" column too, counted from 0 over its leading axes.

    Examples:
        >>> objects = np.zeros((20, 30), bool)
        >>> objects[2:6, 3:9] = objects[10:15, 20:25] = True
        >>> measure(objects)["area"].tolist()
        [24, 25]
    """
    if isinstance(result, Analysis) or (labels := as_array(result)).dtype.kind not in "iu":
        labels = label(
            result,
            pixel_size=pixel_size,
            split=split,
            min_area=min_area,
            max_area=max_area,
            exclude_edge=exclude_edge,
            within=within,
        )
    spacing, channels = spacing_of(pixel_size), _channels(image, labels.shape)
    axes, tables = _axes(labels, spacing), []
    for plane, regions in enumerate(_regions(within, labels.shape, axes)):
        index = np.unravel_index(plane, labels.shape[:-axes])
        table = _table(labels[index], {name: one[index] for name, one in channels.items()}, spacing, regions)
        if max_area is not None or exclude_edge:  # `label` has done this, but not for given labels
            kept = (table["area"] <= (max_area or np.inf)) & ~(table["touches_edge"] & exclude_edge)
            table = {name: column[kept] for name, column in table.items()}
        tables.append(table)
    return joined(tables, labels.ndim > axes)
