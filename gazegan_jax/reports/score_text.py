"""Scores as text for the terminal, as CSV and as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from gazegan_jax.evaluation.comparison import Comparison
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.statistics import Estimate
from gazegan_jax.reports.score_tables import comparison_remarks, folder_tables, score_tables
from gazegan_jax.reports.text_tables import to_csv

_MOST_FOLDER_ROWS = 60


def scores_text(comparison: Comparison, width: int | None = None) -> str:
    tables, lines = score_tables(comparison), comparison_remarks(comparison)
    if any(map(comparison.best, comparison.metrics)):
        lines.insert(0, "* marks the best model, and an arrow points to better scores.")
    if len(comparison.by_folder) * len(comparison.rows) <= _MOST_FOLDER_ROWS:
        tables += folder_tables(comparison)
    elif comparison.by_folder:
        lines.append("Scores by subfolder are in --json, --html, --markdown and --latex.")
    return "\n\n".join([*(table.text(width) for table in tables), "\n".join(lines)]).rstrip()


def scores_csv(results: Sequence[Scores]) -> str:
    """A row for each model and image."""
    metrics = list(dict.fromkeys(metric for scores in results for metric in scores.mean))
    rows = (
        [s.model, image, *map(values.get, metrics), s.protocol, s.split, s.sigma, s.step]
        for s in results
        for image, values in s.per_image.items()
    )
    return to_csv(["model", "image", *metrics, "protocol", "split", "sigma", "step"], rows)


def _objects(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {metric: estimate._asdict() for metric, estimate in estimates.items()}


def _several_models(comparison: Comparison) -> dict[str, Any]:
    results, reference = comparison.results, comparison.rows[comparison.references[0]].runs[0]
    return {
        "models": {scores.model: scores.to_json() for scores in results},
        "reference": reference.model,
        "differences": {
            s.model: _objects(s.minus(reference)) for s in results if s is not reference
        },
        "pooled": {
            label: {"models": [s.model for s in row.runs], "scores": _objects(row.estimates)}
            for label, row in comparison.rows.items()
            if len(row.runs) > 1
        },
        "tests": [
            {"model": label, "reference": baseline, "metric": metric}
            | difference.estimate._asdict()
            | {"p": difference.p, "p_holm": difference.p_holm}
            for baseline, rows in comparison.differences.items()
            for label, differences in rows.items()
            for metric, difference in differences.items()
        ],
    }


def scores_json(comparison: Comparison) -> str:
    """The first model's report. With several models or subfolders, more keys follow it."""
    report = comparison.results[0].to_json()
    report["notes"] = [*comparison.notes, *report["notes"]]
    if len(comparison.results) > 1:
        report |= _several_models(comparison)
    if comparison.by_folder:
        report["by_folder"] = {
            folder: {label: _objects(row.estimates) for label, row in part.rows.items()}
            for folder, part in comparison.by_folder.items()
        }
    return json.dumps(report, indent=1, allow_nan=False) + "\n"
