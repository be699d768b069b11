"""Figure 8: which comparison of two maps' histograms follows sAUC most closely."""

from collections.abc import Callable, Mapping
from functools import partial

import jax
import numpy as np
from scipy import stats

from gazegan_jax import losses, metrics
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Stimulus
from gazegan_jax.evaluation.scorer import Scorer
from gazegan_jax.evaluation.statistics import RESAMPLES, Estimate
from gazegan_jax.metrics.conventions import min_max
from gazegan_jax.ops.host_resize import resize_map
from gazegan_jax.reports import plots
from gazegan_jax.shapes import Array
from gazegan_jax.studies.study import Findings, Study

_LEAST_IMAGES = 3
_SCALES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "pearson": np.asarray,
    "spearman": partial(stats.rankdata, axis=1),
}


@jax.jit
def likeness(prediction: Array, density: Array) -> dict[str, Array]:
    """The three measures of min-max scaled maps, signed so that higher is more alike."""
    prediction, density = min_max(prediction, None), min_max(density, None)
    return {
        "HC": metrics.histogram_correlation(prediction, density),
        "CS": -metrics.histogram_chi_square(prediction, density),
        "ACS": -losses.acs_loss(prediction, density),
    }


def relevance(
    sauc: np.ndarray, measures: Mapping[str, np.ndarray], favourite: str
) -> dict[str, dict[str, Estimate]]:
    """Each measure's correlation with sAUC over images, and the lead of `favourite` over it."""
    draws = np.random.default_rng(0).integers(len(sauc), size=(RESAMPLES, len(sauc)))
    draws = np.vstack([np.arange(len(sauc)), draws[np.ptp(draws, axis=1) > 0]])
    table: dict[str, dict[str, Estimate]] = {}
    for column, scaled in _SCALES.items():
        samples = {
            name: stats.pearsonr(scaled(sauc[draws]), scaled(values[draws]), axis=1).statistic
            for name, values in measures.items()
        }
        others = [name for name in measures if name != favourite]
        samples |= {
            f"{favourite} over {name}": samples[favourite] - samples[name] for name in others
        }
        for name, values in samples.items():
            interval = np.nanquantile(values[1:], [0.025, 0.975]).tolist()
            table.setdefault(name, {})[column] = Estimate(float(values[0]), *interval)
    return table


def histogram_study(study: Study) -> Findings:
    """Compare the baseline's maps with gaze at the model's own size, where its loss is taken."""
    model = study.model()
    split, examples = study.held_out(model.trained_on)
    scorer = Scorer(study.dataset, examples, protocol=study.protocol, metrics=("sauc", "cc"))
    if "sauc" not in scorer.names or len(scorer.examples) < _LEAST_IMAGES:
        raise InputError(f"{study.dataset.root}: {split} needs three pictures with fixations")
    size, rows = (study.config.size[0], study.config.size[1]), []
    maps = model.maps(Stimulus(example.name, example.path) for example in scorer.examples)
    for example, saliency in zip(scorer.examples, maps, strict=True):
        pair = (resize_map(values, size) for values in (saliency, scorer.density(example)))
        rows.append({"sauc": scorer.score(example, saliency)["sauc"], **likeness(*pair)})
    measures = {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}
    sauc = measures.pop("sauc")
    caption = f"Correlation with sAUC, CS and ACS negated: {study.caption(split, len(rows))}"
    figure = plots.scatter({f"likeness by {name}": x for name, x in measures.items()}, sauc, "sAUC")
    return Findings({caption: relevance(sauc, measures, "ACS")}, {"scatter": figure})
