"""SALICON, with a `.mat` file a picture or with COCO-style JSON annotations."""

import json
from collections.abc import Collection
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.files import NameIndex, find_files, named_maps, named_pictures
from gazegan_jax.data.fixations import Recording, from_one_based, make_examples
from gazegan_jax.data.matlab import cells, read_variable
from gazegan_jax.data.splits import Splits, assign, name_hash
from gazegan_jax.data.tables import read_text
from gazegan_jax.errors import InputError

NAME = "SALICON"
SIGMA = 19.0


def _annotations(folder: Path) -> list[Path]:
    return sorted(folder.glob("annotations/fixations_*2014*.json"))


def recognises(folder: Path) -> bool:
    patterns = ("fixations/**/COCO_*2014_*.mat", "maps/**/COCO_*2014_*.png")
    native = any(next(folder.glob(pattern), None) for pattern in patterns) or _annotations(folder)
    return (folder / "images").is_dir() and bool(native) and not (folder / "fixations.csv").exists()


def _read_mat(path: Path) -> Recording:
    viewers = cells(read_variable(path, "gaze"))
    try:
        return from_one_based([np.reshape(viewer["fixations"], (-1, 2)) for viewer in viewers])
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise InputError(f"{path}: expected gaze, with (x, y) fixations a viewer") from error


def _read_json(path: Path) -> dict[str, Recording]:
    """Gaze by file name. These points are (row, column), unlike those in the `.mat` files."""
    text = read_text(path)
    try:
        content = json.loads(text)
        files = {image["id"]: image["file_name"] for image in content["images"]}
        scanpaths: dict[str, list[np.ndarray]] = {}
        for annotation in content.get("annotations", []):
            points = np.array(annotation["fixations"], np.float32).reshape(-1, 2)[:, ::-1]
            scanpaths.setdefault(files[annotation["image_id"]], []).append(points)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not SALICON's annotations ({error!r})") from error
    return {file: from_one_based(paths) for file, paths in scanpaths.items()}


def _splits(names: Collection[str]) -> Splits:
    """The test set's gaze is withheld, so a fifth of `val` validates and the rest tests."""
    held_out = [name for name in names if "_val2014_" in name]
    held_out.sort(key=lambda name: name_hash(name.rpartition("/")[2]))
    split_of = dict.fromkeys(held_out, "test")
    split_of |= dict.fromkeys(held_out[: round(len(held_out) / 5)], "validation")
    return assign(names, lambda name: split_of.get(name, "train"))


def read(folder: Path, description: Description) -> Dataset:
    pictures = named_pictures(folder / "images")
    names = NameIndex(pictures)
    stored = {path.stem: path for path in named_maps(folder / "maps").values()}
    maps = {name: stored[path.stem] for name, path in pictures.items() if path.stem in stored}
    files = [
        path for path in find_files(folder / "fixations", {".mat"}) if "_test" not in path.stem
    ]
    gaze = {name: _read_mat(path) for path in files for name in names.matches(path.stem)}
    for path in [] if gaze else _annotations(folder):
        for file, recorded in _read_json(path).items():
            gaze |= dict.fromkeys(names.matches(file), recorded)
    pictures = {name: path for name, path in pictures.items() if name in gaze or name in maps}
    if not pictures:
        raise InputError(f"{folder}: the annotations name none of the pictures in images/")
    return Dataset(folder, make_examples(pictures, gaze, maps), SIGMA, _splits(pictures))
