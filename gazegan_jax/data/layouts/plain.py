"""`images/` beside `fixations.csv`, `maps/` or both. It is also the layout that is written."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.files import NameIndex, named_maps, named_pictures
from gazegan_jax.data.fingerprints import is_fingerprint
from gazegan_jax.data.fixations import make_examples
from gazegan_jax.data.pictures import write_png
from gazegan_jax.data.splits import by_folder
from gazegan_jax.data.tables import read_fixation_table, read_text, write_fixation_table
from gazegan_jax.errors import InputError

_SOURCES = "made-from.json"


def _entries(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir()}


def recognises(folder: Path) -> bool:
    entries = _entries(folder)
    return "images" in entries and ("fixations.csv" in entries or "maps" in entries)


def _read_sources(path: Path) -> dict[str, list[str]]:
    """By name, the fingerprints of the pictures that each one was made from."""
    text = read_text(path)
    try:
        sources = json.loads(text)
        if all(is_fingerprint(source) for own in sources.values() for source in own):
            return sources
    except (ValueError, TypeError, AttributeError):
        pass
    raise InputError(f"{path}: not the record of sources that `gazegan transform` writes")


def read(folder: Path) -> Dataset:
    entries = _entries(folder)
    pictures = named_pictures(entries["images"])
    table = entries.get("fixations.csv")
    gaze = read_fixation_table(table, NameIndex(pictures)) if table else {}
    maps = named_maps(entries["maps"]) if "maps" in entries else {}
    if not gaze and not maps.keys() & pictures.keys():
        raise InputError(f"{folder}: no fixations, and no map named like a picture in images/")
    sources = _read_sources(entries[_SOURCES]) if _SOURCES in entries else {}
    examples = tuple(
        replace(example, sources=tuple(sources.get(example.name, ())))
        for example in make_examples(pictures, gaze, maps, table)
    )
    return Dataset(folder, examples, None, by_folder(pictures))


def write_example(
    root: Path,
    name: str,
    pixels: np.ndarray,
    fixations: np.ndarray,
    subjects: np.ndarray | None = None,
    density: np.ndarray | None = None,
) -> Example:
    """Write one uint8 picture, and its density if given, without loss. Threads may share this."""
    path, map_path = root / "images" / f"{name}.png", None
    path.parent.mkdir(parents=True, exist_ok=True)
    write_png(path, np.asarray(pixels))
    if density is not None:
        map_path = root / "maps" / f"{name}.npy"
        map_path.parent.mkdir(parents=True, exist_ok=True)
        np.save(map_path, np.asarray(density, np.float32))
    points = np.asarray(fixations, np.float32).reshape(-1, 2)
    return Example(name, path, pixels.shape[:2], points, subjects, map_path)


def write_tables(dataset: Dataset) -> None:
    """Complete a dataset of `write_example`'s examples: its fixations, sigma, lists and sources."""
    if sources := {e.name: e.sources for e in dataset.examples if e.sources}:
        (dataset.root / _SOURCES).write_text(json.dumps(sources, indent=1) + "\n")
    if any(len(example.fixations) for example in dataset.examples):
        write_fixation_table(dataset.root / "fixations.csv", dataset.examples)
    if dataset.sigma is not None:
        (dataset.root / "dataset.toml").write_text(f"sigma = {dataset.sigma}\n")
    for split in dataset.splits:
        lines = [f"{example.name}{example.path.suffix}\n" for example in dataset.split(split)]
        if lines:
            (dataset.root / f"{split}.txt").write_text("".join(lines), encoding="utf-8")
