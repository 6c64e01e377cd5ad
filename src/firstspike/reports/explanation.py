"""One neuron's story, as data and as a figure."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from firstspike.neurons.output import WINDOW_MS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONTEXT = 40  # pixels each way in the first panel
_MOST_LABELLED = 4  # reach of the largest field whose numbers still fit
_MOST_SHOWN = 1000  # pixels per side of the whole image
_NETWORKS = {"paper": "Published network", "pages": "Network for pages", "objects": "Network for objects"}
_WEIGHTS = {
    "paper": "Weights, mV",
    "pages": "Weights, set by the surround",
    "objects": "Weights, set by the U-Net",
}
_EXCITES, _INHIBITS, _DEADLINE = "#0072b2", "#d55e00", "#009e73"


class Synapse(NamedTuple):
    layer: str
    down: int
    across: int
    time: float  # ms
    weight: float


class Look(NamedTuple):
    """What the first look decided, or was told."""

    kind: str
    foreground: str
    size: float | None
    maps: dict[str, np.ndarray]  # coarse chances, by title

    def __str__(self) -> str:
        size = (
            f",\n{'strokes' if self.kind == 'page' else 'about'} {self.size:.3g} px wide" if self.size else ""
        )
        return f"{self.kind}, {self.foreground} foreground{size}"


@dataclass(frozen=True, eq=False)
class Neuron:
    """The course of one neuron.

    Attributes:
        model: The network that it belongs to: "paper", "pages" or "objects".
        reach: How many pixels its field reaches each way.
        synapses: Its input spikes in order of arrival, each with its source and its weight.
        potential: (time in ms, potential in `unit`) along its course.
        threshold, fired, deadline: It fires at `fired` (inf for never), on reaching `threshold`.
    """

    model: str
    reach: int
    synapses: list[Synapse] = field(repr=False)
    potential: np.ndarray = field(repr=False)
    unit: str
    threshold: float
    fired: float
    deadline: float


@dataclass(frozen=True, eq=False)
class Explanation(Neuron):
    """The neuron that decides one pixel, with the attributes of `Neuron`.

    Attributes:
        plane, rgb: The image in grey, and in colour if it has any.
        white: The pixel of the mask.
        note: What else decides the pixel, if anything does.
        look: The first look's kind, foreground, size and maps. The paper model has none.
    """

    plane: np.ndarray = field(repr=False)
    at: tuple[int, int]
    white: bool
    note: str = ""
    rgb: np.ndarray | None = field(default=None, repr=False)
    look: Look | None = field(default=None, repr=False)

    @property
    def verdict(self) -> str:
        side = "by" if self.fired <= self.deadline + 1e-9 else "after"
        course = (
            f"fires at {self.fired:.2f} ms, {side}" if math.isfinite(self.fired) else "never fires, so misses"
        )
        colour = "white" if self.white else "black"
        story = f"Pixel {self.at} is {colour}. Its neuron {course} its deadline of {self.deadline:.2f} ms."
        return f"{story} {self.note}".strip()

    def _pixels(self, part: tuple[slice, slice]) -> np.ndarray:
        """Grey or RGB, stretched to the range from 0 to 1."""
        pixels = np.ma.masked_invalid((self.plane if self.rgb is None else self.rgb)[part].astype(float))
        return np.asarray(((pixels - pixels.min()) / (pixels.max() - pixels.min() or 1)).filled(0))

    def _draw_look(self, panels: list[Axes], look: Look) -> None:
        (rows, columns), step = self.plane.shape, max(self.plane.shape) // _MOST_SHOWN + 1
        edges = -0.5, columns - 0.5, rows - 0.5, -0.5
        panels[0].imshow(self._pixels(np.s_[::step, ::step]), "gray", extent=edges)
        panels[0].set_title(f"First look: {look}", size="medium")
        for axes, (name, chances) in zip(panels[1:], look.maps.items(), strict=False):
            shown = axes.imshow(chances, vmin=0, vmax=1, extent=edges)
            axes.set_title(name, size="medium")
        if look.maps:
            panels[0].figure.colorbar(shown, panels[-1].inset_axes((1.04, 0, 0.05, 1)), label="chance")
        for axes in panels:
            axes.plot(*self.at[::-1], "+", color=_INHIBITS, markersize=12)
            axes.set(xticks=[], yticks=[])

    def _show(self, axes: Axes, reach: int, title: str) -> np.ndarray:
        (row, column), (top, left) = self.at, (max(place - reach, 0) for place in self.at)
        near = np.s_[top : row + reach + 1, left : column + reach + 1]
        part, own = self.plane[near].astype(float), self.reach
        edges = left - 0.5, left + part.shape[1] - 0.5, top + part.shape[0] - 0.5, top - 0.5
        axes.imshow(self._pixels(near), "gray", extent=edges, interpolation="nearest")
        box = (own if reach > own else 0) + 0.5
        axes.plot(
            column + box * np.array([-1, 1, 1, -1, -1]),
            row + box * np.array([-1, -1, 1, 1, -1]),
            color=_INHIBITS,
        )
        axes.set(title=title, xlim=edges[:2], ylim=edges[2:])
        axes.locator_params(integer=True)
        return part

    def _draw_field(self, axes: Axes) -> None:
        reach = self.reach
        part = self._show(axes, reach, "Receptive field")
        top, left = (max(place - reach, 0) for place in self.at)
        finite = part[np.isfinite(part)]
        for (y, x), value in np.ndenumerate(part) if reach <= _MOST_LABELLED and finite.size else ():
            colour = "black" if value > (finite.min() + finite.max()) / 2 else "white"
            axes.text(left + x, top + y, f"{value:.4g}", ha="center", va="center", color=colour, size=7)

    def _draw_weights(self, axes: Axes) -> None:
        grid, labels = np.full((2 * self.reach + 1,) * 2, np.nan), dict[tuple[int, int], list[str]]()
        for one in self.synapses:
            place = one.down + self.reach, one.across + self.reach
            grid[place] = np.nansum([grid[place], one.weight])
            shared = sum((other.down, other.across) == (one.down, one.across) for other in self.synapses) > 1
            labels.setdefault((one.across, one.down), []).append(
                f"{one.layer} " * shared + f"{one.weight:.2f}"
            )
        most, edge = np.nanmax(np.abs(grid), initial=1e-9), self.reach + 0.5
        axes.imshow(grid, "RdBu", vmin=-1.8 * most, vmax=1.8 * most, extent=(-edge, edge, edge, -edge))
        for (x, y), lines in labels.items() if self.reach <= _MOST_LABELLED else ():
            axes.text(x, y, "\n".join(lines), ha="center", va="center", size=8 if len(lines) < 3 else 6)
        farthest = max((max(abs(one.down), abs(one.across), 1) for one in self.synapses), default=1) + 0.7
        axes.set(title=_WEIGHTS[self.model], xlim=(-farthest, farthest), ylim=(farthest, -farthest))
        axes.locator_params(integer=True)

    def figure(self) -> Figure:
        """A Matplotlib figure, which a notebook shows as it is."""
        from matplotlib.figure import Figure

        figure = Figure((11, 11 if self.look else 8.5), layout="constrained")
        rows = figure.add_gridspec(4, height_ratios=[3.5 if self.look else 0.01, 5, 2, 4])
        if self.look:
            panels = rows[0].subgridspec(1, 1 + len(self.look.maps)).subplots(squeeze=False)
            self._draw_look([*panels.flat], self.look)
        where, heard, weights = rows[1].subgridspec(1, 3).subplots(squeeze=False).flat
        self._show(where, self.reach + _CONTEXT, "Where it lies")
        self._draw_field(heard)
        self._draw_weights(weights)
        spikes, course = figure.add_subplot(rows[2]), figure.add_subplot(rows[3])
        for one in self.synapses:
            colour = "0.7" if one.time > self.fired else _EXCITES if one.weight > 0 else _INHIBITS
            spikes.plot(
                [one.time] * 2, [0, one.weight], color=colour, marker="o", markevery=[1], markersize=4
            )
        spikes.axhline(0, color="0.3", linewidth=0.6)
        late = any(one.time > self.fired for one in self.synapses)
        spikes.set(title="Input spikes" + " (grey ones come after it has fired)" * late, ylabel="weight")
        spikes.sharex(course)
        course.plot(*self.potential.T, color="black", label="potential")
        course.axhline(self.threshold, color=_INHIBITS, linestyle="--", label="threshold")
        course.axvline(self.deadline, color=_DEADLINE, label="deadline")
        if self.model != "paper":
            course.axvspan(0, WINDOW_MS, color="0.94", label="window of the inputs")
        if math.isfinite(self.fired):
            course.plot(self.fired, self.potential[-1, 1], "*", color=_EXCITES, markersize=14, label="spike")
        course.set(title="Membrane potential", xlabel="time, ms", ylabel=self.unit)
        course.legend(loc="upper left")
        figure.suptitle(f"{_NETWORKS[self.model]}. {self.verdict}", wrap=True)
        return figure
