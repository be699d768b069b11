import numpy as np
import pytest
from scipy import stats

from gazegan_jax.evaluation import significance
from gazegan_jax.evaluation.significance import holm, paired_tests, pooled_estimates
from gazegan_jax.evaluation.statistics import Estimate, paired_differences


def runs(values):
    return [{f"{i:03}": {"nss": x} for i, x in enumerate(run)} for run in np.atleast_2d(values)]


def test_one_seed_each_gives_the_paired_t_test_and_the_bootstrap():
    first, second = np.random.default_rng(0).normal([[0.4], [0]], 1, (2, 30))
    found = paired_tests(runs(first), runs(second))["nss"]
    assert found.p == pytest.approx(stats.ttest_rel(first, second).pvalue, rel=1e-9)
    assert found.estimate == paired_differences(runs(first)[0], runs(second)[0])["nss"]


def test_only_images_that_both_have_are_paired():
    first, second = np.random.default_rng(0).normal(size=(2, 9))
    found = paired_tests(runs(first), runs(second[:6]))["nss"]
    assert found.p == pytest.approx(stats.ttest_rel(first[:6], second[:6]).pvalue)


@pytest.mark.parametrize(
    ("first", "second", "p"), [([1, 2], [1, 2], 1), ([1, 2], [0, 1], 0), ([1], [2], None)]
)
def test_scores_that_do_not_vary(first, second, p):
    assert paired_tests(runs(first), runs(second))["nss"].p == p


def equal_models(random, seeds, luck, images=40):
    """Two recipes that are equally good. Pictures differ, and some seeds are better on all."""
    difficulty = random.gamma(4, 0.5, images)
    taste = random.laplace(0, 0.1, (2, 1, images))
    noise = random.normal(0, 0.15, (2, seeds, images))
    return difficulty + taste + noise + random.normal(0, luck, (2, seeds, 1))


@pytest.mark.parametrize(("seeds", "luck"), [(1, 0), (3, 0), (3, 0.03), (3, 0.2)])
def test_p_values_are_uniform_for_two_equal_models(seeds, luck, monkeypatch):
    monkeypatch.setattr(significance, "bootstrap", lambda _: Estimate(0, 0, 0))  # It is slow.
    random = np.random.default_rng(0)
    pairs = [equal_models(random, seeds, luck) for _ in range(600)]
    p = np.array([paired_tests(*map(runs, pair))["nss"].p for pair in pairs])
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert 0.025 < np.mean(p < 0.05) < 0.075
    if luck > 0.1:  # A test of the seeds' means, over images alone, would be far too sure.
        assert np.mean([stats.ttest_rel(*pair.mean(1)).pvalue < 0.05 for pair in pairs]) > 0.5


def test_a_pooled_interval_is_students_when_only_seeds_vary():
    means = np.array([1.0, 1.3, 1.1])
    found = pooled_estimates(runs(means[:, None] + np.zeros(8)))["nss"]
    assert found == pytest.approx(
        (means.mean(), *stats.ttest_1samp(means, 0).confidence_interval())
    )


def test_holm_worked_by_hand():
    # In rising order the factors are 5, 4, 3, 2 and 1, and no value falls below an earlier one.
    expected = [0.09, 0.04, 0.7, 0.025, 0.09]
    np.testing.assert_allclose(holm([0.04, 0.01, 0.7, 0.005, 0.03]), expected)
    assert list(holm([0.6, 0.9])) == [1, 1] and not len(holm([]))
