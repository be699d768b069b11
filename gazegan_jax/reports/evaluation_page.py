"""The page of an evaluation: its tables, and each model's best and worst images."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from gazegan_jax.data.overlays import overlay
from gazegan_jax.evaluation.extremes import ScoredPicture
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.reports import text_tables
from gazegan_jax.reports.pages import render

_MOST_DOTS = 400


def _gaze(exhibit: ScoredPicture) -> np.ndarray:
    if exhibit.density is not None:
        return overlay(exhibit.pixels, exhibit.density)
    picture = Image.fromarray(exhibit.pixels)
    pen = ImageDraw.Draw(picture)
    for x, y in exhibit.fixations[:: len(exhibit.fixations) // _MOST_DOTS + 1].tolist():
        pen.ellipse((x - 2.5, y - 2.5, x + 2.5, y + 2.5), fill="yellow", outline="black")
    return np.asarray(picture)


def evaluation_page(
    dataset_name: str,
    results: Sequence[Scores],
    galleries: Mapping[str, dict[str, list[ScoredPicture]]],
) -> str:
    return render(
        "evaluation.html",
        f"Evaluation on {dataset_name}",
        results=results,
        tables=text_tables.score_tables(results),
        remarks=text_tables.remarks(results),
        galleries=galleries,
        gaze=_gaze,
        overlay=overlay,
    )
