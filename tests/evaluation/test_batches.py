"""An accelerator predicts and scores in batches. Its forms run here, against the CPU's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gazegan_jax import load_dataset
from gazegan_jax.data.scenes import pop_out_scene
from gazegan_jax.evaluation import kernel
from gazegan_jax.evaluation.neural import NeuralPredictor
from gazegan_jax.evaluation.predictor import Stimulus
from gazegan_jax.evaluation.scorer import Scorer
from gazegan_jax.ops import target
from gazegan_jax.training.weights import load_weights
from tests import spots

STORED = Path(__file__).parents[1] / "training" / "stored"


def scenes(count):
    random = np.random.default_rng(0)
    return [Stimulus(str(n), pop_out_scene(random, (60 + 9 * n, 120))[0]) for n in range(count)]


def test_a_stream_of_pictures_gets_the_maps_that_each_gets_alone():
    weights, stimuli = load_weights(STORED / "run-v1"), scenes(19)
    weights = replace(
        weights.joined(weights), config=replace(weights.config, dtype="float32"), blur=1.0
    )
    expected = list(NeuralPredictor(weights, 1).maps(stimuli))
    with target.compiling_for("gpu"):
        model = NeuralPredictor(weights, 2)
        found = list(model.maps(stimuli)) + list(model.maps(stimuli[:3]))
    assert list(model._programs) == [8, 1]
    for ours, theirs in zip(found, expected + expected[:3], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_default_model_in_bfloat16_keeps_its_maps():
    weights, stimuli = load_weights("dino"), scenes(3)
    weights = replace(weights, config=replace(weights.config, size=(32, 48)), others=())
    expected = list(NeuralPredictor(weights, 1).maps(stimuli))
    with target.compiling_for("gpu"):
        model = NeuralPredictor(weights, 1)
        placed = model.place([model.prepare(stimulus.pixels()) for stimulus in stimuli], 3)
        (maps,) = np.asarray(model.forward(placed))
    assert model._preprocessing.encoder.dtype == "bfloat16"
    for ours, theirs in zip(maps, expected, strict=True):
        ours = model._preprocessing.canvas.restore(ours, theirs.shape)
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.995


def test_scores_in_batches_equal_those_taken_one_by_one(tmp_path, monkeypatch):
    dataset, batches = load_dataset(spots.write_spots(tmp_path, count=11)), []
    maps = list(np.random.default_rng(0).random((11, *spots.SIZE), np.float32))
    expected = list(Scorer(dataset).score_all(maps))
    original = kernel.score_batch
    monkeypatch.setattr(kernel, "score_batch", lambda *a: batches.append(a) or original(*a))
    with target.compiling_for("gpu"):
        found = list(Scorer(dataset).score_all(maps))
    assert len(batches) == 2
    for ours, theirs in zip(found, expected, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)
