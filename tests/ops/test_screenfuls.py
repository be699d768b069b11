import numpy as np
import pytest

from gazegan_jax import InputError, load_model
from gazegan_jax.evaluation.predictor import ScreenfulPredictor, Stimulus
from gazegan_jax.ops.screenfuls import Screenfuls

RANDOM = np.random.default_rng(0)


class Brightness(ScreenfulPredictor):
    name = "brightness"

    def whole_maps(self, stimuli):
        return (np.float32(stimulus.pixels()[..., 0]) for stimulus in stimuli)


@pytest.mark.parametrize(
    "size", [(1920, 1080), (2400, 1080), (405, 1024), (1024, 405), (2000, 6000)]
)
def test_photographs_phone_screens_and_panoramas_are_seen_whole(size):
    assert Screenfuls.of(size).is_whole


def test_a_page_is_cut_into_screenfuls_that_overlap_by_half():
    rows = np.arange(6000)[:, None].repeat(1280, 1)
    windows = Screenfuls.of(rows.shape).cut(rows)
    assert [(w[0, 0], len(w)) for w in windows] == [(500 * n, 1000) for n in range(11)]
    assert Screenfuls.of(rows.shape, "whole").is_whole and Screenfuls.of(rows.shape, 9000).is_whole
    assert len(Screenfuls.of((1, 10**6))._spans()) < 400


@pytest.mark.parametrize("seed", range(8))
def test_windows_that_agree_join_without_a_trace(seed):
    random = np.random.default_rng(seed)
    size = tuple(random.permutation([random.integers(1, 60), random.integers(1081, 3000)]).tolist())
    values = random.random(size, np.float32)
    screenfuls = Screenfuls.of(size, ["auto", int(random.integers(64, 1000))][seed % 2])
    assert not screenfuls.is_whole
    np.testing.assert_allclose(screenfuls.join(screenfuls.cut(values)), values, rtol=1e-5)


def test_windows_that_disagree_leave_no_step():
    screenfuls = Screenfuls.of((3100, 400), 300)
    joined = screenfuls.join(np.full((300, 400), n % 2, np.float32) for n in range(99))
    assert np.ptp(joined) == pytest.approx(1) and abs(np.diff(joined, axis=0)).max() < 0.02


def test_each_screenful_gets_the_same_attention_and_other_pictures_keep_their_place():
    page = np.full((1800, 400, 3), 20, np.uint8)
    page[900:] = 200
    small = RANDOM.integers(1, 256, (5, 7, 3), np.uint8)
    first, density, last = Brightness().predict([small, page, small[::-1]])
    assert density[:300].sum() == pytest.approx(density[-300:].sum(), rel=1e-4)
    np.testing.assert_allclose([first, last[::-1]], [small[..., 0] / small[..., 0].sum()] * 2, 1e-5)
    (scored,) = Brightness().maps([Stimulus("page", page)])
    np.testing.assert_allclose(scored / scored.sum(), density, 1e-5)


def test_the_screenful_is_the_users_to_choose():
    assert load_model("hou-lab", screenful="900").screenful == 900
    with pytest.raises(InputError, match="auto, whole, or 64 or more pixels"):
        load_model("hou-lab", screenful="0.5")
