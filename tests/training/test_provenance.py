"""What a run remembers of its data, and what reports make of it."""

import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gazegan_jax import InputError, evaluate, load_dataset, load_model, train
from gazegan_jax.cli import main
from gazegan_jax.evaluation.robustness import robustness
from gazegan_jax.reports.robustness_page import RobustnessReport
from gazegan_jax.training.run import Run
from gazegan_jax.training.training_data import TrainingData
from gazegan_jax.training.weights import load_weights
from tests import micro
from tests.spots import Redness

STORED = Path(__file__).parent / "stored"


def test_without_lists_validation_is_the_tenth_that_training_holds_out(scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "data", ignore=shutil.ignore_patterns("*.txt"))
    corpus = TrainingData(micro.config(data))
    for split, count in {"validation": 2, "train": 17}.items():
        scored = evaluate(data, Redness(), split, metrics="nss").per_image
        assert list(scored) == [e.name for e in corpus.examples(split)] and len(scored) == count


def test_scores_on_pictures_that_chose_the_checkpoint_say_so(finished, scenes, tmp_path):
    unlisted, file = replace(load_dataset(scenes), splits={}), tmp_path / "best.safetensors"
    file.write_bytes(load_weights(finished).to_bytes())
    scores = evaluate(unlisted, file, metrics="nss")
    assert len(scores.per_image) == 3 + 2 and len(scores.skipped) == 14
    assert "3 of these images chose the model's checkpoint" in " ".join(scores.notes)
    assert not evaluate(unlisted, load_model(finished, checkpoint="latest"), metrics="nss").notes


def test_every_report_names_its_step(finished, scenes, tmp_path, capsys):
    files = {kind: tmp_path / f"scores.{kind}" for kind in ("json", "csv", "html")}
    words = ["evaluate", "--data", scenes, "--model", finished, "--checkpoint", 20]
    words += ["--metrics", "nss", *(x for kind in files for x in (f"--{kind}", files[kind]))]
    assert main(list(map(str, words))) == 0
    model = load_model(finished, checkpoint=20)
    report = RobustnessReport(robustness(scenes, [model], [], metrics="nss"))
    assert json.loads(files["json"].read_text())["step"] == 20
    for table in (files["csv"].read_text(), report.csv()):
        assert {row["step"] for row in csv.DictReader(table.splitlines())} == {"20"}
    for text in (capsys.readouterr().out, files["html"].read_text(), report.text()):
        assert "step 20" in text


def stored_run(folder, sigma_then, sigma_now, **settings):
    """A run of format 1, and the config that resumes it."""
    run = shutil.copytree(STORED / "run-v1", folder / "run")
    data = shutil.copytree(STORED / "scenes", folder / "data")
    (data / "dataset.toml").write_text(f"sigma = {sigma_now}")
    record = Run(run).record()
    record["data"][-1] = [sigma_then]
    record["config"] |= settings
    (run / "run.json").write_text(json.dumps(record))
    return replace(Run(run).config(), data=(data,), steps=11), run


def test_a_run_begun_at_sigma_35_goes_on_at_35(tmp_path):
    unchanged, corrected = (train(*stored_run(tmp_path / f"{now}", 35, now)) for now in (35, 24))
    micro.assert_identical(corrected, unchanged)
    assert Run(corrected).record()["data"][-1] == [35]
    with pytest.raises(InputError, match="the data is not what the run began with"):
        train(*stored_run(tmp_path / "other", 35, 30))


def test_a_run_of_format_1_opens_with_a_setting_that_had_no_effect(tmp_path):
    config, run = stored_run(tmp_path, 1, 1, dropout=0.5)
    assert "dropout" not in config.settings() | load_weights(run).config.settings()
