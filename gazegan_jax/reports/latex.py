"""A comparison as LaTeX tables to `\\input`. They compile without any package."""

from collections.abc import Iterator
from dataclasses import replace

from gazegan_jax.evaluation.comparison import Comparison
from gazegan_jax.reports.score_tables import comparison_remarks, folder_tables, score_tables
from gazegan_jax.reports.text_tables import Cell, Table

_MOST_COLUMNS, _MOST_LINES = 5, 48  # What a page of `article` holds at this size.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
    | {"\n": " ", "\r": " "}
)
_OPENING = r"""\begin{table}[htbp]
\centering\footnotesize\setlength{\tabcolsep}{4pt}
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}
\providecommand{\bottomrule}{\hline}\providecommand{\resizebox}[3]{#3}"""
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _number(text: str) -> str:
    return _escaped(text).replace("-", "$-$") if text != "-" else "--"


def _lines(row: list[Cell], keys: int) -> Iterator[str]:
    """The values, then a line of small print for each detail."""
    # Braces keep a label that starts with [ or * from being read as part of the \\ before it.
    labels = [f"{{{_escaped(cell.value)}}}" for cell in row[:keys]]
    values = [rf"\textbf{{{_number(c.value)}}}" if c.best else _number(c.value) for c in row[keys:]]
    yield " & ".join(labels + values) + r" \\"
    for index in range(max(len(cell.details) for cell in row)):
        details = ("".join(cell.details[index : index + 1]) for cell in row)
        yield " & ".join(x and rf"{{\scriptsize {_number(x)}}}" for x in details) + r" \\"


def _tabular(table: Table) -> list[str]:
    return [
        _SHRINK_TO_FIT,
        rf"\begin{{tabular}}{{{'l' * table.keys:c<{len(table.header)}}}}",
        r"\toprule",
        " & ".join(map(_escaped, table.header)) + r" \\",
        r"\midrule",
        *(line for row in table.cells for line in _lines(row, table.keys)),
        r"\bottomrule",
        r"\end{tabular}}\par\medskip",
    ]


def _floats(table: Table, remarks: list[str]) -> Iterator[str]:
    """A float cannot cross a page, so a long table takes several."""
    height = 1 + max(len(cell.details) for row in table.cells for cell in row)
    # Bare numbers are half as wide as intervals.
    columns = _MOST_COLUMNS * (1 if height > 1 else 2)
    each = max((_MOST_LINES // len(list(table.split(columns))) - 2) // height, 1)
    for start in range(0, len(table.rows), each):
        part = replace(table, rows=table.rows[start : start + each])
        caption = _escaped(table.caption) + (" (continued)." if start else ".")
        lines = [_OPENING, rf"\caption{{{caption}}}\medskip"]
        lines += [line for block in part.split(columns) for line in _tabular(block)]
        if remarks and not start:
            lines.append(rf"{{\raggedright\scriptsize {_escaped(' '.join(remarks))}\par}}")
        yield "\n".join([*lines, r"\end{table}", ""])


def scores_latex(comparison: Comparison) -> str:
    """The best model is in bold."""
    means, *others = *score_tables(comparison), *folder_tables(comparison)
    floats = list(_floats(means, comparison_remarks(comparison)))
    floats += [text for table in others for text in _floats(table, [])]
    return "\n".join([r"% Best with \usepackage{booktabs,graphicx}.", *floats])
