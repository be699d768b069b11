import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from skimage import data
from sklearn.decomposition import sparse_encode

from gazegan_jax.data.dataset import Example
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.models.classical import aim, sparse_rarity
from gazegan_jax.models.classical.common import load_asset
from gazegan_jax.ops.host_resize import resize_picture
from gazegan_jax.studies import classical_assets


@pytest.fixture
def examples(tmp_path):
    """Two photographs, whose made-up gaze is all at the centre."""
    made = []
    for name in ("coffee", "chelsea"):
        path = tmp_path / f"{name}.bmp"
        Image.fromarray(getattr(data, name)()).resize((400, 300)).save(path)
        made.append(Example(name, path, (300, 400), np.float32([[200, 150]])))
    return made


def test_the_shipped_pyramid_filters_are_those_of_pyrtools():
    for name, taps in classical_assets.steerable_filters().items():
        np.testing.assert_array_equal(load_asset("steerable")[name], taps)


def test_aim_filters_give_white_responses(examples):
    filters = classical_assets.learn_aim(examples[:1], patches=6000)["filters"]
    picture = resize_picture(read_picture(examples[0].path), aim.MODEL.working_size((300, 400)))
    patches = sliding_window_view(picture / 255, (21, 21, 3))[::7, ::7].reshape(-1, 21 * 21 * 3)
    responses = patches @ filters.reshape(-1, aim.FILTERS)
    np.testing.assert_allclose(np.cov(responses.T), np.eye(aim.FILTERS), atol=0.35)


def test_a_round_of_dictionary_learning_lowers_the_cost(examples):
    start = classical_assets.learn_dictionaries(examples, rounds=1, batch=1000)["dictionaries"][0]
    np.testing.assert_allclose(np.linalg.norm(start.astype(float), axis=0), 1, atol=1e-3)
    picture = resize_picture(read_picture(examples[0].path), sparse_rarity.SIZE) / np.float32(255)
    signals = picture[..., 0].reshape(64, 8, 64, 8).transpose(1, 3, 0, 2).reshape(64, -1)[:, ::4]
    signals = signals - signals.mean(0)

    def cost(dictionary):
        atoms, rows = np.asarray(dictionary, float).T, signals.T.astype(float)
        codes = sparse_encode(rows, atoms, algorithm="lasso_cd", alpha=sparse_rarity.PENALTY)
        return ((rows - codes @ atoms) ** 2).sum() / 2 + sparse_rarity.PENALTY * abs(codes).sum()

    assert cost(classical_assets._improve_dictionary(np.float32(start), signals)) < cost(start)


def test_judd_learns_that_gaze_is_central(examples):
    svm = classical_assets.learn_judd(examples, sigma=20)
    assert svm["weights"].argmin() == 29  # The distance from the centre.
    assert svm["trained_on"].tolist() == [example.fingerprint for example in examples]
