"""Generated gaze on blank pictures, and the forms in which trackers would have saved it."""

import csv

import numpy as np
from PIL import Image

from gazegan_jax import load_dataset

WIDTH, HEIGHT = 80, 60
PICTURES, SUBJECTS = [f"{1001 + n}" for n in range(6)], ["s01", "s02", "s03"]
_random = np.random.default_rng(0)
# Rows of picture, subject, x and y, an observer after another.
TRUTH = [
    (picture, subject, *np.rint(_random.beta(3, 3, 2) * (WIDTH - 1, HEIGHT - 1)).tolist())
    for subject in SUBJECTS
    for picture in PICTURES
    for _ in range(12)
]


def write_pictures(root, names=PICTURES, toml=None):
    for name in names:
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (WIDTH, HEIGHT)).save(root / "images" / f"{name}.png")
    if toml is not None:
        (root / "dataset.toml").write_text(toml)
    return root


def write_table(path, rows, separator=",", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".xlsx":
        import xlsxwriter

        with xlsxwriter.Workbook(path) as workbook:
            workbook.add_worksheet("Notes").write(0, 0, "A pilot")
            sheet = workbook.add_worksheet("Data")
            for number, row in enumerate([["Exported today"], *rows], 1):
                sheet.write_row(number, 1, row)
    elif path.suffix == ".parquet":
        import pyarrow.parquet

        header, *body = filter(None, rows)
        columns = [[None if c == "" else c for c in own] for own in zip(*body, strict=True)]
        pyarrow.parquet.write_table(pyarrow.table(columns, header), path)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)


def write_clean(root, move=lambda x, y: (x, y), toml=None):
    rows = [(f"{p}.png", s, *move(x, y)) for p, s, x, y in TRUTH]
    write_table(root / "fixations.csv", [("image", "subject", "x", "y"), *rows])
    return write_pictures(root, toml=toml)


def assert_reads_as(root, truth=TRUTH, subjects=True):
    examples = load_dataset(root).examples
    assert len(examples) == len({row[0] for row in truth})
    for example, picture in zip(examples, PICTURES, strict=False):
        own = [row for row in truth if row[0] == picture]
        np.testing.assert_allclose(example.fixations, [row[2:] for row in own], atol=0.01)
        found = None if example.subjects is None else example.subjects.tolist()
        assert found == ([SUBJECTS.index(row[1]) for row in own] if subjects else None)
