"""`firstspike compare`, `sweep`, `explain` and `reproduce`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from firstspike.cli import options
from firstspike.cli.terminal import complain, say
from firstspike.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from firstspike.api import Model

Image = Annotated[Path, Argument(help="An image file.", readable=False)]
Page = Annotated[Path, Option("--output", "-o", help="The .html page to write.")]
Plane = Annotated[int | None, Option("--page", min=1, help="Which page or plane of the file, from 1.")]
Truth = Annotated[Path | None, Option(help="The right mask, for scores.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter of the model.")
]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    from firstspike.batch.running import failure

    try:
        yield
    except Exception as error:
        complain(f"Failed: {path}: {failure(path, error).error}")
        raise typer.Exit(1) from None


def _read(
    path: Path, channel: str | None = None, page: int | None = None, colour: bool = False
) -> np.ndarray:
    from firstspike.files.reading import read_planes

    with _reading(path):
        found, count = None, 0
        for count, (_, read) in enumerate(read_planes(path, channel, colour), 1):
            found = read() if count == (page or 1) else found
        if found is None or (count > 1 and page is None):
            raise InputError(f"it has {count} pages or planes. Pick one with --page")
        return found


def _read_truth(path: Path | None, colour: options.Colour | None, page: int | None) -> np.ndarray | None:
    from firstspike.batch.ground_truth import rarer_is_white, read_masks

    if path is None:
        return None
    with _reading(path):
        masks = []
        for _, mask, known in read_masks(path):
            if not known.all():
                raise InputError("part of it is transparent or mid-grey, and a study needs a whole truth")
            masks.append(mask)
        if len(masks) != 1 and not 0 < (page or 0) <= len(masks):
            raise InputError(f"it has {len(masks)} pages. Pick one with --page")
        mask = masks[min(page or 1, len(masks)) - 1]
    white = (
        colour == options.Colour.white
        if colour
        else rarer_is_white(int(mask.sum()), mask.size, path, "--truth-foreground")
    )
    say(f"Foreground: {'white' if white else 'black'} in {path}.")
    return mask == white


@contextmanager
def _output(path: Path, overwrite: bool, *sources: Path | None) -> Iterator[Any]:
    """Refuses before any work is done, and writes the file only if the work succeeds."""
    from firstspike.batch.ledger import Ledger
    from firstspike.batch.search import find_inputs

    named = [source for source in sources if source is not None]
    options.need_folder(path.parent, "-o")
    with closing(Ledger(path.parent, overwrite)) as ledger:
        ledger.claim(path, find_inputs(named) if named else None)
        with ledger.writing(path) as file:
            yield file
    say(f"Wrote {path}.")


def _value(text: str) -> Any:
    for kind in int, float:
        with suppress(ValueError):
            return kind(text)
    return text.strip()


def _values(text: str) -> list[Any]:
    if ":" not in text:
        return [_value(part) for part in text.split(",")]
    from firstspike.studies.sweeping import MOST_MASKS

    ends = [_value(part) for part in text.split(":")]
    if (
        len(ends) != 3
        or any(isinstance(end, str) for end in ends)
        or not ends[2]
        or not 0 <= (ends[1] - ends[0]) / ends[2] < MOST_MASKS
    ):
        raise InputError(f"a range is FIRST:LAST:STEP, with at most {MOST_MASKS} values, not {text!r}")
    first, last, step = ends
    return [round(first + index * step, 9) for index in range(int((last - first) / step + 1e-9) + 1)]


def _assignments(texts: list[str] | None, option: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    found = {name.strip().replace("-", "_"): value for name, _, value in pairs}
    if not all(value for _, _, value in pairs) or len(found) < len(pairs):
        raise InputError(f"{option} takes NAME=VALUE, once for each parameter")
    return found


def _model(name: str, settings: list[str] | None) -> Model:
    from firstspike.api import resolve
    from firstspike.studies.sweeping import check_parameters

    model, given = resolve(name), _assignments(settings, "--set")
    check_parameters(model, given)
    values: Any = {key: _values(text) if key == "in_range" else _value(text) for key, text in given.items()}
    return replace(model, **values)


def _page(study: Any, name: str = "") -> bytes:
    return bytes(study.html(name).encode("utf-8", "backslashreplace"))


def compare(
    image: Image,
    output: Page,
    truth: Truth = None,
    truth_foreground: options.MaskColour = None,
    model: Annotated[list[str] | None, Option(help="A further weights file to compare.")] = None,
    channel: options.Channel = None,
    page: Plane = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Show our models beside Otsu, Sauvola and PCNN. The page has linked zoom and timings."""
    from firstspike import studies

    options.need_suffix(output, "-o", ".html", ".htm")
    plane, known = _read(image, channel, page), _read_truth(truth, truth_foreground, page)
    with _output(output, overwrite, image, truth) as file:
        file.write(
            _page(studies.compare(plane, known, models={name: name for name in model or []}), image.name)
        )


