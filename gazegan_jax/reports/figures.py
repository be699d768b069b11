"""The figures of a comparison: every model's maps side by side, and scores over training."""

import re
import textwrap

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from gazegan_jax.data.overlays import overlay
from gazegan_jax.evaluation.comparison import Comparison, Row
from gazegan_jax.evaluation.exhibits import ScoredPicture
from gazegan_jax.evaluation.statistics import Estimate
from gazegan_jax.reports import plots
from gazegan_jax.reports.score_tables import metric_heading

_MOST_DOTS = 400
_COLUMN_INCHES, _LABEL_CHARACTERS = 1.5, 18


def gaze_picture(exhibit: ScoredPicture) -> np.ndarray:
    """The recorded gaze as a heat map or, where its blur is not known, as dots."""
    if exhibit.density is not None:
        return overlay(exhibit.pixels, exhibit.density)
    picture = Image.fromarray(exhibit.pixels)
    pen = ImageDraw.Draw(picture)
    for x, y in exhibit.fixations[:: len(exhibit.fixations) // _MOST_DOTS + 1].tolist():
        pen.ellipse((x - 2.5, y - 2.5, x + 2.5, y + 2.5), fill="yellow", outline="black")
    return np.asarray(picture)


def panels(comparison: Comparison) -> dict[str, list[tuple[str, np.ndarray]]]:
    """For each picture shown: itself, its gaze and every model's map, each with a heading."""
    found = {}
    for name in comparison.shown:
        if own := {k: row.pictures[name] for k, row in comparison.rows.items() if row.pictures}:
            first = next(iter(own.values()))
            found[name] = [("Picture", first.pixels), ("Recorded gaze", gaze_picture(first))]
            found[name] += [(label, overlay(x.pixels, x.saliency)) for label, x in own.items()]
    return found


def maps_figure(comparison: Comparison) -> Figure:
    """A row a picture and a column a model."""
    rows = panels(comparison)
    heights = [np.clip(np.divide(*row[0][1].shape[:2]), 0.4, 2) for row in rows.values()]
    columns = len(next(iter(rows.values())))
    figure = Figure((_COLUMN_INCHES * columns, _COLUMN_INCHES * sum(heights)))
    spacing = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.03, "hspace": 0.04}
    grid = figure.subplots(
        len(rows), columns, squeeze=False, height_ratios=heights, gridspec_kw=spacing
    )
    for line, (name, row) in zip(grid, rows.items(), strict=True):
        for axes, (_, pixels) in zip(line, row, strict=True):
            axes.imshow(pixels)
            axes.set(xticks=[], yticks=[], frame_on=False)
        line[0].set_ylabel(_wrapped(name), fontsize=7, parse_math=False)
    for axes, (heading, _) in zip(grid[0], row, strict=True):
        axes.set_title(_wrapped(heading), fontsize=9, parse_math=False)
    return figure


def _wrapped(label: str) -> str:
    """Lines that end after a slash where they can."""
    lines = textwrap.wrap(re.sub("/", "/ ", label), _LABEL_CHARACTERS)
    return "\n".join(lines).replace("/ ", "/")


def step_curves(comparison: Comparison) -> Figure:
    """Each metric against the training step, with models that have no checkpoints as levels."""

    def step(row: Row) -> float | None:
        return float(np.mean([s.step or 0 for s in row.runs])) if row.checkpoint else None

    curves: dict[str, dict[str, dict[float | None, Estimate]]] = {}
    for metric in comparison.metrics:
        series = curves[metric_heading(metric)] = {}
        for row in comparison.rows.values():
            points = series.setdefault(row.name, {})
            if metric in row.estimates:
                points[step(row)] = row.estimates[metric]
    return plots.over_steps(curves)
