"""`density`, `log_density` and the centre bias, on a stored model of a few weights."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

from benchmarks.exports import gradient_error
from gazegan_jax import InputError, load_model
from gazegan_jax.cli import main
from gazegan_jax.data.scenes import pop_out_scene
from gazegan_jax.evaluation.priors import read_prior
from gazegan_jax.models.density import for_new_sets
from gazegan_jax.training.weights import load_weights
from tests.own_code import Net
from tests.spots import centres, write_spots

STORED = Path(__file__).parents[1] / "training" / "stored"
PICTURE = pop_out_scene(np.random.default_rng(0), (64, 36))[0]
IMAGES = np.float32([PICTURE, PICTURE[::-1]]) / 255


def density_file(folder):
    weights = load_weights(STORED / "run-v2")
    config = replace(weights.config, output="density")
    path = folder / "model.safetensors"
    weights = replace(weights, config=config, params=for_new_sets(weights.params, 2))
    path.write_bytes(weights.to_bytes())
    return path


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return density_file(tmp_path_factory.mktemp("density"))


@pytest.fixture(scope="module")
def model(file):
    return load_model(file, 1, generator=Net())


def test_density_is_predict_under_jit_and_vmap(model):
    expected = model.predict(IMAGES)
    first_used_under_jit = jax.jit(lambda x: model.density(x))(IMAGES)
    as_argument = jax.jit(lambda density, x: jax.vmap(density)(x))(model.density, IMAGES)
    for found in (first_used_under_jit, as_argument):
        np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())
    assert abs(expected[0] - expected[1]).max() > 0.05 * expected.max()


def test_the_gradient_matches_finite_differences(model):
    assert gradient_error(model.density, PICTURE) < 0.02


@pytest.mark.parametrize(
    ("images", "message"), [(PICTURE[None], "divide by 255"), (IMAGES.swapaxes(1, 3), "H, W, 3")]
)
def test_density_refuses_what_it_would_misread(model, images, message):
    with pytest.raises(InputError, match=message):
        model.density(images)


def test_a_centre_bias_is_left_out_or_replaced_and_the_logarithm_stays_finite(
    file, model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PICTURE).save("a.png")
    top = np.repeat([1.0, 0.0], 32)[:, None].repeat(36, 1)
    np.save("top.npy", top)
    words = ["predict", "a.png", "--model", str(file), "--generator", "tests.own_code:Net"]
    words += ["--devices", "1", "--format", "log-density", "--out", "out", "--center-bias"]
    assert main([*words, "off"]) == 0
    free, biased = np.exp(np.load("out/a.npy")), np.exp(model.log_density([PICTURE])[0])
    np.testing.assert_allclose(biased, model.predict(PICTURE), 1e-5)
    assert biased[32, 18] / free[32, 18] > 1.5 * biased[0, 18] / free[0, 18]

    assert main([*words, "top.npy"]) == 1  # That would replace another model's map.
    assert main([*words, "top.npy", "--overwrite"]) == 0
    logs, expected = np.load("out/a.npy"), free * top / (free * top).sum()
    assert logs.dtype == np.float32 and np.isfinite(logs).all()
    np.testing.assert_allclose(np.exp(logs), expected, rtol=1e-5, atol=1e-30)
    replaced = load_model(file, 1, generator=Net(), center_bias=top)
    np.testing.assert_allclose(replaced.density(IMAGES)[0], expected, atol=0.01 * expected.max())


def test_a_centre_bias_is_a_map_its_logarithms_or_a_datasets_gaze(tmp_path):
    weights = np.random.default_rng(0).dirichlet(np.ones(12)).reshape(3, 4)
    np.save(tmp_path / "logs.npy", np.log(weights))
    for given in (weights, np.log(weights), tmp_path / "logs.npy"):
        np.testing.assert_allclose(read_prior(given), weights / weights.max(), 1e-5)
    prior = read_prior(write_spots(tmp_path / "spots"))
    row, column = np.divmod(prior.argmax(), 48)
    assert np.hypot(*(centres() - [2 * column, 1.5 * row]).T).min() < 8
    for wrong in (weights - weights.mean(), 0 * weights, weights[0], None):
        with pytest.raises(InputError, match="a centre bias"):
            read_prior(wrong)


@pytest.mark.parametrize("name", ["hou-lab", STORED / "run-v1"])
def test_only_a_density_has_a_centre_bias_to_leave_out(name):
    with pytest.raises(InputError, match="has no density"):
        load_model(name, center_bias=False)
