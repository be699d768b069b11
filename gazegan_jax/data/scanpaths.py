"""Rows of gaze as arrays: samples to fixations, and which fixations to keep."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gazegan_jax.data.description import TableSettings

Rows = dict[str, np.ndarray]
"""Columns of equal length, by their roles in `[table]`. Labels are numbers."""


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    return {role: column[chosen] for role, column in rows.items()}


def joined(batches: Sequence[Rows]) -> Rows:
    """The batches end to end. They are emptied, so that no column is held twice for long."""
    return {role: np.concatenate([own.pop(role) for own in batches]) for role in list(batches[0])}


def _by(rows: Rows, roles: Sequence[str]) -> np.ndarray:
    """The stable order by those of these columns that there are."""
    keys = [rows[role] for role in reversed(roles) if role in rows]
    return np.lexsort(keys) if keys else np.arange(len(rows["x"]))


def _starts(rows: Rows, roles: Sequence[str]) -> np.ndarray:
    """The rows that differ from the one before in any of these columns."""
    changed = np.arange(len(rows["x"])) == 0
    for column in (rows[role] for role in roles if role in rows):
        changed[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changed)


def merge_samples(rows: Rows, runs_on: bool) -> Rows:
    """A row for each run of samples of one fixation, at their mean or, if `runs_on`, their last.

    Without a column that numbers the fixations, a run is a position that repeats.
    """
    rows = take(rows, np.isfinite(rows["x"]) & np.isfinite(rows["y"]))
    rows = take(rows, _by(rows, ("subject", "trial")))
    counts = rows.get("samples", np.ones(len(rows["x"])))
    if not len(counts):
        return rows | {"samples": counts}
    identity = ("fixation",) if "fixation" in rows else ("x", "y")
    starts = _starts(rows, ("subject", "trial", "image", *identity))
    merged = take(rows, np.append(starts[1:], len(counts)) - 1)
    merged["samples"] = np.add.reduceat(counts, starts)
    for axis in ("x", "y") if "fixation" in rows and not runs_on else ():
        merged[axis] = np.add.reduceat(rows[axis] * counts, starts) / merged["samples"]
    return merged


def repeats(rows: Rows) -> float:
    """The share of rows at the very position of the row before."""
    return float(
        ((rows["x"][1:] == rows["x"][:-1]) & (rows["y"][1:] == rows["y"][:-1])).sum()
        / len(rows["x"])
    )


def restarts(order: np.ndarray, files: np.ndarray) -> np.ndarray:
    """For each row, how often the order has gone back to its start in that row's file."""
    counts = []
    for own in np.split(order, np.flatnonzero(np.diff(files)) + 1):
        start = own[np.isfinite(own).argmax()]
        goes_back = (own[1:] <= start) & (own[1:] <= own[:-1])
        counts.append(np.cumsum(np.append(False, goes_back)))
    return np.concatenate(counts)


def _is_first(rows: Rows) -> np.ndarray:
    """Which rows begin a viewing: by their order, or else as they stand in the table."""
    viewing = ("subject", "trial", "image")
    places = _by(rows, viewing if "order" in rows else viewing[:2])
    ordered = take(rows, places)
    starts = _starts(ordered, viewing)
    order = ordered.get("order", np.arange(len(places)))
    least = np.repeat(np.fmin.reduceat(order, starts), np.diff(starts, append=len(places)))
    first = np.empty(len(places), bool)
    first[places] = order == least
    return first


def select(rows: Rows, settings: TableSettings) -> Rows:
    """Without the first fixations and the short ones, where the settings say so."""
    if settings.drop_first:
        rows = take(rows, ~_is_first(rows))
    if settings.min_duration:
        rows = take(rows, ~(rows["duration"] < settings.min_duration))
    return rows


def select_from_one(x: Any, y: Any, durations: Any, settings: TableSettings) -> np.ndarray:
    """The (n, 2) points that `select` keeps of one viewing."""
    given = {"x": x, "y": y} | ({"duration": durations} if settings.min_duration else {})
    columns = np.array(list(given.values()), np.float64).reshape(len(given), -1)
    rows = dict(zip(given, columns, strict=True))
    kept = select(rows, settings) if columns.size else rows
    return np.array([kept["x"], kept["y"]]).T
