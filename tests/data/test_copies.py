"""A picture is known by what it shows, and no test picture trains in any form."""

import shutil

import numpy as np
import pytest
import skimage.data
from PIL import Image

from gazegan_jax import InputError, evaluate, load_dataset, load_model, make_config
from gazegan_jax.data.transforming import transform_files
from gazegan_jax.evaluation.robustness import robustness
from gazegan_jax.training.training_data import TrainingData
from tests.spots import Redness

PHOTOGRAPH = skimage.data.astronaut()
COPIES = {
    "png": lambda picture, path: picture.save(path.with_suffix(".png")),
    "jpeg 50": lambda picture, path: picture.save(path.with_suffix(".jpg"), quality=50),
    "half size": lambda picture, path: picture.reduce(2).save(path.with_suffix(".jpg")),
}


def picture(number):
    """One of 36 different parts of a photograph."""
    top, left = (64 * index for index in divmod(number, 6))
    return Image.fromarray(PHOTOGRAPH[top : top + 128, left : left + 160])


def write(root, pictures, copy="png", **lists):
    """A plain dataset of {name: picture or its number}."""
    for name, shown in pictures.items():
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        COPIES[copy](picture(shown) if isinstance(shown, int) else shown, root / "images" / name)
    rows = "".join(f"{name},20,30\n{name},40,10\n" for name in pictures)
    (root / "fixations.csv").write_text(f"image,x,y\n{rows}")
    (root / "dataset.toml").write_text("sigma = 4")
    for split, names in lists.items():
        (root / f"{split}.txt").write_text("\n".join(names))
    return root


def numbered(numbers, prefix="p"):
    return {f"{prefix}{number}": number for number in numbers}


def sides(*folders):
    corpus = TrainingData(make_config("tiny", data=folders))
    return [{example.name for example in corpus.examples(side)} for side in ("train", "validation")]


def knowing(examples, known=lambda example: example.fingerprint):
    model = Redness()
    model.trained_on = frozenset(map(known, examples))
    return model


def unseen(folder, model):
    return set(evaluate(folder, model, metrics="nss").per_image)


@pytest.mark.parametrize("copy", COPIES)
def test_a_training_picture_is_known_in_another_format_or_size(tmp_path, copy):
    originals = load_dataset(write(tmp_path / "a", numbered(range(6)), "jpeg 50")).examples
    decoded = {f"q{n}": Image.open(example.path) for n, example in enumerate(originals)}
    folder = write(tmp_path / "b", decoded, copy)
    assert unseen(folder, knowing(originals[:4])) == {"q4", "q5"}


