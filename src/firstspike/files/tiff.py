"""TIFF pages: scans and photographs, one picture per directory."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from firstspike.errors import InputError
from firstspike.files.picture import COLOURS, Index, Picture, check_size, one_channel, page, windowed
from firstspike.files.tiled import has_windows, read_window
from firstspike.pixels import full_scale, on_white
from firstspike.tiling import Region

_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_DOTS_PER_UNIT = {2: 1.0, 3: 2.54}  # inch, centimetre
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)


def resolution(directory: tifffile.TiffPage) -> tuple[float, float] | None:
    """Pixels per unit, across and down."""
    across, down = (directory.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    return (across[0] / across[1], down[0] / down[1]) if all(across) and all(down) else None


def dpi_of(directory: tifffile.TiffPage) -> tuple[float, float] | None:
    dots, unit = resolution(directory), _DOTS_PER_UNIT.get(directory.resolutionunit)
    return (dots[0] * unit, dots[1] * unit) if dots and unit else None


def _white(samples: np.ndarray, bits: int) -> float:
    return (
        full_scale(samples)[1] if samples.dtype.kind == "f" else 2 ** (bits - (samples.dtype.kind == "i")) - 1
    )


def brightness(samples: np.ndarray, directory: tifffile.TiffPage) -> np.ndarray:
    """Grey samples so that higher is brighter."""
    if directory.photometric != PHOTOMETRIC.MINISWHITE or "PhotometricInterpretation" not in directory.tags:
        return samples
    if samples.dtype.kind == "i":
        return ~samples
    return (
        samples.dtype.type(_white(samples, 8 if directory.bitspersample < 8 else directory.bitspersample))
        - samples
    )


def palette_of(directory: tifffile.TiffPage) -> np.ndarray | None:
    """8-bit RGB per index. Some writers store 8 bits where 16 belong."""
    if directory.photometric != PHOTOMETRIC.PALETTE or directory.colormap is None:
        return None
    palette = directory.colormap.T
    return np.asarray(palette >> 8 if palette.max() > 255 else palette, np.uint8)


def check_flat(directory: tifffile.TiffPage) -> None:
    if directory.imagedepth > 1:
        raise InputError("it is a volumetric TIFF. Save it as an ImageJ or OME stack")


def _samples(directory: tifffile.TiffPage, region: Region | None = None) -> np.ndarray:
    """(rows, columns, samples), as stored."""
    check_flat(directory)
    stored = (
        read_window(directory, region) if region else directory.asarray(squeeze=False, maxworkers=1)[:, 0]
    )
    return stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)


def _decode(directory: tifffile.TiffPage, region: Region | None = None) -> np.ndarray:
    samples, kind = _samples(directory, region), directory.photometric
    bits = int(np.max(directory.bitspersample))
    if (palette := palette_of(directory)) is not None:
        return np.asarray(palette[samples[..., 0].astype(np.uint16)])
    if bits < 8:
        samples, bits = samples.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    white, colours = _white(samples, bits), samples.shape[2] - len(directory.extrasamples)
    if kind in _GREYS or kind == PHOTOMETRIC.CIELAB:  # its first sample is lightness
        pixels = brightness(samples[..., 0], directory)
    elif kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and directory.compression in _JPEGS):
        pixels = samples[..., :3]
    elif kind == PHOTOMETRIC.YCBCR:
        pixels = samples[..., 0]
    elif kind == PHOTOMETRIC.SEPARATED and colours == 4:
        light = samples.dtype.type(white) - samples[..., :4]
        pixels = (light[..., :3] * (light[..., 3:] / np.float32(white))).astype(samples.dtype)
    else:
        raise InputError(f"its colour space, {getattr(kind, 'name', kind)}, is not one that can be read")
    for place, extra in enumerate(directory.extrasamples, colours):
        if extra != EXTRASAMPLE.UNSPECIFIED:
            return on_white(pixels, samples[..., place], white, white, extra == EXTRASAMPLE.ASSOCALPHA)
    return pixels


def _check_whole(directory: tifffile.TiffPage) -> None:
    """Some decoders would fill in what a file that was cut short lacks."""
    ends = np.add(directory.dataoffsets, directory.databytecounts)
    if not ends.size or ends.max() > directory.parent.filehandle.size:
        raise InputError("it is cut short: some of its pixels are missing")


def _holds_channels(directory: tifffile.TiffPage) -> bool:
    """Whether its samples are measurements. Unless told not to, tifffile calls any four planes RGBA."""
    if directory.photometric in _GREYS:
        return directory.samplesperpixel > 1 and not any(directory.extrasamples)
    four_planes = directory.shaped[0] == 4 and directory.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
    return directory.is_shaped and four_planes


def _picture(directory: tifffile.TiffPage, name: str, most_pixels: int) -> Picture:
    shape, dpi = (directory.imagelength, directory.imagewidth), dpi_of(directory)
    orientation = directory.tags.valueof("Orientation")
    measured = _holds_channels(directory)
    colour = directory.photometric not in (*_GREYS, PHOTOMETRIC.CIELAB)
    numbered = tuple(f"channel {number + 1}" for number in range(directory.samplesperpixel))

    def window(_: Index, channel: int | None, region: Region) -> np.ndarray:
        return one_channel((_samples if measured else _decode)(directory, region), channel)

    if has_windows(directory) and orientation not in range(2, 9):
        channels = numbered if measured else COLOURS if colour else ()
        return replace(windowed(shape, window, most_pixels), channels=channels, dpi=dpi, name=name)
    check_size(shape, most_pixels)
    if measured:
        samples = cache(partial(_samples, directory))
        return Picture(
            shape, lambda _, channel: one_channel(samples(), channel), "", numbered, dpi, name=name
        )
    return page(shape, lambda _: _decode(directory), colour, orientation, dpi, name)


def pages(file: tifffile.TiffFile, most_pixels: int) -> Iterator[Picture]:
    """Every page. Thumbnails, pyramid levels and transparency masks are none."""
    file.pages.cache = False
    count = (
        1 if file.flags & {"svs", "ndpi"} else len(file.pages)
    )  # a slide scanner's others are labels and levels
    real = [index for index in range(count) if not (file.pages[index].aspage().subfiletype & 0b101)]
    for number, index in enumerate(real or [0], 1):
        directory = file.pages[index].aspage()
        _check_whole(directory)
        if file.is_shaped and len(real) > 1 and directory.imagewidth == 2:
            raise InputError(
                "its pages are 2 pixels wide. If those are channels, save it with axes YXC or CYX"
            )
        yield _picture(directory, f"page {number}" if len(real) > 1 else "", most_pixels)


def check_directories(file: tifffile.TiffFile) -> None:
    """A chain of directories that breaks off would otherwise pass for a file with fewer pages."""
    if not len(file.pages) or file.pages.next_page_offset is None:
        raise InputError("it is cut short or damaged: its list of pages breaks off")
    file.filehandle.seek(file.pages.next_page_offset)
    if any(file.filehandle.read(file.tiff.offsetsize)) and not file.is_ndpi:
        raise InputError(
            f"it is cut short or damaged: its list of pages breaks off after page {len(file.pages)}"
        )
