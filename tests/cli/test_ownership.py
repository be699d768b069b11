"""No command loses a file, or lets one model's output pass for another's or for gaze."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gazegan_jax import InputError, load_dataset, load_model
from gazegan_jax.cli import main
from gazegan_jax.evaluation.map_folder import MapFolder
from gazegan_jax.evaluation.prediction import predict_files
from gazegan_jax.files.storage import replacing
from tests.spots import Redness, write_spots

STORED_RUN = Path(__file__).parent.parent / "training" / "stored" / "run-v1"
EVALUATE = ["evaluate", "--data", "set", "--metrics", "nss", "--model", "center-bias"]
TRANSFORM = ["transform", "set", "--out", "out", "--only", "Mirroring", "--overwrite"]
# Dies without cleaning up, just before or just after its first rename.
KILLED = """
import os, shutil, sys
from pathlib import Path
from gazegan_jax.cli import main
def rename(old, new):
    if sys.argv[1] == "after":
        os.rename(old, new)
    os._exit(9)
Path.replace = Path.rename = shutil.move = rename
main(sys.argv[2:])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_spots(tmp_path / "set")


def predict(source, out, *flags):
    return main(["predict", source, "--out", out, "--model", "center-bias", *flags])


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("out", ["set/maps", "set/Maps", "set/images/maps", "link"])
def test_predictions_never_become_part_of_a_dataset(out, capsys):
    Path("link").symlink_to("set/maps")
    before = contents()
    assert predict("set/images", out, "--overwrite") == 1
    assert "which is an input" in capsys.readouterr().err and contents() == before
    assert predict("set/images", "set/predictions") == 0


@pytest.mark.parametrize(
    "command",
    [
        ["train", "--data", "set", "--preset", "tiny", "--steps", "1"],
        ["transform", "set/images/s0.png", "--only", "Mirroring"],
    ],
    ids=["train", "transform"],
)
def test_no_other_command_writes_among_a_datasets_pictures(command, capsys):
    before = contents()
    assert main([*command, "--out", "set/images/out"]) == 1
    assert "which is an input" in capsys.readouterr().err and contents() == before


def test_a_datasets_own_maps_are_never_replaced():
    before = contents(write_spots(Path("dense"), points=False, maps=True))
    assert predict("set/images", "dense/maps", "--format", "npy", "--overwrite") == 1
    assert contents("dense") == before


def test_maps_beside_mere_pictures_are_allowed_but_are_no_gaze():
    shutil.copytree("set/images", "images")
    assert predict("images", "maps") == predict("images", "maps") == 0
    with pytest.raises(InputError, match=r"s0\.png: is a model's prediction"):
        load_dataset(".")


@pytest.mark.parametrize("second", ["npy", "png"])
def test_another_models_maps_are_replaced_only_on_request_and_then_wholly(second):
    predict_files(load_model("center-bias"), "set/images", "maps", "npy")
    before = contents("maps")
    with pytest.raises(InputError, match=r"s0\.npy: is the map of another model"):
        predict_files(Redness(), "set/images", "maps", second)
    assert contents("maps") == before
    predict_files(Redness(), "set/images", "maps", second, overwrite=True)
    assert {path.suffix for path in Path("maps").glob("s*")} == {f".{second}"}


def test_a_map_is_not_scored_in_place_of_another_models():
    predict_files(Redness(), "set/images", "maps", "png")
    np.save("maps/s2.npy", np.ones((72, 96)))
    with pytest.raises(InputError, match=r"s2\.npy: s2\.png is another model's map"):
        MapFolder("maps")


@pytest.mark.parametrize("name", ["fixations.csv", "maps/s0.npy", "notes.txt"])
def test_transform_keeps_gaze_recorded_into_its_folder(name, capsys):
    assert main(TRANSFORM) == 0
    recorded = Path("out/Mirroring", name)
    recorded.parent.mkdir(exist_ok=True)
    recorded.write_text("image,x,y\ns0,1,2\n")
    before = contents()
    assert main(TRANSFORM) == 1
    assert f"{recorded}: transform did not write it" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    "target",
    [
        *("set/fixations.csv", "set/images/s1.png", "set/test.txt", "table.csv"),
        *("theirs/s0.npy", "run/run.json", "run/checkpoints/10/checkpoint.json"),
    ],
)
def test_an_input_is_never_an_output(target, capsys):
    shutil.copytree(write_spots(Path("dense"), maps=True) / "maps", "theirs")
    shutil.copytree(STORED_RUN, "run")
    Path("set/fixations.csv").rename("table.csv")
    Path("set/fixations.csv").symlink_to("../table.csv")
    before = contents()
    assert main([*EVALUATE, "--maps", "theirs", "--csv", target, "--overwrite"]) == 1
    assert "an input" in capsys.readouterr().err and contents() == before


@pytest.mark.parametrize("name", ["test.txt", "dataset.toml"])
def test_the_lists_and_settings_around_a_wrapped_dataset_are_inputs_too(name, capsys):
    Path("set").rename("data")
    Path("set").mkdir()
    Path("data").rename("set/data")
    Path("set/test.txt").write_text("s1\ns2\n")
    assert main([*EVALUATE, "--csv", f"set/{name}", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err


def test_export_does_not_replace_the_weights_that_it_reads():
    assert main(["export", str(STORED_RUN), "--out", "w.safetensors"]) == 0
    before = contents()
    assert main(["export", "w.safetensors", "--out", "w.safetensors", "--half", "--overwrite"]) == 1
    assert contents() == before


@pytest.mark.parametrize("command", [EVALUATE, ["models"]], ids=["evaluate", "models"])
def test_files_are_written_though_nobody_reads_the_table(command, monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w", buffering=1) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main([*command, "--json", "out.json"]) == 141
    assert json.loads(Path("out.json").read_text())
    assert "pipe" not in capsys.readouterr().err


def test_a_folder_knows_its_own_files_without_the_cache_and_after_a_copy(monkeypatch):
    shutil.copytree("set/images", "photos")
    assert predict("photos", "photos/maps") == 0
    monkeypatch.setenv("GAZEGAN_CACHE", "new-cache")
    shutil.copytree("photos", "copy", copy_function=shutil.copy)
    assert predict("photos", "photos/maps") == predict("copy", "copy/maps") == 0
    assert len(list(Path("copy").rglob("*.png"))) == 8


def test_a_cache_that_cannot_be_written_stops_only_training(monkeypatch, capsys):
    Path("file").touch()
    monkeypatch.setenv("GAZEGAN_CACHE", "file/cache")
    assert main(["models", "--json", "m.json"]) == predict("set/images", "maps") == 0
    assert main([*EVALUATE, "--json", "s.json"]) == 0
    assert main(["train", "--data", "set", "--out", "run", "--preset", "tiny"]) == 1
    assert "set GAZEGAN_CACHE" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("moment", "command"),
    [
        ("before", ["predict", "set/images", "--out", "out", "--model", "center-bias"]),
        ("after", ["predict", "set/images", "--out", "out", "--model", "center-bias"]),
        ("before", TRANSFORM),
    ],
)
def test_a_killed_command_can_be_run_again_and_its_litter_goes(moment, command):
    killed = [sys.executable, "-c", KILLED]
    assert subprocess.run([*killed, moment, *command]).returncode == 9
    assert main(command) == 0
    assert {path.name for path in Path("out").glob(".*")} <= {".gazegan-outputs"}


def test_writers_with_one_process_id_do_not_share_a_scratch_file():
    path = Path("shared.txt")
    with replacing(path) as first:
        first.write_text("first")
        with replacing(path) as second:
            second.write_text("second")
    assert path.read_text() == "first"
