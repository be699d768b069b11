"""A folder in any layout, or the name of a public set, to a `Dataset`."""

from dataclasses import replace
from pathlib import Path
from types import ModuleType

from gazegan_jax.data import splits
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description, checked_sigma, read_description
from gazegan_jax.data.downloads import PUBLIC_SETS, locate
from gazegan_jax.data.files import subfolders
from gazegan_jax.data.fixations import one_degree
from gazegan_jax.data.layouts import (
    cat2000,
    coco_freeview,
    gazegan,
    mit,
    osie,
    plain,
    salicon,
    toronto,
)
from gazegan_jax.errors import InputError
from gazegan_jax.files.outputs import Outputs

# SALICON's and COCO-FreeView's folders would also pass for the plain layout, so they come first.
_LAYOUTS = (osie, mit, cat2000, toronto, salicon, coco_freeview, gazegan, plain)
_WITH_SCANPATHS = (osie, coco_freeview, plain)
_WRAPPERS = ("data", "trainSet", "fixdens")
_DEEPEST_WRAPPING = 3


class UnknownLayoutError(InputError):
    """The folder is no dataset at all, as opposed to one that cannot be read."""


def _with_settings(dataset: Dataset, folder: Path, description: Description) -> Dataset:
    """Apply the folder's sigma and lists."""
    sigma = description.sigma or dataset.sigma
    return replace(dataset, root=folder, sigma=sigma, splits=splits.with_lists(dataset, folder))


def _read_as(layout: ModuleType, folder: Path, description: Description) -> Dataset:
    if layout not in _WITH_SCANPATHS:
        description.refuse_selection(folder)
    dataset = layout.read(folder, description)
    if layout is not plain or not dataset.sigma:  # A table may tell how large a picture was shown.
        degree = one_degree(description.screen, {e.name: e.size for e in dataset.examples}, {})
        dataset = replace(dataset, sigma=degree or dataset.sigma)
    return _with_settings(
        replace(dataset, layout=dataset.layout or layout.NAME), folder, description
    )


def _join(folder: Path, children: list[Path], outer: Description) -> Dataset:
    """One dataset from a folder of plain ones, which are its splits, its groups or its parts."""
    parts = {
        gazegan.group_name(child.name) or child.name: _read_as(
            plain, child, read_description(child, outer)
        )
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
        layout=f"{len(parts)} folders, the first {next(iter(parts.values())).layout}",
    )


def _read(folder: Path, outer: Description | None = None, depth: int = 0) -> Dataset | None:
    """The dataset here, or inside the folders that its archive wraps it in."""
    description = read_description(folder, outer)
    for layout in (plain,) * plain.names_tables(folder) + _LAYOUTS:
        if layout.recognises(folder):
            return _read_as(layout, folder, description)
    children = subfolders(folder)
    several = len(children) > 1 or any(gazegan.group_name(child.name) for child in children)
    if several and all(plain.recognises(child) for child in children):
        return _with_settings(_join(folder, children, description), folder, description)
    for child in children if depth < _DEEPEST_WRAPPING else []:
        if (len(children) == 1 or child.name in _WRAPPERS) and (
            found := _read(child, description, depth + 1)
        ):
            return _with_settings(found, folder, description)
    return None


def load_dataset(source: str | Path, sigma: float | None = None) -> Dataset:
    """Read a dataset's names, sizes and fixations. No picture is decoded.

    Args:
        source: A folder in any known layout, or the name of a public set, which is downloaded.
        sigma: Blur of the target density in pixels, overruling the dataset's own.
    """
    if sigma is not None:
        sigma = checked_sigma(sigma, "--sigma")
    folder = locate(source)
    if folder.is_file():
        raise InputError(f"{source}: a dataset is a folder; unpack an archive first")
    if not folder.is_dir():
        raise InputError(f"{source}: no such folder; the public sets are {', '.join(PUBLIC_SETS)}")
    dataset = _read(folder)
    if dataset is None:
        raise UnknownLayoutError(
            f"{folder}: not a known dataset layout; the plain one is images/ beside "
            "fixations.csv (image,x,y), fixations/ or maps/, or beside tables that dataset.toml "
            'names: [table] files = "exports/*.csv"'
        )
    maps = (example.map_path for example in dataset.examples if example.map_path)
    if predicted := next(filter(Outputs().is_prediction, maps), None):
        raise InputError(
            f"{predicted}: is a model's prediction, not recorded gaze; move it out of the dataset"
        )
    return dataset if sigma is None else replace(dataset, sigma=sigma)
