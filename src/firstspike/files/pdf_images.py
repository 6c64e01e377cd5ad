"""Pages coded for a PDF: Group 4 ink over JPEG patches, or an image as it was scanned."""

import io
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pikepdf
import tifffile
from pikepdf import Array, Dictionary, Matrix, Name, Object
from PIL import ExifTags, Image

from firstspike.files import kinds, raster
from firstspike.files.picture import page
from firstspike.files.writing import group_4
from firstspike.scans.layers import Layers

# For each EXIF orientation, what turns the unit square of a stored image upright.
UPRIGHT = {
    1: Matrix(1, 0, 0, 1, 0, 0),
    2: Matrix(-1, 0, 0, 1, 1, 0),
    3: Matrix(-1, 0, 0, -1, 1, 1),
    4: Matrix(1, 0, 0, -1, 0, 1),
    5: Matrix(0, -1, -1, 0, 1, 1),
    6: Matrix(0, -1, 1, 0, 0, 1),
    7: Matrix(0, 1, 1, 0, 0, 0),
    8: Matrix(0, 1, -1, 0, 1, 0),
}
_QUALITY = 85
_KEPT_KEYS = {"/Length", "/Metadata", "/Name", "/OC", "/StructParent"}  # they do not describe the pixels
_D65 = [0.9505, 1, 1.089]
_SRGB_PRIMARIES = [0.4124, 0.2126, 0.0193, 0.3576, 0.7152, 0.1192, 0.1805, 0.0722, 0.9505]
_START_OF_SCAN = 0xDA
_RARE_CODINGS = {0xC3, *range(0xC5, 0xD0)}  # JPEG's markers for lossless, hierarchical and arithmetic
_NOTES = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # JPEG's markers for metadata, but JFIF's and Adobe's


class Coded(NamedTuple):
    """A compressed image."""

    data: bytes
    shape: tuple[int, ...]  # rows and columns, and 3 for RGB
    filter: str
    parameters: dict[str, int] | None = None
    bits: int = 8
    profile: bytes | None = None


class Drawing(NamedTuple):
    """What fills the unit square: an image alone, or a black stencil over patches that each have a place."""

    image: Coded
    patches: tuple[tuple[Matrix, Coded], ...] = ()
    turn: Matrix = UPRIGHT[1]  # it is applied to the whole

    @property
    def size(self) -> int:
        return len(self.image.data) + sum(len(patch.data) for _, patch in self.patches)


def _fax(mask: np.ndarray) -> Coded:
    coded = group_4(mask)
    with tifffile.TiffFile(io.BytesIO(coded)) as file:
        (start,), (length,) = file.pages.first.dataoffsets, file.pages.first.databytecounts
    parameters = {"/K": -1, "/Columns": mask.shape[1], "/Rows": mask.shape[0]}
    return Coded(coded[start : start + length], mask.shape, "/CCITTFaxDecode", parameters, bits=1)


def _jpeg(pixels: np.ndarray) -> Coded:
    buffer = io.BytesIO()
    # Subsampling would wash the colour out of thin strokes.
    Image.fromarray(pixels).save(buffer, "JPEG", quality=_QUALITY, subsampling=0, optimize=True)
    return Coded(buffer.getvalue(), pixels.shape, "/DCTDecode")


def lossless(pixels: np.ndarray) -> Coded:
    """8-bit grey or RGB."""
    steps = np.diff(pixels, axis=1, prepend=np.uint8(0))
    parameters = {"/Predictor": 2, "/Columns": pixels.shape[1], "/Colors": 3 if pixels.ndim == 3 else 1}
    return Coded(zlib.compress(steps.tobytes()), pixels.shape, "/FlateDecode", parameters)


def _embeddable(jpeg: bytes) -> bytes | None:
    """The JPEG without its metadata, or None if it is coded in a way that PDF does not have.

    A phone's photograph tells where it was taken, and so do the previews that follow it in the file.
    """
    kept, at = [jpeg[:2]], 2
    while jpeg[at + 1] != _START_OF_SCAN:
        if jpeg[at] != 0xFF or jpeg[at + 1] in (0, 0xFF):  # padding
            at += 1
            continue
        if jpeg[at + 1] in _RARE_CODINGS:
            return None
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        kept += [] if jpeg[at + 1] in _NOTES else [jpeg[at:end]]
        at = end
    return b"".join([*kept, jpeg[at:].partition(b"\xff\xd9")[0], b"\xff\xd9"])


