"""Telling a plain scan from any other PDF page, by what a viewer shows of it."""

import io
import zlib

import cv2
import numpy as np
import pikepdf
from pikepdf import Array, Name, Object, Rectangle
from PIL import ImageFile, Jpeg2KImagePlugin, JpegImagePlugin

from firstspike.files.pdf_content import Content
from firstspike.files.pdf_render import Renderer, UnreadableError
from firstspike.files.picture import check_size
from firstspike.files.raster import no_size_guard

_BITONAL = "it is black and white already"
_SLACK = 1  # points by which an image may miss the edge of the page that it fills
_LEAST_COVER = 0.5  # of the page; a scan may have been given margins, and an illustration is smaller
_UNSEEN = 8  # grey levels
_EDGE = np.ones((5, 5), np.uint8)  # around which a renderer blends an image with its surroundings
# These formats state a size of their own, and a decoder believes that one.
_HEADERS: dict[Object, type[ImageFile.ImageFile]] = {
    Name.DCTDecode: JpegImagePlugin.JpegImageFile,
    Name.JPXDecode: Jpeg2KImagePlugin.Jpeg2KImageFile,
}


def _listed(value: Object | None) -> list[Object]:
    return list(value) if isinstance(value, Array) else [] if value is None else [value]


def _unwrapped(image: Object) -> bytes:
    """Its data with every filter undone but the last."""
    filters = _listed(image.get("/Filter"))[:-1]
    if not filters:
        return image.read_raw_bytes()
    with pikepdf.new() as scratch:
        parameters = [
            pikepdf.Object.parse(one.unparse(resolved=True)) if one is not None else None
            for one in _listed(image.get("/DecodeParms"))[: len(filters)]
        ]
        stream = scratch.make_stream(image.read_raw_bytes(), Filter=[Name(str(one)) for one in filters])
        if parameters:
            stream.DecodeParms = parameters
        return stream.read_bytes(pikepdf.StreamDecodeLevel.specialized)


def check_image(image: Object, most_pixels: int) -> None:
    """Refuse an image that is too large, and notice damage, which a viewer would paint over in silence."""
    try:
        size, filters = (int(image.Width), int(image.Height)), _listed(image.get("/Filter"))
    except AttributeError, TypeError, ValueError:
        raise UnreadableError("its image has no size") from None
    check_size(size[::-1], most_pixels, "an image in it")
    try:
        if filters and filters[-1] in _HEADERS:
            with no_size_guard():
                coded = _HEADERS[filters[-1]](io.BytesIO(_unwrapped(image)))
        else:
            if filters and filters[-1] == Name.FlateDecode:
                _inflate(_unwrapped(image))
            return
    except OSError, SyntaxError, ValueError, zlib.error, pikepdf.PdfError:
        raise UnreadableError("its image is damaged") from None
    check_size(coded.size[::-1], most_pixels, "an image in it")
    if coded.size != size:
        raise UnreadableError("its image is not of the size that it states")
    if coded.format == "JPEG":
        try:
            coded.draft("L", (1, 1))
            coded.load()
        except OSError:
            raise UnreadableError("its image is damaged") from None


def _inflate(data: bytes) -> None:
    """Piece by piece, keeping nothing."""
    inflater = zlib.decompressobj()
    for start in range(0, len(data), 1 << 14):
        inflater.decompress(data[start : start + (1 << 14)])
    if not inflater.eof:
        raise ValueError("the stream ends early")


def _why_not_alone(on_black: np.ndarray, on_white: np.ndarray) -> str | None:
    """From `Renderer.proofs`. A plain scan shows unchanged in one convex piece, amid one flat colour."""
    shown = cv2.absdiff(on_black, on_white) > _UNSEEN
    piece = np.zeros(shown.shape, np.uint8)
    if shown.any():
        cv2.fillConvexPoly(piece, cv2.convexHull(cv2.findNonZero(shown.view(np.uint8))), 1)
    if piece.mean() < _LEAST_COVER:
        return "its image covers only part of it"
    inside = cv2.erode(piece, _EDGE, borderValue=0) > 0
    margins = on_white[cv2.dilate(piece, _EDGE) == 0]
    covered = (on_black[inside] > _UNSEEN) | (on_white[inside] < 255 - _UNSEEN)
    if covered.mean() > _LEAST_COVER:
        return "its image is partly transparent"
    if covered.any() or (margins.size and np.ptp(margins) > _UNSEEN):
        return "it has visible text or drawings"
    return None


def _why_not_one_image(content: Content) -> str | None:
    if content.obstacle:
        return content.obstacle
    if content.malformed:
        return "its content is malformed"
    if content.draws != 1 or not content.images:
        return "it has several images" if content.draws > 1 else "it has no image that could be replaced"
    ((image, _),) = content.images.values()
    if image.get("/ImageMask"):
        return _BITONAL
    if "/SMask" in image or "/Mask" in image or image.get("/SMaskInData", 0) != 0:
        return "its image is partly transparent"
    return None


def why_no_scan(content: Content, prover: Renderer, number: int) -> str | None:
    """Why the page with this number and content is no grey or colour scan, or None if it is one."""
    if reason := _why_not_one_image(content):
        return reason
    ((image, _),) = content.images.values()
    if image.get("/BitsPerComponent") == 1:
        return _BITONAL
    try:
        return _why_not_alone(*prover.proofs(number))
    except UnreadableError as error:
        return str(error)


def fills_page(content: Content, box: Rectangle, prover: Renderer, number: int) -> bool:
    """Whether the page, whose visible part is `box`, shows the whole of one image and nothing else."""
    if _why_not_one_image(content):
        return False
    ((_, place),) = content.images.values()
    corners = place.transform(Rectangle(0, 0, 1, 1)).as_array()
    if not np.allclose([*map(float, corners)], [*map(float, box.as_array())], rtol=0, atol=_SLACK):
        return False
    on_black, on_white = (proof[2:-2, 2:-2] for proof in prover.proofs(number))
    return bool((on_black <= _UNSEEN).all() and (on_white >= 255 - _UNSEEN).all())
