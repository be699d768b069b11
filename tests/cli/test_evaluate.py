import csv
import json

import numpy as np
import pytest

from gazegan_jax.cli import main
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.layouts import plain

NAMES = ["<script>", "=cmd", "sub/c"]
COMMAND = ["evaluate", "--data", "set", "--metrics", "nss", "cc"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, root, examples = np.random.default_rng(0), tmp_path / "set", []
    for name in NAMES:
        pixels, points = (
            random.integers(0, 256, (20, 30, 3), np.uint8),
            random.integers(0, 20, (9, 2)),
        )
        examples.append(plain.write_example(root, name, pixels, points, density=pixels[..., 0]))
    plain.write_tables(Dataset(root, tuple(examples), 3.0, {}))


def test_two_models_are_compared_in_every_format(tmp_path, capsys):
    outputs = ["--json", "out/s.json", "--csv", "s.csv", "--html", "s.html"]
    assert main([*COMMAND, "--model", "center-bias", "--maps", "set/maps", *outputs]) == 0
    printed = capsys.readouterr().out
    assert "protocol tuebingen, split all, sigma 3 px" in printed
    assert "Paired difference from center-bias" in printed

    report = json.loads((tmp_path / "out/s.json").read_text())
    assert (report["protocol"], report["sigma"], report["split"]) == ("tuebingen", 3, "all")
    assert (list(report["per_image"]), report["skipped"]) == (NAMES, [])
    other = report["models"]["set/maps"]
    difference = report["differences"]["set/maps"]["nss"]["mean"]
    assert difference == pytest.approx(other["mean"]["nss"] - report["mean"]["nss"])

    rows = list(csv.DictReader((tmp_path / "s.csv").read_text().splitlines()))
    assert [row["image"] for row in rows] == ["<script>", "'=cmd", "sub/c"] * 2
    assert float(rows[-1]["cc"]) == other["per_image"]["sub/c"]["cc"]

    page = (tmp_path / "s.html").read_text()
    assert page.startswith("<!doctype html>") and "<table>" in page
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count('src="data:image/jpeg') == page.count("<img") == 12 + 3 * 4


def test_only_its_own_earlier_output_is_replaced_unasked(tmp_path, capsys):
    command = [*COMMAND, "--maps", "set/maps", "--json", "s.json"]
    assert main(command) == main(command) == 0
    (tmp_path / "s.json").write_text("my notes")
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "s.json").read_text() == "my notes"
    assert main([*command, "--overwrite"]) == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--model or --maps"),
        (["--maps", "absent"], "absent: no such folder"),
        (["--model", "absent"], "center-bias"),
        (["--maps", "set/maps", "--split", "test"], "no split named 'test'"),
        (["--maps", "set/maps", "--metrics", "mse"], "no metric is called 'mse'"),
        (["--maps", "set/maps", "--sigma", "nan"], "positive"),
        (["--model", "center-bias", "--checkpoint", "3"], "run folder"),
        (["--model", "inter-observer"], "subject"),
        (["--model", "center-bias", "--reference", "dino"], "compared (center-bias), not 'dino'"),
        (["--model", "a=center-bias", "--maps", "a=set/maps"], "two models are labelled 'a'"),
        (["--model", "=center-bias"], "LABEL=MODEL"),
        (["--model", "center-bias", "--curve", "c.png"], "--checkpoint all"),
        (["--model", "center-bias", "--figure", "f.png", "--pictures", "d"], "'d' is not among"),
    ],
)
def test_a_mistake_gets_one_line(capsys, flags, cause):
    assert main([*COMMAND, *flags]) == 1
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "gazegan" in line]
    assert cause in line


def test_models_are_listed(tmp_path, capsys):
    assert main(["models", "--json", "models.json"]) == 0
    names = [model["name"] for model in json.loads((tmp_path / "models.json").read_text())]
    printed = capsys.readouterr().out
    assert "center-bias" in names and all(name in printed for name in names)


def test_labels_a_reference_and_the_files_for_a_paper(tmp_path, capsys):
    models = ["--model", "floor=center-bias", "--maps", "R&D=set/maps", "--reference", "set/maps/"]
    files = ["--latex", "s.tex", "--markdown", "s.md", "--figure", "s.svg", "--pictures", "c.png"]
    assert main([*COMMAND, *models, *files]) == 0
    printed = capsys.readouterr().out
    assert "Paired difference from R&D" in printed and "\nsub (1) " in printed
    assert r"{R\&D} &" in (tmp_path / "s.tex").read_text()
    assert "| floor |" in (tmp_path / "s.md").read_text()
    figure = (tmp_path / "s.svg").read_text()
    assert figure.count("<image") == 4 and "<!-- Recorded gaze -->" in figure
    assert "<!-- sub/c -->" in figure


def test_a_labelled_folder_of_maps_is_still_an_input(tmp_path, capsys):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/c.png").write_text("a map")
    assert main([*COMMAND, "--maps", "a=theirs", "--figure", "theirs/c.png", "--overwrite"]) == 1
    assert "is an input" in capsys.readouterr().err


def test_padded_maps_are_cropped_and_calibrated_on_request(tmp_path):
    for path in (tmp_path / "set/maps").rglob("*.npy"):
        padded = tmp_path / "padded" / path.relative_to(tmp_path / "set/maps")
        padded.parent.mkdir(parents=True, exist_ok=True)
        np.save(padded, np.pad(np.load(path), [(0, 10), (0, 0)]))
    command = [*COMMAND, "--maps", "set/maps", "padded", "--json", "s.json"]
    assert main(command) == 1
    assert main([*command, "--fit-maps", "crop-end", "--calibrate"]) == 0
    plain, cropped = json.loads((tmp_path / "s.json").read_text())["models"].values()
    assert plain["calibration"] and cropped["mean"] == plain["mean"]
