"""Tables of gaze, with a row a fixation or a row a sample, to each picture's fixations."""

import csv
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazegan_jax.data.cells import Cells, Numbers
from gazegan_jax.data.dataset import Example
from gazegan_jax.data.description import TableSettings
from gazegan_jax.data.files import NameIndex
from gazegan_jax.data.fixations import Recording
from gazegan_jax.data.matching import match_cells, match_paths
from gazegan_jax.data.scanpaths import Rows, joined, merge_samples, repeats, restarts, select, take
from gazegan_jax.data.tables import Table, as_text, open_tables
from gazegan_jax.data.trackers import BOX, PLAIN, Tracker, tracker_of
from gazegan_jax.errors import InputError

_log = logging.getLogger(__name__)
_LABELS = ("image", "subject", "trial")
_ROLES = (*_LABELS, "fixation", "valid", "order", "duration", *BOX)
_VALID = ("1", "1.0", "1,0", "true", "yes", "valid", "fixation")
_MOST_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Gaze:
    """What some tables hold.

    Attributes:
        by_file: Whether the pictures are named by the files, and not by a column.
    """

    recordings: dict[str, Recording]
    tracker: Tracker
    by_file: bool


def _open(path: Path, settings: TableSettings) -> Iterator[tuple[Table, Tracker]]:
    found: list[Tracker] = []

    def is_header(labels: set[str]) -> bool:
        tracker = tracker_of(labels, settings.x, settings.y)
        found.extend([tracker] if tracker else [])
        return tracker is not None

    tables = open_tables(path, is_header, settings.sheet)
    if not tables:
        raise InputError(
            f"{path}: no header row with the columns {settings.x or 'x'} and {settings.y or 'y'}, "
            "nor a known tracker's; name the columns in dataset.toml: "
            '[table] image = "NAME", x = "NAME", y = "NAME", a line each'
        )
    return zip(tables, found, strict=True)


def _column_of_pictures(table: Table, names: NameIndex, taken: Collection[int]) -> int | None:
    """The one column whose first rows name pictures. A bare number could be anything."""
    places = [
        place
        for place in range(len(table.labels))
        if place not in taken
        and any(
            not cell.replace(".", "").isdigit() and names.matches(cell)
            for cell in {row[place].strip() for row in table.head if place < len(row)}
        )
    ]
    if len(places) > 1:
        first, second = (table.labels[place] for place in places[:2])
        raise InputError(
            f"{table.path}: the columns {first} and {second} both name pictures; choose in "
            f'dataset.toml: [table] image = "{first}"'
        )
    return places[0] if places else None


def _places(
    table: Table, tracker: Tracker, settings: TableSettings, names: NameIndex
) -> dict[str, int]:
    """The place of each column that is needed, by its role."""
    known = {**tracker.columns, "x": tracker.positions[0][:1], "y": tracker.positions[0][1:]}

    def find(role: str) -> int | None:
        named = getattr(settings, role, None)
        options = [named] if named else [*known.get(role, ()), *[role] * (role in _LABELS[:2])]
        place = next((n for n in map(table.column, options) if n is not None), None)
        if named and place is None:
            raise InputError(
                f"{table.path}: dataset.toml names the column {named!r}, but the columns are "
                f"{', '.join(filter(None, table.labels))}"
            )
        return place

    places = {role: place for role in ("x", "y", *_ROLES) if (place := find(role)) is not None}
    if (
        "image" not in places
        and (place := _column_of_pictures(table, names, places.values())) is not None
    ):
        places["image"] = place
    if settings.min_duration and "duration" not in places:
        raise InputError(f'{table.path}: min_duration needs a column: [table] duration = "NAME"')
    unused = ["duration"] * (not settings.min_duration)
    if not settings.drop_first:
        # In a file a picture, an order that starts again tells the observers apart.
        unused += ["order"] * bool(places.keys() & {"image", "subject"})
        unused += ["trial"] * ("fixation" not in places and not tracker.samples)
    return {role: place for role, place in places.items() if role not in unused}


