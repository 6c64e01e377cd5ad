"""One neuron's story, as data and as a figure."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONTEXT = 40  # pixels each way in the first panel
_MOST_LABELLED = 4  # reach of the largest field whose numbers still fit
_EXCITES, _INHIBITS, _DEADLINE = "#0072b2", "#d55e00", "#009e73"


class Synapse(NamedTuple):
    layer: str
    down: int
    across: int
    time: float  # ms
    weight: float


@dataclass(frozen=True, eq=False)
class Explanation:
    """The neuron that decides one pixel.

    Attributes:
        synapses: Its input spikes in order of arrival, each with its source and its weight.
        potential: (time in ms, potential) along its course.
        threshold, fired, deadline: It fires at `fired` (inf for never), on reaching `threshold`.
        white: The pixel of the mask.
        note: Why the mask overrules the neuron, if it does.
    """

    model: str
    plane: np.ndarray = field(repr=False)
    at: tuple[int, int]
    reach: int
    synapses: list[Synapse] = field(repr=False)
    potential: np.ndarray = field(repr=False)
    unit: str
    threshold: float
    fired: float
    deadline: float
    white: bool
    note: str = ""

    @property
    def verdict(self) -> str:
        side = "by" if self.fired <= self.deadline + 1e-9 else "after"
        course = (
            f"fires at {self.fired:.2f} ms, {side}" if math.isfinite(self.fired) else "never fires, so misses"
        )
        colour = "white" if self.white else "black"
        story = f"Pixel {self.at} is {colour}. Its neuron {course} its deadline of {self.deadline:.2f} ms."
        return f"{story} {self.note}".strip()

    def _show(self, axes: "Axes", reach: int, title: str) -> np.ndarray:
        (row, column), (top, left) = self.at, (max(place - reach, 0) for place in self.at)
        part = self.plane[top : row + reach + 1, left : column + reach + 1].astype(float)
        edges = left - 0.5, left + part.shape[1] - 0.5, top + part.shape[0] - 0.5, top - 0.5
        axes.imshow(part, "gray", extent=edges, interpolation="nearest")
        box = (self.reach if reach > self.reach else 0) + 0.5
        axes.plot(
            column + box * np.array([-1, 1, 1, -1, -1]),
            row + box * np.array([-1, -1, 1, 1, -1]),
            color=_INHIBITS,
        )
        axes.set(title=title, xlim=edges[:2], ylim=edges[2:])
        axes.locator_params(integer=True)
        return part

    def _draw_field(self, axes: "Axes") -> None:
        part = self._show(axes, self.reach, "Receptive field")
        top, left = (max(place - self.reach, 0) for place in self.at)
        finite = part[np.isfinite(part)]
        for (y, x), value in np.ndenumerate(part) if self.reach <= _MOST_LABELLED and finite.size else ():
            colour = "black" if value > (finite.min() + finite.max()) / 2 else "white"
            axes.text(left + x, top + y, f"{value:.4g}", ha="center", va="center", color=colour, size=7)

    def _draw_weights(self, axes: "Axes") -> None:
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
            axes.text(x, y, "\n".join(lines), ha="center", va="center", size=8)
        farthest = max((max(abs(one.down), abs(one.across)) for one in self.synapses), default=0) + 0.7
        title = "Weights, mV" if self.model == "paper" else "Weights, set by the surround"
        axes.set(title=title, xlim=(-farthest, farthest), ylim=(farthest, -farthest))
        axes.locator_params(integer=True)

    def figure(self) -> "Figure":
        """A Matplotlib figure, which a notebook shows as it is."""
        from matplotlib.figure import Figure

        figure = Figure((11, 8.5), layout="constrained")
        layout = figure.subplot_mosaic("abc;sss;vvv", height_ratios=[5, 2, 4])
        self._show(layout["a"], self.reach + _CONTEXT, "Where it lies")
        self._draw_field(layout["b"])
        self._draw_weights(layout["c"])
        spikes, course = layout["s"], layout["v"]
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
            course.axvspan(0, self.threshold, color="0.94", label="window of the inputs")
        if math.isfinite(self.fired):
            course.plot(self.fired, self.potential[-1, 1], "*", color=_EXCITES, markersize=14, label="spike")
        course.set(title="Membrane potential", xlabel="time, ms", ylabel=self.unit)
        course.legend()
        figure.suptitle(f"{self.model.capitalize()} network. {self.verdict}", wrap=True)
        return figure
