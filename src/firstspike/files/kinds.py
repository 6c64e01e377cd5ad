"""What a file's name says about it. Only names: what a file holds is told by its first bytes."""

import mimetypes
from pathlib import Path

READABLE = "PNG, TIFF, JPEG, JPEG 2000, WebP, BMP, GIF, PNM and PDF"

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk", ".svs", ".ndpi"})
# Many of these begin like a TIFF, and reading them as one would give their thumbnail.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".raw", ".rw2"})
_OTHER_IMAGES = (
    ".avif .czi .dcm .djv .djvu .dm3 .dm4 .emd .eps .exr .fits .heic .heif .ims .j2c .j2k .jb2 .jfif "
    ".jp2 .jpf .jpx .jxl .lif .mrc .nd2 .nii .oib .oif .oir .pcx .pdf .pfm .psd .tga .vsi .webp .xcf .zvi "
    ".dib .dpx .mrxs .nrrd .pct .pict .ser .sgi .sid .srw"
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


def signature(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(12)
    if head[8:] == b"WEBP" or (head[:2] == b"BM" and head[6:10] == bytes(4)):
        return "raster"
    return next((kind for kind, starts in _SIGNATURES.items() if head.startswith(starts)), None)


def is_image(path: Path) -> bool:
    return named_like_an_image(path) or signature(path) is not None


def mask_suffix(source: Path) -> str:
    """TIFF stays TIFF, PDF stays PDF, and the rest become PNG."""
    suffix = source.suffix.lower()
    if suffix in (".tif", ".tiff", ".pdf"):
        return source.suffix
    if suffix in TIFF_SUFFIXES:
        return ".tif"
    return (
        ".png"
        if named_like_an_image(source)
        else {"tiff": ".tif", "pdf": ".pdf"}.get(signature(source) or "", ".png")
    )
