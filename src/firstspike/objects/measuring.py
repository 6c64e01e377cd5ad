"""The public functions that turn an analysis into labels and into a table."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from firstspike.api import Analysis
from firstspike.errors import InputError
from firstspike.models.settings import number
from firstspike.objects.properties import Table, properties
from firstspike.objects.splitting import label_objects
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


def label(
    result: Analysis | ArrayLike,
    *,
    pixel_size: PixelSize = None,
    split: bool = True,
    min_area: int | None = None,
) -> np.ndarray:
    """Number the objects from 1 in each plane or volume, as int32. The arguments are those of `measure`."""
    objects = result.objects if isinstance(result, Analysis) else as_array(result)
    if objects.dtype != bool:
        raise InputError(
            f"expected an Analysis, or a bool array in which True is an object, not {objects.dtype}"
        )
    spacing = spacing_of(pixel_size)
    sure = result._sure if isinstance(result, Analysis) and result._sure is not None else objects
    labels = np.empty(objects.shape, np.int32)
    for index in np.ndindex(objects.shape[: -_axes(objects, spacing)]):
        depth = result.depth[index] if isinstance(result, Analysis) and result.depth is not None else None
        labels[index] = label_objects(objects[index], sure[index], spacing or (1, 1), split, min_area, depth)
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


def _table(labels: np.ndarray, channels: dict[str, np.ndarray], spacing: Sequence[float] | None) -> Table:
    if labels.min() >= 0 and labels.max() <= labels.size // _SPARSE:
        table = properties(labels, channels, spacing)
        return table | {"label": table["label"].astype(labels.dtype)}
    numbers = np.unique(labels)  # such as the 64-bit identifiers of another program
    table = properties((np.searchsorted(numbers, labels) + 1) * (labels != 0), channels, spacing)
    return table | {"label": numbers[table["label"] - 1]}


def measure(
    result: Analysis | ArrayLike,
    image: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    pixel_size: PixelSize = None,
    split: bool = True,
    min_area: int | None = None,
) -> Table:
    """Measure each object.

    Args:
        result: An `Analysis`, a bool array in which True is an object, or integer labels, which are kept.
        image: Where intensities are read: an array like the mask, one with a further last axis of
            channels, or a dict of named channels.
        pixel_size: Micrometres per pixel: one number, (y, x), or (z, y, x), which makes a stack one volume.
        split: Part objects that touch at a neck.
        min_area: The fewest pixels that an object has. By default only specks are left out: those under
            3 pixels, and those under a quarter of the usual area that the network is unsure of.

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
        labels = label(result, pixel_size=pixel_size, split=split, min_area=min_area)
    spacing, channels = spacing_of(pixel_size), _channels(image, labels.shape)
    leading, tables = labels.shape[: -_axes(labels, spacing)], []
    for plane, index in enumerate(np.ndindex(leading)):
        table = _table(labels[index], {name: channel[index] for name, channel in channels.items()}, spacing)
        tables.append({"plane": np.full(table["label"].size, plane)} | table if leading else table)
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
