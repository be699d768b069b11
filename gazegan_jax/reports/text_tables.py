"""Scores as a table for the terminal, as CSV and as JSON."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gazegan_jax.data.tables import as_text
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.statistics import Estimate

Table = list[list[str]]

_MOST_NAMES_SHOWN = 5


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def format_estimate(estimate: Estimate, sign: str = "") -> str:
    mean, low, high = (None if x is None else f"{x:{sign}z.3f}" for x in estimate)
    return f"{mean}" if low is None else f"{mean} [{low}, {high}]"


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which no text can be taken for a formula."""
    text = io.StringIO()
    safe = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *safe])
    return text.getvalue()


def _metric_rows(columns: Mapping[str, Mapping[str, Estimate]], sign: str = "") -> Table:
    metrics = dict.fromkeys(metric for column in columns.values() for metric in column)
    return [["metric", *columns]] + [
        [name, *(format_estimate(c[name], sign) if name in c else "-" for c in columns.values())]
        for name in metrics
    ]


def _differences(results: Sequence[Scores]) -> dict[str, dict[str, Estimate]]:
    return {scores.model: scores.minus(results[0]) for scores in results[1:]}


def score_tables(results: Sequence[Scores]) -> dict[str, Table]:
    """The means, and the differences from the first model, each under its caption."""
    first = results[0]
    blur = "no sigma" if first.sigma is None else f"sigma {first.sigma:g} px"
    setting = f"protocol {first.protocol}, split {first.split}, {blur}"
    caption = f"Mean [95% interval] of {len(first.per_image)} images; {setting}"
    tables = {caption: _metric_rows({scores.model: scores.estimates for scores in results})}
    if len(results) > 1:
        tables[f"Paired difference from {first.model}"] = _metric_rows(_differences(results), "+")
    return tables


def _by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        grouped.setdefault(reason, []).append(name)
    return grouped


def _remarks(scores: Scores) -> list[str]:
    lines = [] if scores.step is None else [f"The checkpoint is that of step {scores.step}."]
    lines += scores.notes
    for reason, names in _by_reason(scores.skipped).items():
        shown = ", ".join(names[:_MOST_NAMES_SHOWN]) + ", ..." * (len(names) > _MOST_NAMES_SHOWN)
        lines.append(f"Skipped {len(names)} ({reason}): {shown}")
    for reason, names in _by_reason(scores.unavailable).items():
        lines.append(f"{', '.join(names)} unavailable: {reason}.")
    if scores.dropped_fixations:
        lines.append(f"Dropped {scores.dropped_fixations} fixations: NaN or outside the frame.")
    return lines


def remarks(results: Sequence[Scores]) -> list[str]:
    """The step, and what was skipped, resized or unavailable. What holds for all is said once."""
    own = {scores.model: _remarks(scores) for scores in results}
    shared = [line for line in own[results[0].model] if all(line in o for o in own.values())]
    return shared + [
        f"{model}: {line}" for model in own for line in own[model] if line not in shared
    ]


def scores_text(results: Sequence[Scores]) -> str:
    blocks = [f"{caption}\n{format_table(rows)}" for caption, rows in score_tables(results).items()]
    return "\n\n".join([*blocks, "\n".join(remarks(results))]).rstrip()


def scores_csv(results: Sequence[Scores]) -> str:
    """A row for each model and image."""
    metrics = list(dict.fromkeys(metric for scores in results for metric in scores.mean))
    rows = (
        [s.model, image, *map(values.get, metrics), s.protocol, s.split, s.sigma, s.step]
        for s in results
        for image, values in s.per_image.items()
    )
    return to_csv(["model", "image", *metrics, "protocol", "split", "sigma", "step"], rows)


def scores_json(results: Sequence[Scores]) -> str:
    """The first model's report. With several, `models` and `differences` follow it."""
    report = results[0].to_json()
    if len(results) > 1:
        report["models"] = {scores.model: scores.to_json() for scores in results}
        report["differences"] = {
            model: {metric: estimate._asdict() for metric, estimate in estimates.items()}
            for model, estimates in _differences(results).items()
        }
    return json.dumps(report, indent=1, allow_nan=False) + "\n"