class _Reader:
    """Turns tables of one form into rows of numbers, a row a fixation."""

    def __init__(self, tracker: Tracker, roles: Collection[str]) -> None:
        self.tracker, self.roles = tracker, set(roles)
        self.has_samples = tracker.samples or "fixation" in roles
        self.codes: dict[str, dict[str, int]] = {role: {} for role in _LABELS}
        self.first_places: dict[str, str] = {}
        self._positions, self._durations = Numbers(), Numbers()
        self._batches: list[Rows] = []

    def _code(self, role: str, label: str) -> int:
        return self.codes[role].setdefault(label, len(self.codes[role]))

    def _coded(self, role: str, cells: Cells, file: str) -> np.ndarray:
        used, firsts = np.unique(cells.codes, return_index=True)
        codes = np.zeros(len(cells.distinct), np.int32)
        for code, row, text in zip(
            used, firsts, cells.distinct.take(used).to_pylist(), strict=True
        ):
            label = {"image": text, "subject": text.casefold(), "trial": f"{file}/{text}"}[role]
            codes[code] = self._code(role, label)
            if role == "image" and label not in self.first_places:
                self.first_places[label] = cells.place(row)
        return codes[cells.codes]

    def _rows(self, columns: Mapping[str, Cells], file: str) -> Rows:
        kept = np.ones(len(columns["x"].codes), bool)
        if "valid" in columns:
            kept &= columns["valid"].among(_VALID)
        if self.has_samples:
            kept &= (
                ~columns["fixation"].among(["", "nan", "na", "."])
                if "fixation" in columns
                else kept
            )
        if "image" in columns and (blank := kept & columns["image"].among([""])).any():
            # Trackers go on recording between pictures. Elsewhere it may be a merged cell.
            if self.tracker.name == PLAIN.name and not self.has_samples:
                raise InputError(f"{columns['image'].place(blank.argmax())}: it names no picture")
            kept &= ~blank
        rows: Rows = {}
        for role, cells in columns.items():
            cells = cells if kept.all() else cells[kept]
            if role in _LABELS:
                rows[role] = self._coded(role, cells, file)
            elif role in ("x", "y", *BOX):
                rows[role] = self._positions.parse(cells)
            elif role == "duration":
                rows[role] = self._durations.parse(cells) * self.tracker.milliseconds
            elif role != "valid":
                rows[role] = Numbers().parse(cells)
        return rows

    def add(self, table: Table, places: Mapping[str, int], file: str, alone: bool) -> None:
        """Read a table. Unless it is `alone`, its file stands in for the labels that it lacks."""
        lacking = [
            role for role in _LABELS if role not in places and (role == "image" or not alone)
        ]
        self.first_places |= {file: str(table.path)} if "image" in lacking else {}
        for batch in table.batches(list(places.values()), padded=self.tracker.samples):
            rows = self._rows(dict(zip(places, batch, strict=True)), file)
            for role in lacking:
                rows[role] = np.full(len(rows["x"]), self._code(role, file), np.int32)
            self._batches.append(self._merged(rows))

    def _merged(self, rows: Rows) -> Rows:
        return merge_samples(rows, self.tracker.runs_on) if self.has_samples else rows

    def finish(self) -> Rows:
        self._positions.refuse_doubts()
        self._durations.refuse_doubts()
        # A fixation may lie across two batches.
        return self._merged(joined(self._batches)) if self._batches else {}


def _read(files: Mapping[str, Path], settings: TableSettings, names: NameIndex) -> _Reader:
    reader, first = None, None
    for file, path in files.items():
        for table, tracker in _open(path, settings):
            places = _places(table, tracker, settings, names)
            reader, first = reader or _Reader(tracker, places), first or path
            if tracker != reader.tracker or places.keys() != reader.roles:
                differing = ", ".join(sorted(places.keys() ^ reader.roles)) or "x and y"
                raise InputError(f"{path}: its columns for {differing} differ from {first.name}'s")
            reader.add(table, places, file, alone=len(files) == 1)
    assert reader is not None
    return reader


def _ranks(labels: Sequence[str]) -> np.ndarray:
    """Each label's place in sorted order. Shorter labels come first, so that 2 is before 10."""
    ordered = sorted(set(labels), key=lambda label: (len(label), label))
    places = {label: place for place, label in enumerate(ordered)}
    return np.array([places[label] for label in labels], np.int32)


def _check_missing(
    reader: _Reader, found: Mapping[str, str], pictures: Collection[str], settings: TableSettings
) -> None:
    """Gaze on other pictures is left out, unless it looks like a misspelling of these."""
    missing = [label for label in reader.codes["image"] if label not in found]
    if not missing:
        return
    place, unseen = reader.first_places[missing[0]], set(pictures) - set(found.values())
    if not found and "image" not in reader.roles:
        raise InputError(
            f"{place}: neither a column nor the file's name says which picture was shown; name "
            'the column in dataset.toml: [table] image = "NAME"'
        )
    problem = f"{place}: {missing[0]!r} is not among the dataset's pictures"
    if not found:
        raise InputError(f"{problem}, which have names like {min(pictures)!r}")
    if unseen and reader.tracker.name == PLAIN.name and not settings.other_pictures:
        raise InputError(
            f"{problem}, while {min(unseen)!r} has no gaze; mend the name, or add to "
            'dataset.toml: [table] other_pictures = "skip"'
        )
    shown = ", ".join(missing[:_MOST_NAMES_SHOWN]) + ", ..." * (len(missing) > _MOST_NAMES_SHOWN)
    _log.warning("Left out the gaze on %d names that are no picture here: %s", len(missing), shown)


