"""TIFF pages: scans and photographs, one picture per directory."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from firstspike.errors import InputError
from firstspike.files import tags
from firstspike.files.picture import COLOURS, Index, Picture, Scale, check_size, one_channel, page, windowed
from firstspike.files.tiled import CUT_SHORT, has_windows, read_whole, read_window
from firstspike.files.units import INCH, dots_per_inch, micrometres
from firstspike.pixels import frozen, full_scale, on_white
from firstspike.tiling import Region

_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ZEISS_WIDTH = 1024  # the image width for which older Zeiss software states its pixel size
_MOST_DPI = 5e7  # a PNG can hold no more
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)


def resolution(directory: tifffile.TiffPage) -> tuple[float, float] | None:
    """Pixels per unit, across and down."""
    across, down = (directory.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    return (across[0] / across[1], down[0] / down[1]) if all(across) and all(down) else None


def dpi_of(directory: tifffile.TiffPage) -> tuple[float, float] | None:
    return dots_per_inch(resolution(directory), directory.resolutionunit)


def _instrument_scale(directory: tifffile.TiffPage) -> Scale:
    """The pixel size that an Aperio slide scanner, or a Zeiss or FEI electron microscope, recorded."""
    file, x, y = directory.parent, None, None
    if directory.is_svs and (found := re.search(r"\|MPP *= *(\d*[.,]?\d+)", directory.description)):
        x = micrometres(found[1].replace(",", "."), "um")
    elif scan := (file.fei_metadata or {}).get("Scan"):
        x, y = (micrometres(scan.get(key), "m") for key in ("PixelWidth", "PixelHeight"))
    elif zeiss := file.sem_metadata:
        if len(stated := zeiss.get("ap_image_pixel_size", ())) == 3:  # name, value and unit
            x = micrometres(*stated[1:])
        elif len(zeiss[""]) > 3 and isinstance(zeiss[""][3], float):
            x = micrometres(zeiss[""][3] * _ZEISS_WIDTH / directory.imagewidth, "m")
    return Scale(x, y or x)


def no_data_value(directory: tifffile.TiffPage) -> float | None:
    """GDAL's mark for a pixel that was not measured. A 1-bit image has no value to spare for that."""
    text = directory.tags.valueof("GDAL_NODATA")
    try:
        return None if directory.bitspersample == 1 else float(str(text).replace(",", "."))
    except ValueError:
        return None


def with_nan(pixels: np.ndarray, stored: np.ndarray, directory: tifffile.TiffPage) -> np.ndarray:
    """`pixels` with NaN where they have no data. `stored` has their shape, or a last axis of samples."""
    if (mark := no_data_value(directory)) is None:
        return pixels
    with np.errstate(over="ignore"):
        missing = stored == mark
    marked = pixels.astype(np.result_type(pixels, np.float32))  # in every window, so that all agree in dtype
    marked[missing.all(2) if stored.ndim == 3 else missing] = np.nan
    # Black and white rasters often declare their background as no data. Without it they would be blank.
    whole = pixels.shape[:2] == (directory.imagelength, directory.imagewidth)
    two_levels = (
        whole and stored.dtype == np.uint8 and np.fmin.reduce(marked, None) == np.fmax.reduce(marked, None)
    )
    return pixels.astype(marked.dtype) if two_levels else marked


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
    stored = read_window(directory, region) if region else read_whole(directory)
    return stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)


def _from_lab(samples: np.ndarray, white: float) -> np.ndarray:
    """RGB of the same depth. TIFF stores a and b as signed numbers."""
    signed = samples[..., 1:3].astype(f"i{samples.itemsize}")
    lab = np.dstack([samples[..., 0] * np.float32(100 / white), signed * np.float32(256 / (white + 1))])
    return np.asarray(np.rint(cv2.cvtColor(lab.astype(np.float32), cv2.COLOR_Lab2RGB) * white), samples.dtype)


