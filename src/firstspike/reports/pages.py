"""What all HTML pages share: the templates, and pictures and charts that are embedded in them."""

import base64
import html
import io
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import jinja2
import numpy as np
from PIL import Image

from firstspike.files.display import viewable

SCORE_NAMES = {"entropy": "Entropy", "f_measure": "F-measure", "iou": "IoU", "psnr": "PSNR", "drd": "DRD"}
_WIDE_SPREAD = 20
_ERROR_COLOURS = bytes((255, 255, 255, 0, 114, 178, 213, 94, 0, 0, 0, 0))  # right, extra, missed, right


def _uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _png(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=2)
    return _uri("png", buffer.getvalue())


def picture(pixels: np.ndarray) -> str:
    return _png(Image.fromarray(pixels if pixels.dtype in (bool, np.uint8) else viewable(pixels)))


def error_map(found: np.ndarray, truth: np.ndarray) -> str:
    image = Image.fromarray(found + truth * np.uint8(2))
    image.putpalette(_ERROR_COLOURS)
    return _png(image)


def chart(places: Sequence[Any], lines: Mapping[str, Sequence[float]], across: str, up: str) -> str:
    """A line chart. Places that are not all numbers are spaced evenly."""
    from matplotlib.figure import Figure

    figure = Figure((3, 3) if len(lines) == 1 else (4.4, 4), layout="constrained")
    axes = figure.subplots()
    numeric = all(isinstance(place, int | float) for place in places)
    for (name, values), marker in zip(lines.items(), "os^Dvx+*", strict=False):
        axes.plot(
            places if numeric else list(map(str, places)), values, marker=marker, markersize=4, label=name
        )
    axes.set(xlabel=across, ylabel=up)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)
    if len(lines) > 1:
        figure.legend(loc="outside lower center", ncols=2, fontsize=8, frameon=False)
    return _svg(figure)


def histogram(values: np.ndarray, across: str, up: str) -> str:
    """Of positive values. A wide spread gets a logarithmic axis."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    figure = Figure((5, 3.2), layout="constrained")
    axes, wide = figure.subplots(), values.max() > _WIDE_SPREAD * values.min()
    bins = min(max(round(np.sqrt(values.size)), 8), 50)
    axes.hist(
        values, np.geomspace(values.min(), values.max(), bins + 1).tolist() if wide else bins, rwidth=0.9
    )
    axes.set(xlabel=across, ylabel=up, xscale="log" if wide else "linear")
    if wide:
        ticks = LogLocator(subs=(1, 2, 5) if values.max() < 1000 * values.min() else (1,))
        axes.xaxis.set(major_locator=ticks, major_formatter="{x:g}", minor_formatter=NullFormatter())
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _svg(figure)


def _svg(figure: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _uri("svg+xml", buffer.getvalue())


@cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("firstspike.reports")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    pages.globals |= {"picture": picture, "error_map": error_map, "chart": chart, "histogram": histogram}
    pages.globals["score_names"] = SCORE_NAMES
    return pages


class Study:
    """A result that can show itself as one offline page."""

    template: ClassVar[str]

    def html(self, name: str = "") -> str:
        """The page, with `name` in its heading."""
        return templates().get_template(self.template).render(study=self, name=name)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe srcdoc="{html.escape(self.html())}" style="{style}"></iframe>'
