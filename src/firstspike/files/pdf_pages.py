"""Telling a plain scan from any other PDF page, by what its content stream paints."""

from dataclasses import dataclass, field

import pikepdf
from pikepdf import Matrix, Name, Object, Rectangle

_LEAST_COVER = 0.5  # of the page; a scan may have been given margins, and an illustration is smaller
_INVISIBLE = (3, 7)  # the text modes that paint nothing, as OCR layers use
_SHOW_TEXT = {"Tj", "TJ", "'", '"'}
_PAINT_PATH = {"S", "s", "f", "F", "f*", "B", "B*", "b", "b*", "sh"}
_DEEPEST_FORM = 8  # real files nest two or three deep, and a damaged one may nest for ever


@dataclass
class Painting:
    """What a page shows. Whatever is painted before a scan lies hidden beneath it."""

    images: list[tuple[Object, Matrix]] = field(default_factory=list)
    on_top: str | None = None  # something visible that is painted after the last image


def _walk(
    owner: Object, resources: Object | None, matrix: Matrix, mode: int, painting: Painting, depth: int
) -> None:
    saved = []
    for instruction in pikepdf.parse_content_stream(owner):
        operator, operands = str(instruction.operator), instruction.operands
        if operator == "q":
            saved.append((matrix, mode))
        elif operator == "Q" and saved:
            matrix, mode = saved.pop()
        elif operator == "cm":
            matrix = Matrix(*map(float, operands)) @ matrix
        elif operator == "Tr":
            mode = int(operands[0])
        elif operator in _SHOW_TEXT and mode not in _INVISIBLE:
            painting.on_top = "visible text"
        elif operator in _PAINT_PATH or operator == "INLINE IMAGE":
            painting.on_top = "drawings"
        elif operator == "Do" and resources is not None:
            drawn = resources.get("/XObject", pikepdf.Dictionary()).get(str(operands[0]))
            if drawn is not None and drawn.get("/Subtype") == Name.Image:
                painting.images.append((drawn, matrix))
                painting.on_top = None
            elif drawn is not None and depth < _DEEPEST_FORM:
                inner = Matrix(drawn.Matrix) @ matrix if "/Matrix" in drawn else matrix
                _walk(drawn, drawn.get("/Resources", resources), inner, mode, painting, depth + 1)


def paint(page: pikepdf.Page) -> Painting:
    painting = Painting()
    _walk(page.obj, page.obj.get("/Resources"), Matrix(), 0, painting, 0)
    return painting


def why_no_scan(page: pikepdf.Page, painting: Painting) -> str | None:
    if len(painting.images) != 1:
        return "it has several images" if painting.images else "it has no image"
    if painting.on_top:
        return f"it has {painting.on_top}"
    image, matrix = painting.images[0]
    box = Rectangle(page.cropbox)
    if abs(matrix.a * matrix.d - matrix.b * matrix.c) < _LEAST_COVER * box.width * box.height:
        return "its image covers only part of it"
    if "/SMask" in image or "/Mask" in image:
        return "its image is partly transparent"
    if image.get("/ImageMask") or image.get("/BitsPerComponent") == 1:
        return "it is black and white already"
    return None
