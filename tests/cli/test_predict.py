from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gazegan_jax import InputError, load_model
from gazegan_jax.cli import main
from gazegan_jax.outputs import LEDGER


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, size=(8, 12)):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size[::-1], "teal").save(name)


def predict(*arguments, out="out"):
    return main(["predict", *arguments, "--out", out, "--model", "center-bias"])


def written(folder="out"):
    return {p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file() and p.name != LEDGER}


def test_each_map_is_a_density_of_its_pictures_size():
    sizes = {"dot": (1, 1), "v1.2": (50, 50), "sub/strip": (17, 301)}
    for name, size in sizes.items():
        put(f"in/{name}.jpg", size)
    assert predict("in", "--format", "npy", "--overlay") == predict("in") == 0
    assert written() == {f"{n}.{kind}" for n in sizes for kind in ("npy", "png", "overlay.jpg")}
    for name, size in sizes.items():
        density = np.load(f"out/{name}.npy")
        assert (density.shape, density.dtype, density.sum()) == (size, np.float32, pytest.approx(1))
        np.testing.assert_array_equal(density, load_model("center-bias").predict(f"in/{name}.jpg"))
        shown = np.asarray(Image.open(f"out/{name}.png"))
        np.testing.assert_allclose(shown, 255 * density / density.max(), atol=0.51)


def test_inputs_that_share_a_name_keep_a_map_each():
    names = ["a/x.jpg", "a/x.png", "b/x.jpg", "a/y.jpg", "a/y.png", "a/y.jpg.png", "a/z.jpg"]
    for height, name in enumerate(names, 1):
        put(name, (height, 9))
    assert predict("a", "b", "a/z.jpg") == 0
    assert sorted(Image.open(f"out/{name}").height for name in written()) == [1, 2, 3, 4, 5, 6, 7]
    assert "z.png" in written()


def test_a_corrupt_file_is_named_and_the_rest_are_done(capsys):
    for number in range(9):
        put(f"in/{number}.png", (number + 1, 5))
    Path("in/4.png").write_bytes(b"not a picture")
    assert predict("in") == 1
    assert "4.png" in capsys.readouterr().err
    heights = {name: Image.open(f"out/{name}").height for name in written()}
    assert heights == {f"{number}.png": number + 1 for number in range(9) if number != 4}


def test_no_file_of_the_users_is_replaced_unasked():
    for name in ("a/x.png", "b/x.png", "out/x.png"):
        put(name)
    before = Path("a/x.png").read_bytes()
    assert predict("a") == predict("a", "--overwrite", out="a") == 1
    assert Path("out/x.png").read_bytes() == Path("a/x.png").read_bytes() == before
    assert predict("a", "--overwrite") == predict("a") == 0
    assert predict("b") == 1  # That map is another picture's.


@pytest.mark.parametrize("out", ["in", "in/maps"])
def test_earlier_maps_are_not_taken_for_pictures(out):
    put("in/x.jpg")
    assert predict("in", "--overlay", out=out) == predict("in", "--overlay", out=out) == 0
    assert len(written("in")) == 3


def test_an_array_must_be_a_picture():
    model = load_model("center-bias")
    assert model.predict(np.zeros((4, 6), np.uint8)).shape == (4, 6)
    with pytest.raises(InputError, match="uint8"):
        model.predict(np.zeros((3, 4, 6)))
