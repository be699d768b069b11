"""Robustness as CSV, as text and as a page with the plots of the paper's Figure 12."""

from functools import cache

import numpy as np

from gazegan_jax.data.overlays import overlay
from gazegan_jax.evaluation.robustness import Robustness, Sample
from gazegan_jax.evaluation.statistics import Estimate
from gazegan_jax.metrics.table import METRICS
from gazegan_jax.reports import plots
from gazegan_jax.reports.pages import render
from gazegan_jax.reports.score_tables import remarks
from gazegan_jax.reports.text_tables import Cell, Table, estimate_cell, to_csv

# Each family's axis, and the strength at which it leaves a picture alone.
_AXES = {
    "MotionBlur": ("blur length, px", 1),
    "Noise": ("noise variance", 0),
    "SaltPepper": ("salt-and-pepper density", 0),
    "JPEG": ("JPEG quality", 100),
    "Contrast": ("share of contrast kept", 1),
    "Rotation": ("rotation, degrees", 0),
    "Shearing": ("horizontal shear", 0),
    "DownScaling": ("scale", 1),
}
_MARKS = {"recorded": "", "moved": "", "moved, untested": " *", "moved, unsound": " †"}
_GAZE_NOTES = {
    "moved": "Where no gaze was recorded on the transformed pictures, the Reference's was moved.",
    "moved, untested": "* Moved gaze, which the paper counts as neither sound nor unsound here.",
    "moved, unsound": "† Moved gaze, which the paper found unsound here: people look elsewhere.",
}
_MOST_MODELS_IN_A_TERMINAL = 4
_MISSING = Estimate(float("nan"), None, None)


def _panels(sample: Sample) -> list[tuple[str, np.ndarray]]:
    maps = [("Gaze", sample.density), *sample.maps.items()]
    overlays = ((label, overlay(sample.pixels, own)) for label, own in maps if own is not None)
    return [("Picture", sample.pixels), *overlays]


class RobustnessReport:
    def __init__(self, result: Robustness) -> None:
        self._result, self._drop = result, cache(result.drop)
        self._references = [scores["Reference"] for scores in result.scores.values()]
        self._metrics = list(self._references[0].mean)
        self._main = "sauc" if "sauc" in self._metrics else self._metrics[0]
        self._overall = {model: result.overall(model).estimates for model in result.scores}
        self._labels = {name: name + _MARKS[gaze] for name, gaze in result.gaze.items()}

    def _estimate(self, model: str, name: str, metric: str) -> Estimate:
        return self._result.scores[model][name].estimates.get(metric, _MISSING)

    def _setting(self) -> str:
        first = self._references[0]
        blur = "" if first.sigma is None else f", sigma {first.sigma:g} px"
        return (
            f"{len(first.per_image)} images; split {first.split}, protocol {first.protocol}{blur}, "
            f"preset {self._result.preset}. Intervals are 95%, by bootstrap over images. A drop is "
            "paired with the Reference image by image, and is positive when the score is worse."
        )

    def _remarks(self) -> list[str]:
        kinds = {*self._result.gaze.values()}
        kinds |= {"moved"} if kinds != {"recorded"} else set()
        lines = [note for gaze, note in _GAZE_NOTES.items() if gaze in kinds]
        if any(name.startswith(("Rotation", "Shearing", "DownScaling")) for name in self._labels):
            lines.append(
                "Rotations, shears and down-scaling add blank fill. Nobody looks there, so a "
                "score can rise with no better prediction. sAUC is not flattered in this way."
            )
        shared = remarks(self._references)
        for name in self._labels:
            own = remarks([scores[name] for scores in self._result.scores.values()])
            lines += [f"{name}: {line}" for line in own if line not in shared]
        return lines + shared

    def _ranked(self, metric: str) -> list[str]:
        """The models from the best overall to the worst."""
        means = {model: own.get(metric, _MISSING).mean for model, own in self._overall.items()}
        return sorted(means, key=means.__getitem__, reverse=not METRICS[metric].lower_is_better)

    def _ranking(self, metric: str) -> Table:
        rows: list[list[str | Cell]] = []
        for model in self._ranked(metric):
            drops = {name: self._drop(model, name).get(metric, _MISSING) for name in self._labels}
            rows.append([
                model,
                estimate_cell(self._estimate(model, "Reference", metric)),
                estimate_cell(self._overall[model].get(metric, _MISSING)),
                estimate_cell(self._drop(model).get(metric, _MISSING), "+"),
                self._labels[max(drops, key=lambda name: drops[name].mean)],
            ])  # fmt: skip
        header = ["model", "Reference", "mean when transformed", "drop", "worst under"]
        return Table("", header, rows)

    def _cell(self, model: str, name: str, metric: str) -> Cell:
        drop = estimate_cell(self._drop(model, name).get(metric, _MISSING), "+")
        details = () if name == "Reference" else (f"drop {drop.value}", *drop.details)
        return Cell(f"{self._estimate(model, name, metric).mean:.3f}", details)

    def _table(self, metric: str) -> Table:
        models, gaze = self._result.scores, self._result.gaze
        rows: list[list[str | Cell]] = [
            [label, gaze[name].partition(",")[0], *(self._cell(m, name, metric) for m in models)]
            for name, label in self._labels.items()
        ]
        return Table("", ["transformation", "gaze", *models], rows, 2)

    def _series(self, names: list[str], metric: str) -> plots.Series:
        models = self._ranked(self._main)
        return {m: [self._estimate(m, name, metric) for name in names] for m in models}

    def _curves(self, metric: str) -> str | None:
        panels = {}
        for family, (title, none) in _AXES.items():
            places = {n: s for n, (own, s) in self._result.strengths.items() if own == family}
            if places:
                places = {"Reference": none} | places
                names = sorted(places, key=lambda name: abs(places[name] - none))
                panels[title] = [places[name] for name in names], self._series(names, metric)
        return plots.svg_uri(plots.curves(panels, metric)) if panels else None

    def csv(self) -> str:
        header = ["model", "transformation", "metric", "value", "low", "high"]
        header += ["drop", "drop_low", "drop_high", "gaze", "images"]
        header += ["preset", "protocol", "split", "sigma", "step"]
        rows = (
            [
                *(model, name, metric, *estimate, *self._drop(model, name).get(metric, [None] * 3)),
                *(self._result.gaze[name], len(scores.per_image), self._result.preset),
                *(scores.protocol, scores.split, scores.sigma, scores.step),
            ]
            for model, by_name in self._result.scores.items()
            for name, scores in by_name.items()
            for metric, estimate in scores.estimates.items()
        )
        return to_csv(header, rows)

    def text(self) -> str:
        tables = [self._ranking(self._main)]
        if len(self._overall) <= _MOST_MODELS_IN_A_TERMINAL:
            tables.append(self._table(self._main))
        blocks = [f"{self._main} of {self._setting()}", *map(Table.text, tables)]
        return "\n\n".join([*blocks, "\n".join(self._remarks())])

    def page(self, title: str) -> str:
        labels, names = list(self._labels.values()), list(self._labels)
        sections = {
            metric: {
                "plot": plots.svg_uri(
                    plots.by_category(labels, self._series(names, metric), metric)
                ),
                "curves": self._curves(metric),
                "ranking": self._ranking(metric),
                "table": self._table(metric),
            }
            for metric in sorted(self._metrics, key=lambda metric: metric != self._main)
        }
        return render(
            "robustness.html",
            f"Robustness on {title}",
            remarks=[self._setting(), *self._remarks()],
            sections=sections,
            samples={self._labels[name]: _panels(x) for name, x in self._result.samples.items()},
        )
