"""Lengths and times in the units that microscopes record."""

import math

# Inches are left out: ImageJ turns a scanner's default dpi into a scale in inches.
_MICROMETRES = {"å": 1e-4, "nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_MICROMETRES |= dict.fromkeys(("micron", "microns", "micrometer", "micrometre"), 1.0)
_MICROMETRES |= {"angstrom": 1e-4, "nanometer": 1e-3, "millimeter": 1e3, "centimeter": 1e4, "meter": 1e6}
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0, "hour": 3600.0}
_SECONDS |= {"millisecond": 1e-3, "second": 1.0, "minute": 60.0}


def _converted(value: object, unit: object, known: dict[str, float]) -> float | None:
    factor = known.get(str(unit).lower())
    size = None if value is None or factor is None else abs(float(str(value))) * factor
    return size if size and math.isfinite(size) else None


def micrometres(value: object, unit: object) -> float | None:
    return _converted(value, unit, _MICROMETRES)


def seconds(value: object, unit: object) -> float | None:
    return _converted(value, unit, _SECONDS)
