"""Invariance as CSV, as text and as a page with the matrices of the paper's Figure 2."""

from gazegan_jax.evaluation.invariance import METRICS, Invariance
from gazegan_jax.reports import plots
from gazegan_jax.reports.pages import render
from gazegan_jax.reports.text_tables import Cell, Table, estimate_cell, to_csv

_OBSERVER_METRICS = ("sauc", "cc", "nss")
_ALIGNMENTS = {
    "maps": "Densities were warped back to the Reference's frame. That stretches their blur, so "
    "rotations and shears can score as unlike even for equal gaze; --align points avoids it.",
    "points": "Fixations were moved back to the Reference's frame, then blurred.",
}


class InvarianceReport:
    def __init__(self, result: Invariance) -> None:
        self._result = result

    def _remarks(self) -> list[str]:
        result = self._result
        blur = "the dataset's own maps" if result.sigma is None else f"sigma {result.sigma:g} px"
        lines = [f"{len(result.stimuli)} stimuli; protocol tuebingen, {blur}."]
        lines.append(_ALIGNMENTS[result.alignment])
        if result.moved:
            lines.append(
                f"Gaze in {', '.join(result.moved)} was carried over by `gazegan transform`, not "
                "recorded, so those scores say nothing about people."
            )
        if not result.observers:
            lines.append("No inter-observer scores: they need the subject of each fixation.")
        return lines + [f"Skipped {name}: {reason}." for name, reason in result.skipped.items()]

    def _tables(self) -> list[Table]:
        result = self._result
        rows: list[list[str | Cell]] = [
            [group, *(estimate_cell(result.estimate(m, "Reference", group)) for m in METRICS)]
            for group in result.ranked("cc")[0][1:]
        ]
        tables = [Table("Against the Reference: mean [95% interval]", ["group", *METRICS], rows)]
        if result.observers:
            rows = [
                [group, *(estimate_cell(own[m]) if m in own else "-" for m in _OBSERVER_METRICS)]
                for group, own in result.observers.items()
            ]
            header = ["group", *_OBSERVER_METRICS]
            tables.append(Table("Each observer against the others", header, rows))
        return tables

    def csv(self) -> str:
        """A row for each pair of groups and metric, then the inter-observer scores."""
        result = self._result
        rows = [
            [truth, group, metric, *result.estimate(metric, truth, group)]
            for truth in result.groups
            for group in result.groups
            for metric in METRICS
        ]
        rows += [
            [group, group, f"io_{metric}", *estimate]
            for group, scores in result.observers.items()
            for metric, estimate in scores.items()
        ]
        return to_csv(["reference", "transformation", "metric", "value", "low", "high"], rows)

    def text(self) -> str:
        tables = [table.text() for table in self._tables()]
        return "\n\n".join([*tables, "\n".join(self._remarks())])

    def page(self, title: str) -> str:
        matrices = {
            metric: plots.svg_uri(plots.matrix(*self._result.ranked(metric), metric == "kl"))
            for metric in METRICS
        }
        return render(
            "invariance.html",
            f"Gaze invariance on {title}",
            remarks=self._remarks(),
            tables=self._tables(),
            matrices=matrices,
        )
