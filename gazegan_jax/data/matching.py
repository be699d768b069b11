"""Which picture a table's cell or a file's name means, where it is not simply its name."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from os.path import commonprefix

from gazegan_jax.data.files import PICTURE_SUFFIXES, NameIndex
from gazegan_jax.errors import InputError

Finder = Callable[[str], list[str]]
_NUMBER = re.compile(r"(\d{1,30})([.,]0+)?")
_WORD = re.compile(r"\d+|[^\W\d_]+")


def _is_boundary(text: str, place: int) -> bool:
    """Whether a word or a number ends here. `salMap` is two words."""
    pair = text[max(place - 1, 0) : place + 1]
    if len(pair) < 2 or not pair.isalnum():
        return True
    return pair[0].isdigit() != pair[1].isdigit() or (pair[0].islower() and pair[1].isupper())


def without_affixes(names: Collection[str]) -> Iterable[dict[str, str]]:
    """For each way to cut words that all file names share off their ends, what is left of each."""
    stems = [posixpath.basename(name) for name in names]
    before, after = len(commonprefix(stems)), len(commonprefix([s[::-1] for s in stems]))  # noqa: RUF071
    starts = [n for n in range(before + 1) if all(_is_boundary(s, n) for s in stems)]
    ends = [n for n in range(after + 1) if all(_is_boundary(s, len(s) - n) for s in stems)]
    for start, end in sorted(((a, b) for a in starts for b in ends), key=sum):
        if start + end < min(map(len, stems), default=0):
            yield {
                name: posixpath.join(posixpath.dirname(name), stem[start : len(stem) - end])
                for name, stem in zip(names, stems, strict=True)
            }


def _by_number(pictures: Iterable[str], which: int) -> Finder:
    """Finds `img_007` by 7, where that is the first or the last number in its name."""
    numbered = defaultdict(list)
    for name in pictures:
        if numbers := re.findall(r"\d+", posixpath.basename(name)):
            numbered[int(numbers[which])].append(name)

    def find(reference: str) -> list[str]:
        stem, suffix = posixpath.splitext(reference)
        match = _NUMBER.fullmatch(stem if suffix.lower() in PICTURE_SUFFIXES else reference)
        return numbered.get(int(match[1]), []) if match else []

    return find


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in _WORD.findall(text.casefold()))


def _by_words(pictures: Iterable[str]) -> Callable[[str], tuple[list[str], str]]:
    """Finds the longest name that a path holds as whole words, and gives the other words too."""
    known = defaultdict(list)
    for name in pictures:
        known[_words(posixpath.basename(name))].append(name)

    def find(path: str) -> tuple[list[str], str]:
        words = _words(path)
        for length in range(len(words), 0, -1):
            starts = [n for n in range(len(words) - length + 1) if words[n : n + length] in known]
            # Of several, those that stand alone between separators: 7 in `s01_7`, and not 01.
            alone = {_words(part) for part in re.split(r"[\W_]", path)}
            starts = [n for n in starts if words[n : n + length] in alone] or starts
            if starts:
                names = {name for n in starts for name in known[words[n : n + length]]}
                return sorted(names), " ".join(words[: starts[-1]] + words[starts[-1] + length :])
        return [], path

    return find


def _best(
    candidates: Iterable[Mapping[str, list[str]]], most: int, places: Mapping[str, object]
) -> dict[str, str]:
    """One way of reading serves all references: the earliest of those that find most pictures."""
    best: Mapping[str, list[str]] = {}
    most_found = 0
    for found in candidates:
        count = len({names[0] for names in found.values() if names})
        if count > most_found:
            best, most_found = found, count
        if count >= most:
            break
    for reference, names in best.items():
        if len(names) > 1:
            raise InputError(
                f"{places[reference]}: {reference!r} could be {names[0]} or {names[1]}"
            )
    return {reference: names[0] for reference, names in best.items() if names}


def _finders(pictures: Collection[str]) -> Sequence[Finder]:
    return NameIndex(pictures).matches, _by_number(pictures, -1), _by_number(pictures, 0)


def match_cells(places: Mapping[str, object], pictures: Collection[str]) -> dict[str, str]:
    """The picture of each reference that has one. `places` says where each reference stands."""
    candidates = ({cell: find(cell) for cell in places} for find in _finders(pictures))
    return _best(candidates, min(len(places), len(pictures)), places)


def match_files(files: Mapping[str, object], pictures: Collection[str]) -> dict[str, str]:
    """The picture of each file that is named after one, perhaps with words that all files share."""
    finders = _finders(pictures)
    candidates = (
        {name: find(rest) or find(posixpath.basename(rest)) for name, rest in cut.items()}
        for find in finders
        for cut in without_affixes(files)
    )
    return _best(candidates, min(len(files), len(pictures)), files)


def match_paths(
    files: Mapping[str, object], pictures: Collection[str]
) -> dict[str, tuple[str, str]]:
    """The picture that each path names somewhere, and the rest, which may name an observer."""
    if named := match_files(files, pictures):
        owners: dict[str, str] = {}
        shared = any(owners.setdefault(name, file) != file for file, name in named.items())
        return {file: (name, posixpath.dirname(file) * shared) for file, name in named.items()}
    found = dict(zip(files, map(_by_words(pictures), files), strict=True))
    named = _best([{file: names for file, (names, _) in found.items()}], 0, files)
    return {file: (name, found[file][1]) for file, name in named.items()}
