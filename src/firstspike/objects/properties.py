"""Position, size, shape and intensity of all labelled objects at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from firstspike.neurons.jit import kernel
from firstspike.objects.hulls import hulls
from firstspike.pixels import frozen

Table = dict[str, np.ndarray]

# What is summed for each label. Places count from its first pixel, so the sums are exact wherever it lies.
_AREA, _FIRST, _OFFSETS, _PRODUCTS, _EXITS, _LEAST, _MOST, _SUMS = 0, 1, 4, 7, 16, 20, 23, 26
_LOOKS = (0, 1), (1, 0), (1, 1), (1, -1)  # the directions in which outlines are crossed


@kernel
def _sum_shapes(labels: np.ndarray, sums: np.ndarray) -> None:
    """One scan of a volume, run by run along its rows."""
    _, height, width = labels.shape
    for z, y in np.ndindex(labels.shape[:2]):
        row, below, stop = labels[z, y], labels[z, min(y + 1, height - 1)], 0
        while stop < width:
            start, label = stop, row[stop]
            while stop < width and row[stop] == label:
                stop += 1
            if label == 0:
                continue
            own, n, place = sums[label], stop - start, (z, y, start)
            for axis in range(3):
                if own[_AREA] == 0:
                    own[_FIRST + axis] = own[_LEAST + axis] = place[axis]
                own[_LEAST + axis] = min(own[_LEAST + axis], place[axis])
                own[_MOST + axis] = max(own[_MOST + axis], (z, y, stop - 1)[axis])
            middle = (
                float(z - own[_FIRST]),
                float(y - own[_FIRST + 1]),
                start - own[_FIRST + 2] + (n - 1) / 2,
            )
            own[_AREA] += n
            for axis in range(3):
                own[_OFFSETS + axis] += n * middle[axis]
                for other in range(3):
                    own[_PRODUCTS + 3 * axis + other] += n * middle[axis] * middle[other]
            own[_PRODUCTS + 8] += n * (n * n - 1.0) / 12
            own[_EXITS] += 1
            for look in range(1, 4):
                across = _LOOKS[look][1]
                inside = below[max(start + across, 0) : stop + across]
                own[_EXITS + look] += n - (y + 1 < height) * _count(inside, label)


@kernel
def _count(values: np.ndarray, wanted: int) -> int:
    found = 0
    for value in values:
        found += value == wanted
    return found


@kernel
def _sum_values(labels: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """The count, total, least and greatest of each label's values."""
    for place in range(labels.size):
        if labels[place]:
            own, value = sums[labels[place]], np.float64(values[place])
            own[2], own[3] = (min(own[2], value), max(own[3], value)) if own[0] else (value, value)
            own[0] += 1
            own[1] += value


