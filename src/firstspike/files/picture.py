"""What every reader returns and every writer takes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, Protocol

import numpy as np

from firstspike.engine.blocks import Plane
from firstspike.errors import InputError
from firstspike.files import tags as tag_rules
from firstspike.limits import LONGEST_THIN_PLANE, MOST_BLOCKWISE_PIXELS, THIN_SIDE
from firstspike.pixels import frozen, to_grey
from firstspike.tiling import Region, moved

if TYPE_CHECKING:
    from firstspike.scans.layers import Layers

Index = tuple[int, ...]
Window = Callable[[Index, int | None, Region], np.ndarray]
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Scale:
    """What a microscope recorded: micrometres per pixel, and seconds per frame."""

    x: float | None = None
    y: float | None = None
    z: float | None = None
    t: float | None = None


@dataclass(frozen=True)
class _LazyPlane:
    """A plane that is decoded where it is sliced."""

    window: Window
    index: Index
    channel: int | None
    origin: tuple[int, int]

    def __getitem__(self, region: Region) -> np.ndarray:
        return self.window(self.index, self.channel, moved(region, self.origin))


def _in_grey(read: Callable[..., np.ndarray], *place: Any) -> np.ndarray:
    return to_grey(read(*place))


@dataclass(frozen=True)
class Picture:
    """A page, or a microscope's series of planes. Pixels are decoded when they are asked for.

    `read(index, channel)` gives an upright plane of shape (rows, columns), with NaN where it has no data.
    Channel None is the plane as it is shown, in which higher is brighter. For a colour picture that is
    RGB laid on white, of shape (rows, columns, 3).
    """

    shape: tuple[int, ...]  # the sizes of `axes`, then rows and columns
    read: Callable[[Index, int | None], np.ndarray]
    axes: str = ""  # a letter for each axis that counts planes, such as "TZ"; Z comes last
    channels: tuple[str, ...] = ()  # their names: none for a grey picture, and COLOURS for a colour one
    dpi: tuple[float, float] | None = None  # across, down
    scale: Scale = Scale()
    name: str = ""
    nameless_axes: bool = False  # the file does not say what its axes are, so any may hold channels
    remapped: bool = False  # its measured values differ from those shown, and channel 0 gives them
    window: Window | None = None  # reads a part of a plane, on any thread, where the format allows that
    offset: Scale = Scale()  # where the centre of its first pixel lies
    tags: tag_rules.Tags = field(default_factory=dict)  # for its mask to keep
    no_data: float | None = None  # the stored value that is read as NaN

    def __post_init__(self) -> None:
        thickness, length = sorted(self.shape[-2:])
        if thickness < THIN_SIDE and length > LONGEST_THIN_PLANE:
            raise InputError(
                f"it is {length:,} pixels long and only {thickness} thick. An image that is under "
                f"{THIN_SIDE} pixels thick may be {LONGEST_THIN_PLANE:,} long"
            )

    @property
    def colour(self) -> bool:
        return self.channels == COLOURS

    @property
    def intensity_channel(self) -> int | None:
        """The channel that gives the measured values of a grey picture."""
        return 0 if self.remapped else None

    def grey(self) -> Picture:
        """The same picture, with its colour reduced by Rec. 601 when it is read."""
        window = self.window and partial(_in_grey, self.window)
        return replace(self, read=partial(_in_grey, self.read), window=window)

    def upscaled(self, factor: int) -> Picture:
        """The description of a mask that covers this picture with `factor` times as many rows and columns."""
        x, y, *rest = astuple(self.scale)
        starts = (
            start if start is None or size is None else start - size * (1 - 1 / factor) / 2
            for start, size in ((self.offset.x, x), (self.offset.y, y))
        )
        return replace(
            self,
            shape=(*self.shape[:-2], self.shape[-2] * factor, self.shape[-1] * factor),
            dpi=self.dpi and (self.dpi[0] * factor, self.dpi[1] * factor),
            scale=Scale(x and x / factor, y and y / factor, *rest),
            offset=replace(self.offset, **dict(zip("xy", starts, strict=True))),
            tags=tag_rules.upscaled(self.tags, factor),
        )

    def plane(self, index: Index, channel: int | None, origin: tuple[int, int] = (0, 0)) -> Plane:
        """From `origin` on. It is decoded only where it is sliced, if it can be."""
        if self.window is None:
            return self.read(index, channel)[origin[0] :, origin[1] :]
        return _LazyPlane(self.window, index, channel, origin)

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
        if self.nameless_axes and wanted is not None and not self.channels:
            raise InputError("its axes have no names, so --channel cannot tell which one holds the channels")
        if not self.channels or (wanted is None and self.colour):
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
        hint = ". If they are slices or frames, save it with its axes named, such as ZYX"
        unnamed = wanted is None and len(self.channels) > len(COLOURS) and self.channels[0] == "channel 1"
        raise InputError(f"{problem}. Pick one with --channel: {listing}{hint * unnamed}")


Masked = tuple[Picture, Iterator[np.ndarray]]  # a picture and the masks of its planes, or their cleaned grey


class PdfPages(Protocol):
    """A PDF that is being written. Each plane is given once, in order, with its `pixels` as read."""

    def keep(self, picture: Picture, pixels: np.ndarray) -> None:
        """Leave a page as it was."""

    def put(self, picture: Picture, pixels: np.ndarray, result: Layers | np.ndarray, may_grow: bool) -> bool:
        """Show layers, a mask or a grey image in its place. False if it was kept, for being smaller."""

    def save(self, file: BinaryIO, record: str) -> None: ...


@dataclass(frozen=True)
class Layout:
    """How a mask is stored in Zarr."""

    letters: str  # one for each stored axis; C is a channel axis of length 1
    shapes: list[tuple[int, ...]]  # of the pyramid's levels
    zarr_format: Literal[2, 3]
    multiscale: dict[str, Any] | None = None  # the description of an OME-Zarr image
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Document:
    """An open file."""

    pictures: Iterator[Picture]
    count: int  # about how many pictures, for showing progress
    flavour: str = "plain"  # whose metadata its masks get: "plain", "imagej", "ome" or "pdf"
    parts: tuple[Path, ...] = ()  # all the files of a data set that has several, in order
    passed: dict[int, str] = field(default_factory=dict)  # PDF pages that are no plain scans, and why
    pdf: PdfPages | None = None  # a PDF is not written anew: its scans are replaced in a copy
    by_blocks: bool = False  # it may be larger than memory, so its masks are written block by block
    layout: Layout | None = None  # that of a Zarr store, for its mask to copy
    companion: Path | None = None  # the file that holds its OME description

    @property
    def dependencies(self) -> tuple[Path, ...]:
        """The files that a result depends on, besides the one that was opened."""
        return self.parts + ((self.companion,) if self.companion else ())


def check_size(shape: tuple[int, ...], most_pixels: int, what: str = "it") -> None:
    """Refuse from the header alone, before any memory is taken."""
    if math.prod(shape) > most_pixels:
        raise InputError(
            f"{what} has {' x '.join(map(str, shape))} pixels, and the limit is {most_pixels:,}. "
            f"Raise it with --max-pixels {math.prod(shape)}"
        )


def plane_axes(letters: str) -> str:
    """Those of a file's axes that count planes. Z comes last, so that a volume's planes follow each other."""
    return "".join(sorted((letter for letter in letters if letter not in "CYXS"), key="Z".__eq__))


def channel_names(labels: Sequence[object], count: int) -> tuple[str, ...]:
    """A name for each of several measured channels, where `labels` may be too few or empty."""
    padded = [*labels, *[""] * count][: count if count > 1 else 0]
    names = tuple(str(label or f"channel {number}") for number, label in enumerate(padded, 1))
    return tuple(map(str.title, names)) if names == COLOURS else names  # that spelling marks a colour picture


def one_channel(pixels: np.ndarray, channel: int | None) -> np.ndarray:
    """Of grey, or of pixels whose last axis is channels. None takes them all."""
    return frozen(pixels if pixels.ndim == 2 or channel is None else pixels[..., channel])


def windowed(shape: tuple[int, ...], window: Window, most_pixels: int) -> Picture:
    """A picture of any size. The limit holds only for a plane that is read whole."""
    if math.prod(shape) > MOST_BLOCKWISE_PIXELS:
        raise InputError(f"it has {math.prod(shape):,} pixels, and the limit is {MOST_BLOCKWISE_PIXELS:,}")

    def read(index: Index, channel: int | None) -> np.ndarray:
        check_size(shape[-2:], most_pixels)
        return window(index, channel, tuple(slice(0, length) for length in shape[-2:]))

    return Picture(shape, read, window=window)


def page(
    shape: tuple[int, int],
    decode: Callable[[], np.ndarray],
    colour: bool,
    orientation: object = 1,
    dpi: tuple[float, float] | None = None,
    name: str = "",
) -> Picture:
    """A page that `decode()` gives as grey or RGB, turned upright by its EXIF `orientation`."""
    swapped = orientation in (5, 6, 7, 8)
    if dpi is not None and not all(math.isfinite(dots) and dots > 0 for dots in dpi):
        dpi = None

    decode_once = cache(decode)  # channels are asked for one after the other

    def read(_: Index, channel: int | None) -> np.ndarray:
        pixels = one_channel(decode() if channel is None else decode_once(), channel)
        if colour and channel is None and pixels.ndim == 2:  # Pillow calls 16-bit grey with alpha RGBA
            pixels = np.dstack([pixels] * 3)
        pixels = pixels.swapaxes(0, 1) if swapped else pixels
        down, across = -1 if orientation in (3, 4, 7, 8) else 1, -1 if orientation in (2, 3, 6, 7) else 1
        return frozen(pixels[::down, ::across])

    turn = -1 if swapped else 1
    return Picture(shape[::turn], read, "", COLOURS if colour else (), dpi and dpi[::turn], name=name)  # type: ignore[arg-type]
