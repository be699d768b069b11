"""The fixation table, as scripts and spreadsheets save it."""

import csv
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from gazegan_jax.data.dataset import Example
from gazegan_jax.data.files import NameIndex
from gazegan_jax.data.fixations import Recording
from gazegan_jax.errors import InputError

_REQUIRED = ("image", "x", "y")
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", ".", "-"}
_MOST_TITLE_ROWS = 50
_THOUSANDS = re.compile(r"[1-9][,.]\d{3}")


@contextmanager
def _text_file(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8") from error


def read_text(path: Path) -> str:
    with _text_file(path) as file:
        return file.read()


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def _labels(row: list[str]) -> list[str]:
    return [cell.strip("\ufeff \t\xa0").lower() for cell in row]


def _rows(file: TextIO, path: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header, found under any titles and by any separator, and the numbered rows below."""
    for separator in ",;\t| ":
        file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for row in islice(reader, _MOST_TITLE_ROWS):
            if set(_REQUIRED) <= set(_labels(row)):
                return _labels(row), ((reader.line_num, row) for row in reader)
    raise InputError(f"{path}: no header row with the columns image, x and y")


class _Coordinates:
    """Reads numbers with a decimal point or comma. A blank is NaN."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unsettled = [",", "."]  # Marks that have not yet been seen as a decimal mark.
        self._doubts: dict[str, str] = {}

    def parse(self, cell: str, line: int) -> float:
        cell = cell.strip()
        for mark in self._unsettled:
            if mark not in cell:
                continue
            if _THOUSANDS.fullmatch(cell):
                self._doubts.setdefault(mark, f"line {line}: {cell!r}")
            else:
                self._unsettled = [other for other in self._unsettled if other != mark]
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            if cell.lower() in _MISSING:
                return math.nan
            raise InputError(f"{self._path}, line {line}: {cell!r} is not a plain number") from None

    def refuse_doubts(self) -> None:
        """A mark that only ever stands as in `1,024` could be either kind."""
        for mark in self._unsettled:
            if mark in self._doubts:
                raise InputError(
                    f"{self._path}, {self._doubts[mark]} may hold a decimal mark or a "
                    "thousands separator; save the numbers without thousands separators"
                )


def _ranks(labels: Collection[str]) -> np.ndarray:
    """Each label's place in sorted order. Shorter labels come first, so that 2 is before 10."""
    ordered = sorted(labels, key=lambda label: (len(label), label))
    places = {label: place for place, label in enumerate(ordered)}
    return np.array([places[label] for label in labels], np.int32)


def _read(file: TextIO, path: Path, names: NameIndex) -> dict[str, Recording]:
    """Rows go straight into typed arrays, since Python's objects take twenty times the memory."""
    header, rows = _rows(file, path)
    for label in (*_REQUIRED, "subject"):
        if header.count(label) > 1:
            raise InputError(f"{path}: two columns are called {label}")
    image, x, y = (header.index(label) for label in _REQUIRED)
    subject = header.index("subject") if "subject" in header else None
    needed = max(image, x, y, subject or 0) + 1
    resolved: dict[str, str] = {}
    points: dict[str, array] = defaultdict(partial(array, "d"))
    subjects: dict[str, array] = defaultdict(partial(array, "i"))
    observers: dict[str, int] = {}
    coordinates = _Coordinates(path)
    for line, row in rows:
        if not "".join(row).strip():
            continue
        if len(row) < needed or "".join(row[len(header) :]).strip():
            raise InputError(f"{path}, line {line}: {len(row)} cells under {len(header)} columns")
        reference = row[image].strip()
        if reference not in resolved:
            if _labels(row) == header:  # Tables joined end to end repeat it.
                continue
            resolved[reference] = names.resolve(reference, f"{path}, line {line}")
        name = resolved[reference]
        points[name].extend((coordinates.parse(row[x], line), coordinates.parse(row[y], line)))
        if subject is not None:
            observer = row[subject].strip().casefold()
            subjects[name].append(observers.setdefault(observer, len(observers)))
    coordinates.refuse_doubts()
    ranks = _ranks(observers)
    return {
        name: Recording(
            np.asarray(own).reshape(-1, 2),
            None if subject is None else ranks[np.asarray(subjects[name])],
        )
        for name, own in points.items()
    }


def read_fixation_table(path: Path, names: NameIndex) -> dict[str, Recording]:
    """The gaze of each picture in a table of `image`, `x`, `y` and optionally `subject`."""
    try:
        with _text_file(path) as file:
            return _read(file, path, names)
    except csv.Error as error:
        raise InputError(f"{path}: not a well-formed table ({error})") from error


def write_fixation_table(path: Path, examples: Iterable[Example]) -> None:
    with_gaze = [example for example in examples if len(example.fixations)]
    with_subjects = all(example.subjects is not None for example in with_gaze)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*_REQUIRED, "subject"] if with_subjects else _REQUIRED)
        for example in with_gaze:
            image = as_text(example.name + example.path.suffix)
            columns = [[f"{value:.4f}" for value in axis] for axis in example.fixations.T.tolist()]
            if with_subjects and example.subjects is not None:
                columns.append(example.subjects.tolist())
            writer.writerows((image, *cells) for cells in zip(*columns, strict=True))