def sweep(
    image: Image,
    output: Page,
    vary: Annotated[
        list[str] | None, Option(metavar="NAME=VALUES", help="Such as field=3,5,7 or tau=5:40:5.")
    ] = None,
    model: options.ModelName = "paper",
    settings: Settings = None,
    truth: Truth = None,
    truth_foreground: options.MaskColour = None,
    channel: options.Channel = None,
    page: Plane = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Vary parameters one at a time. The page has masks, entropy curves and a slider for the deadline."""
    from firstspike import studies
    from firstspike.studies.sweeping import check_parameters

    options.need_suffix(output, "-o", ".html", ".htm")
    chosen, values = (
        _model(model, settings),
        {name: _values(text) for name, text in _assignments(vary, "--vary").items()},
    )
    check_parameters(chosen, values)
    plane, known = _read(image, channel, page), _read_truth(truth, truth_foreground, page)
    with _output(output, overwrite, image, truth) as file:
        file.write(_page(studies.sweep(plane, chosen, truth=known, **values), image.name))


def explain(
    image: Image,
    at: Annotated[str, Option(metavar="ROW,COL", help="The pixel, counted from 0 at the top left.")],
    output: Annotated[Path, Option("--output", "-o", help="The .png, .svg or .pdf figure to write.")],
    model: options.ModelName = "adaptive",
    settings: Settings = None,
    channel: options.Channel = None,
    page: Plane = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw why one pixel came out as it did. It shows the field, weights, spikes and potential."""
    from firstspike import studies

    options.need_suffix(output, "-o", ".png", ".svg", ".pdf")
    if not (place := re.fullmatch(r"[\s(\[]*(\d+)\s*[, ]\s*(\d+)[\s)\]]*", at)):
        raise InputError(f"--at takes ROW,COL, such as 120,85, not {at!r}")
    chosen, plane = _model(model, settings), _read(image, channel, page, colour=True)
    with _output(output, overwrite, image) as file:
        explanation = studies.explain(plane, (int(place[1]), int(place[2])), chosen)
        explanation.figure().savefig(file, format=output.suffix[1:].lower())
        say(explanation.verdict)


def reproduce(
    output: Page,
    image: Annotated[Path | None, Option(help="256 x 256 Lena.  [default: a picture of ours]")] = None,
    rice: Annotated[
        Path | None, Option(help="The rice image, without noise.  [default: a picture of ours]")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run every experiment of the 2015 paper, into one page."""
    from firstspike import studies

    options.need_suffix(output, "-o", ".html", ".htm")
    planes = [None if path is None else _read(path) for path in (image, rice)]
    with _output(output, overwrite, image, rice) as file:
        file.write(_page(studies.reproduce(*planes)))


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The picture to write.")] = Path(
        "firstspike-demo.png"
    ),
    overwrite: options.Overwrite = False,
) -> None:
    """Save a picture of a noisy drawing and its mask."""
    from firstspike.studies.demo import demo_picture

    options.need_suffix(output, "-o", ".png")
    with _output(output, overwrite) as file:
        picture, scores = demo_picture()
        picture.save(file, "PNG")
    say("F-measure: " + ", ".join(f"{name} {score:.1f}" for name, score in scores.items()))
