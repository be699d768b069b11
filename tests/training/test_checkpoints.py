import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gazegan_jax import InputError, evaluate, load_model, train
from gazegan_jax.cli import main
from gazegan_jax.evaluation.prediction import predict_files
from gazegan_jax.training import checkpoints
from gazegan_jax.training.run import Run
from gazegan_jax.training.run_log import RunLog
from gazegan_jax.training.weights import load_weights
from tests import micro


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def contents(run):
    return {path: path.is_file() and path.read_bytes() for path in run.rglob("*")}


def signal_at(monkeypatch, method, step):
    original = getattr(RunLog, method)

    def signalling(journal, number, *values):
        if number == step:
            signal.raise_signal(signal.SIGTERM)
        original(journal, number, *values)

    monkeypatch.setattr(RunLog, method, signalling)


def test_the_checkpoint_of_a_stop_can_be_the_best(scenes, copy, monkeypatch):
    signal_at(monkeypatch, "log_step", 40)
    with pytest.raises(KeyboardInterrupt, match="step 40 is saved"):
        train(micro.config(scenes, steps=100, checkpoint_every=100), copy)
    losses = {line["step"]: line["loss"] for line in micro.log(copy, "validation")}
    assert Run(copy).checkpoints.record(40)["validation_loss"] == losses[40]
    assert load_weights(copy).step == min(losses, key=losses.get)


def test_a_signal_during_the_last_checkpoint_still_stops_the_program(scenes, copy, monkeypatch):
    signal_at(monkeypatch, "log_validation", 26)
    with pytest.raises(KeyboardInterrupt, match="step 26 is saved"):
        train(micro.config(scenes, steps=26), copy)


def test_an_unvalidated_checkpoint_is_named_and_validated_on_resuming(
    scenes, finished, copy, caplog
):
    path, best = copy / "checkpoints/25/checkpoint.json", load_weights(finished).step
    record = json.loads(path.read_text())
    loss = record.pop("validation_loss")
    path.write_text(json.dumps(record))
    logging.getLogger("gazegan_jax.training").addHandler(caplog.handler)
    assert load_weights(copy).step < 25 and "step 25 was never validated" in caplog.text
    train(micro.config(scenes), copy)
    assert json.loads(path.read_text())["validation_loss"] == loss
    assert load_weights(copy).step == best
    assert micro.log(copy, "validation") == micro.log(finished, "validation")


@pytest.mark.parametrize("name", ["checkpoints/25/training/manifest.ocdbt", "checkpoints"])
def test_a_checkpoint_that_may_not_be_read_stops_the_run_and_changes_nothing(scenes, copy, name):
    # Root reads any file, unless it gives up that right.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.getuid() == 0)
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root cannot be denied a file without setpriv")
    before, mode = contents(copy), (copy / name).stat().st_mode
    (copy / name).chmod(0o300)
    command = [*as_a_user, sys.executable, "-m", "gazegan_jax", *micro.arguments(scenes, copy)]
    done = subprocess.run(command, capture_output=True, text=True)
    (copy / name).chmod(mode)
    assert (done.returncode, contents(copy)) == (1, before)
    assert done.stderr == f"gazegan train: {copy / name}: Permission denied\n"


@pytest.mark.parametrize(
    "error",
    [
        OSError(5, "Input/output error"),
        ValueError("RESOURCE_EXHAUSTED: Error reading [OS error 24: Too many open files]"),
        ValueError("FAILED_PRECONDITION: Error reading [OS error 116: Stale file handle]"),
        TypeError("a later Orbax takes other arguments"),
    ],
)
def test_no_other_error_makes_a_checkpoint_damaged(scenes, copy, monkeypatch, error):
    def restore(_):
        raise error

    before = contents(copy)
    monkeypatch.setattr(checkpoints, "_checkpointer", lambda: SimpleNamespace(restore=restore))
    with pytest.raises(InputError, match="25/generator: cannot be read"):
        train(micro.config(scenes, steps=30), copy)
    assert contents(copy) == before


# Orbax's threads complain of their closed event loop after a failed read.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("pattern", ["manifest.ocdbt", "_METADATA", "ocdbt.process_0/d/*"])
def test_a_missing_file_is_damage_also_without_recorded_sizes(copy, pattern):
    stored = Run(copy).checkpoints
    record = stored.record(25)
    record.pop("sizes", None)
    (stored.folder / "25/checkpoint.json").write_text(json.dumps(record))
    for path in (stored.folder / "25/generator").glob(pattern):
        path.unlink()
    with pytest.raises(checkpoints.DamagedCheckpointError):
        stored.read(25, "generator")


def test_every_checkpoint_is_scored_as_itself(finished, scenes, tmp_path):
    report, steps = tmp_path / "scores.json", Run(finished).checkpoints.steps()
    words = ["evaluate", "--data", scenes, "--model", finished, "--checkpoint", "all"]
    assert main([*map(str, words), "--metrics", "nss", "--json", str(report)]) == 0
    found = {label: own["mean"] for label, own in json.loads(report.read_text())["models"].items()}
    models = {f"{finished}@{step}": load_model(finished, checkpoint=step) for step in steps}
    assert found == {label: evaluate(scenes, m, metrics="nss").mean for label, m in models.items()}
    assert len({mean["nss"] for mean in found.values()}) == len(steps) > 1


def test_another_checkpoint_is_another_model(finished, scenes, tmp_path):
    earlier, later = (load_model(finished, checkpoint=step) for step in (20, 25))
    for model in (earlier, earlier):
        predict_files(model, scenes / "images/test00000.png", tmp_path)
    with pytest.raises(InputError, match="another model"):
        predict_files(later, scenes / "images/test00000.png", tmp_path)
