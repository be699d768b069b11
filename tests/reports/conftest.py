"""Made-up results of eight models with awkward labels. Reports need no model and no scorer."""

import numpy as np
import pytest

from gazegan_jax.evaluation.comparison import Comparison, Row
from gazegan_jax.evaluation.exhibits import ScoredPicture
from gazegan_jax.evaluation.results import Scores
from gazegan_jax.metrics.table import expand

LABELS = [
    "my_model",
    "50% R&D",
    "[a]*b*|c #1 $x^2$",
    r"\input{x}~<b>",
    "experiments/2027-01-04/fine_tuned_on_everything_with_a_very_long_name",
    "itti-koch",
    "dino",
    "inter-observer",
]
IMAGES = [f"{folder}/{n}" for folder in ("Art_&_Craft", "OutdoorManMade") for n in range(3)]


@pytest.fixture(scope="session")
def comparison():
    """Each model is better than the one before, and the second has two seeds."""
    random, metrics = np.random.default_rng(0), expand(None)
    pixels, saliency = np.zeros((270, 360, 3), np.uint8), np.eye(270, 360, dtype=np.float32)
    pictures = {n: ScoredPicture(n, pixels, saliency, np.ones((1, 2)), None) for n in IMAGES}

    def scores(label, level):
        def one_image():
            values = dict(zip(metrics, random.normal(level, 0.05, len(metrics)), strict=True))
            return values | {"kl": 10 - values["kl"]}

        per_image = {name: one_image() for name in IMAGES}
        return Scores(label, "tuebingen", 24, "test", per_image, {"50%_off": "no fixations"})

    rows = {
        label: Row(
            label,
            tuple(scores(label + "'" * seed, level - 3) for seed in range(1 + (level == 1))),
            competes=label != "inter-observer",
            pictures=pictures,
        )
        for level, label in enumerate(LABELS)
    }
    return Comparison(rows, ("50% R&D",), tuple(IMAGES[:2]))