def _observers(reader: _Reader, rows: Rows, rest: Mapping[str, str]) -> np.ndarray | None:
    """From their column or their file; in a file a picture, from its name's rest and its order."""
    if "subject" in reader.roles or ("image" in reader.roles and "subject" in rows):
        ranks = _ranks(list(reader.codes["subject"]))[rows["subject"]]
        return (np.cumsum(np.bincount(ranks) > 0, dtype=np.int32) - 1)[ranks]  # Without gaps.
    if "image" in reader.roles:
        return None
    observers = _ranks([rest.get(file, "") for file in reader.codes["image"]])[rows["image"]]
    if "order" in rows:
        turns = restarts(rows["order"], rows["image"])
        observers = observers * (turns.max() + 1) + turns
    distinct, observers = np.unique(observers, return_inverse=True)
    return observers if len(distinct) > 1 else None


def _by_picture(rows: Rows, pictures: Sequence[str]) -> dict[str, Recording]:
    """`pictures` holds the name for each number in the column `image`, or else ""."""
    names = sorted(set(pictures) - {""})
    numbers = {name: number for number, name in enumerate(names)}
    shown = np.array([numbers.get(name, -1) for name in pictures], np.int32)[rows.pop("image")]
    order = np.argsort(shown, kind="stable")
    ends = np.searchsorted(shown[order], np.arange(len(names) + 1))
    recordings = {}
    for name, start, end in zip(names, ends, ends[1:], strict=False):
        own = take(rows, order[start:end])
        boxes = np.stack([own[side] for side in BOX], axis=1) if BOX[0] in own else None
        recordings[name] = Recording(np.stack([own["x"], own["y"]], 1), own.get("subject"), boxes)
    return recordings


def read_gaze(
    files: Mapping[str, Path], pictures: Collection[str], settings: TableSettings
) -> Gaze:
    """The gaze in some tables, given by their paths below the dataset without extension."""
    reader = _read(files, settings, NameIndex(pictures))
    rows, by_file = reader.finish(), "image" not in reader.roles
    if not rows or not len(rows["x"]):
        if "valid" in reader.roles:
            raise InputError(
                f"{next(iter(files.values()))}: no row is a valid fixation on a picture"
            )
        return Gaze({}, reader.tracker, by_file)
    if not (np.isfinite(rows["x"]) & np.isfinite(rows["y"])).any():
        raise InputError(f"{next(iter(files.values()))}: no row has numbers for both x and y")
    if not reader.has_samples and repeats(rows) > 0.5:
        _log.warning(
            "%s: most rows repeat the one before, and each counts as a fixation; if they are "
            'samples, name their fixation in dataset.toml: [table] fixation = "COLUMN"',
            next(iter(files.values())),
        )
    places = {label: reader.first_places[label] for label in reader.codes["image"]}
    matched = match_paths(places, pictures) if by_file else {}
    found = (
        {f: name for f, (name, _) in matched.items()} if by_file else match_cells(places, pictures)
    )
    _check_missing(reader, found, pictures, settings)
    if len(found) < len(places):
        rows = take(rows, np.array([label in found for label in places])[rows["image"]])
    observers = _observers(reader, rows, {file: rest for file, (_, rest) in matched.items()})
    rows.pop("subject", None)
    if observers is not None:
        rows["subject"] = observers.astype(np.int32, copy=False)
    elif settings.drop_first and not reader.roles & {"order", "trial"}:
        raise InputError(
            f"{next(iter(files.values()))}: drop_first needs a column for subject, trial or order"
        )
    recordings = _by_picture(select(rows, settings), [found.get(label, "") for label in places])
    return Gaze(recordings, reader.tracker, by_file)


def write_fixation_table(path: Path, examples: Iterable[Example]) -> None:
    with_gaze = [example for example in examples if len(example.fixations)]
    with_subjects = all(example.subjects is not None for example in with_gaze)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "x", "y", *["subject"] * with_subjects])
        for example in with_gaze:
            image = as_text(example.name + example.path.suffix)
            columns = [[f"{value:.4f}" for value in axis] for axis in example.fixations.T.tolist()]
            if with_subjects and example.subjects is not None:
                columns.append(example.subjects.tolist())
            writer.writerows((image, *cells) for cells in zip(*columns, strict=True))
