import subprocess
import sys

import pytest
from PIL import Image

from gazegan_jax import evaluate
from gazegan_jax.evaluation import kernel
from tests.spots import Redness, write_spots

SIZE = (5000, 6000)
PEAK = """
import re, sys
from gazegan_jax.cli import main
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_follows_one_large_picture_and_not_their_number(tmp_path):
    write_spots(tmp_path, count=2)
    for path in (tmp_path / "images").iterdir():
        Image.new("1", SIZE).save(path)
    words = ["evaluate", "--data", str(tmp_path), "--model", "center-bias"]
    output = subprocess.check_output([sys.executable, "-c", PEAK, *words], text=True)
    # This allows 3.7 GB at 100 megapixels.
    assert 1024 * int(output.split()[-1]) < 0.7e9 + 30 * SIZE[0] * SIZE[1]


def test_a_huge_picture_gets_the_scores_that_any_other_would(tmp_path, monkeypatch):
    spots, names = write_spots(tmp_path, count=2), ["auc", "kl", "f_0.5", "dm_0.1"]
    expected = evaluate(spots, Redness(blur=9), metrics=names).per_image["s0"]
    monkeypatch.setattr(kernel, "_HUGE", 100)
    scores = evaluate(spots, Redness(blur=9), metrics=names).per_image["s0"]
    assert list(scores) == list(expected) and scores == pytest.approx(expected, rel=1e-4)
