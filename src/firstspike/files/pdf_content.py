"""Which images a PDF page draws, and how much work it is to draw. Each form is read only once."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pikepdf
from pikepdf import Dictionary, Matrix, Name, Object, Stream

Key = tuple[int, int]  # an object's number and generation
_MOST_STEPS = 2_000_000  # operators on a page, with a form counted each time that it is drawn
_MOST_MEGABYTES = 100  # of one unpacked stream. Images are unpacked by PDFium, under a limit of their own.
_DEEPEST = 14  # real files nest forms two or three deep, and a damaged one may nest them for ever
# The operators that can run another content stream, and the resources in which they name it.
_CALLS = {"Do": "/XObject", "scn": "/Pattern", "SCN": "/Pattern", "gs": "/ExtGState", "Tf": "/Font"}

pikepdf.settings.set_qpdf_limits(flate_max_memory=_MOST_MEGABYTES * 10**6)


@dataclass
class Content:
    """What a page or a form draws."""

    images: dict[Key, tuple[Object, Matrix]] = field(default_factory=dict)  # each with one of its places
    draws: int = 0  # of any image
    steps: int = 0
    malformed: bool = False
    undecoded: bool = False

    @property
    def obstacle(self) -> str | None:
        """Why it may not be drawn."""
        if self.undecoded:
            return f"its content is damaged, or unpacks to over {_MOST_MEGABYTES} MB"
        return f"it takes over {_MOST_STEPS:,} steps to draw" if self.steps > _MOST_STEPS else None

    def include(self, other: Content, matrix: Matrix) -> None:
        for key, (image, place) in other.images.items():
            self.images.setdefault(key, (image, place @ matrix))
        self.draws += other.draws
        self.steps += other.steps
        self.malformed |= other.malformed
        self.undecoded |= other.undecoded


def entry(owner: object, *keys: str | Name) -> Object | None:
    """Down through dictionaries, any of which may be missing or be something else."""
    for key in keys:
        owner = owner.get(key) if isinstance(owner, Dictionary | Stream) else None
    return owner  # type: ignore[return-value]


def _streams(resource: Object | None) -> Iterator[Stream]:
    """Of a form or a pattern, of the soft mask of a graphics state, or of the glyphs of a Type 3 font."""
    glyphs = entry(resource, "/CharProcs")
    found = [resource, entry(resource, "/SMask", "/G"), *(glyphs.values() if glyphs is not None else ())]
    return (one for one in found if isinstance(one, Stream))


class Contents:
    """The content of the pages of one file."""

    def __init__(self) -> None:
        self._known: dict[tuple[Key, Key], Content] = {}

    def of(self, page: pikepdf.Page, annotated: bool = False) -> Content:
        content = self._read(page.obj, page.obj, 0)
        for annotation in page.obj.get("/Annots", ()) if annotated else ():
            looks = entry(annotation, "/AP", "/N")  # one form, or one for each state
            for look in looks.values() if isinstance(looks, Dictionary) else [looks]:
                if isinstance(look, Stream):
                    content.include(self._called(look, page.obj, 0), Matrix())
        return content

    def _called(self, stream: Stream, owner: Object, depth: int) -> Content:
        """A stream without resources uses those of `owner`."""
        if entry(stream, "/Subtype") == Name.Image:
            return Content({stream.objgen: (stream, Matrix())}, draws=1)
        owner = stream if "/Resources" in stream else owner
        key = stream.objgen, owner.objgen
        if key not in self._known:
            self._known[key] = Content(steps=_MOST_STEPS + 1)  # what a form that draws itself finds
            if depth < _DEEPEST:
                self._known[key] = self._read(stream, owner, depth + 1)
        return self._known[key]

    def _read(self, stream: Object, owner: Object, depth: int) -> Content:
        try:
            instructions = pikepdf.parse_content_stream(stream)
        except pikepdf.PdfError:
            return Content(undecoded=True)
        except TypeError, ValueError:
            return Content(malformed=True)
        content, matrix, saved, fonts = Content(steps=len(instructions)), Matrix(), [], set()
        for instruction in instructions:
            operator, operands = instruction.operator.unparse().decode("latin-1"), instruction.operands
            try:
                if isinstance(instruction, pikepdf.ContentStreamInlineImage):
                    content.draws += 1
                elif operator == "q":
                    saved.append(matrix)
                elif operator == "Q" and saved:
                    matrix = saved.pop()
                elif operator == "cm":
                    a, b, c, d, e, f = map(float, operands)
                    matrix = Matrix(a, b, c, d, e, f) @ matrix
                elif operator in _CALLS and isinstance(name := operands[0 if operator == "Tf" else -1], Name):
                    if operator == "Tf" and name in fonts:
                        continue
                    fonts |= {name} if operator == "Tf" else set()
                    resource = entry(owner, "/Resources", _CALLS[operator], name)
                    content.malformed |= operator == "Do" and not isinstance(resource, Stream)
                    for called in _streams(resource):
                        inner = Matrix(called.Matrix) @ matrix if "/Matrix" in called else matrix
                        owning = resource if entry(resource, "/Resources") is not None else owner
                        content.include(self._called(called, owning, depth), inner)  # type: ignore[arg-type]
            except AttributeError, TypeError, ValueError, IndexError:
                content.malformed = True
        return content
