"""Maps as other groups save them, and calibration."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from gazegan_jax import InputError, evaluate, load_dataset
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.layouts import plain
from gazegan_jax.evaluation.calibration import calibrated, cross_calibrated
from gazegan_jax.evaluation.map_folder import MapFolder
from gazegan_jax.evaluation.predictor import Predictor
from gazegan_jax.evaluation.robustness import robustness

SIZE, NAMES = (90, 120), [str(number) for number in range(8, 20)]
BLUR, POWER = 4, 1.6
OPTIONS = {"metrics": ["nss", "kl", "ig"], "devices": 1}


def _map(seed):
    spikes = np.random.default_rng(seed).random(SIZE) ** 2000
    values = gaussian_filter(spikes, 2) + gaussian_filter(spikes, 9) / 4 + 1e-5
    return (values / values.sum()).astype(np.float32)


MAPS = {name: _map(int(name)) for name in NAMES}


class Given(Predictor):
    name, seen = "given", 0

    def maps(self, stimuli):
        for stimulus in stimuli:
            self.seen += 1
            yield MAPS[stimulus.name]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Gaze drawn from each map, blurred and raised to a power."""
    root, random, examples = tmp_path_factory.mktemp("set"), np.random.default_rng(0), []
    for name, values in MAPS.items():
        truth = gaussian_filter(values.astype(float), BLUR) ** POWER
        drawn = random.choice(truth.size, 120, p=truth.ravel() / truth.sum())
        points = np.stack(np.unravel_index(drawn, SIZE)[::-1], axis=1)
        pixels = random.integers(0, 256, (9, 12, 3), np.uint8).repeat(10, 0).repeat(10, 1)
        examples.append(plain.write_example(root, name, pixels, points))
    plain.write_tables(Dataset(root, tuple(examples), 5.0, {}))
    return load_dataset(root)


def saved(folder, pattern, change=lambda values: values):
    for name, values in MAPS.items():
        path, values = folder / pattern.format(name), change(values)
        if path.suffix == ".npy":
            np.save(path, values)
        elif path.suffix == ".mat":
            savemat(path, {"sal": values, "seconds": 1.5, "model": "mine"})
        else:
            Image.fromarray(np.rint(255 * values / values.max()).astype(np.uint8)).save(path)
    return folder


def assert_scores_like_the_maps(dataset, folder, has_density=False):
    clean = Given()
    clean.has_density = has_density
    found, expected = (evaluate(dataset, model, **OPTIONS) for model in (folder, clean))
    assert found.mean == pytest.approx(expected.mean, rel=1e-3)
    assert found.as_density == has_density


@pytest.mark.parametrize(
    "pattern", ["{}_saliencymap.npy", "pred-{}.png.npy", "{:0>4}SM.npy", "{}.mat"]
)
def test_other_names_and_matlab_files(dataset, tmp_path, pattern):
    assert_scores_like_the_maps(dataset, MapFolder(saved(tmp_path, pattern)))


@pytest.mark.parametrize(
    "change",
    [lambda p: np.log(p)[None, None], np.log2, lambda p: np.log(p.astype(float)) - 2],
    ids=["DeepGaze", "bits", "resized"],
)
def test_log_densities_are_scored_as_densities(dataset, tmp_path, change):
    assert_scores_like_the_maps(dataset, MapFolder(saved(tmp_path, "{}.npy", change)), True)
    np.save(tmp_path / "9.npy", MAPS["9"])
    with pytest.raises(InputError, match="only one is a log density"):
        evaluate(dataset, MapFolder(tmp_path), **OPTIONS)


@pytest.mark.parametrize(("fit", "padding"), [("crop", (15, 15)), ("crop-end", (0, 30))])
def test_padded_maps_are_refused_unless_told(dataset, tmp_path, fit, padding):
    saved(tmp_path, "{}.npy", lambda values: np.pad(values, (padding, (0, 0))))
    with pytest.raises(InputError, match=r"\(120, 120\) but its picture is \(90, 120\).*crop"):
        evaluate(dataset, MapFolder(tmp_path), **OPTIONS)
    assert_scores_like_the_maps(dataset, MapFolder(tmp_path, fit))
    stretched = MapFolder(tmp_path, "stretch").predict(dataset.examples[0].path)
    assert stretched.shape == SIZE and not stretched[-5:].any()


def test_the_report_says_where_zeros_decide(dataset, tmp_path):
    assert evaluate(dataset, Given(), **OPTIONS).notes == ()
    halved = MapFolder(
        saved(tmp_path, "{}.npy", lambda values: values * (np.arange(120) < 60)[None])
    )
    (note,) = evaluate(dataset, halved, **OPTIONS).notes
    lost = np.mean([example.fixations[:, 0] >= 60 for example in dataset.examples])
    assert note.startswith("Zeros weigh heavily in kl and ig: ")
    assert float(note.split()[7].rstrip("%")) == pytest.approx(100 * lost, abs=1.5)
    for _ in ("scored", "resumed"):
        result = robustness(
            dataset, {"m": halved}, ["Reference"], journal=tmp_path / "journal", **OPTIONS
        )
        assert result.scores["m"]["Reference"].notes == (note,)


def test_calibration_recovers_a_known_blur_and_power(dataset):
    found = calibrated(Given(), dataset, dataset.examples).summary()
    assert found == pytest.approx({"folds": 1, "blur": BLUR, "power": POWER}, rel=0.12)
    linear = calibrated(Given(), dataset, dataset.examples, nonlinearity=False)
    assert linear.summary()["power"] == pytest.approx(1, abs=1e-3)


def test_calibration_takes_away_what_jpeg_costs_and_runs_the_model_once(dataset, tmp_path):
    model = Given()
    exact = evaluate(dataset, model, calibrate=True, **OPTIONS)
    assert model.seen == len(NAMES) and exact.to_json()["calibration"]["folds"] == 5
    assert exact.mean["ig"] > evaluate(dataset, Given(), **OPTIONS).mean["ig"] + 0.1
    jpeg = MapFolder(saved(tmp_path, "{}.jpg"))
    before, after = (evaluate(dataset, jpeg, calibrate=c, **OPTIONS) for c in (False, True))
    assert abs(after.mean["kl"] - exact.mean["kl"]) < 0.03 < before.mean["kl"] - exact.mean["kl"]


def test_no_picture_is_calibrated_on_its_own_gaze(dataset):
    first, second, *others = dataset.examples[:4]
    moved = replace(first, fixations=first.fixations / 3)
    models = [cross_calibrated(Given(), dataset, [own, second, *others]) for own in (first, moved)]
    np.testing.assert_array_equal(*(model.predict(first.path) for model in models))
    assert not np.allclose(*(model.predict(second.path) for model in models), rtol=0.01)
    with pytest.raises(InputError, match="fitted on other pictures"):
        cross_calibrated(Given(), dataset, [first])
