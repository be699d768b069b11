from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gazegan_jax import evaluate, load_dataset
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.layouts import plain
from gazegan_jax.evaluation import tally
from gazegan_jax.evaluation.predictor import Predictor
from gazegan_jax.evaluation.robustness import robustness
from tests.evaluation.test_scoring import at, blurred, roc_area

SIZE = (40, 60)
METRICS = ["sauc", "nss", "cc", "kl"]


class Density(Predictor):
    """The red channel, sharpened and biased to the left, at a scale of the picture's own."""

    name, has_density, seen = "density", True, 0

    def maps(self, stimuli):
        for stimulus in stimuli:
            self.seen += 1
            red = gaussian_filter(stimulus.pixels()[..., 0] / 255, 1) ** 4
            yield (red * np.linspace(9, 1, red.shape[1]) * 10 ** (9 * red[0, 0])).astype("float32")


def write_set(root, sizes):
    random, examples = np.random.default_rng(0), []
    for number, size in enumerate(sizes):
        pixels = random.integers(0, 256, (*size, 3), np.uint8)
        points = np.rint(random.beta(2, 3, (30, 2)) * (np.array(size[::-1]) - 1))
        examples.append(plain.write_example(root, str(number), pixels, points, None, None))
    plain.write_tables(Dataset(root, tuple(examples), 5.0, {}))
    return load_dataset(root)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("set"), [SIZE] * 4)


def test_each_metric_gets_the_map_that_the_benchmark_derives(dataset):
    model = Density()
    scores = evaluate(dataset, model, metrics=METRICS, devices=1)
    assert model.seen == 4 and scores.to_json()["as_density"]
    assert "blurred by sigma for cc, kl" in scores.notes[0]
    densities = {e.name: model.predict(e.path).astype(float) for e in dataset.examples}
    for example in dataset.examples:
        own, others = densities[example.name], [e for e in dataset.examples if e is not example]
        smooth, target = gaussian_filter(own, 5), blurred(example.fixations, SIZE) / 30
        ratio = own / np.mean([densities[e.name] for e in others], axis=0)
        negatives = at(ratio, np.concatenate([e.fixations for e in others]))
        assert scores.per_image[example.name] == pytest.approx(
            {
                "sauc": roc_area(at(ratio, example.fixations), negatives),
                "nss": (at(own, example.fixations).mean() - own.mean()) / own.std(),
                "cc": np.corrcoef(smooth.ravel(), target.ravel())[0, 1],
                "kl": (target * np.log(target / smooth + 1e-30)).sum(),
            },
            abs=1e-4,
        )


def test_the_mit_protocol_takes_a_density_as_it_is(dataset):
    plain_map = Density()
    plain_map.has_density = False
    ours, theirs = (evaluate(dataset, m, None, "mit", "cc") for m in (Density(), plain_map))
    assert ours == theirs and not ours.as_density


def test_a_sample_of_many_negatives_and_a_file_on_disk_give_the_same_area(dataset, monkeypatch):
    random = np.random.default_rng(1)
    many = [replace(e, fixations=random.random((140, 2)) * [59, 39]) for e in dataset.examples]
    dataset = replace(dataset, examples=tuple(many))
    exact = evaluate(dataset, Density(), metrics="sauc", devices=1).mean
    monkeypatch.setattr(tally, "_MOST_NEGATIVES", 512)
    monkeypatch.setattr(tally, "_MOST_BYTES_IN_MEMORY", 1)
    sampled = evaluate(dataset, Density(), metrics="sauc", devices=1).mean
    assert sampled != exact and sampled == pytest.approx(exact, abs=0.02)


def test_robustness_scores_a_density_alike_and_resumes(dataset, tmp_path):
    options = {"metrics": METRICS, "journal": tmp_path / "journal", "devices": 1}
    expected = evaluate(dataset, Density(), metrics=METRICS, devices=1)
    for model, runs in ((Density(), 1 + 4), (Density(), 1)):
        found = robustness(dataset, [model], ["Reference"], **options).scores["density"]
        assert found["Reference"] == expected and model.seen == runs
