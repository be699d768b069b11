import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from tensorflow_datasets.core import shuffle
from tensorflow_datasets.core.utils import gcs_utils

from gazegan_jax import InputError, load_dataset
from gazegan_jax.data import builder
from gazegan_jax.data.batches import Records, training_batches
from gazegan_jax.data.builder import Gaze
from gazegan_jax.data.pictures import read_picture, write_png
from gazegan_jax.data.scenes import write_scenes
from gazegan_jax.ops.canvas import Canvas


@pytest.fixture
def folder(tmp_path):
    write_scenes(tmp_path, {"train": 5, "test": 1}, (48, 64))
    return tmp_path


def test_records_equal_the_source_and_follow_it(folder):
    example = load_dataset(folder).split("train")[3]
    record = Gaze(folder).prepared().as_data_source("train")[3]
    assert record["name"].decode() == example.name
    np.testing.assert_array_equal(record["image"], read_picture(example.path))
    np.testing.assert_array_equal(record["fixations"], example.fixations)
    counts = np.zeros(example.size)
    np.add.at(counts, tuple(example.fixations.astype(int).T[::-1]), 1)
    expected = gaussian_filter(counts, 2)
    np.testing.assert_allclose(record["density"] / 65535, expected / expected.max(), atol=1e-4)
    write_png(example.path, np.full((48, 64, 3), 9, np.uint8))
    assert (Gaze(folder).prepared().as_data_source("train")[3]["image"] == 9).all()


def test_preparing_asks_no_host(folder, monkeypatch):
    asked = []
    for name in ("gcs_dataset_info_files", "is_dataset_on_gcs"):
        monkeypatch.setattr(gcs_utils, name, asked.append)
    assert Gaze(folder, Canvas((17, 17))).prepared().is_prepared() and not asked


def test_a_large_dataset_needs_no_tensorflow_and_keeps_its_order(folder, monkeypatch):
    monkeypatch.setattr(shuffle, "MAX_MEM_BUFFER_SIZE", 1)  # Where TFDS would turn to it.
    monkeypatch.setattr(builder, "_SMALLEST_SHARD", 2)
    source = Gaze(folder, Canvas((18, 18))).prepared().as_data_source("train")
    names = [example.name for example in load_dataset(folder).split("train")]
    assert [source[index]["name"].decode() for index in range(len(source))] == names


def test_a_broken_picture_is_named_in_one_line(folder):
    path = folder / "images" / "train00002.png"
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"^[^\n]*train00002\.png[^\n]*$"):
        Gaze(folder, Canvas((16, 16))).prepared()


def test_hosts_share_each_epoch_without_overlap(folder):
    examples = load_dataset(folder).split("train")
    source = Gaze(folder, Canvas((16, 16))).prepared().as_data_source("train")
    records = Records([(source, examples)], 64)

    def read(share):
        batches = training_batches(records, range(5), 2, share, 1, seed=3)
        return [image.tobytes() for batch in batches for image in batch.image[0]]

    whole = read(range(2))
    assert len(set(whole[:5])) == len(set(whole[5:])) == 5 and whole[:5] != whole[5:]
    assert (read(range(1)), read(range(1, 2))) == (whole[::2], whole[1::2])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("stretch", [False, True])
def test_a_canvas_gives_back_what_was_placed_on_it(seed, stretch):
    random = np.random.default_rng(seed)
    canvas, size = Canvas((48, 64), stretch), tuple(map(int, random.integers(1, 300, 2)))
    placed = canvas.place_picture(np.full((*size, 3), 200, np.uint8))
    np.testing.assert_allclose(canvas.restore(placed[..., 0].astype("f"), size), np.full(size, 200))
    corners = np.float32([[0, 0], [size[1] - 1, size[0] - 1]])
    columns, rows = np.rint(canvas.place_points(corners, size)).astype(int).T
    assert (placed[rows, columns] == 200).all()
