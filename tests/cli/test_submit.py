import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import logsumexp

from gazegan_jax import load_model
from gazegan_jax.cli import main
from gazegan_jax.evaluation.submission import write_submission
from tests.spots import Redness

MIT300 = {"BenchmarkIMAGES/i1.jpg": (30, 40), "BenchmarkIMAGES/i11.jpg": (40, 20)}
CAT2000 = {f"testSet/Stimuli/{name}/002.jpg": (18, 32) for name in ("Action", "Art")}
SAMPLES = ["BenchmarkIMAGES/SM/i1.jpg", "testSet/Stimuli/Art/Output/002_SaliencyMap.jpg"]
COMMAND = ["submit", "--model", "center-bias", "--out", "Mine.zip", "--data"]


@pytest.fixture(autouse=True)
def benchmarks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, size in (MIT300 | CAT2000 | dict.fromkeys(SAMPLES, (9, 9))).items():
        path = Path("mit" if name.startswith("Bench") else "cat", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.zeros((*size, 3), np.uint8)
        pixels[2:6, 3:9, 0] = 255
        Image.fromarray(pixels).save(path)


def members(path="Mine.zip"):
    with zipfile.ZipFile(path) as archive:
        return {name: io.BytesIO(archive.read(name)) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("data", "sizes"),
    [
        ("mit", {"i1": (40, 30), "i11": (20, 40)}),
        ("mit/BenchmarkIMAGES", {"i1": (40, 30), "i11": (20, 40)}),
        ("cat", {"Action/002": (32, 18), "Art/002": (32, 18)}),
        ("cat/testSet/Stimuli", {"Action/002": (32, 18), "Art/002": (32, 18)}),
    ],
)
def test_each_picture_has_a_map_of_its_name_folder_and_size(data, sizes, capsys):
    assert main([*COMMAND, data, "--format", "jpg"]) == 0
    found = {name: Image.open(file).size for name, file in members().items()}
    assert found == {f"Mine/{name}.jpg": size for name, size in sizes.items()}
    assert "These are 2 pictures, but MIT300 has 300" in capsys.readouterr().out


def test_a_density_is_stored_as_finite_logarithms_that_sum_to_one():
    model = Redness()
    model.has_density = True
    assert "probabilistic" in write_submission(model, "mit", "Mine.zip")[-1]
    stored, expected = np.load(members()["Mine/i1.npy"]), model.predict(f"mit/{min(MIT300)}")
    assert expected.min() == 0 and np.isfinite(stored).all() and abs(logsumexp(stored)) < 0.001
    np.testing.assert_allclose(np.exp(stored), expected, rtol=1e-3, atol=1e-30)


def test_a_map_is_stored_in_16_bits():
    write_submission(Redness(blur=3), "mit", "Mine.zip")
    stored = np.asarray(Image.open(members()["Mine/i1.png"]))
    expected = Redness(blur=3).predict(f"mit/{min(MIT300)}")
    np.testing.assert_allclose(stored / 65535, expected / expected.max(), atol=2e-5)
    assert np.array_equal(stored > 0, expected > 0)


def test_mistakes_lose_nothing(capsys):
    assert main([*COMMAND, "mit"]) == main([*COMMAND, "mit"]) == 0
    before = Path("Mine.zip").read_bytes()
    with pytest.raises(ValueError, match="already exists"):
        write_submission(Redness(), "mit", "Mine.zip")
    with pytest.raises(ValueError, match=r"must end in \.zip"):
        write_submission(load_model("center-bias"), "mit", "Mine.tar")
    Path("mit/BenchmarkIMAGES/i2.jpg").write_text("cut short")
    assert main([*COMMAND, "mit"]) == main([*COMMAND, "cat"]) == main([*COMMAND, "absent"]) == 1
    assert "i2.jpg" in capsys.readouterr().err
    assert Path("Mine.zip").read_bytes() == before and not list(Path().glob(".partial*"))
