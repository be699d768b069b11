"""A comparison as Markdown tables, in GitHub's dialect."""

import re
from collections.abc import Iterable

from gazegan_jax.evaluation.comparison import Comparison
from gazegan_jax.reports.score_tables import comparison_remarks, folder_tables, score_tables
from gazegan_jax.reports.text_tables import Cell, Table


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def _number(cell: Cell) -> str:
    return " ".join([f"**{cell.value}**" if cell.best else cell.value, *cell.details])


def _table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = ["---"] * table.keys + ["---:"] * (len(table.header) - table.keys)
    rows = (
        [*(_escaped(cell.value) for cell in row[: table.keys]), *map(_number, row[table.keys :])]
        for row in table.cells
    )
    lines = map(line, [map(_escaped, table.header), rule, *rows])
    return "\n".join([f"{_escaped(table.caption)}.", "", *lines])


def scores_markdown(comparison: Comparison) -> str:
    """The best model is in bold."""
    tables = map(_table, [*score_tables(comparison), *folder_tables(comparison)])
    return "\n\n".join([*tables, *map(_escaped, comparison_remarks(comparison))]) + "\n"
