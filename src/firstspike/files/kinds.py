"""What kind of image a path is, by its name and by its first bytes."""

import mimetypes
import os
from pathlib import Path

UNREADABLE = (
    "it is damaged, or in a format that cannot be read. These can: "
    "PNG, TIFF, JPEG, JPEG 2000, WebP, BMP, GIF, PNM, PDF, Zarr, CZI, ND2 and LIF"
)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset("." + name for name in names.split())


TIFF_SUFFIXES = _suffixes("tif tiff btf tf2 tf8 lsm stk svs ndpi")
RASTER_SUFFIXES = _suffixes("png jpg jpeg jpe jfif jp2 j2c j2k jpf jpx webp bmp dib gif pbm pgm ppm pnm pfm")
# Many of these begin like a TIFF, and reading them as one would give their thumbnail.
RAW_SUFFIXES = _suffixes("arw cr2 cr3 dng nef orf pef raf raw rw2")
INSTRUMENT_SUFFIXES = _suffixes("czi dcm dm3 dm4 emd ims lif mrc mrxs nd2 nii nrrd oib oif oir ser vsi zvi")
_IMAGE_SUFFIXES = (TIFF_SUFFIXES | RASTER_SUFFIXES | RAW_SUFFIXES | INSTRUMENT_SUFFIXES) | _suffixes(
    "avif djv djvu dpx eps exr fits heic heif jb2 jxl pct pcx pdf pict psd sgi sid srw tga xcf zarr"
)
_SIGNATURES = {
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "pdf": (b"%PDF-",),
    "raster": (b"GIF87a", b"GIF89a", b"\x89PNG", b"\xff\xd8\xff", b"\0\0\0\x0cjP  "),
}


def named_like_an_image(path: Path) -> bool:
    """Whether it is meant as an image, in a format that can be read or not."""
    suffix = path.suffix.lower()
    return suffix in _IMAGE_SUFFIXES or mimetypes.types_map.get(suffix, "").startswith("image/")


def is_store(path: Path) -> bool:
    """Whether it is a folder that holds a Zarr array or group. Unlike pathlib, `os.path` never raises."""
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113


def is_folder(path: Path) -> bool:
    """A Zarr store is one image, and no folder to search."""
    return os.path.isdir(path) and not is_store(path) and path.suffix.lower() != ".zarr"  # noqa: PTH112


def signature(path: Path) -> str | None:
    """What its first bytes say: "tiff", "pdf", "raster", or None if unknown. A folder is "zarr"."""
    if path.is_dir():
        return "zarr"
    with path.open("rb") as file:
        head = file.read(12)
    if head[8:] == b"WEBP" or (head[:2] == b"BM" and head[6:10] == bytes(4)):
        return "raster"
    return next((kind for kind, starts in _SIGNATURES.items() if head.startswith(starts)), None)


def is_image(path: Path) -> bool:
    return named_like_an_image(path) or signature(path) is not None


def output_suffix(output: Path) -> str:
    """The ending that picks an output's format, in lower case. It includes a leading `.ome`."""
    suffix = output.suffix.lower()
    can_be_ome = suffix in TIFF_SUFFIXES or suffix == ".zarr"
    return ".ome" + suffix if can_be_ome and output.stem.lower().endswith(".ome") else suffix


def mask_suffix(source: Path) -> str:
    """TIFF, PDF and Zarr stay what they are, instruments' files become OME-TIFF, and the rest PNG."""
    suffix = source.suffix.lower()
    if source.is_dir():
        return ".zarr"
    if suffix in (".tif", ".tiff", ".pdf"):
        return source.suffix
    if suffix in TIFF_SUFFIXES:
        return ".tif"
    if named_like_an_image(source):
        return ".ome.tif" if suffix in INSTRUMENT_SUFFIXES else ".png"
    unknown = ".ome.tif" if suffix else ".png"  # bioio picks a reader by the suffix
    return {"tiff": ".tif", "pdf": ".pdf", "raster": ".png", None: unknown}[signature(source)]
