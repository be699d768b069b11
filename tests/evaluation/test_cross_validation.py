"""With a module of a few weights, since every fold traces its programs again."""

import csv
import json
import shutil

import flax.linen as nn
import numpy as np
import pytest
from PIL import Image

from gazegan_jax import InputError, evaluate, load_dataset, load_model, make_config, train
from gazegan_jax.cli import main
from gazegan_jax.data.copies import showing
from gazegan_jax.data.layouts import plain
from gazegan_jax.evaluation.calibration import calibrated
from gazegan_jax.evaluation.cross_validation import CrossValidation
from gazegan_jax.training.run import Run
from tests.spots import write_spots

SETTINGS = {"size": (18, 24), "steps": 2, "batch": 1, "devices": 1, "augment": ("none",)}
SETTINGS |= {f"{name}_weight": 0 for name in ("l1", "cc", "nss", "acs", "adversarial")}


class Colours(nn.Module):
    @nn.compact
    def __call__(self, image):
        return nn.sigmoid(nn.Dense(1)(image))


def words(home, *more):
    flags = ["--data", home / "spots", "--out", home / "folds", "--folds", 2, "--metrics", "nss"]
    flags += ["--devices", 1, "--generator", f"{__name__}:Colours"]
    return list(map(str, ["crossval", *flags, *more]))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Of ten spots, s0 has a smaller copy, s1 is for testing, and s8 and s9 made the start."""
    home = tmp_path_factory.mktemp("crossval")
    data = write_spots(home / "spots", count=10)
    smaller = np.asarray(Image.open(data / "images/s0.png").resize((88, 66)))
    plain.write_example(data, "copy", smaller, [])
    with (data / "fixations.csv").open("a") as table:
        table.write("copy.png,40,30,0\n")
    early = shutil.copytree(data, home / "early")
    (data / "test.txt").write_text("s1\n")
    for split, name in {"train": "s8", "validation": "s9"}.items():
        (early / f"{split}.txt").write_text(name)
    train(make_config("tiny", data=early, **SETTINGS), home / "start", generator=Colours())
    flags = ["--preset", "tiny", "--init-from", home / "start", "--json", home / "scores.json"]
    for name, value in SETTINGS.items():
        flags += [f"--{name.replace('_', '-')}", *np.atleast_1d(value)]
    assert main(words(home, *flags)) == 0
    return home


@pytest.fixture(scope="module")
def folds(home):
    """Each fold's model and the names of its pictures."""
    rows = list(csv.DictReader((home / "folds/2-folds.csv").read_text().splitlines()))
    return [
        (
            load_model(home / f"folds/fold-{number}-of-2", devices=1, generator=Colours()),
            {row["image"] for row in rows if row["fold"] == number},
        )
        for number in "12"
    ]


def test_no_picture_or_copy_crosses_a_fold(home, folds):
    dataset = load_dataset(home / "spots")
    (_, first), (_, second) = folds
    assert sorted([*first, *second]) == ["copy", *(f"s{n}" for n in range(8))]
    assert ("copy" in first) == ("s0" in first)
    everything = {example.name for example in dataset.examples}
    for model, scored in folds:
        met = showing(dataset, dataset.examples, model.trained_on | model.validated_on)
        assert met == everything - scored - {"s1"} and model.validated_on


def test_each_picture_has_the_score_of_its_own_fold(home, folds):
    report = json.loads((home / "scores.json").read_text())
    first, second = (
        evaluate(home / "spots", model, "all", metrics="nss", devices=1) for model, _ in folds
    )
    assert first.per_image["s0"] != second.per_image["s0"]
    expected = {
        n: (first if n in folds[0][1] else second).per_image[n] for n in report["per_image"]
    }
    assert report["per_image"] == expected and len(expected) == 9
    assert (report["split"], report["skipped"]) == ("all", ["s8", "s9"])


def test_the_change_from_the_start_is_tested(home):
    report, start = json.loads((home / "scores.json").read_text()), str(home / "start")
    tests = {
        test["reference"]: test for test in report["tests"] if test["model"] == report["model"]
    }
    assert list(tests) == [start, f"{start} refitted"]
    for reference, test in tests.items():
        change = report["mean"]["nss"] - report["models"][reference]["mean"]["nss"]
        assert test["mean"] == pytest.approx(change) and change


def test_the_refit_of_a_fold_sees_only_what_its_run_saw(home, folds):
    dataset, (_, scored) = load_dataset(home / "spots"), folds[0]
    rest = [example for example in dataset.examples if example.name not in scored | {"s1"}]
    start = load_model(home / "start", devices=1, generator=Colours())
    refitted = calibrated(start, dataset, rest, nonlinearity=False)
    expected = evaluate(dataset, refitted, "all", metrics="nss", devices=1).per_image
    found = json.loads((home / "scores.json").read_text())["models"][f"{home / 'start'} refitted"]
    for name, scores in found["per_image"].items():
        assert (scores == pytest.approx(expected[name], rel=1e-5)) == (name in scored)


def test_it_resumes_with_the_settings_left_out(home, tmp_path, capsys):
    home = shutil.copytree(home, tmp_path / "home")
    shutil.rmtree(home / "folds/fold-2-of-2")
    finished = (home / "folds/fold-1-of-2/checkpoints/2/checkpoint.json").stat()
    assert main(words(home, "--json", home / "again.json")) == 0
    assert (home / "again.json").read_text() == (home / "scores.json").read_text()
    assert (home / "folds/fold-1-of-2/checkpoints/2/checkpoint.json").stat()[:7] == finished[:7]
    assert main(words(home, "--seed", 1)) == 1
    assert "seed was 0, not 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--folds", 1], "at least 2 folds"),
        (["--folds", 50], "50 different pictures"),
        (["--metrics", "mse"], "no metric is called"),
        (["--model", "absent"], "absent: not a run folder"),
        (["--reference", "dino"], "--reference is one of"),
        (["--figure", "maps.gif"], "a figure's name ends in"),
    ],
)
def test_a_mistake_is_refused_before_training(home, tmp_path, capsys, flags, cause):
    assert main(words(home, "--out", tmp_path / "new", *flags)) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "new").exists()


def test_a_start_that_has_met_every_picture_is_refused(home):
    config = Run(home / "start").config().changed(init_from=home / "start")
    with pytest.raises(InputError, match="trained or validated on all these pictures"):
        CrossValidation(config, home / "none", split="train")
