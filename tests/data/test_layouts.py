"""Native layouts, on fixtures built from their makers' descriptions, and on real data."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from gazegan_jax import InputError, load_dataset
from gazegan_jax.data.layouts import mit

POINTS = [[40, 5], [12, 20]]
MASK = np.zeros((30, 50), np.uint8)
MASK[[5, 20], [40, 12]] = 255
BLURRED = (gaussian_filter(MASK.astype(float), 3) * 50).astype(np.uint8)


def put(path, content=MASK):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, content) if path.suffix == ".mat" else Image.fromarray(content).save(path)


def cell(*items):
    array = np.empty((len(items), 1), object)
    for index, item in enumerate(items):
        array[index, 0] = item
    return array


def osie(root):
    scanpaths = [([40.5], np.uint8([6])), ([], []), (np.uint16([13]), [21.49])]
    subjects = cell(*({"fix_x": x, "fix_y": y, "fix_duration": x} for x, y in scanpaths))
    put(root / "master/data/stimuli/a.jpg")
    put(
        root / "master/data/eye/fixations.mat",
        {"fixations": cell({"img": "a.jpg", "subjects": subjects})},
    )
    return "a", None


def mit1003(root):
    put(root / "ALLSTIMULI/a.jpeg")
    put(root / "__MACOSX/ALLSTIMULI/._a.jpeg")
    put(root / "ALLFIXATIONMAPS/afixPts.jpg")
    put(root / "ALLFIXATIONMAPS/a_fixMap.jpg", BLURRED)
    return "a", 24


def cat2000(root):
    put(root / "trainSet/Stimuli/Art/001.jpg")
    put(root / "trainSet/Stimuli/Art/Output/001_SaliencyMap.jpg")
    put(root / "trainSet/FIXATIONMAPS/Art/001.jpg", BLURRED)
    put(root / "trainSet/FIXATIONLOCS/Art/001.mat", {"fixLocs": MASK // 255})
    return "Art/001", 40


def salicon_mat(root):
    gaze = np.array(
        [[(np.uint16([[41, 6]]),)], [([],)], [([[13, 21], [700, 2]],)]], [("fixations", object)]
    )
    put(root / "images/train/COCO_train2014_1.jpg")
    put(root / "images/test/COCO_test2014_2.jpg")
    put(root / "fixations/train/COCO_train2014_1.mat", {"gaze": gaze, "resolution": [30, 50]})
    return "train/COCO_train2014_1", 19


def salicon_json(root):
    put(root / "images/COCO_train2014_1.jpg")
    content = {
        "images": [{"id": 1, "file_name": "COCO_train2014_1.jpg"}],
        "annotations": [{"image_id": 1, "worker_id": 7, "fixations": [[6, 41], [21, 13]]}],
    }
    (root / "annotations").mkdir()
    (root / "annotations/fixations_train2014.json").write_text(json.dumps(content))
    return "COCO_train2014_1", 19


def toronto(root):
    put(root / "fixdens/Original Image Set/2.jpg")
    put(root / "fixdens/origfixdata.mat", {"white": cell(0 * MASK, MASK / 255).T})
    return "2", None


def gazegan_authors(root):
    for folder, content in (("image/img", MASK), ("fixation_img", MASK), ("map", BLURRED)):
        put(root / folder / "Compression_1/1.png", content)
    return "JPEG1/1", 57


def gazegan_repack(root):
    for folder, content in (("images", MASK), ("fixations", MASK), ("real", BLURRED)):
        put(root / "ContrastChange_2" / folder / "1.png", content)
    return "Contrast2/1", 57


def gazegan_cells(root):
    put(root / "image/img/MotionBlur_1/2.png")
    put(root / "fixation/fixation/MotionBlur_1.mat", {"fixation_vec": cell(0 * MASK, MASK > 0)})
    return "MotionBlur1/2", 57


@pytest.mark.parametrize(
    "build",
    [
        osie,
        mit1003,
        cat2000,
        salicon_mat,
        salicon_json,
        toronto,
        gazegan_authors,
        gazegan_repack,
        gazegan_cells,
    ],
)
def test_each_layout_is_recognised(tmp_path, build):
    name, sigma = build(tmp_path)
    dataset = load_dataset(tmp_path)
    (example,) = dataset.examples
    assert (example.name, dataset.sigma, example.size) == (name, sigma, MASK.shape)
    assert example.fixations.tolist() == POINTS
    assert bool(example.map_path) == (build in (mit1003, cat2000, gazegan_authors, gazegan_repack))


def test_salicons_val_is_a_fifth_validation_and_the_rest_test(tmp_path):
    for number in range(10):
        put(tmp_path / f"images/COCO_val2014_{number}.jpg")
        put(tmp_path / f"maps/val/COCO_val2014_{number}.png", BLURRED)
    splits = load_dataset(tmp_path).splits
    assert {name: len(members) for name, members in splits.items()} == {"validation": 2, "test": 8}


def test_a_blurred_map_passed_as_fixations_is_refused(tmp_path):
    mit1003(tmp_path)
    put(tmp_path / "ALLFIXATIONMAPS/a_fixPts.jpg", BLURRED)
    with pytest.raises(InputError, match=r"a_fixPts.jpg: this is a blurred map"):
        load_dataset(tmp_path)


def test_a_damaged_matlab_file_and_an_unknown_layout_are_named(tmp_path):
    with pytest.raises(InputError, match="not a known dataset layout"):
        load_dataset(tmp_path)
    osie(tmp_path)
    path = tmp_path / "master/data/eye/fixations.mat"
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match=r"fixations.mat: not a whole MATLAB file"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("folder", "points", "sigma", "splits"),
    [
        ("osie", 98_321, 24, {"train": 500, "validation": 100, "test": 100}),
        ("mit1003", 72_738, 24, {"train": 600, "validation": 100}),
        ("salicon-sample", 73_630, 19, {"train": 10}),
    ],
)
def test_published_counts(real_data, folder, points, sigma, splits):
    dataset = load_dataset(real_data / folder)
    fixations = np.concatenate([example.fixations for example in dataset.examples])
    assert (len(fixations), dataset.sigma) == (points, sigma)
    assert {name: len(dataset.split(name)) for name in dataset.splits} == splits
    if folder == "osie":
        assert fixations.mean(0, float) + 1 == pytest.approx([401.466, 283.583], abs=0.06)
        assert {len(set(example.subjects)) for example in dataset.examples} == {15}
    if folder == "salicon-sample":
        assert sum(len(set(example.subjects)) for example in dataset.examples) == 610
    if folder == "mit1003":
        assert all(mit._split_of(n) == split for split in splits for n in dataset.splits[split])


def test_the_manuals_steps_unpack_salicon(tmp_path):
    name, _ = salicon_mat(tmp_path / "set")
    put(tmp_path / "set/maps/train/COCO_train2014_1.png", BLURRED)
    shutil.make_archive(tmp_path / "image", "zip", tmp_path / "set", "images")
    for bare in ("fixations", "maps"):
        shutil.make_archive(tmp_path / bare, "zip", tmp_path / "set" / bare)
    manual = (Path(__file__).parents[2] / "docs/data.md").read_text()
    for archive, folder in re.findall(r"^unzip (\S+) -d (\S+)$", manual, re.MULTILINE):
        shutil.unpack_archive(tmp_path / archive, tmp_path / folder)
    (example,) = load_dataset(tmp_path / "salicon").examples
    assert (example.name, example.fixations.tolist()) == (name, POINTS) and example.map_path
