"""A folder in any layout, or the name of a public set, to a `Dataset`."""

import math
import tomllib
from dataclasses import replace
from pathlib import Path

from gazegan_jax.data import splits
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.downloads import PUBLIC_SETS, locate
from gazegan_jax.data.files import subfolders
from gazegan_jax.data.layouts import cat2000, gazegan, mit, osie, plain, salicon, toronto
from gazegan_jax.data.tables import read_text
from gazegan_jax.errors import InputError
from gazegan_jax.files.outputs import Outputs

# SALICON's folders would also pass for the plain layout, so it is tried first.
_LAYOUTS = (osie, mit, cat2000, toronto, salicon, gazegan, plain)
_WRAPPERS = ("data", "trainSet", "fixdens")
_DEEPEST_WRAPPING = 3


class UnknownLayoutError(InputError):
    """The folder is no dataset at all, as opposed to one that cannot be read."""


def _checked_sigma(sigma: object, source: object) -> float:
    if isinstance(sigma, bool) or not isinstance(sigma, int | float) or not 0 < sigma < math.inf:
        raise InputError(f"{source}: sigma must be a positive number of pixels, not {sigma!r}")
    return float(sigma)


def _with_settings(dataset: Dataset, folder: Path) -> Dataset:
    """Apply the folder's `dataset.toml` and lists."""
    path, sigma = folder / "dataset.toml", dataset.sigma
    if path.is_file():
        try:
            settings = {key.lower(): value for key, value in tomllib.loads(read_text(path)).items()}
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: {error}") from error
        if "sigma" in settings:
            sigma = _checked_sigma(settings["sigma"], path)
        elif settings:
            raise InputError(f"{path}: it sets {min(settings)!r}, but only `sigma` is a setting")
    return replace(dataset, root=folder, sigma=sigma, splits=splits.with_lists(dataset, folder))


def _join(folder: Path, children: list[Path]) -> Dataset:
    """One dataset from a folder of plain ones, which are its splits, its groups or its parts."""
    parts = {
        gazegan.group_name(child.name) or child.name: _with_settings(plain.read(child), child)
        for child in children
    }
    examples = [
        replace(example, name=f"{prefix}/{example.name}")
        for prefix, part in parts.items()
        for example in part.examples
    ]
    examples.sort(key=lambda example: example.name)
    listed = {
        name: split
        for prefix, part in parts.items()
        for name, split in splits.with_prefix(prefix, part.splits).items()
    }
    split_folders = splits.of_datasets(parts)

    def split_of(name: str) -> str | None:
        if split_folders and listed.get(name) != "test":
            return split_folders.get(name.partition("/")[0])
        return listed.get(name)

    stimuli = {example.name for part in parts.values() for example in part.examples}
    grouped = len(stimuli) < len(examples) or any(map(gazegan.group_name, parts))
    sigmas = {part.sigma for part in parts.values()}
    return Dataset(
        folder,
        tuple(examples),
        sigmas.pop() if len(sigmas) == 1 else None,
        splits.assign((example.name for example in examples), split_of),
        grouped=grouped and not split_folders,
        joined=not grouped and not split_folders,
    )


def _read(folder: Path, depth: int = 0) -> Dataset | None:
    """The dataset here, or inside the folders that its archive wraps it in."""
    for layout in _LAYOUTS:
        if layout.recognises(folder):
            return _with_settings(layout.read(folder), folder)
    children = subfolders(folder)
    several = len(children) > 1 or any(gazegan.group_name(child.name) for child in children)
    if several and all(plain.recognises(child) for child in children):
        return _with_settings(_join(folder, children), folder)
    for child in children if depth < _DEEPEST_WRAPPING else []:
        if (len(children) == 1 or child.name in _WRAPPERS) and (found := _read(child, depth + 1)):
            return _with_settings(found, folder)
    return None


def load_dataset(source: str | Path, sigma: float | None = None) -> Dataset:
    """Read a dataset's names, sizes and fixations. No picture is decoded.

    Args:
        source: A folder in any known layout, or the name of a public set, which is downloaded.
        sigma: Blur of the target density in pixels, overruling the dataset's own.
    """
    if sigma is not None:
        sigma = _checked_sigma(sigma, "--sigma")
    folder = locate(source)
    if folder.is_file():
        raise InputError(f"{source}: a dataset is a folder; unpack an archive first")
    if not folder.is_dir():
        raise InputError(f"{source}: no such folder; the public sets are {', '.join(PUBLIC_SETS)}")
    dataset = _read(folder)
    if dataset is None:
        raise UnknownLayoutError(
            f"{folder}: not a known dataset layout; the plain one is images/ beside "
            "fixations.csv (image,x,y), maps/ or both"
        )
    maps = (example.map_path for example in dataset.examples if example.map_path)
    if predicted := next(filter(Outputs().is_prediction, maps), None):
        raise InputError(
            f"{predicted}: is a model's prediction, not recorded gaze; move it out of the dataset"
        )
    return dataset if sigma is None else replace(dataset, sigma=sigma)
