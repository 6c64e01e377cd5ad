"""Lengths and times in the units of OME-XML, OME-Zarr and ImageJ."""

import math

_PREFIXES = {
    ("y", "yocto"): -24,
    ("z", "zepto"): -21,
    ("a", "atto"): -18,
    ("f", "femto"): -15,
    ("p", "pico"): -12,
    ("n", "nano"): -9,
    ("\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}", "u", "micro"): -6,
    ("m", "milli"): -3,
    ("c", "centi"): -2,
    ("d", "deci"): -1,
    ("",): 0,
    ("da", "deca"): 1,
    ("h", "hecto"): 2,
    ("k", "kilo"): 3,
    ("M", "mega"): 6,
    ("G", "giga"): 9,
    ("T", "tera"): 12,
    ("P", "peta"): 15,
    ("E", "exa"): 18,
    ("Z", "zetta"): 21,
    ("Y", "yotta"): 24,
}
INCH = 25_400.0  # micrometres


def _units(stems: str, exponent: int, others: dict[str, float]) -> dict[str, float]:
    """Each stem, which is worth 10**exponent, with each SI prefix. `others` has its spellings as keys."""
    prefixed = {
        prefix + stem: 10.0 ** (power + exponent)
        for prefixes, power in _PREFIXES.items()
        for prefix in prefixes
        for stem in stems.split()
    }
    return prefixed | {name: factor for names, factor in others.items() for name in names.split()}


_MICROMETRES = _units(
    "m meter metre meters metres",
    6,
    {
        "å angstrom angstroms": 1e-4,
        "micron microns": 1.0,
        "thou": INCH / 1000,
        "pt": INCH / 72,
        "li": INCH / 12,
        "in inch inches": INCH,
        "ft foot feet": INCH * 12,
        "yd yard": INCH * 36,
        "mi mile": INCH * 63_360,
        "ua": 1.495978707e17,
        "ly": 9.4607304725808e21,
        "pc parsec": 3.085677581491367e22,
    },
)
_SECONDS = _units(
    "s sec second seconds",
    0,
    {"min minute minutes": 60.0, "h hr hour hours": 3600.0, "d day days": 86_400.0},
)


def _converted(value: object, unit: object, known: dict[str, float]) -> float | None:
    factor = known.get(str(unit)) or known.get(str(unit).lower())  # Mm is not mm, but Micron is micron
    amount = None if value is None or factor is None else abs(float(str(value))) * factor
    return amount if amount and math.isfinite(amount) else None


def micrometres(value: object, unit: object) -> float | None:
    """The size of a length, or None if it is zero or its unit is unknown."""
    return _converted(value, unit, _MICROMETRES)


def seconds(value: object, unit: object) -> float | None:
    """The size of an interval, or None if it is zero or its unit is unknown."""
    return _converted(value, unit, _SECONDS)


def dots_per_inch(dots: tuple[float, float] | None, unit: object) -> tuple[float, float] | None:
    """From a resolution and its ResolutionUnit in TIFF or EXIF, where 2 is the inch and 3 the centimetre."""
    factor = 1.0 if unit == 2 else 2.54 if unit == 3 else None
    return (dots[0] * factor, dots[1] * factor) if dots and factor else None
