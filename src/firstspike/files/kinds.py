"""What kind of image a path is, by its name and by its first bytes."""

import mimetypes
import os
from pathlib import Path

from firstspike.errors import InputError

READABLE = "PNG, TIFF, JPEG, JPEG 2000, WebP, BMP, GIF, PNM, PDF and Zarr"

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk", ".svs", ".ndpi"})
# Many of these begin like a TIFF, and reading them as one would give their thumbnail.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2"})
_OTHER_IMAGES = (
    ".avif .czi .dcm .djv .djvu .dm3 .dm4 .emd .eps .exr .fits .heic .heif .ims .j2c .j2k .jb2 .jfif "
    ".jp2 .jpf .jpx .jxl .lif .mrc .nd2 .nii .oib .oif .oir .pcx .pdf .pfm .psd .tga .vsi .webp .xcf .zvi "
    ".dib .dpx .mrxs .nrrd .pct .pict .ser .sgi .sid .srw .zarr"
)
_SIGNATURES = {
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "pdf": (b"%PDF-",),
    "raster": (b"GIF87a", b"GIF89a", b"\x89PNG", b"\xff\xd8\xff", b"\0\0\0\x0cjP  "),
}


def named_like_an_image(path: Path) -> bool:
    """Whether it is meant as an image, in a format that can be read or not."""
    suffix = path.suffix.lower()
    known = suffix in TIFF_SUFFIXES or suffix in RAW_SUFFIXES or suffix in _OTHER_IMAGES.split()
    return known or mimetypes.types_map.get(suffix, "").startswith("image/")


def is_store(path: Path) -> bool:
    """Whether it is a folder that holds a Zarr array or group. Unlike pathlib, `os.path` never raises."""
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113


def is_folder(path: Path) -> bool:
    """A Zarr store is one image, and no folder to search."""
    return os.path.isdir(path) and not is_store(path) and path.suffix.lower() != ".zarr"  # noqa: PTH112


def signature(path: Path) -> str | None:
    if path.is_dir():
        return "zarr"
    with path.open("rb") as file:
        head = file.read(12)
    if head[8:] == b"WEBP" or (head[:2] == b"BM" and head[6:10] == bytes(4)):
        return "raster"
    return next((kind for kind, starts in _SIGNATURES.items() if head.startswith(starts)), None)


def is_image(path: Path) -> bool:
    return named_like_an_image(path) or signature(path) is not None


def check_pdf_pair(from_pdf: bool, output: Path) -> None:
    if from_pdf != (output.suffix.lower() == ".pdf"):
        raise InputError("a PDF gives a PDF, and only a PDF does. Change the extension of the output")


def output_suffix(output: Path) -> str:
    """The ending that picks an output's format, in lower case. It includes a leading `.ome`."""
    suffix = output.suffix.lower()
    can_be_ome = suffix in TIFF_SUFFIXES or suffix == ".zarr"
    return ".ome" + suffix if can_be_ome and output.stem.lower().endswith(".ome") else suffix


def mask_suffix(source: Path) -> str:
    """TIFF, PDF and Zarr stay what they are, and the rest become PNG."""
    suffix = source.suffix.lower()
    if source.is_dir():
        return ".zarr"
    if suffix in (".tif", ".tiff", ".pdf"):
        return source.suffix
    if suffix in TIFF_SUFFIXES:
        return ".tif"
    return (
        ".png"
        if named_like_an_image(source)
        else {"tiff": ".tif", "pdf": ".pdf"}.get(signature(source) or "", ".png")
    )
