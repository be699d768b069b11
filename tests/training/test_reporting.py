"""What a run shows as it goes, and what `evaluate` makes of its checkpoints and seeds."""

import io
import json
import shlex
import shutil
import struct

import pytest
from PIL import Image
from tensorboardX.proto.event_pb2 import Event

from gazegan_jax import InputError, cli, make_config
from gazegan_jax.evaluation.candidates import line_up
from gazegan_jax.reports.training_summary import closing_summary
from gazegan_jax.training.run import Run
from gazegan_jax.training.run_log import RunLog
from gazegan_jax.training.weights import load_weights
from tests import micro


def events(run):
    """TensorBoard's values by tag and step. A record is a length, a checksum, data, a checksum."""
    file, found = io.BytesIO(next(run.glob("tensorboard/events.*")).read_bytes()), {}
    while header := file.read(12):
        event = Event.FromString(file.read(struct.unpack("<QI", header)[0] + 4)[:-4])
        found |= {(value.tag, event.step): value for value in event.summary.value}
    return found


def test_tensorboard_has_pictures_pace_and_settings(finished):
    found = events(finished)
    picture = Image.open(io.BytesIO(found["samples", 20].image.encoded_image_string))
    assert picture.tobytes() == Image.open(finished / "samples/0000020.png").tobytes()
    rate = Run(finished).config().learning_rate
    assert found["pace/learning_rate", 10].simple_value == pytest.approx(rate)
    assert found["pace/images_a_second", 10].simple_value > 0
    assert b'variant = "V1"' in found["settings/text_summary", 1].tensor.string_val[0]


def test_the_logged_rate_follows_the_schedule(tmp_path):
    log = RunLog(Run(tmp_path), make_config(learning_rate=1, inverse_decay=1), 0, [], True)
    log.log_pace(4, 1.0)
    log.close()
    assert events(tmp_path)["pace/learning_rate", 4].simple_value == 0.25


def test_the_summary_names_the_best_step_and_a_command(finished, scenes):
    best = min(micro.log(finished, "validation"), key=lambda line: line["loss"])
    summary, command = closing_summary(finished).split("\nNext: gazegan ")
    assert f"best is step {best['step']}, with validation NSS {-best['nss']:.3f}" in summary
    args = cli._parse(shlex.split(command))
    assert (args.command, args.data, args.model[0]) == ("evaluate", str(scenes), str(finished))


def test_keep_all_leaves_every_generator_for_a_curve(finished, scenes, tmp_path, capsys):
    run = shutil.copytree(finished, tmp_path / "run")
    before = Run(run).checkpoints.steps()
    assert cli.main(micro.arguments(scenes, run, steps=28, checkpoint_every=1, keep="all")) == 0
    last = micro.log(run, "validation")[-1]
    line = f"step 28: validation NSS {-last['nss']:.3f}, CC {-last['cc']:.3f}"
    assert line in capsys.readouterr().err
    steps, best = Run(run).checkpoints.steps(), load_weights(run).step
    assert steps == [*before, 26, 27, 28] and load_weights(run, 20).step == 20
    assert {int(path.parent.name) for path in run.glob("checkpoints/*/training")} == {best, 27, 28}

    words = ["evaluate", "--data", scenes, "--model", f"mine={run}", "center-bias", "--metrics"]
    words += ["nss", "--checkpoint", 20, 26, "--curve", tmp_path / "curve.png"]
    assert cli.main(list(map(str, words))) == 0
    rows = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[1:5]]
    assert rows == [["model", "step"], ["mine", "20"], ["mine", "26"], ["center-bias", "-"]]
    assert Image.open(tmp_path / "curve.png").width > 500


@pytest.fixture
def runs(finished, tmp_path, monkeypatch):
    """Copies of a run that claim other settings."""
    monkeypatch.chdir(tmp_path)
    claims = {"s0": {}, "s1": {"seed": 1, "keep": 5}, "twin": {}, "rate=1": {"learning_rate": 1}}
    claims |= {"short": {"seed": 2}, "other": {"seed": 3}}
    for name, changes in claims.items():
        record = Run(shutil.copytree(finished, name)).record()
        record["config"] |= changes
        record["data"][0] += "0" * (name == "other")
        (tmp_path / name / "run.json").write_text(json.dumps(record))
    shutil.rmtree("short/checkpoints/25")
    return list(claims)


def test_only_runs_that_differ_by_seed_alone_share_a_row(runs):
    def rows(*models, **options):
        return [candidate.row for candidate in line_up(models, **options)]

    assert rows(*runs) == ["s{0,1}", "s{0,1}", *runs[2:]]
    assert rows("a=s0", "b=s1") == ["a", "b"]
    assert rows("a=s0", "a=s1", checkpoints=["20", "25"]) == ["a@20", "a@25"] * 2
    with pytest.raises(InputError, match="two models are labelled 'a'"):
        rows("a=s0", "a=rate=1")
