import json
import logging
import shutil

import flax.linen as nn
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from PIL import Image

from gazegan_jax import InputError, load_dataset, load_model, make_config, train
from gazegan_jax.cli import main
from gazegan_jax.data.scenes import write_scenes
from gazegan_jax.evaluation.neural import NeuralPredictor
from gazegan_jax.training import checkpoints
from gazegan_jax.training.config import read_settings
from gazegan_jax.training.run import Run
from gazegan_jax.training.weights import load_weights
from tests import micro

TERMS = {"l1", "kl", "cc", "nss", "acs", "adversarial", "generator", "discriminator"}


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_a_run_holds_what_the_manual_says(finished, scenes):
    lines = micro.log(finished)
    assert [line["step"] for line in lines] == [10, 20]
    assert all(line.keys() == TERMS | {"step"} for line in lines)
    assert lines[1]["generator"] < lines[0]["generator"]
    validation = micro.log(finished, "validation")
    assert [line["step"] for line in validation] == [10, 20, 25]
    best = min(validation, key=lambda line: line["loss"])["step"]
    assert Run(finished).checkpoints.steps() == sorted({best, 20, 25})
    assert (load_weights(finished).step, load_weights(finished, "latest").step) == (best, 25)
    assert make_config(**read_settings(finished / "config.toml")) == micro.config(scenes)
    assert len(list(finished.glob("samples/*.png"))) == 3
    assert b"metrics/kl" in next(finished.glob("tensorboard/events.*")).read_bytes()
    trained_on = {example.fingerprint for example in load_dataset(scenes).split("train")}
    assert load_weights(finished).trained_on == trained_on


def test_resuming_is_exact_and_keeps_the_settings_left_out(finished, scenes, tmp_path):
    train(micro.config(scenes, steps=13), tmp_path)
    assert main(["train", "--out", str(tmp_path), "--steps", "25", "--devices", "2"]) == 0
    micro.assert_identical(tmp_path, finished)


def test_a_run_resumes_on_another_device_count(finished, scenes, copy):
    shutil.rmtree(copy / "checkpoints" / "25")
    train(micro.config(scenes, devices=1, batch=None), copy)
    before, expected, found = (
        ravel_pytree(load_weights(*source).params)[0]
        for source in ((finished, 20), (finished, 25), (copy, 25))
    )
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected - before)


def test_other_settings_or_data_are_refused_by_name(scenes, copy, tmp_path):
    with pytest.raises(InputError, match="seed was 0, not 1; width was 2, not 3"):
        train(micro.config(scenes, seed=1, width=3, steps=30), copy)
    moved = shutil.copytree(scenes, tmp_path / "moved")
    train(micro.config(moved), copy)
    Image.new("RGB", (32, 24)).save(moved / "images" / "train00000.png")
    with pytest.raises(InputError, match="the data is not what the run began with"):
        train(micro.config(moved, steps=30), copy)


def test_other_files_and_a_run_in_use_are_left_alone(scenes, copy, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        train(micro.config(scenes), tmp_path)
    with Run(copy).locked():
        second = micro.start(micro.arguments(scenes, copy, steps=30))
        assert "another process is training" in second.communicate()[1]
    assert second.returncode == 1


@pytest.mark.parametrize("damage", ["checksum", "cut", "no record"])
def test_a_damaged_checkpoint_is_named_and_the_last_one_used(
    damage, finished, scenes, copy, caplog
):
    latest = copy / "checkpoints" / "25"
    largest = max(latest.glob("generator/**/d/*"), key=lambda path: path.stat().st_size)
    content, record = largest.read_bytes(), Run(copy).checkpoints.record(25)
    record["checksums"]["training"] += 1
    path, damaged = {
        "cut": (largest, content[:100]),
        "checksum": (latest / "checkpoint.json", json.dumps(record).encode()),
        "no record": (latest / "checkpoint.json", b""),
    }[damage]
    path.write_bytes(damaged)
    checkpoints._log.addHandler(caplog.handler)
    train(micro.config(scenes), copy)
    assert "25: damaged checkpoint" in caplog.text
    assert (copy / "checkpoints" / "25.damaged").is_dir()
    micro.assert_identical(copy, finished)


def test_a_full_disk_leaves_the_last_checkpoint(scenes, copy, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = Run(copy).checkpoints.steps()
    monkeypatch.setattr(checkpoints, "_flush", full)
    with pytest.raises(InputError, match=r"cannot save step 30.*No space left"):
        train(micro.config(scenes, steps=30), copy)
    assert sorted(int(path.name) for path in (copy / "checkpoints").iterdir()) == before


class Unstable(nn.Module):
    """Its map turns to NaN once its clock, which Adam moves by the rate each step, passes 12.5."""

    @nn.compact
    def __call__(self, image):
        clock = self.param("clock", nn.initializers.zeros, (1, 1))[0, 0]
        level = 0.5 + (clock - jax.lax.stop_gradient(clock)) * 0.1
        return (image[..., 0] * 0 + level + 0 * (12.5 - abs(clock)) ** 0.5,)


def test_any_module_trains_and_a_non_finite_loss_stops_it(scenes, tmp_path):
    off = {f"{name}_weight": 0 for name in ("kl", "cc", "nss", "acs", "adversarial")}
    config = micro.config(scenes, learning_rate=1, augment="none", **off)
    with pytest.raises(InputError, match=r"step 1[3-6]: the .*l1 loss is not finite"):
        train(config, tmp_path, generator=Unstable())
    assert Run(tmp_path).checkpoints.steps() == [10]
    model = NeuralPredictor(load_weights(tmp_path), generator=Unstable())
    assert np.isfinite(model.predict(np.zeros((5, 5, 3), np.uint8))).all()
    with pytest.raises(InputError, match=r"pass --generator .*:Unstable"):
        load_model(tmp_path)


def test_fine_tuning_on_densities_alone_with_parts_frozen(finished, tmp_path, caplog):
    data = tmp_path / "data"
    write_scenes(data, {"train": 6}, (40, 20), seed=1)
    for name in ("fixations.csv", "dataset.toml"):
        (data / name).unlink()
    (data / "maps").mkdir()
    for path in (data / "images").iterdir():
        Image.open(path).convert("L").save(data / "maps" / path.name)
    config = micro.config(data, init_from=finished, freeze=("encoder1", "logits"), steps=10)
    logging.getLogger("gazegan_jax.training").addHandler(caplog.handler)
    run = train(config, tmp_path / "run")
    assert "NSS is switched off" in caplog.text
    assert micro.log(run)[0].keys() == TERMS - {"nss"} | {"step"}
    before, after = load_weights(finished), load_weights(run)
    assert len(after.trained_on - before.trained_on) == 5 and after.trained_on > before.trained_on
    for name, module in after.params["local"]["unet"].items():
        offset = "bias" if name == "logits" else "offset"
        unchanged = np.array_equal(module[offset], before.params["local"]["unet"][name][offset])
        assert unchanged == (name in config.freeze)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"batch": 3}, "not a multiple of the 2 devices"),
        ({"freeze": "unit"}, "cannot freeze 'unit'"),
    ],
)
def test_a_mistake_leaves_a_folder_that_can_be_used(scenes, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        train(micro.config(scenes, **changes), tmp_path)
    assert not Run(tmp_path).exists()
