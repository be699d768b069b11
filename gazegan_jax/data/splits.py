"""Which examples are for training, validation and testing.

Folders and lists split a dataset by name. `training_splits` then makes sure that no picture is on
two sides, in any form or dataset.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from gazegan_jax.data.copies import fingerprints_of, showing, versions
from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.files import NameIndex
from gazegan_jax.data.tables import read_text
from gazegan_jax.errors import InputError

Splits = dict[str, frozenset[str]]
Examples = tuple[Example, ...]

SPLITS = ("train", "validation", "test")
SPELLINGS = {
    **{name: name for name in SPLITS},
    **{"training": "train", "val": "validation", "valid": "validation", "testing": "test"},
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FILLER = re.compile(r"(set|data|split|list|images?|imgs?|pictures?|stimuli|files?)+$")


def name_hash(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()


def assign(names: Iterable[str], split_of: Callable[[str], str | None]) -> Splits:
    """The splits that a rule gives, without the empty ones."""
    chosen = {name: split_of(name) for name in names}
    splits = {split: frozenset(n for n in chosen if chosen[n] == split) for split in SPLITS}
    return {split: members for split, members in splits.items() if members}


def _words(name: str) -> list[str]:
    """The words of a name in lower case, without numbers and the likes of "set"."""
    words = (_FILLER.sub("", word.lower()) for word in _WORD.findall(name))
    return [word for word in words if word]


def _split_called(name: str) -> str | None:
    """The split that `test`, `test_set`, `trainSet` or `val2017` means; `train_station` is none."""
    return SPELLINGS.get(" ".join(_words(name)))


def by_folder(names: Iterable[str]) -> Splits:
    """The splits of pictures kept in folders that are called after them."""
    return assign(names, lambda name: _split_called(name.split("/")[0]) if "/" in name else None)


def of_datasets(folders: Collection[str]) -> dict[str, str]:
    """The split of each dataset, among some side by side, whose folder names one.

    Here the word may be part of a longer name, as in `study_train` beside `study_test`.
    """
    mentioned = {
        folder: split
        for split in SPLITS  # A later split wins, so `train_test` does not train.
        for folder in folders
        if split in map(SPELLINGS.get, _words(folder))
    }
    if set(mentioned.values()) == {"train"}:
        return {folder: "train" for folder in mentioned if _split_called(folder)}
    return mentioned


def _read_list(path: Path, index: NameIndex, grouped: bool) -> frozenset[str]:
    members = set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        reference = line.strip().strip('"')
        # In a grouped set a bare stimulus means that stimulus in every group.
        matches = index.matches(reference) if reference else []
        if grouped and matches:
            members.update(matches)
        elif matches or (reference and not reference.startswith("#")):
            members.add(index.resolve(reference, f"{path}, line {number}"))
    if not members:  # Ignoring it could put test images into training.
        raise InputError(f"{path}: the list is empty; delete it if there is no such split")
    return frozenset(members)


def read_lists(folder: Path, names: Iterable[str], grouped: bool = False) -> Splits:
    """The splits of a folder's `train.txt`, `validation.txt` and `test.txt`."""
    index = NameIndex(names)
    listed: Splits = {}
    for path in sorted(folder.iterdir()):
        # Numbered lists are the folds of a cross-validation, which make no single split.
        split = None if re.search(r"\d", path.stem) else _split_called(path.stem)
        if split and path.suffix.lower() == ".txt":
            listed[split] = listed.get(split, frozenset()) | _read_list(path, index, grouped)
    for first, second in combinations(listed, 2):
        if shared := listed[first] & listed[second]:
            raise InputError(f"{folder}: {min(shared)} is listed for both {first} and {second}")
    return listed


def with_prefix(prefix: str, splits: Splits) -> dict[str, str]:
    """The split of each example of a subfolder, by its name in the whole dataset."""
    return {f"{prefix}/{name}": split for split, members in splits.items() for name in members}


