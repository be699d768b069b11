import json
import shutil
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gazegan_jax import InputError, cli, load_model, make_config, train
from gazegan_jax.models import network
from gazegan_jax.training.assembly import make_learner
from gazegan_jax.training.batch import Batch
from gazegan_jax.training.packing import unpack
from gazegan_jax.training.weights import load_weights
from tests import micro
from tests.own_code import Net, Other, one_number, sim

SETTINGS = {"size": (18, 24), "batch": 4, "devices": 2, "checkpoint_every": 10, "steps": 20}
SETTINGS |= {"adversarial_weight": 0, "acs_weight": 0, "rates": "stem=0.5"}
CODE = {"generator": Net(), "losses": {"sim": (sim, 5.0)}}
FLAGS = ["--generator", "tests.own_code:Net"]
PICTURE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def config(data, **changes):
    return make_config("tiny", data=data, **SETTINGS | changes)


def run_command(*words):
    return cli.main(list(map(str, words)))


@pytest.fixture(scope="module")
def own(scenes, tmp_path_factory):
    return train(config(scenes), tmp_path_factory.mktemp("own"), **CODE)


def test_its_terms_are_logged_and_its_collections_stored(own):
    line, validation = micro.log(own)[-1], micro.log(own, "validation")[-1]
    weights = {"l1": 10, "kl": 100, "cc": 20, "nss": 20, "sim": 5}
    total = sum(weight * line[name] for name, weight in weights.items())
    assert line["generator"] == pytest.approx(total + line["penalty_logits"], abs=1e-3)
    assert line["penalty_logits"] > 1e-3 and -1 < line["sim"] < 0
    assert validation["loss"] == pytest.approx(sum(w * validation[k] for k, w in weights.items()))
    variables = load_weights(own, "latest").params
    assert variables["@counters"]["calls"] == 20
    assert abs(variables["@batch_stats"]["norm"]["var"] - 1).min() > 0.01


def test_resumed_from_the_command_line_it_ends_as_if_left_alone(own, scenes, tmp_path):
    train(config(scenes, steps=10, optimiser_state="divided"), tmp_path, **CODE)
    flags = [*FLAGS, "--loss", "tests.own_code:sim=5", "--steps", 20, "--devices", 2]
    assert run_command("train", "--out", tmp_path, *flags) == 0
    micro.assert_identical(tmp_path, own)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"generator": None}, "pass --generator tests.own_code:Net"),
        ({"generator": Other()}, "name was Net, not Other"),
        ({"generator": Net(0.1)}, "rate was 0.5, not 0.1"),
        ({"losses": {}}, "sim was sim at weight 5, and now is absent"),
        ({"losses": {"sim": (sim, 1)}}, "now is sim at weight 1"),
        ({"losses": {"sim": (one_number, 5)}}, "now is one_number"),
        ({"losses": {"kl": (sim, 5)}}, "already have a term named kl"),
        ({"generator": Net}, "an instance"),
    ],
)
def test_other_code_cannot_resume_it(own, scenes, changes, cause):
    with pytest.raises(InputError, match=cause):
        train(config(scenes, steps=30), own, **CODE | changes)


def test_a_loss_must_give_a_value_an_image(scenes, tmp_path):
    with pytest.raises(InputError, match="one value an image"):
        train(config(scenes), tmp_path, generator=Net(), losses={"mean": (one_number, 1)})


def test_prediction_uses_the_stored_statistics_and_no_dropout(own):
    weights, picture = load_weights(own), PICTURE[:18, :24]
    variables = network.to_variables(weights.params)
    saliency = Net().apply(variables, picture[None] / np.float32(127.5) - 1)[0, ..., 0]
    expected = jax.image.resize(saliency, (18, 24), "linear")
    found = load_model(own, generator=Net()).predict(picture)
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-4)


