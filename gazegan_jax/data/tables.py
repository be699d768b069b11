"""Tables as trackers, scripts and spreadsheets save them: text, workbooks and Parquet.

A table is read in batches, and only its wanted columns, so that its size hardly matters.
"""

import codecs
import csv
import io
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from gazegan_jax.data.cells import Cells
from gazegan_jax.errors import InputError
from gazegan_jax.runtime.threads import ordered_map

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_HEAD_ROWS = 300
_LONGEST_HEAD_LINE = 2**20
_LEAST_CHUNK, _MOST_CHUNK = 2**17, 2**22  # Characters.
_ROWS_A_BATCH = 2**16
_MOST_LINES_IN_A_CELL = 100
_USUAL_UNIT = re.compile(r"[\[(]\s*((dacs|adcs|rcs)?\s*px|pixels?|ms)\s*[\])]$")


@contextmanager
def _text_file(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    with path.open("rb") as file:
        is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # type: ignore[attr-defined]
        try:
            yield io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", newline=newline)
        except UnicodeError as error:
            raise InputError(f"{path}: not UTF-8 or UTF-16 text; save it again as UTF-8") from error
        except csv.Error as error:
            raise InputError(f"{path}: not a well-formed table ({error})") from error


def read_text(path: Path) -> str:
    with _text_file(path) as file:
        return file.read()


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """A column's name without its letter case, its spacing, or a unit such as `[px]`."""
    plain = unicodedata.normalize("NFKC", label).strip().casefold()
    return re.sub(r"[\s\ufeff_.#()\[\]-]", "", _USUAL_UNIT.sub("", plain))


class Table(ABC):
    """A file's header and the rows below it.

    Attributes:
        head: The first rows below the header.
    """

    def __init__(self, path: Path, labels: Sequence[str], head: Sequence[list[str]]) -> None:
        self.path, self.head = path, head
        self.labels = [label.strip().strip("\ufeff") for label in labels]

    def column(self, name: str) -> int | None:
        """The place of the column of this name, however it is spelt."""
        for spelt in (str.casefold, label_key):
            places = [n for n, label in enumerate(self.labels) if spelt(label) == spelt(name)]
            if len(places) > 1:
                raise InputError(f"{self.path}: two columns are called {name}")
            if places:
                return places[0]
        return None

    @abstractmethod
    def _batches(self, places: Sequence[int], padded: bool) -> Iterator[list[Cells]]: ...

    def batches(self, places: Sequence[int], padded: bool = False) -> Iterator[list[Cells]]:
        """These columns, without empty rows and the repeated headers of tables that were joined.

        Args:
            padded: Take a row that ends too soon as ending in blanks.
        """
        for columns in self._batches(places, padded):
            kept = np.zeros(len(columns[0].codes), bool)
            for place, cells in zip(places, columns, strict=True):
                label = self.labels[place]
                kept |= ~cells.among(("", label, f"\ufeff{label}"))
                if kept.all():
                    break
            if kept.any():
                yield columns if kept.all() else [cells[kept] for cells in columns]

    def _from_rows(self, rows: Iterable[Row], places: Sequence[int], padded: bool) -> list[Cells]:
        needed, width = max(places) + 1, len(self.labels)
        lines: list[int] = []
        columns: list[list[str]] = [[] for _ in places]
        for line, row in rows:
            is_remark = len(row) < needed and (not "".join(row).strip() or row[0].startswith("#"))
            if is_remark:
                continue
            if (len(row) < needed and not padded) or "".join(row[width:]).strip():
                raise InputError(
                    f"{self.path}, line {line}: {len(row)} cells under {width} columns"
                )
            lines.append(line)
            for column, place in zip(columns, places, strict=True):
                column.append(row[place] if place < len(row) else "")
        return [Cells.of(self.path, column, np.array(lines, np.int64)) for column in columns]


def _split(lines: Iterable[str], separator: str, lines_before: int = 0) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((lines_before + reader.line_num, row) for row in reader)


class _Text(Table):
    def __init__(self, path: Path, separator: str, rows: Sequence[Row], endings: object) -> None:
        (self._header_line, labels), *below = rows
        super().__init__(path, labels, [row for _, row in below])
        self._separator = separator
        # Both parsers take CR LF, and translating it would add a third to the time.
        self._newline = "\n" if endings in ("\n", "\r\n") else None
        # Some programs end the header, or else the rows, with one more separator.
        self._width = max(map(len, self.head), default=len(labels))

    def _chunks(self, file: TextIO, length: int) -> Iterator[tuple[str, range]]:
        """Whole rows of text, and the numbers of their lines."""
        for _ in range(self._header_line):
            file.readline()
        start = self._header_line + 1
        while text := file.read(length):
            text += file.readline()
            quotes = text.count('"') if '"' in text else 0
            for _ in range(_MOST_LINES_IN_A_CELL if quotes % 2 else 0):
                text += (line := file.readline())
                if line.count('"') % 2:
                    break
            text += "" if text.endswith("\n") else "\n"
            lines = range(start, start + text.count("\n"))
            yield text, lines
            start = lines.stop

    def _regular(self, text: str, lines: range, places: Sequence[int]) -> list[Cells] | None:
        """Arrow is ten times as fast as `csv`, but takes only equal rows without padding."""
        import pyarrow
        from pyarrow import csv as arrow_csv

        is_padded = self._separator == " " or ('"' in text and f'{self._separator} "' in text)
        if is_padded or self._width <= max(places):
            return None
        names = [str(place) for place in range(self._width)]
        beyond = names[len(self.labels) :]
        types = dict.fromkeys([*map(str, places), *beyond], pyarrow.string())
        data = text.encode()
        try:
            table = arrow_csv.read_csv(
                pyarrow.py_buffer(data),
                arrow_csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
                arrow_csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
            )
        except pyarrow.ArrowInvalid:
            return None
        if table.num_rows != len(lines):
            return None
        numbers = np.arange(lines.start, lines.stop)
        cells = {name: Cells.of(self.path, table[name].combine_chunks(), numbers) for name in types}
        fits = all(cells[name].among([""]).all() for name in beyond)
        return [cells[str(place)] for place in places] if fits else None

    def _parse(self, places: Sequence[int], padded: bool, chunk: tuple[str, range]) -> list[Cells]:
        text, lines = chunk
        if columns := self._regular(text, lines, places):
            return columns
        rows = list(_split(io.StringIO(text, None), self._separator, lines.start - 1))
        if rows[-1][1] and rows[-1][1][-1].endswith("\n"):
            line = rows[-2][0] + 1 if len(rows) > 1 else lines.start
            raise InputError(f"{self.path}, line {line}: a quotation mark is never closed")
        return self._from_rows(rows, places, padded)

    def _batches(self, places: Sequence[int], padded: bool) -> Iterator[list[Cells]]:
        length = min(max(self.path.stat().st_size // 16, _LEAST_CHUNK), _MOST_CHUNK)
        spread: Any = map if length == _LEAST_CHUNK else partial(ordered_map, workers=2)
        with _text_file(self.path, self._newline) as file:
            yield from spread(partial(self._parse, places, padded), self._chunks(file, length))


def _cell_text(cell: object) -> str:
    """A workbook holds the picture 1001 as 1001.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


class _Sheet(Table):
    def __init__(self, path: Path, sheet: Any, rows: Sequence[Row]) -> None:
        (self._header_line, labels), *below = rows
        super().__init__(path, labels, [row for _, row in below])
        self.sheet = sheet

    def _batches(self, places: Sequence[int], padded: bool) -> Iterator[list[Cells]]:
        rows, start = islice(self.sheet.iter_rows(), self._header_line, None), self._header_line + 1
        while batch := [[row[place] for place in places] for row in islice(rows, _ROWS_A_BATCH)]:
            lines = np.arange(start, start := start + len(batch))
            columns = zip(*batch, strict=True)
            yield [Cells.of(self.path, list(map(_cell_text, own)), lines) for own in columns]


class _Parquet(Table):
    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        with _naming_damage(path, "Parquet file"), ParquetFile(path) as file:
            first = next(file.iter_batches(_HEAD_ROWS), None)
            columns = [column.to_pylist() for column in first.columns] if first else []
            head = [list(map(_cell_text, row)) for row in zip(*columns, strict=True)]
            self._names = file.schema_arrow.names
        super().__init__(path, self._names, head)

    def _batches(self, places: Sequence[int], padded: bool) -> Iterator[list[Cells]]:
        from pyarrow.parquet import ParquetFile

        names, start = [self._names[place] for place in places], 1
        with _naming_damage(self.path, "Parquet file"), ParquetFile(self.path) as file:
            for batch in file.iter_batches(_ROWS_A_BATCH, columns=list(dict.fromkeys(names))):
                lines = np.arange(start, start := start + len(batch))
                yield [Cells.of(self.path, batch[name], lines) for name in names]


@contextmanager
def _naming_damage(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each library raises several kinds on a damaged file.
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: not a whole {kind} of plain values ({cause})") from error


IsHeader = Callable[[set[str]], bool]
"""Given the `label_key` of each cell of a row."""


def _from_header(rows: Iterable[Row], is_header: IsHeader) -> list[Row]:
    """The header, found under any titles, and the rows below it."""
    rows = iter(rows)
    for line, row in rows:
        if is_header(set(map(label_key, row))):
            return [(line, row), *rows]
    return []


def _open_text(path: Path, is_header: IsHeader) -> list[Table]:
    with _text_file(path) as file:
        lines = list(islice(iter(partial(file.readline, _LONGEST_HEAD_LINE), ""), _HEAD_ROWS))
        for separator in ",;\t| ":
            if any(separator in line for line in lines) and (
                rows := _from_header(_split(lines, separator), is_header)
            ):
                return [_Text(path, separator, rows, file.newlines)]
    return []


def _open_workbook(path: Path, is_header: IsHeader, pattern: str | None) -> list[Table]:
    from python_calamine import CalamineWorkbook

    found = []
    with _naming_damage(path, "workbook"), path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
        for name in (name for name in workbook.sheet_names if fnmatch(name, pattern or "*")):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            head = islice(sheet.iter_rows(), _HEAD_ROWS) if sheet.height else ()
            numbered = enumerate((list(map(_cell_text, row)) for row in head), 1)
            if rows := _from_header(numbered, is_header):
                found.append(_Sheet(path, sheet, rows))
    if len(found) > 1 and pattern is None:
        first, second = (table.sheet.name for table in found[:2])
        raise InputError(
            f"{path}: the sheets {first!r} and {second!r} both hold such a table; keep one, or in "
            f'dataset.toml add under [table]: sheet = "{first}", or sheet = "*" for all'
        )
    return list(found)


def open_tables(path: Path, is_header: IsHeader, sheets: str | None = None) -> list[Table]:
    """The table in a file, or those in a workbook's chosen sheets. Without the header, none.

    The first bytes tell the format, since trackers call their text files `.xls`.
    """
    with path.open("rb") as file:
        start = file.read(4)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _open_workbook(path, is_header, sheets)
    if start == b"PAR1":
        table = _Parquet(path)
        return [table] if is_header(set(map(label_key, table.labels))) else []
    return _open_text(path, is_header)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, Cells]:
    """The named columns of a small table of any form. `cells.numbers_of` reads their numbers."""
    tables = open_tables(path, set(map(label_key, required)).issubset)
    if not tables:
        raise InputError(f"{path}: no header row with the columns {', '.join(required)}")
    found = {name: tables[0].column(name) for name in (*required, *optional)}
    places = {name: place for name, place in found.items() if place is not None}
    batches = list(tables[0].batches(list(places.values())))
    lines = np.array([line for batch in batches for line in batch[0].lines], np.int64)
    return {
        name: Cells.of(path, [text for batch in batches for text in batch[n].texts()], lines)
        for n, name in enumerate(places)
    }
