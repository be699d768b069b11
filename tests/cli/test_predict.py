from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gazegan_jax import load_model
from gazegan_jax.cli import main
from gazegan_jax.files.outputs import LEDGER


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, size=(8, 12)):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size[::-1], "teal").save(name)


def predict(*arguments, out="out"):
    return main(["predict", *arguments, "--out", out, "--model", "center-bias"])


def written(folder="out"):
    return {
        p.relative_to(folder).as_posix()
        for p in Path(folder).rglob("*")
        if p.is_file() and p.name != LEDGER
    }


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


@pytest.mark.parametrize(
    ("name", "stimulus", "others"),
    [
        ("mit300", "BenchmarkIMAGES/i1", ["BenchmarkIMAGES/SM/i1_SM", "logo"]),
        ("mit1003", "ALLSTIMULI/a", ["ALLFIXATIONMAPS/a_fixMap", "ALLFIXATIONMAPS/a_fixPts"]),
        (
            "cat2000",
            "trainSet/Stimuli/Art/001",
            [f"trainSet/{d}/001" for d in ("Stimuli/Art/Output", "FIXATIONMAPS", "FIXATIONLOCS")],
        ),
    ],
)
def test_only_a_datasets_stimuli_are_mapped(name, stimulus, others, monkeypatch, capsys):
    monkeypatch.setenv("GAZEGAN_CACHE", "cache")
    for picture in (stimulus, *others):
        put(f"cache/datasets/{name}/{picture}.jpg")
    assert predict(name) == 0
    assert written() == {f"{stimulus}.png"}
    assert f"left out {len(others)} pictures" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", [["predict", "--model", "center-bias"], ["transform", "--only", "Mirroring"]]
)
def test_whatever_is_not_done_is_named(command, capsys):
    put("in/still.gif")
    frames = [Image.new("L", (12, 8), level) for level in (0, 99, 255)]
    frames[0].save("in/pages.tif", save_all=True, append_images=frames[1:])
    for name in ("photo.DNG", "clip.mov", "notes.txt"):
        Path("in", name).write_bytes(b"\0\0\0\x18ftyp")
    assert main([command[0], "in", "--out", "out", *command[1:]]) == 1
    clip, pages, photo = sorted(
        capsys.readouterr().err.splitlines(), key=lambda s: s.split("in/")[-1]
    )
    assert "clip.mov: " in clip and "photo.DNG: DNG files are not read" in photo
    assert "pages.tif: only the first of its 3 frames" in pages
    assert len(list(Path("out").rglob("*.png"))) == 2


def test_the_longest_names_are_mapped_or_named(capsys):
    stem = "é" * 124
    put(f"in/{stem}.jpg")
    put("in/short.jpg")
    assert predict("in") == 0 and written() == {f"{stem}.png", "short.png"}
    assert predict("in", "--overlay") == 1 and "short.overlay.jpg" in written()
    assert f"{stem}.jpg: its map's name would be too long" in capsys.readouterr().err


def test_loops_of_links_are_walked_once_or_named(capsys):
    put("in/a/x.jpg")
    Path("in/b").mkdir()
    for link, target in {"in/a/b": "../b", "in/b/a": "../a", "in/y.png": "y.png"}.items():
        Path(link).symlink_to(target)
    assert predict("in") == 1 and written() == {"a/x.png"}
    assert "y.png: cannot be read" in capsys.readouterr().err
    assert predict("in/a/x.jpg", out="in/y.png") == 1
    assert "in/y.png: its symbolic links form a loop" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", [["predict", "x.jpg"], ["transform", "x.jpg"], ["train", "--data", "set"], ["demo"]]
)
def test_a_url_is_not_taken_for_a_local_folder(command, capsys):
    put("x.jpg")
    assert main([*command, "--out", "gs://bucket/out"]) == 1
    assert "gs://bucket/out: URLs are not supported" in capsys.readouterr().err
    assert not Path("gs:").exists()
