"""The tables of a comparison, with models as rows, and the remarks that go under them."""

from collections.abc import Iterator, Mapping, Sequence

from gazegan_jax.evaluation.comparison import Comparison, Row
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.evaluation.significance import Difference
from gazegan_jax.metrics.table import METRICS
from gazegan_jax.reports.text_tables import Cell, Table, estimate_cell

_MOST_NAMES_SHOWN = 5
_SPELLINGS = {"sauc": "sAUC", "auc_judd": "AUC-Judd", "auc_borji": "AUC-Borji"}


def metric_heading(metric: str) -> str:
    """As papers spell it, with an arrow that points to the better scores."""
    name = _SPELLINGS.get(metric, metric.upper() if len(metric) <= 3 else metric.replace("_", " "))
    return f"{name} {'↓' if METRICS[metric].lower_is_better else '↑'}"


def _steps(row: Row) -> str:
    return ", ".join(dict.fromkeys(str(s.step) for s in row.runs if s.step is not None))


def _keys(comparison: Comparison) -> tuple[list[str], dict[str, list[str]]]:
    """The columns that say what a row is, and their cells by label."""
    rows = comparison.rows
    columns = {"model": {label: row.name for label, row in rows.items()}}
    if any(row.checkpoint for row in rows.values()):
        columns["step"] = {label: _steps(row) or "-" for label, row in rows.items()}
    if len(comparison.results) > len(rows):
        columns["seeds"] = {label: str(len(row.runs)) for label, row in rows.items()}
    return list(columns), {label: [own[label] for own in columns.values()] for label in rows}


def _means(comparison: Comparison, metrics: Sequence[str]) -> dict[str, list[Cell]]:
    best = {metric: comparison.best(metric) for metric in metrics}
    return {
        label: [
            estimate_cell(row.estimates[m])._replace(best=label in best[m])
            if m in row.estimates
            else Cell("-")
            for m in metrics
        ]
        for label, row in comparison.rows.items()
    }


def _difference_cell(difference: Difference) -> Cell:
    cell, p = estimate_cell(difference.estimate, "+"), difference.p_holm
    if p is None:
        return cell
    return cell._replace(details=(*cell.details, "p<0.001" if p < 0.001 else f"p={p:.3f}"))


def score_tables(comparison: Comparison) -> list[Table]:
    """The means, then the differences from each reference."""
    first, metrics, (names, keys) = comparison.results[0], comparison.metrics, _keys(comparison)
    header = [*names, *map(metric_heading, metrics)]
    blur = "no sigma" if first.sigma is None else f"sigma {first.sigma:g} px"
    setting = f"protocol {first.protocol}, split {first.split}, {blur}"
    caption = f"Mean [95% interval] of {len(first.per_image)} images; {setting}"
    rows: list[list[str | Cell]] = [
        [*keys[label], *cells] for label, cells in _means(comparison, metrics).items()
    ]
    tables = [Table(caption, header, rows, len(names))]
    tests = sum(len(own) for rows in comparison.differences.values() for own in rows.values())
    correction = f", Holm-corrected for {tests} tests" if tests > 1 else ""
    for reference, differences in comparison.differences.items():
        rows = [
            [*keys[label], *(_difference_cell(own[m]) if m in own else "-" for m in metrics)]
            for label, own in differences.items()
        ]
        caption = f"Paired difference from {reference} [95% interval], and p{correction}"
        tables += [Table(caption, header, rows, len(names))] if rows else []
    return tables


def folder_tables(comparison: Comparison) -> list[Table]:
    """The means in each subfolder, as one table, or none if there are no subfolders."""
    metrics, (names, keys) = comparison.metrics, _keys(comparison)
    rows: list[list[str | Cell]] = [
        [
            f"{folder} ({len(part.rows[label].runs[0].per_image)})",
            *keys[label],
            *(cell._replace(details=()) for cell in cells),
        ]
        for folder, part in comparison.by_folder.items()
        for label, cells in _means(part, metrics).items()
    ]
    header = ["folder (images)", *names, *map(metric_heading, metrics)]
    return [Table("Mean by subfolder", header, rows, 1 + len(names))] if rows else []


def _by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        grouped.setdefault(reason, []).append(name)
    return grouped


def _remarks(scores: Scores, with_step: bool) -> Iterator[str]:
    if with_step and scores.step is not None:
        yield f"The checkpoint is that of step {scores.step}."
    yield from scores.notes
    for reason, names in _by_reason(scores.skipped).items():
        shown = ", ".join(names[:_MOST_NAMES_SHOWN]) + ", ..." * (len(names) > _MOST_NAMES_SHOWN)
        yield f"Skipped {len(names)} ({reason}): {shown}"
    for reason, names in _by_reason(scores.unavailable).items():
        yield f"{', '.join(names)} unavailable: {reason}."
    if scores.dropped_fixations:
        yield f"Dropped {scores.dropped_fixations} fixations: NaN or outside the frame."


def remarks(results: Sequence[Scores], with_steps: bool = True) -> list[str]:
    """The step, and what was skipped, resized or unavailable. Each is said once, of its models."""
    models: dict[str, list[str]] = {}
    for scores in results:
        for line in _remarks(scores, with_steps):
            models.setdefault(line, []).append(scores.model)
    shared = [line for line, own in models.items() if len(own) == len(results)]
    return shared + [f"{', '.join(own)}: {x}" for x, own in models.items() if x not in shared]


def comparison_remarks(comparison: Comparison) -> list[str]:
    rows, results, lines = comparison.rows.values(), comparison.results, list(comparison.notes)
    if len(results) > len(rows):
        lines.append("Runs that differ only by seed share a row, whose intervals cover seeds too.")
    if results[0].split == "test" and comparison.has_curves:
        lines.append("Choose a checkpoint on the validation split, not by these test scores.")
    return lines + remarks(results, with_steps=not comparison.has_curves)
