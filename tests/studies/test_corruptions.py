import tomllib
from pathlib import Path

from gazegan_jax.evaluation.results import Scores
from gazegan_jax.metrics import THRESHOLDS
from gazegan_jax.studies.corruptions import MODELS, claims, impossible_f, study_text
from gazegan_jax.transforms import CORRUPTIONS

PUBLISHED = tomllib.loads(
    (Path(__file__).parents[2] / "experiments/why_you_trust.toml").read_text()
)


def test_claims_are_counted_as_one_would_from_the_printed_tables():
    outcomes = claims(PUBLISHED)
    assert outcomes["judd has the best recall"].all()
    # Its precision of 0.062 is the best, and its F of 0.055 the worst.
    best = outcomes["At threshold 0.75, judd has the best precision and F"]
    assert best.ravel().tolist() == [True, True, False, False]


def test_an_f_above_the_harmonic_mean_is_found():
    row = [0.1] * 4 + [0.9] * 4 + [0.15, 0.18, 0.181, 0.25]
    found = impossible_f({"noise": {"gbvs": {"Reference": row}}})
    assert found.tolist() == [[False, False, False, True]]


def test_the_report_sets_our_scores_beside_the_published():
    def scores(model, precision):
        values = {"precision": precision, "recall": 0.9, "f": 0.1}
        image = {f"{name}_{level}": values[name] for name in values for level in THRESHOLDS}
        return Scores(model, "mit", 35, "validation", {"a": image})

    measured = {
        model: dict.fromkeys(["Reference", *CORRUPTIONS], scores(model, precision))
        for model, precision in zip(MODELS, (0.3, 0.2, 0.4), strict=True)
    }
    lines = [" ".join(line.split()) for line in study_text(measured, PUBLISHED).splitlines()]
    assert any(line.startswith("Reference 0.300 (0.176) 0.300 (0.123)") for line in lines)
    assert "Under noise, gbvs is more precise than itti-koch 32 of 32 32 of 32 holds" in lines
    (jpeg,) = (line for line in lines if line.startswith("Under JPEG"))
    assert jpeg.endswith("0 of 28 does not hold")
