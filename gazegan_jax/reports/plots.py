"""Plots. They use no pyplot, so they need no display and change no global setting."""

import base64
import io
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gazegan_jax.evaluation.statistics import Estimate

_MARKERS = "osD^vP"
_LEAST_SPAN = 0.1
Series = Mapping[str, Sequence[Estimate]]


def save(figure: Figure, path: Path) -> None:
    """In the format of the path's suffix. A PDF gets TrueType fonts, which publishers ask for."""
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(path, bbox_inches="tight", dpi=240)


def svg_uri(figure: Figure) -> str:
    """A figure as the `src` of an image."""
    file = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gazegan"}):
        figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _style(index: int, level: bool = False) -> dict[str, Any]:
    marker = _MARKERS[(index + index // 10) % len(_MARKERS)]
    line = {"ls": "dashed"} if level else {"marker": marker, "ms": 4}
    return {"color": colormaps["tab10"](index % 10), "lw": 1, **line}


def _tidy(axes: Axes) -> None:
    axes.grid(axis="y", color="#e4e4e7")
    axes.spines[["top", "right"]].set_visible(False)


def _draw(axes: Axes, places: Sequence[float], series: Series, spacing: float, line: str) -> None:
    """Means with their intervals. `spacing` is the width over which the series are set apart."""
    for index, estimates in enumerate(series.values()):
        mean, low, high = np.array(estimates, float).T
        x = np.asarray(places) + spacing * ((index + 0.5) / len(series) - 0.5)
        axes.plot(x, mean, ls=line, **_style(index))
        axes.vlines(x, low, high, color=_style(index)["color"], lw=0.8)
    _tidy(axes)


def _legend(figure: Figure, labels: Collection[str], levels: Collection[str] = ()) -> None:
    """Above the plots and their titles, where it takes none of their width."""
    inches = 0.7 + 0.08 * max(map(len, labels))
    legend = figure.legend(
        [Line2D([], [], **_style(index, label in levels)) for index, label in enumerate(labels)],
        list(labels),
        loc="lower center",
        bbox_to_anchor=(0.5, figure.subplotpars.top + 0.25 / figure.get_figheight()),
        ncols=max(int(figure.get_figwidth() / inches), 1),
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def by_category(categories: Sequence[str], series: Series, label: str) -> Figure:
    """Each series' estimates side by side, over each category."""
    each = max(0.55, 0.05 * len(series))
    figure = Figure((max(4, each * len(categories)), 3 + len(series) / 8))
    axes = figure.subplots()
    _draw(axes, range(len(categories)), series, 0.7, "none")
    axes.set_xticks(range(len(categories)), categories, rotation=45, ha="right")
    axes.set_ylabel(label)
    _legend(figure, series)
    return figure


def curves(panels: Mapping[str, tuple[Sequence[float], Series]], label: str) -> Figure:
    """A panel for each axis of strength, which runs from the first place to the last."""
    columns = min(len(panels), 4)
    rows = -(-len(panels) // columns)
    figure = Figure((2.7 * columns, 2.7 * rows))
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False, gridspec_kw={"hspace": 0.35})
    for axes, (title, (places, series)) in zip(grid.flat, panels.items(), strict=False):
        _draw(axes, places, series, 0, "solid")
        axes.xaxis.set_inverted(places[0] > places[-1])
        axes.set_xlabel(title)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel(label)
    _legend(figure, series)
    return figure


def over_steps(panels: Mapping[str, Mapping[str, Mapping[Any, Estimate]]]) -> Figure:
    """A panel a metric, from each series' estimates by step. One at step None is a level line."""
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure((3.4 * columns, 2.6 * rows))
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw={"hspace": 0.6, "wspace": 0.3})
    for axes, (label, series) in zip(grid.flat, panels.items(), strict=False):
        for index, points in enumerate(series.values()):
            colour = _style(index)["color"]
            if None in points:
                axes.axhline(points[None].mean, **_style(index, level=True))
            elif steps := sorted(points):
                mean, low, high = np.array([points[step] for step in steps], float).T
                axes.plot(steps, mean, **_style(index))
                axes.fill_between(steps, low, high, color=colour, alpha=0.15, lw=0)
        axes.set(xlabel="step", title=label)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        _tidy(axes)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    levels = {name for own in panels.values() for name, points in own.items() if None in points}
    _legend(figure, series, levels)
    return figure


def matrix(names: Sequence[str], values: np.ndarray, lower_is_alike: bool) -> Figure:
    """A square of numbers, darker where two groups are more alike."""
    side = 1.5 + 0.42 * len(names)
    figure = Figure((side, side))
    axes = figure.subplots()
    colours = "Blues_r" if lower_is_alike else "Blues"
    # With no least span, differences too small to print would get the whole range of colour.
    span = max(np.ptp(values), _LEAST_SPAN)
    low = values.min() if lower_is_alike else values.max() - span
    cells = axes.pcolormesh(values, cmap=colours, vmin=low, vmax=low + span)
    for (row, column), value in np.ndenumerate(values):
        shade = "white" if sum(cells.to_rgba(value)[:3]) < 1.7 else "black"
        axes.text(
            column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", c=shade, size=8
        )
    middles = np.arange(len(names)) + 0.5
    axes.set_xticks(middles, names, rotation=45, ha="right")
    axes.set_yticks(middles, names)
    axes.invert_yaxis()
    return figure


def scatter(columns: Mapping[str, np.ndarray], values: np.ndarray, label: str) -> Figure:
    """The same values against each of several columns."""
    figure = Figure((3 * len(columns), 3))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, (name, column) in zip(panels, columns.items(), strict=True):
        axes.scatter(column, values, s=10)
        axes.set_xlabel(name)
    panels[0].set_ylabel(label)
    return figure
