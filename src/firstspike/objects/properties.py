"""Position, size, shape and intensity of all labelled objects at once."""

from collections.abc import Mapping, Sequence

import numpy as np

Table = dict[str, np.ndarray]


class _Objects:
    """The pixels of all objects, sorted by label, so that each object is one run."""

    def __init__(self, labels: np.ndarray, origin: Sequence[int]) -> None:
        places = np.flatnonzero(labels)
        owners = labels.ravel()[places]
        self.inner = np.unravel_index(places[np.argsort(owners, kind="stable")], labels.shape)
        self.coordinates = [at + start if start else at for at, start in zip(self.inner, origin, strict=True)]
        self.numbers, self.areas = np.unique(owners, return_counts=True)
        self.starts = np.cumsum(self.areas) - self.areas
        self.labels = labels

    def reduce(self, how: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.asarray(how.reduceat(values, self.starts))

    def mean(self, values: np.ndarray) -> np.ndarray:
        return self.reduce(np.add, values.astype(np.float64)) / self.areas

    def spread(self, spacing: Sequence[float]) -> np.ndarray:
        """The axes of the ellipse, or ellipsoid, with the same second moments, longest last."""
        offsets = [
            (c - np.repeat(self.mean(c), self.areas)) * size
            for c, size in zip(self.coordinates, spacing, strict=True)
        ]
        moments = np.stack([np.stack([self.mean(a * b) for b in offsets], -1) for a in offsets], -1)
        moments += np.diag(np.square(spacing)) / 12  # a pixel is a square and not a point
        return 2 * np.sqrt((len(spacing) + 2) * np.linalg.eigvalsh(moments))

    def perimeter(self, spacing: Sequence[float]) -> np.ndarray:
        """Crofton's formula: the outline's crossings with lines in four directions."""
        (rows, columns), padded, (height, width) = self.inner, np.pad(self.labels, 1), spacing
        own, slant = padded[rows + 1, columns + 1], np.arctan2(height, width)
        angles = {(0, 1): slant, (1, 0): np.pi / 2 - slant, (1, 1): np.pi / 4, (1, -1): np.pi / 4}
        total = np.zeros(self.areas.size)
        for (down, across), angle in angles.items():
            exits = self.reduce(
                np.add, (padded[rows + 1 + down, columns + 1 + across] != own).astype(np.int64)
            )
            total += exits * angle * height * width / np.hypot(down * height, across * width)
        return total


def _sizes(objects: _Objects, spacing: Sequence[float], unit: str) -> Table:
    size, lengths = objects.areas * np.prod(spacing), objects.spread(spacing)
    flat = len(spacing) == 2
    names = {"": "area", "_um": "area_um2" if flat else "volume_um3"}
    table = {
        f"{axis}{unit}": objects.mean(places) * step
        for axis, places, step in zip("zyx"[-len(spacing) :], objects.coordinates, spacing, strict=True)
    }
    table[names[unit]] = size if unit else objects.areas
    table[f"diameter{unit}"] = np.sqrt(4 * size / np.pi) if flat else np.cbrt(6 * size / np.pi)
    table |= {f"major_axis{unit}": lengths[:, -1], f"minor_axis{unit}": lengths[:, 0]}
    return table | ({f"perimeter{unit}": objects.perimeter(spacing)} if flat else {})


def _intensities(objects: _Objects, image: np.ndarray, suffix: str) -> Table:
    values = image[objects.inner].astype(np.float64)
    finite = np.isfinite(values)
    values[~finite] = np.nan
    total = objects.reduce(np.add, np.nan_to_num(values))
    with np.errstate(invalid="ignore"):
        mean = total / objects.reduce(np.add, finite.astype(np.int64))
    extremes = {"min": objects.reduce(np.fmin, values), "max": objects.reduce(np.fmax, values)}
    return {
        f"{name}_intensity{suffix}": column
        for name, column in {"mean": mean, **extremes, "total": total}.items()
    }


def properties(
    labels: np.ndarray,
    channels: Mapping[str, np.ndarray],
    spacing: Sequence[float] | None,
    window: Sequence[slice] = (),
    frame: Sequence[int] = (),
) -> Table:
    """One row per label. `channels` maps a suffix for the column names to an image.

    The arrays may be a `window` of a larger image, whose shape is `frame`.
    """
    objects = _Objects(labels, [part.start for part in window] or [0] * labels.ndim)
    table = {"label": objects.numbers} | _sizes(objects, (1.0,) * labels.ndim, "")
    if spacing is not None:
        table |= _sizes(objects, spacing, "_um")
    unit = "" if spacing is None else "_um"  # shape is true to the specimen where pixels are not square
    table["eccentricity"] = np.sqrt(1 - np.square(table[f"minor_axis{unit}"] / table[f"major_axis{unit}"]))
    if labels.ndim == 2:
        table["circularity"] = np.square(np.pi * table[f"diameter{unit}"] / table[f"perimeter{unit}"]).clip(
            max=1
        )
    edges = [
        (places == 0) | (places == size - 1)
        for places, size in zip(objects.coordinates, frame or labels.shape, strict=True)
    ]
    table["touches_edge"] = objects.reduce(np.logical_or, np.logical_or.reduce(edges))
    for suffix, image in channels.items():
        table |= _intensities(objects, image, suffix)
    return table
