"""The page of an evaluation: its tables and figures, and each model's best and worst images."""

from gazegan_jax.data.overlays import overlay
from gazegan_jax.evaluation.comparison import Comparison
from gazegan_jax.evaluation.exhibits import extremes
from gazegan_jax.reports import figures, plots, score_tables
from gazegan_jax.reports.pages import render


def evaluation_page(dataset_name: str, comparison: Comparison) -> str:
    """`comparison` must have been made with `extremes`."""
    return render(
        "evaluation.html",
        f"Evaluation on {dataset_name}",
        tables=score_tables.score_tables(comparison),
        folder_tables=score_tables.folder_tables(comparison),
        remarks=score_tables.comparison_remarks(comparison),
        curves=comparison.has_curves and plots.svg_uri(figures.step_curves(comparison)),
        panels=figures.panels(comparison),
        rows=[row for row in comparison.rows.values() if row.pictures],
        extremes=extremes,
        gaze=figures.gaze_picture,
        overlay=overlay,
    )