def test_every_command_takes_the_module_and_none_imports_it_from_a_file(
    own, finished, scenes, tmp_path, capsys
):
    file, data = tmp_path / "own.safetensors", ["--data", scenes, "--metrics", "nss"]
    assert run_command("export", own, "--out", file) == 0
    predict = ["predict", scenes, "--model", file, "--out", tmp_path / "maps"]
    again = ["train", "--config", own / "config.toml", "--out", tmp_path / "again"]
    for words in (predict, again):
        assert run_command(*words) == 1
        assert "pass --generator" in capsys.readouterr().err
    assert run_command(*predict, *FLAGS) == 0
    models = ["--model", own, finished, "--checkpoint", "all", "--csv", tmp_path / "scores.csv"]
    assert run_command("evaluate", *data, *models, *FLAGS) == 0
    assert f"{own}@10" in (tmp_path / "scores.csv").read_text()
    report = ["--models", file, "--only", "Mirroring", "--out", tmp_path / "report"]
    assert run_command("robustness", *data, *report, *FLAGS) == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--generator", "tests.own_code:Missing"], "cannot be imported"),
        (["--generator", "tests.own_code:sim"], "without arguments"),
        (["--generator", "resnet"], "generator is one of"),
        (["--loss", "tests.own_code:sim=much"], "must be a number"),
        ([*FLAGS, "--variant", "V1"], "variant is not a setting"),
        ([*FLAGS, "--rates", "backbone=0.1"], "cannot set a rate for 'backbone'"),
        (["--rates", "stem"], "MODULE=FACTOR"),
    ],
)
def test_a_mistake_in_a_flag_is_one_line(scenes, tmp_path, flags, cause, capsys):
    assert run_command("train", "--data", scenes, "--out", tmp_path, *flags) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_a_run_of_format_1_takes_the_module_on_trust(own, scenes, tmp_path):
    run = shutil.copytree(own, tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    del record["user_generator"]
    record["config"] |= {"generator": "gazegan", "levels": 3, "variant": "V1", "dropout": 0.0}
    (run / "run.json").write_text(json.dumps(record | {"format_version": 1}))
    expected = load_model(own, generator=Net()).predict(PICTURE)
    np.testing.assert_array_equal(load_model(run, generator=Net()).predict(PICTURE), expected)
    assert micro.log(train(config(scenes, steps=30), run, **CODE))[-1]["step"] == 30


def one_step(key, **changes):
    learner = make_learner(config("unused", **changes).with_generator(Net()))
    learner = type(learner)(**vars(learner) | {"axis": None})
    random = np.random.default_rng(0)
    maps = random.random((2, 4, 18, 24), np.float32)
    batch = Batch(*map(jnp.asarray, (random.random((4, 18, 24, 3), np.float32), *maps)))
    before = learner.init(jax.random.key(0), batch)
    batch = batch._replace(keys=jax.random.split(jax.random.key(key), 4))
    state, terms = jax.jit(learner.step)(learner.start(*before), batch)
    after = unpack(state.generator)
    return jax.tree.map(lambda a, b: np.asarray(a - b), after, before[0]), terms["generator"]


def test_dropout_follows_the_key_and_a_rate_scales_its_module_alone():
    (whole, loss), (slowed, same) = one_step(0, rates=()), one_step(0)
    assert loss == same != one_step(1)[1]
    np.testing.assert_allclose(slowed["stem"]["kernel"], whole["stem"]["kernel"] / 2, atol=1e-6)
    np.testing.assert_allclose(slowed["head"]["bias"], whole["head"]["bias"], atol=1e-7)


def test_parts_of_a_batch_update_the_collections_once():
    change, _ = one_step(0, accumulate=2)
    assert change["@counters"]["calls"] == 1 and change["@batch_stats"]["norm"]["mean"].any()


@pytest.mark.parametrize("name", ["train", "training", "is_training", "deterministic"])
def test_each_usual_name_of_the_mode_is_understood(name):
    space = {}
    exec(f"def call(self, x, {name}=None): return x", space)
    module = type("Moody", (nn.Module,), {"__call__": space["call"]})()
    assert network.mode(module, training=True) == {name: name != "deterministic"}


@pytest.mark.parametrize("size", [(6, 8), (9, 12), (7, 5), (36, 48)])
def test_targets_keep_every_fixation_at_any_size_of_map(size):
    fixations = np.zeros((1, 18, 24), np.float32)
    fixations[0, [0, 17, 9], [0, 23, 4]] = 1
    batch = Batch(jnp.ones((1, 18, 24, 3)), jnp.ones((1, 18, 24)), jnp.asarray(fixations))
    (level,) = batch.for_maps((jnp.zeros((1, *size)),))
    assert level.image.shape[1:3] == size and level.fixations.sum() == 3
    assert level.fixations[0, -1, -1] == 1
    np.testing.assert_allclose(level.density, 1, atol=1e-6)


def test_a_stored_run_and_export_of_format_2_predict_as_they_did_and_resume(tmp_path):
    stored = Path(__file__).parent / "stored"
    run = shutil.copytree(stored / "run-v2", tmp_path / "run")
    for source in (run, stored / "export-v2.safetensors"):
        found = load_model(source, generator=Net()).predict(PICTURE)
        np.testing.assert_allclose(found, np.load(stored / "run-v2-map.npy"), rtol=1e-4)
    data = shutil.copytree(stored / "scenes", tmp_path / "data")
    train(config(data), run, **CODE)
    assert load_weights(run, "latest").params["@counters"]["calls"] == 20
