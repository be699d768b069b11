import tracemalloc

import numpy as np
import pytest
from PIL import Image

from gazegan_jax import InputError, load_dataset
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.layouts import plain
from gazegan_jax.data.splits import training_split

CLEAN = "image,x,y,subject\na.png,10.5,20,1\na.png,70,3,2\nb.png,5,6.25,1\n"


def load(root, table, names=("a", "b")):
    for shade, name in enumerate(names):
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (80, 60), shade).save(root / "images" / f"{name}.png")
    (root / "fixations.csv").write_text(table, encoding="utf-8", newline="")
    return load_dataset(root)


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN + "image,x,y,subject\n",
        "Study, pilot;;;\n\nSubject;Image;X;Y\n1;a.png;10,5;20\n;;;\n2;a.png;70;3\n1;b.png;5;6,25",
        'image, x, y, subject,\nA.PNG,"10,5",20,p1,\nimages\\a.png, 70, 3, p2,\nb,5,"6,25",p1,\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, table):
    a, b = load(tmp_path, table).examples
    assert (a.fixations.tolist(), a.subjects.tolist()) == ([[10.5, 20], [70, 3]], [0, 1])
    assert (b.fixations.tolist(), b.subjects.tolist()) == ([[5, 6.25]], [0])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,1,2\nc,3,4", "line 3: 'c' is not among"),
        ("a,10,5,20,5", "line 2: 5 cells under 3 columns"),
        ("a,left,2", "line 2: 'left' is not a plain number"),
        ('a,"1,024",2', "thousands separator"),
        ("a,0.2,0.4\nb,0.9,0.5", "normalised"),
        ("a,500,300\na,900,700\nb,4,5", "swapped"),
        ("a,30,75\n" * 8 + "a,30,30\n" * 40, "swapped"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, rows, cause):
    with pytest.raises(InputError, match=f"fixations.csv.*{cause}"):
        load(tmp_path, f"image,x,y\n{rows}\n")


def test_points_are_moved_onto_the_frame_or_dropped_and_counted(tmp_path):
    rows = ["-5,9", "9999,9", "NaN,9", ",9", "-1,9", "80,60", "7,8", "9,9"]
    example = load(tmp_path, "image,x,y\n" + "".join(f"a,{row}\n" for row in rows)).examples[0]
    assert example.fixations.tolist() == [[0, 9], [79, 59], [7, 8], [9, 9]]
    assert example.dropped == 4


def test_a_name_that_two_folders_share_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="could be cats/1 or dogs/1"):
        load(tmp_path, "image,x,y\n1.png,5,5\n", ["cats/1", "dogs/1"])


def test_sigma_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match="--sigma"):
        load(tmp_path, CLEAN).require_sigma()
    (tmp_path / "dataset.toml").write_text("sigma = 24")
    assert (load_dataset(tmp_path).sigma, load_dataset(tmp_path, 5).sigma) == (24, 5)
    (tmp_path / "dataset.toml").write_text("sigma = -1")
    with pytest.raises(InputError, match="positive"):
        load_dataset(tmp_path)


def test_a_tenth_is_held_out_and_test_images_never_train(tmp_path):
    load(tmp_path, "image,x,y\n0,5,5\n", [str(n) for n in range(22)])
    (tmp_path / "test.txt").write_text("20.png\r\n\r\n21\r\n")
    train, validation = ({e.name for e in part} for part in training_split(load_dataset(tmp_path)))
    assert (len(train), len(validation)) == (18, 2)
    assert train | validation == {str(n) for n in range(20)}
    (tmp_path / "train.txt").write_text("0.png\n21.png\n")
    with pytest.raises(InputError, match="21 is listed for both"):
        load_dataset(tmp_path)
    (tmp_path / "test.txt").write_text("")
    with pytest.raises(InputError, match="the list is empty"):
        load_dataset(tmp_path)


def write(root, names, splits):
    random, examples = np.random.default_rng(0), []
    for name in names:
        pixels, points = random.integers(0, 256, (6, 9, 3), np.uint8), random.uniform(2, 5, (3, 2))
        examples.append(
            plain.write_example(root, name, pixels, points, np.arange(3), pixels[..., 0])
        )
    plain.write_tables(Dataset(root, tuple(examples), 2.5, splits))
    return examples


def test_what_is_written_reads_back(tmp_path):
    splits = {"test": frozenset({"v1.2, é"})}
    written = write(tmp_path, ["=1+1", "deep/x", "v1.2, é"], splits)
    dataset = load_dataset(tmp_path)
    assert (dataset.sigma, dataset.splits) == (2.5, splits)
    assert "\n=" not in (tmp_path / "fixations.csv").read_text(encoding="utf-8")
    for before, after in zip(written, dataset.examples, strict=True):
        assert (after.name, after.size, after.map_path) == (before.name, (6, 9), before.map_path)
        np.testing.assert_allclose(after.fixations, before.fixations, atol=1e-4)
    assert len({example.fingerprint for example in dataset.examples}) == 3


def test_groups_hold_out_the_same_stimuli(tmp_path):
    for group in ("Reference", "JPEG1"):
        write(tmp_path / group, map(str, range(10)), {})
    validation = training_split(load_dataset(tmp_path))[1]
    groups, stimuli = zip(*(example.name.split("/") for example in validation), strict=True)
    assert groups == ("JPEG1", "Reference") and len(set(stimuli)) == 1


def test_folders_called_train_and_test_are_splits(tmp_path):
    for split in ("train", "test"):
        write(tmp_path / split, ["a"], {})
    assert load_dataset(tmp_path).splits == {"train": {"train/a"}, "test": {"test/a"}}


def test_a_long_table_takes_little_more_memory_than_its_numbers(tmp_path):
    rows = 50_000
    load(tmp_path, "image,x,y,subject\n" + "a.png,10.25,20.75,p12\n" * rows)
    tracemalloc.start()
    try:
        example = load_dataset(tmp_path).examples[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(example.fixations) == rows and peak < 100 * rows