def stored_jpeg(path: Path) -> Drawing | None:
    """A grey or RGB JPEG file, which a PDF can hold without coding it again."""
    if kinds.signature(path) != "raster":
        return None
    with path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return None
    with raster.open_image(path) as image:
        if image.mode not in ("L", "RGB"):
            return None
        shape = (*image.size[::-1], *[3] * (image.mode == "RGB"))
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1), UPRIGHT[1])
        profile = image.info.get("icc_profile") or b""
    fits = profile[16:20] == (b"RGB " if len(shape) == 3 else b"GRAY")
    if (data := _embeddable(path.read_bytes())) is None:
        return None
    return Drawing(Coded(data, shape, "/DCTDecode", profile=profile if fits else None), turn=turn)


def drawing(result: Layers | np.ndarray, orientation: int = 1) -> Drawing:
    """Upright layers, or a grey image, for the place of an image that was stored in this `orientation`."""
    if isinstance(result, Layers) and result.patches:
        rows, columns = result.shape
        patches = []
        for (down, across), pixels in result.patches:
            place = Matrix(pixels.shape[1], 0, 0, len(pixels), across.start, rows - down.stop)
            patches.append((place @ Matrix().scaled(1 / columns, 1 / rows), _jpeg(pixels)))
        return Drawing(_fax(result.mask), tuple(patches), UPRIGHT[orientation].inverse())
    upright = result.mask if isinstance(result, Layers) else result
    back = {6: 8, 8: 6}.get(orientation, orientation)  # every other turn undoes itself
    stored = page(upright.shape[:2], lambda: upright, False, back).read((), None)
    return Drawing(_fax(stored) if stored.dtype == bool else lossless(stored))


class Painter:
    """Writes drawings into one PDF. PDF/A allows a device's own colours only with an output intent."""

    def __init__(self, pdf: pikepdf.Pdf, calibrated: bool = False) -> None:
        self.pdf = pdf
        self.grey: Object = Name.DeviceGray
        self.rgb: Object = Name.DeviceRGB
        if calibrated:
            self.grey = Array([Name.CalGray, Dictionary(WhitePoint=_D65, Gamma=2.2)])
            self.rgb = Array(
                [Name.CalRGB, Dictionary(WhitePoint=_D65, Gamma=[2.2] * 3, Matrix=_SRGB_PRIMARIES)]
            )

    def _image(self, coded: Coded, target: Object | None = None, stencil: bool = False) -> Object:
        image = self.pdf.make_stream(b"") if target is None else target
        parameters: Any = coded.parameters and Dictionary(coded.parameters)
        image.write(coded.data, filter=Name(coded.filter), decode_parms=parameters)
        image.Type, image.Subtype, image.BitsPerComponent = Name.XObject, Name.Image, coded.bits
        image.Height, image.Width = coded.shape[:2]
        if stencil:
            image.ImageMask = True
        elif coded.profile:
            channels = 3 if len(coded.shape) == 3 else 1
            image.ColorSpace = Array([Name.ICCBased, self.pdf.make_stream(coded.profile, N=channels)])
        else:
            image.ColorSpace = self.rgb if len(coded.shape) == 3 else self.grey
        return image

    def paint(self, target: Object, drawn: Drawing) -> None:
        """Make the stream `target` show the drawing. A form can stand wherever an image stood."""
        for key in set(target.keys()) - _KEPT_KEYS:
            del target[key]
        if not drawn.patches and drawn.turn == UPRIGHT[1]:
            self._image(drawn.image, target)
            return
        images = {"/Image": self._image(drawn.image, stencil=bool(drawn.patches))}
        steps = [drawn.turn.encode() + b" cm /Grey cs 1 sc 0 0 1 1 re f"]
        for number, (place, patch) in enumerate(drawn.patches):
            images[f"/Patch{number}"] = self._image(patch)
            steps.append(b"q %s cm /Patch%d Do Q" % (place.encode(), number))
        target.write(b"\n".join([*steps, b"0 sc /Image Do"]))
        target.Type, target.Subtype, target.BBox = Name.XObject, Name.Form, [0, 0, 1, 1]
        target.Resources = Dictionary(XObject=images, ColorSpace={"/Grey": self.grey})
