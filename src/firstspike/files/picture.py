"""What every reader returns and every writer takes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from firstspike.errors import InputError
from firstspike.pixels import frozen, to_grey

Index = tuple[int, ...]
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Scale:
    """What a microscope recorded: micrometres per pixel, and seconds per frame."""

    x: float | None = None
    y: float | None = None
    z: float | None = None
    t: float | None = None


@dataclass(frozen=True)
class Picture:
    """A page, or a microscope's series of planes. Pixels are decoded when they are asked for.

    `read(index, channel)` gives an upright plane in which higher is brighter. Channel None is the grey
    of a colour page.
    """

    shape: tuple[int, ...]  # the sizes of `axes`, then rows and columns
    read: Callable[[Index, int | None], np.ndarray]
    axes: str = ""  # Z comes last
    channels: tuple[str, ...] = ()  # empty for a single grey one
    dpi: tuple[float, float] | None = None  # across, down
    scale: Scale = Scale()
    name: str = ""
    inverted: bool = False  # shown as a negative; channel 0 then gives the values as measured

    def volumes(self) -> Iterator[list[Index]]:
        """The planes in groups that share a calibration: all Z slices together, and all else alone."""
        if self.axes.endswith("Z"):
            return ([(*rest, z) for z in range(self.shape[-3])] for rest in np.ndindex(self.shape[:-3]))
        return ([index] for index in np.ndindex(self.shape[:-2]))

    def plane_name(self, index: Index) -> str:
        """Such as "series 2 T3 Z10", counted from 1 as viewers do."""
        places = (f"{axis}{place + 1}" for axis, place in zip(self.axes, index, strict=False))
        return " ".join([self.name, *places]).strip()

    def pick(self, wanted: str | None) -> int | None:
        """The channel that a user named, or numbered from 1."""
        if not self.channels or (wanted is None and self.channels == COLOURS):
            return None
        for same in (str.__eq__, lambda a, b: a.casefold() == b.casefold()):
            named = [
                index for index, name in enumerate(self.channels) if wanted and same(name, wanted.strip())
            ]
            if len(named) == 1:
                return named[0]
        if wanted is not None and wanted.strip().isdecimal() and 1 <= int(wanted) <= len(self.channels):
            return int(wanted) - 1
        listing = ", ".join(f"{number} ({name})" for number, name in enumerate(self.channels, 1))
        problem = "it has several channels" if wanted is None else f"it has no single channel {wanted!r}"
        raise InputError(f"{problem}. Pick one with --channel: {listing}")


Masked = tuple[Picture, Iterator[np.ndarray]]  # a picture and the masks of its planes, True for white


@dataclass(frozen=True)
class Document:
    """An open file."""

    pictures: Iterator[Picture]
    count: int  # about how many, for showing progress
    flavour: str = "plain"  # or "imagej", "ome", "pdf"
    parts: tuple[Path, ...] = ()  # all the files of a data set that has several, in order
    passed: dict[int, str] = field(default_factory=dict)  # PDF pages that are no plain scans, and why
    # A PDF is not written anew: its scans are replaced in a copy.
    save_with: Callable[[BinaryIO, Iterator[Masked], str], None] | None = None


def check_size(shape: tuple[int, ...], most_pixels: int) -> None:
    """Refuse from the header alone, before any memory is taken."""
    if math.prod(shape) > most_pixels:
        raise InputError(
            f"it has {' x '.join(map(str, shape))} pixels, and the limit is {most_pixels:,}. "
            f"Raise it with --max-pixels {math.prod(shape)}"
        )


def page(
    shape: tuple[int, int],
    decode: Callable[[bool], np.ndarray],
    colour: bool,
    orientation: object = 1,
    dpi: tuple[float, float] | None = None,
    name: str = "",
) -> Picture:
    """A page that `decode(in_colour)` gives as grey or RGB, turned upright by its EXIF `orientation`."""
    swapped = orientation in (5, 6, 7, 8)
    if dpi is not None and not all(math.isfinite(dots) and dots > 0 for dots in dpi):
        dpi = None

    in_colour = cache(partial(decode, True))  # each channel is asked for in turn

    def read(_: Index, channel: int | None) -> np.ndarray:
        pixels = decode(False) if channel is None else in_colour()
        if pixels.ndim == 3:
            pixels = to_grey(pixels) if channel is None else pixels[..., channel]
        pixels = pixels.T if swapped else pixels
        down, across = -1 if orientation in (3, 4, 7, 8) else 1, -1 if orientation in (2, 3, 6, 7) else 1
        return frozen(pixels[::down, ::across])

    turn = -1 if swapped else 1
    return Picture(shape[::turn], read, "", COLOURS if colour else (), dpi and dpi[::turn], name=name)  # type: ignore[arg-type]
