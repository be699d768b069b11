"""The tables of "Why You Trust in Visual Saliency" beside ours, and whether its claims hold."""

from collections.abc import Mapping, Sequence

import numpy as np

from gazegan_jax.evaluation.results import Scores
from gazegan_jax.metrics import THRESHOLDS
from gazegan_jax.reports.score_tables import remarks
from gazegan_jax.reports.text_tables import format_table

MODELS = ("gbvs", "itti-koch", "judd")
_MEASURES = ("precision", "recall", "f")
_COLUMNS = [f"{measure}_{level}" for measure in _MEASURES for level in THRESHOLDS]
_TITLES = {"noise": "Table 1", "jpeg": "Table 2"}
_UNAFFECTED = 0.1  # The paper sets no limit.

Tables = Mapping[str, Mapping[str, Mapping[str, Sequence[float]]]]
"""By table, model and corruption: each measure at each threshold."""


def _measures(rows: Mapping[str, Sequence[float]], names: Sequence[str]) -> np.ndarray:
    """(measure, row, threshold)."""
    return np.array([rows[name] for name in names]).reshape(len(names), 3, -1).swapaxes(0, 1)


def claims(tables: Tables) -> dict[str, np.ndarray]:
    """For each of the paper's conclusions, the outcome of every comparison that it implies."""

    def cells(table: str, names: Sequence[str]) -> np.ndarray:
        """(measure, model, row, threshold), for those of `MODELS` that the table has."""
        return np.stack(
            [_measures(tables[table][m], names) for m in MODELS if m in tables[table]], 1
        )

    def corrupted(table: str) -> list[str]:
        return [name for name in tables[table]["gbvs"] if name != "Reference"]

    clean, noisy = cells("noise", ["Reference"]), cells("noise", corrupted("noise"))
    worst = cells("noise", ["Noise=1", "SaltPepper=1"])
    intact, compressed = cells("jpeg", ["Reference"]), cells("jpeg", corrupted("jpeg"))
    p, r, f = range(3)
    gbvs, itti, judd = 0, 1, -1
    moved = (abs(noisy[p] - clean[p]) / np.maximum(clean[p], 1e-9)).mean(1)
    return {
        "Up to threshold 0.5, gbvs and itti-koch beat judd in precision and F": (
            clean[[p, f], :judd, :, :3] > clean[[p, f], judd:, :, :3]
        ),
        "At threshold 0.75, judd has the best precision and F": (
            clean[[p, f], judd:, :, 3] > clean[[p, f], :judd, :, 3]
        ),
        "judd has the best recall": clean[r, judd:] >= clean[r, :judd],
        "The strongest noise raises recall": worst[r] >= clean[r],
        "The strongest noise lowers precision": worst[p] < clean[p],
        "Under noise, gbvs is more precise than itti-koch": noisy[p, gbvs] > noisy[p, itti],
        "Under noise, gbvs is the most precise at thresholds 0.1 and 0.25": (
            noisy[p, :1, :, :2] > noisy[p, 1:, :, :2]
        ),
        "Noise changes judd's precision least": moved[judd:] < moved[:judd],
        f"JPEG changes precision and recall by under {_UNAFFECTED:.0%}": (
            abs(compressed[:f] - intact[:f]) < _UNAFFECTED * intact[:f]
        ),
        "Under JPEG, gbvs is more precise than judd": compressed[p, gbvs] > compressed[p, judd],
    }


def impossible_f(tables: Tables) -> np.ndarray:
    """Which mean F exceed the harmonic mean of their mean precision and recall, beyond rounding.

    F is concave, so no way of averaging over images allows that.
    """
    blocks = [_measures(rows, list(rows)) for table in tables.values() for rows in table.values()]
    precision, recall, f = np.concatenate(blocks, 1)
    return f - 0.0005 > 2 / (1 / (precision + 0.0005) + 1 / (recall + 0.0005))


def _count(outcomes: np.ndarray) -> str:
    return f"{outcomes.sum()} of {outcomes.size}"


def _verdict(outcomes: np.ndarray) -> str:
    share = outcomes.mean()
    return "holds" if share == 1 else "mostly holds" if share >= 0.75 else "does not hold"


def study_text(scores: Mapping[str, Mapping[str, Scores]], published: Tables) -> str:
    """The report on `scores`, which are by model and corruption."""
    measured = {
        table: {
            model: {name: [scores[model][name].mean[c] for c in _COLUMNS] for name in rows}
            for model, rows in models.items()
        }
        for table, models in published.items()
    }
    references = [scores[model]["Reference"] for model in MODELS]
    first = references[0]
    setting = f"{len(first.per_image)} images, split {first.split}, sigma {first.sigma}"
    blocks = ["\n".join([f"Measured (published) means; {setting}", *remarks(references)])]
    for table, models in published.items():
        for model, rows in models.items():
            lines = [[f"{_TITLES[table]}, {model}", *_COLUMNS]]
            for name, theirs in rows.items():
                pairs = zip(measured[table][model][name], theirs, strict=True)
                lines.append([name, *("{:.3f} ({:.3f})".format(*pair) for pair in pairs)])
            blocks.append(format_table(lines))
    printed = claims(published)
    verdicts = [
        [claim, _count(printed[claim]), _count(outcomes), _verdict(outcomes)]
        for claim, outcomes in claims(measured).items()
    ]
    header = ["Conclusion, and comparisons that agree", "published", "measured", "here it"]
    blocks.append(format_table([header, *verdicts]))
    blocks.append(
        "F values too high for their own precision and recall: "
        f"published {_count(impossible_f(published))}, measured {_count(impossible_f(measured))}"
    )
    return "\n\n".join(blocks)
