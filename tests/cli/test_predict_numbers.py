import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gazegan_jax import InputError
from gazegan_jax.cli import main
from gazegan_jax.data.regions import Region
from gazegan_jax.evaluation.peaks import find_peaks
from gazegan_jax.evaluation.prediction import predict_files
from tests.spots import SIZE, Redness, blob

HILLS = blob((70, 20)) + 0.6 * blob((20, 50)) + 0.3 * blob((95, 71))
HEADER = "name,x,y,width,height\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a.png", "in/a.bmp", "in/sub/b.png"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.uint8(90 + HILLS[..., None] * [160, 0, 0])).save(name)


def table(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


def with_regions(text):
    Path("boxes.csv").write_text(text)
    return predict_files(Redness(), "in", "out", "npy", regions="boxes.csv")


@pytest.mark.parametrize("seed", range(10))
def test_a_boxs_shares_are_those_of_its_quarter_pixels(seed):
    random = np.random.default_rng(seed)
    density = random.dirichlet(np.ones(63)).reshape(7, 9).astype(np.float32)
    (left, top), (right, bottom) = random.integers(-9, 12, 2), random.integers(13, 50, 2)
    inside = np.kron(density, np.full((4, 4), 1 / 16))[max(top, 0) : bottom, max(left, 0) : right]
    region = Region("", (left / 4, top / 4, right / 4, bottom / 4))
    assert region.shares(density) == pytest.approx((inside.sum(), inside.size / (16 * 63)))


def test_each_picture_gets_its_own_regions_and_those_for_all():
    rows = ["a.bmp;=logo;60;10;20,5;20", ";all;0;0;96;72", "B;b;0;0;48;72", "z.png;z;0;0;5;5"]
    done = with_regions("\n".join(["Boxes", "Image;Name;X;Y;Width;Height", *rows, ""]))
    assert done.notes == ["boxes.csv: left out 1 rows for others, such as 'z.png'"]
    assert [row[1] for row in table("out/a.bmp.regions.csv")] == ["region", "'=logo", "all"]
    assert table("out/a.png.regions.csv")[1:] == [["a.png", "all", "1", "1", "1"]]
    header, _, half = table("out/sub/b.regions.csv")
    share = np.load("out/sub/b.npy")[:, :48].sum()
    assert header == ["image", "region", "attention", "area", "times_mean"]
    assert list(map(float, half[2:])) == pytest.approx([share, 0.5, 2 * share], 1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,left,top\nlogo,1,2", "no header row with the columns name, x, y, width, height"),
        (HEADER, "no regions"),
        (HEADER + "logo,0.1,0.1,0.5,0.5", "fractions"),
        (HEADER + "logo,5,5,9,9\nmenu,5,5,-9,9", "line 3: a box needs"),
        (HEADER + "logo,5,,9,9", "line 2: a box needs"),
        (f"image,{HEADER}a,logo,5,5,9,9", "could be"),
        (f"image,{HEADER}c.png,logo,5,5,9,9", "none of its pictures"),
    ],
)
def test_a_wrong_table_is_refused_before_any_work(text, message):
    with pytest.raises(InputError, match=message):
        with_regions(text)
    assert not Path("out").exists()


def test_a_box_beside_its_picture_is_no_share_of_nothing():
    done = with_regions(f"image,{HEADER}b,footer,0,72,96,20")
    assert len(done.written) == 2 and "'footer' lies outside its 96x72" in done.failures[0]


def test_peaks_are_the_hills_in_order_and_are_marked():
    assert find_peaks(np.ones(SIZE), 3) == []
    predict_files(Redness(blur=1), "in/a.png", "out", overlays=True, peaks=9)
    header, *rows = table("out/a.peaks.csv")
    assert header == ["image", "rank", "x", "y", "times_mean"]
    assert [tuple(map(int, row[1:4])) for row in rows] == [(1, 70, 20), (2, 20, 50), (3, 95, 71)]
    shown = np.int16(Image.open("out/a.overlay.jpg"))
    y, x = np.nonzero(shown[..., 1] - shown[..., 0] > 40)  # Only marks are greener than red.
    distances = np.hypot(x[:, None] - [70, 20, 95], y[:, None] - [20, 50, 71])
    assert distances.min(1).max() < 10 and distances.min(0).max() < 8


def test_the_flags_reach_the_files(capsys):
    Path("boxes.csv").write_text(HEADER + "logo,0,0,48,72")
    words = ["predict", "in/a.png", "--out", "out", "--model", "center-bias"]
    assert main([*words, "--regions", "boxes.csv", "--peaks", "2"]) == 0
    assert float(table("out/a.regions.csv")[1][2]) == pytest.approx(0.5, abs=0.01)
    assert len(table("out/a.peaks.csv")) == 2
    for flags in (["--peaks", "-1"], ["--regions", "gone.csv"], ["--format", "log-density"]):
        assert main([*words, *flags]) == 1
    peaks, gone, density = capsys.readouterr().err.splitlines()
    assert "--peaks is from 0" in peaks and "gone.csv: No such file" in gone
    assert "center-bias has no density" in density and "dino" in density