def shown(samples: np.ndarray, directory: tifffile.TiffPage) -> np.ndarray:
    """Grey or RGB, laid on white."""
    kind, bits = directory.photometric, int(np.max(directory.bitspersample))
    if (palette := palette_of(directory)) is not None:
        return np.asarray(palette[samples[..., 0].astype(np.uint16)])
    if bits < 8:
        samples, bits = samples.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    white, colours = _white(samples, bits), samples.shape[2] - len(directory.extrasamples)
    if not _is_colour(directory):
        pixels = brightness(samples[..., 0], directory)
    elif kind == PHOTOMETRIC.RGB or (kind == PHOTOMETRIC.YCBCR and directory.compression in _JPEGS):
        pixels = samples[..., :3]
    elif kind == PHOTOMETRIC.YCBCR:
        pixels = cv2.cvtColor(np.ascontiguousarray(samples[..., [0, 2, 1]]), cv2.COLOR_YCrCb2RGB)
    elif kind == PHOTOMETRIC.CIELAB:
        pixels = _from_lab(samples, white)
    elif kind == PHOTOMETRIC.SEPARATED and colours == 4:
        light = samples.dtype.type(white) - samples[..., :4]
        pixels = (light[..., :3] * (light[..., 3:] / np.float32(white))).astype(samples.dtype)
    else:
        raise InputError(f"its colour space, {getattr(kind, 'name', kind)}, is not one that can be read")
    for place, extra in enumerate(directory.extrasamples, colours):
        if extra != EXTRASAMPLE.UNSPECIFIED:
            return on_white(pixels, samples[..., place], white, white, extra == EXTRASAMPLE.ASSOCALPHA)
    return pixels


def _is_colour(directory: tifffile.TiffPage) -> bool:
    if directory.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.YCBCR):  # either may hold lightness alone
        return directory.samplesperpixel >= 3
    return directory.photometric not in _GREYS


def _decode(directory: tifffile.TiffPage, region: Region | None = None) -> np.ndarray:
    samples = _samples(directory, region)
    colours = samples[..., : samples.shape[2] - len(directory.extrasamples)]
    return with_nan(shown(samples, directory), colours, directory)


def _check_whole(directory: tifffile.TiffPage) -> None:
    """Some decoders would fill in what a file that was cut short lacks."""
    ends = np.add(directory.dataoffsets, directory.databytecounts)
    if not ends.size or ends.max() > directory.parent.filehandle.size:
        raise InputError(CUT_SHORT)


def holds_channels(directory: tifffile.TiffPage) -> bool:
    """Whether its samples are measurements. Unless told not to, tifffile calls any four planes RGBA."""
    if directory.photometric in _GREYS:
        return directory.samplesperpixel > 1 and not any(directory.extrasamples)
    four_planes = directory.shaped[0] == 4 and directory.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
    return four_planes and (directory.is_shaped or directory.software == "tifffile.py")


def _picture(directory: tifffile.TiffPage, name: str, most_pixels: int) -> Picture:
    shape, kept = (directory.imagelength, directory.imagewidth), tags.of_tiff(directory)
    scale, dpi = _instrument_scale(directory), dpi_of(directory)
    if dpi is None and scale.x and scale.y and INCH / min(scale.x, scale.y) < _MOST_DPI:
        dpi = INCH / scale.x, INCH / scale.y
    # Map coordinates refer to the pixels as they are stored.
    orientation = 1 if tags.is_georeferenced(kept) else directory.tags.valueof("Orientation")
    measured, colour = holds_channels(directory), _is_colour(directory)
    no_data = no_data_value(directory)
    numbered = tuple(f"channel {number + 1}" for number in range(directory.samplesperpixel))
    all_samples = cache(partial(_samples, directory))  # each channel is asked for in turn

    def read(_: Index, channel: int | None, region: Region | None = None) -> np.ndarray:
        if not measured:
            return one_channel(_decode(directory, region), channel)
        stored = (_samples(directory, region) if region else all_samples())[..., channel or 0]
        return frozen(with_nan(stored, stored, directory))

    if has_windows(directory) and orientation not in range(2, 9):
        picture = replace(windowed(shape, read, most_pixels), channels=COLOURS if colour else (), dpi=dpi)
    else:
        check_size(shape, most_pixels)
        decode = partial(_decode, directory)
        picture = Picture(shape, read, dpi=dpi) if measured else page(shape, decode, colour, orientation, dpi)
    channels = numbered if measured else picture.channels
    return replace(picture, channels=channels, name=name, scale=scale, tags=kept, no_data=no_data)


def pages(file: tifffile.TiffFile, most_pixels: int) -> Iterator[Picture]:
    """Every page. Thumbnails, pyramid levels and transparency masks are none."""
    file.pages.cache = False
    # A slide scanner's further directories are its label and the levels of its pyramid.
    count = 1 if file.pages.first.is_svs or file.is_ndpi else len(file.pages)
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