def test_faint_pictures_are_not_taken_for_one(tmp_path):
    faint = {f"p{n}": picture(n).point(lambda level: 122 + level // 22) for n in range(4)}
    folder = write(tmp_path, faint)
    assert unseen(folder, knowing(load_dataset(folder).examples[:1])) == {"p1", "p2", "p3"}


@pytest.mark.parametrize("length", [None, 16], ids=["fingerprints", "file hashes of format 1"])
def test_transformed_copies_are_known_by_their_sources(tmp_path, length):
    source = write(tmp_path / "a", numbered(range(4)))
    model = knowing(load_dataset(source).examples[:2], lambda e: e.fingerprint[:length])
    transform_files(source, tmp_path / "b", ["Reference", "Mirroring"])
    transform_files(tmp_path / "b/Mirroring", tmp_path / "c", ["Inversion"])
    assert unseen(tmp_path / "b/Mirroring", model) == {"p2", "p3"}
    assert unseen(tmp_path / "c/Inversion", model) == {"p2", "p3"}
    scores = robustness(tmp_path / "b", [model], ["Mirroring"], metrics="nss").scores
    assert set(scores["redness"]["Mirroring"].per_image) == {"p2", "p3"}


def test_a_stimulus_that_trained_is_known_in_every_group(tmp_path):
    write(tmp_path / "Reference", numbered(range(2)))
    write(tmp_path / "Rotation1", {f"p{n}": picture(n).rotate(45) for n in range(2)})
    model = knowing(load_dataset(tmp_path / "Reference").examples[:1])
    assert unseen(tmp_path, model) == {"Reference/p1", "Rotation1/p1"}


def test_a_damaged_record_of_sources_is_named(tmp_path):
    (write(tmp_path, numbered([0])) / "made-from.json").write_text('{"p0": ["0:cut"]}')
    with pytest.raises(InputError, match=r"made-from\.json: not the record"):
        load_dataset(tmp_path)


def test_a_second_evaluation_decodes_nothing_to_recognise_pictures(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZEGAN_CACHE", str(tmp_path / "cache"))
    folder = write(tmp_path / "a", numbered(range(2)))
    first = [example.fingerprint for example in load_dataset(folder).examples]
    cut, _ = (tmp_path / "cache/thumbnails").iterdir()
    cut.write_bytes(cut.read_bytes()[:9])
    assert [example.fingerprint for example in load_dataset(folder).examples] == first
    examples = load_dataset(folder).examples
    monkeypatch.setattr(Image, "open", None)
    assert [example.fingerprint for example in examples] == first


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train_set", "test_set"),
        ("trainSet", "testSet"),
        ("train2017", "test2017"),
        ("Training Data", "TESTSET"),
        ("study-train", "study-test"),
    ],
)
def test_folders_named_after_splits_are_splits(tmp_path, train, test):
    write(tmp_path / train, numbered(range(4)))
    write(tmp_path / test, {"p0": 4, "p9": 5})
    assert load_dataset(tmp_path).splits["test"] == {f"{test}/p0", f"{test}/p9"}
    assert set.union(*sides(tmp_path)) == {f"{train}/p{n}" for n in range(4)}


def test_picture_folders_and_lists_may_be_spelt_so_too(tmp_path):
    folder = write(tmp_path / "a", {"train_set/a": 0, "test_images/b": 1, "train_station/c": 2})
    assert load_dataset(folder).splits == {"train": {"train_set/a"}, "test": {"test_images/b"}}
    folder = write(tmp_path / "b", numbered(range(2)), test_list=["p1"])
    assert load_dataset(folder).splits == {"test": {"p1"}}


def test_a_test_list_counts_inside_a_training_folder(tmp_path):
    write(tmp_path / "train", numbered(range(3)), test=["p2"])
    write(tmp_path / "val", numbered([3]))
    assert sides(tmp_path) == [{"train/p0", "train/p1"}, {"val/p3"}]


def test_folders_that_share_no_stimuli_are_not_groups(tmp_path):
    write(tmp_path / "indoor", numbered(range(1)))
    write(tmp_path / "outdoor", numbered(range(1, 3)))
    # A group of one picture would have no other fixations to shuffle.
    assert len(evaluate(tmp_path, Redness(), metrics="sauc").per_image) == 3


@pytest.mark.parametrize("gaze", ["fixations.csv", "real"])
def test_a_stimulus_that_one_group_lists_for_testing_trains_in_none(tmp_path, gaze):
    write(tmp_path / "Reference", numbered(range(4)), test=["p0"])
    write(tmp_path / "Rotation1", {f"p{n}": picture(n).rotate(45) for n in range(4)})
    for group in tmp_path.iterdir() if gaze == "real" else ():
        shutil.copytree(group / "images", group / "real")
    assert load_dataset(tmp_path).splits["test"] == {"Reference/p0", "Rotation1/p0"}
    assert {name[-2:] for name in set.union(*sides(tmp_path))} == {"p1", "p2", "p3"}


def test_no_dataset_trains_on_what_another_holds_out(tmp_path):
    first = write(tmp_path / "a", numbered(range(4)), test=["p0", "p1"], validation=["p2"])
    second = write(
        tmp_path / "b", numbered([0, 1, 2, 4, 5], "q"), "half size", validation=["q1", "q5"]
    )
    assert sides(first, second) == [{"p3", "q4"}, {"p2", "q5"}]
    transform_files(first, tmp_path / "c", ["Mirroring"])
    for split in ("test", "validation"):
        (tmp_path / f"c/Mirroring/{split}.txt").unlink()
    assert not {"p0", "p1"} & set.union(*sides(first, tmp_path / "c/Mirroring"))
    with pytest.raises(InputError, match="only training pictures that are also held out"):
        sides(first, write(tmp_path / "d", numbered([0], "r")))


def test_copies_stay_on_one_side(tmp_path):
    folder = write(tmp_path, {f"{name}{n}": n for name in "abc" for n in range(10)})
    train, validation = sides(folder)
    assert len(train | validation) == 30 and validation
    assert not {name[1:] for name in train} & {name[1:] for name in validation}


def test_the_shipped_models_know_copies_of_their_training_pictures(real_data, tmp_path):
    dataset = load_dataset(real_data / "mit1003")
    chosen = {"seen": dataset.split("train")[0], "new": dataset.split("validation")[0]}
    folder = write(tmp_path, {name: Image.open(e.path) for name, e in chosen.items()}, "half size")
    for name in ("small", "judd"):
        assert unseen(folder, load_model(name, devices=1)) == {"new"}


def test_no_two_different_real_pictures_are_taken_for_one(real_data):
    from gazegan_jax.data.fingerprints import PictureIndex

    examples = [e for name in ("osie", "mit1003") for e in load_dataset(real_data / name).examples]
    index = PictureIndex(example.fingerprint for example in examples)
    shown_twice = [e for e in examples if index.matches(e.fingerprint) != {e.fingerprint}]
    assert [example.name for example in shown_twice] == ["1279", "1374"]
    first, second = (np.float32(Image.open(example.path)).ravel() for example in shown_twice)
    assert np.corrcoef(first, second)[0, 1] > 0.99
