"""What a table of objects comes to: size distribution, density, and the totals of each region."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from firstspike.objects.properties import Table

_PERCENTS = (10, 50, 90)
_UM_PER_MM = 1000


def _physical_area(spacing: Sequence[float]) -> str:
    return "area_um2" if len(spacing) == 2 else "volume_um3"


def size_distribution(table: Table) -> dict[str, float | None]:
    """D10, D50 and D90 of the diameters. By volume, each object weighs as the ball of its diameter."""
    found: dict[str, float | None] = {}
    for unit in ("", "_um") if "diameter_um" in table else ("",):
        diameters = table[f"diameter{unit}"]
        by_volume: dict[str, Any] = {"weights": diameters**3, "method": "inverted_cdf"}
        for name, options in ("", {}), ("_by_volume", by_volume):
            values = np.percentile(diameters, _PERCENTS, **options).tolist() if diameters.size else [None] * 3
            found |= {f"d{at}{name}{unit}": value for at, value in zip(_PERCENTS, values, strict=True)}
    return found


def density(count: int, field_area: int, spacing: Sequence[float] | None) -> dict[str, float | None]:
    """The size of the field, and the objects per unit of it."""
    per_pixel = count / field_area if field_area else None
    found = {"field_area": field_area, "count_per_megapixel": per_pixel and per_pixel * 1e6}
    if spacing is not None:
        pixel = math.prod(spacing)
        found[f"field_{_physical_area(spacing)}"] = field_area * pixel
        found[f"count_per_mm{len(spacing)}"] = per_pixel and per_pixel / pixel * _UM_PER_MM ** len(spacing)
    return found


def per_parent(
    parents: np.ndarray, labels: np.ndarray, coverage: np.ndarray, spacing: Sequence[float] | None
) -> Table:
    """A row for each of the regions' `labels`, from each object's parent and each region's `coverage`."""
    (areas, foreground), counts = (
        coverage,
        np.bincount(np.searchsorted(labels, parents), minlength=labels.size),
    )
    table = {"parent": labels, "count": counts, "area_fraction": foreground / areas.clip(1), "area": areas}
    if spacing is not None:
        table[_physical_area(spacing)] = areas * float(math.prod(spacing))
    return {name: column[areas > 0] for name, column in table.items()}  # a crop may cut a region off