def with_lists(dataset: Dataset, folder: Path) -> Splits:
    """The dataset's splits, overruled by its lists. A test stimulus tests in every group."""
    names = [example.name for example in dataset.examples]
    listed = read_lists(folder, names, dataset.grouped)
    taken = frozenset().union(*listed.values())
    splits = {split: members - taken for split, members in dataset.splits.items()} | listed
    stimuli = set(map(dataset.stimulus, splits.get("test", ())))
    test = frozenset(name for name in names if dataset.stimulus(name) in stimuli)
    splits = {split: members - test for split, members in splits.items()} | {"test": test}
    return {split: splits[split] for split in SPLITS if splits.get(split)}


class TrainingSplit(NamedTuple):
    train: Examples
    validation: Examples


def split_by_name(dataset: Dataset) -> TrainingSplit:
    """The split that names alone give, before copies are looked for.

    Where no validation split is defined, a tenth of the stimuli are held out by a hash of
    their names. That is none only when there is a single stimulus.
    """
    if "train" in dataset.splits:
        train = dataset.split("train")
    else:
        reserved = frozenset().union(*dataset.splits.values())
        train = tuple(example for example in dataset.examples if example.name not in reserved)
    if not train:
        raise InputError(f"{dataset.root}: every picture is kept for validation or testing")
    if "validation" in dataset.splits:
        return TrainingSplit(train, dataset.split("validation"))
    stimuli = sorted({dataset.stimulus(example.name) for example in train}, key=name_hash)
    held_out = set(stimuli[: max(round(len(stimuli) / 10), 1 if len(stimuli) > 1 else 0)])
    return _holding_out(train, {e.name for e in train if dataset.stimulus(e.name) in held_out})


def _holding_out(examples: Examples, names: set[str]) -> TrainingSplit:
    return TrainingSplit(
        tuple(example for example in examples if example.name not in names),
        tuple(example for example in examples if example.name in names),
    )


def _with_copies_held_out(dataset: Dataset) -> TrainingSplit:
    """A held-out tenth takes its copies along, unless that would leave nothing to train on."""
    split = split_by_name(dataset)
    if "validation" in dataset.splits:
        return split
    pool = tuple(sorted(split.train + split.validation, key=lambda example: example.name))
    copies = showing(dataset, pool, fingerprints_of(split.validation))
    return _holding_out(pool, copies if len(copies) < len(pool) else set())


def _fingerprints(datasets: Sequence[Dataset], parts: Iterable[Examples]) -> frozenset[str]:
    pairs = zip(datasets, parts, strict=True)
    return fingerprints_of([example for pair in pairs for example in versions(*pair)])


def _without(dataset: Dataset, examples: Examples, fingerprints: frozenset[str]) -> Examples:
    return _holding_out(examples, showing(dataset, examples, fingerprints)).train


def training_splits(datasets: Sequence[Dataset]) -> list[TrainingSplit]:
    """Each dataset's split, less the copies of any dataset's test or validation pictures."""
    trains, validations = zip(*map(_with_copies_held_out, datasets), strict=True)
    tests = (dataset.split("test") if "test" in dataset.splits else () for dataset in datasets)
    tested = _fingerprints(datasets, tests)
    kept = [_without(*pair, tested) for pair in zip(datasets, validations, strict=True)]
    reserved = tested | _fingerprints(datasets, kept)
    return [
        TrainingSplit(_without(dataset, train, reserved), validation)
        for dataset, train, validation in zip(datasets, trains, kept, strict=True)
    ]


def training_split(dataset: Dataset) -> TrainingSplit:
    return training_splits([dataset])[0]


def named_split(dataset: Dataset, name: str) -> tuple[str, Examples]:
    """A split's usual name and its examples. Where none is listed, those that training uses."""
    name = SPELLINGS.get(name.lower(), name.lower())
    if name in TrainingSplit._fields and name not in dataset.splits:
        return name, getattr(training_split(dataset), name) or dataset.split(name)
    return name, dataset.split(name)
