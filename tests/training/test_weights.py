import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gazegan_jax import InputError, load_model, train
from gazegan_jax.cli import main
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.evaluation.neural import NeuralPredictor
from gazegan_jax.evaluation.predictor import Stimulus
from gazegan_jax.training.checkpoints import FORMAT_VERSION
from gazegan_jax.training.run import Run
from gazegan_jax.training.weights import load_weights
from tests import micro

STORED = Path(__file__).parent / "stored"


def test_an_export_gives_the_same_map_in_a_new_process(finished, scenes, tmp_path, capsys):
    file, picture = tmp_path / "model.safetensors", scenes / "images" / "test00000.png"
    assert main(["export", str(finished), "--out", str(file)]) == 0
    assert str(scenes).encode() not in file.read_bytes()
    words = ["predict", picture, "--model", file, "--out", tmp_path, "--format", "npy"]
    micro.start(list(map(str, words))).communicate()
    expected = load_model(finished).predict(picture)
    np.testing.assert_allclose(np.load(tmp_path / "test00000.npy"), expected, rtol=1e-5)
    assert main(["export", str(finished), "--out", str(file), "--half"]) == 1
    assert "already exists" in capsys.readouterr().err
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="not a whole file"):
        load_model(file)


def test_an_ensemble_is_the_blurred_mean_of_its_members(finished, tmp_path):
    members = [load_weights(finished, step) for step in (20, 25)]
    file = tmp_path / "both.safetensors"
    file.write_bytes(replace(members[0].joined(members[1]), blur=1.5).to_bytes())
    pixels = np.random.default_rng(0).integers(0, 256, (*micro.SETTINGS["size"], 3), np.uint8)
    mean = sum(NeuralPredictor(weights).predict(pixels) for weights in members) / 2
    np.testing.assert_allclose(load_model(file).predict(pixels), gaussian_filter(mean, 1.5), 1e-4)


def test_maps_have_each_pictures_size_whatever_the_devices(finished):
    random = np.random.default_rng(0)
    sizes = [(1, 1), (50, 50), (17, 301), (301, 17), (600, 800)]
    stimuli = [Stimulus("", random.integers(0, 256, (*size, 3), np.uint8)) for size in sizes]
    one, two = (list(load_model(finished, devices).maps(stimuli)) for devices in (1, 2))
    assert [saliency.shape for saliency in one] == sizes
    for first, second in zip(one, two, strict=True):
        np.testing.assert_allclose(first, second, rtol=1e-5)


def test_a_run_of_format_1_predicts_as_it_did_and_resumes(tmp_path):
    run = shutil.copytree(STORED / "run-v1", tmp_path / "run")
    saliency = load_model(run).predict(read_picture(run / "samples" / "0000010.png"))
    np.testing.assert_allclose(saliency, np.load(STORED / "run-v1-map.npy"), rtol=1e-4)
    data = shutil.copytree(STORED / "scenes", tmp_path / "data")
    train(replace(Run(run).config(), data=(data,), steps=20), run)
    assert [line["step"] for line in micro.log(run)] == [10, 20]
    assert micro.final_state(run)["training/generator_optimiser/count"] == 20


def test_a_later_format_is_refused(finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    (run / "run.json").write_text(
        json.dumps(Run(run).record() | {"format_version": FORMAT_VERSION + 1})
    )
    with pytest.raises(InputError, match="needs a newer gazegan-jax"):
        load_weights(run)
