import numpy as np
from PIL import Image

from gazegan_jax.cli import main
from tests.recordings import write_clean, write_pictures, write_table


def test_it_says_what_was_read_and_draws_the_gaze_where_it_lies(tmp_path, capsys):
    rows = [("image", "subject", "x", "y"), ("a", 1, 20, 40), ("a", 2, 500, 3), ("b", 2, 20, 40)]
    write_table(tmp_path / "fixations.csv", rows)
    (write_pictures(tmp_path, "abc", "sigma = 3") / "test.txt").write_text("b")
    assert main(["check", "--data", str(tmp_path), "--out", str(tmp_path / "sheet.png")]) == 0
    lines = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert lines["pictures"] == "3, 80 wide and 60 high; 1 without gaze (c)"
    assert lines["dropped"].startswith("1 (33.3%)")
    assert lines["copies"] == "1 held more than once, 1 across splits (a = b)"
    found = [lines[key] for key in ("observers", "fixations", "splits", "sigma")]
    assert found == ["2, 1 a picture", "2, 1 a picture", "test 1", "3 px"]
    first = np.asarray(Image.open(tmp_path / "sheet.png"), int)[-300:, :400]
    marked = np.argwhere(first[..., 0] - first[..., 2] > 100)
    np.testing.assert_allclose(marked.mean(axis=0), (202, 102), atol=1)


def test_it_refuses_in_one_line_and_overwrites_nothing(tmp_path, capsys):
    command = ["check", "--data", str(write_clean(tmp_path))]
    (tmp_path / "mine.png").write_text("mine")
    assert main([*command, "--out", str(tmp_path / "mine.png")]) == 1
    assert main([*command, "--out", str(tmp_path / "images/sheet.png"), "--overwrite"]) == 1
    write_clean(tmp_path, lambda x, y: (x + 20, y + 20))
    assert main(command) == 1
    errors = capsys.readouterr().err.splitlines()
    assert len(errors) == 3 and "[screen]" in errors[2]
    assert (tmp_path / "mine.png").read_text() == "mine"