class _Objects:
    def __init__(self, labels: np.ndarray, origin: Sequence[int]) -> None:
        self.labels, self.axes = frozen(labels.astype(np.int32, copy=False)), labels.ndim
        sums = np.zeros((labels.max() + 1, _SUMS))
        _sum_shapes(self.labels.reshape(-1, *labels.shape[-2:]), sums)
        self.numbers = np.flatnonzero(sums[:, _AREA]).astype(np.int32)
        self.sums, self.origin = sums[self.numbers], np.array(origin)
        self.areas = self.sums[:, _AREA].astype(np.int64)

    def _per_axis(self, start: int) -> np.ndarray:
        return self.sums[:, start + 3 - self.axes : start + 3]

    def centres(self) -> np.ndarray:
        area = self.areas[:, None]
        return np.asarray(((self._per_axis(_FIRST) + self.origin) * area + self._per_axis(_OFFSETS)) / area)

    def touch(self, frame: Sequence[int]) -> np.ndarray:
        least, most = self._per_axis(_LEAST) + self.origin, self._per_axis(_MOST) + self.origin
        return np.asarray(((least == 0) | (most + 1 == frame)).any(1))

    def spread(self, spacing: Sequence[float]) -> np.ndarray:
        """The axes of the ellipse, or ellipsoid, with the same second moments, longest last."""
        mean = self._per_axis(_OFFSETS) / self.areas[:, None]
        products = self.sums[:, _PRODUCTS:_EXITS].reshape(-1, 3, 3)[:, -self.axes :, -self.axes :]
        moments = products / self.areas[:, None, None] - mean[:, :, None] * mean[:, None, :]
        moments += np.eye(self.axes) / 12  # a pixel is a square and not a point
        return 2 * np.sqrt((self.axes + 2) * np.linalg.eigvalsh(moments * np.outer(spacing, spacing)))

    def perimeter(self, spacing: Sequence[float]) -> np.ndarray:
        """Crofton's formula: the outline's crossings with lines in four directions."""
        slant = np.arctan2(spacing[0], spacing[1])
        angles = np.array([slant, np.pi / 2 - slant, np.pi / 4, np.pi / 4])
        gaps = np.prod(spacing) / np.hypot(*(np.array(_LOOKS) * spacing).T)
        return np.asarray((self.sums[:, _EXITS:_LEAST] * angles * gaps).sum(1))

    def convex_measures(self, spacing: Sequence[float] | None) -> Table:
        tops, bottoms = (self._per_axis(end)[:, 0].astype(np.int64) for end in (_LEAST, _MOST))
        spacings = {"": (1, 1)} | ({"_um": spacing} if spacing else {})
        areas, ferets = hulls(self.labels, self.numbers, tops, bottoms, np.array([*spacings.values()], float))
        table = {"solidity": self.areas / areas}
        for unit, (largest, smallest) in zip(spacings, ferets, strict=True):
            table |= {f"feret_max{unit}": largest, f"feret_min{unit}": smallest}
        return table

    def intensities(self, image: np.ndarray) -> Table:
        labels = frozen(self.labels * np.isfinite(image)) if image.dtype.kind == "f" else self.labels
        sums = np.zeros((self.numbers.max(initial=0) + 1, 4))
        _sum_values(labels.ravel(), frozen(image).ravel(), sums)
        counts, totals, least, most = sums[self.numbers].T
        known = np.where(counts, 1, np.nan)
        return {"mean": totals / (counts * known), "min": least * known, "max": most * known, "total": totals}


def _sizes(objects: _Objects, spacing: Sequence[float], unit: str) -> Table:
    size, lengths = objects.areas * np.prod(spacing), objects.spread(spacing)
    flat = len(spacing) == 2
    names = {"": "area", "_um": "area_um2" if flat else "volume_um3"}
    table = {
        f"{axis}{unit}": places * step
        for axis, places, step in zip("zyx"[-len(spacing) :], objects.centres().T, spacing, strict=True)
    }
    table[names[unit]] = size if unit else objects.areas
    table[f"diameter{unit}"] = np.sqrt(4 * size / np.pi) if flat else np.cbrt(6 * size / np.pi)
    table |= {f"major_axis{unit}": lengths[:, -1], f"minor_axis{unit}": lengths[:, 0]}
    return table | ({f"perimeter{unit}": objects.perimeter(spacing)} if flat else {})


def properties(
    labels: np.ndarray,
    channels: Mapping[str, np.ndarray],
    spacing: Sequence[float] | None,
    window: Sequence[slice] = (),
    frame: Sequence[int] = (),
) -> Table:
    """One row per label. `channels` maps a suffix for the column names to an image.

    Labels are small and not negative. The arrays may be a `window` of an image whose shape is `frame`.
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
    table["touches_edge"] = objects.touch(frame or labels.shape)
    for suffix, image in channels.items():
        table |= {f"{name}_intensity{suffix}": column for name, column in objects.intensities(image).items()}
    return table | (objects.convex_measures(spacing) if labels.ndim == 2 else {})


def joined(tables: Sequence[Table], numbered: bool) -> Table:
    """The tables of a stack's planes as one. If `numbered`, a first column says which "plane" a row is of."""
    columns = {name: np.concatenate([one[name] for one in tables]) for name in (tables[0] if tables else ())}
    lengths = [len(next(iter(table.values()))) for table in tables]
    return {"plane": np.repeat(np.arange(len(tables)), lengths)} | columns if numbered and tables else columns
