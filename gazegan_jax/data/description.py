"""`dataset.toml`: what the user says of a recording."""

import math
import tomllib
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from gazegan_jax.data.screens import Screen
from gazegan_jax.data.tables import read_text
from gazegan_jax.errors import InputError
from gazegan_jax.settings import check_settings, setting

FILE_NAME = "dataset.toml"


@dataclass(frozen=True)
class TableSettings:
    """`[table]`: where the gaze is, and the columns that a header does not tell."""

    files: tuple[str, ...] = setting((), "patterns of the tables' paths")
    sheet: str | None = setting(None, "a pattern of a workbook's sheets")
    image: str | None = setting(None, "the picture")
    x: str | None = setting(None, "the position across")
    y: str | None = setting(None, "the position down, or up")
    subject: str | None = setting(None, "the observer")
    trial: str | None = setting(None, "tells apart an observer's viewings")
    fixation: str | None = setting(None, "where a row is a sample, the fixation that it is part of")
    valid: str | None = setting(None, "1 or true in the rows to read")
    order: str | None = setting(None, "a number that rises from fixation to fixation")
    duration: str | None = setting(None, "of the fixation, in milliseconds")
    drop_first: Literal[False, True] = setting(False, "leave out each viewing's first fixation")
    min_duration: float = setting(0.0, "leave out shorter fixations, in milliseconds", least=0)
    other_pictures: Literal["skip"] | None = setting(None, "skip gaze on pictures that are missing")


@dataclass(frozen=True)
class Description:
    """A `dataset.toml`, with the `[table]` and frame of the folders around it where it has none.

    Attributes:
        on_picture: Whether the user vouches that the coordinates are the picture's own.
    """

    sigma: float | None = None
    table: TableSettings = field(default_factory=TableSettings)
    screen: Screen | None = None
    on_picture: bool = False

    def refuse_selection(self, folder: Path) -> None:
        """For a layout that keeps neither the order of fixations nor their durations."""
        if self.table.drop_first or self.table.min_duration:
            raise InputError(f"{folder}: drop_first and min_duration do not apply to this layout")


def checked_sigma(sigma: object, source: object) -> float:
    if isinstance(sigma, bool) or not isinstance(sigma, int | float) or not 0 < sigma < math.inf:
        raise InputError(f"{source}: sigma must be a positive number of pixels, not {sigma!r}")
    return float(sigma)


def _lowered(settings: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in settings.items()}


def _section(kind: Any, name: str, given: object, path: Path) -> Any:
    if not isinstance(given, dict):
        raise InputError(f"{path}: {name} is a section, written [{name}]")
    known = [one.name for one in fields(kind)]
    for key in sorted(given.keys() - known):
        if key in ("sigma", "coordinates"):
            raise InputError(f"{path}: move {key} to the top of the file, above [{name}]")
        raise InputError(f"{path}: [{name}] has no setting {key!r}; it has {', '.join(known)}")
    try:
        section = kind(**given)
        check_settings(section)
    except InputError as error:
        raise InputError(f"{path}: in [{name}], {error}") from error
    return section


def read_description(folder: Path, outer: Description | None = None) -> Description:
    path, found = folder / FILE_NAME, replace(outer or Description(), sigma=None)
    try:
        given = _lowered(tomllib.loads(read_text(path))) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from error
    given = {key: _lowered(own) if isinstance(own, dict) else own for key, own in given.items()}
    if isinstance(given.get("table"), dict) and "coordinates" in given["table"]:
        given["coordinates"] = given["table"].pop("coordinates")
    known = {"sigma", "coordinates", "table", "screen"}
    # Beside sigma, other keys have always been allowed, as notes. A near miss is none.
    for key in sorted(given.keys() - known):
        misplaced = key in (one.name for kind in (TableSettings, Screen) for one in fields(kind))
        if "sigma" not in given or misplaced or get_close_matches(key, known):
            raise InputError(
                f"{path}: it sets {key!r}, but at the top are only sigma, coordinates, [table] "
                "and [screen]"
            )
    if "sigma" in given:
        found = replace(found, sigma=checked_sigma(given["sigma"], path))
    if "table" in given:
        found = replace(found, table=_section(TableSettings, "table", given["table"], path))
    if "screen" in given:
        screen = _section(Screen, "screen", given["screen"], path)
        found = replace(found, screen=screen, on_picture=False)
    if "coordinates" in given:
        if given["coordinates"] != "picture" or "screen" in given:
            raise InputError(f'{path}: give either coordinates = "picture" or a [screen]')
        found = replace(found, screen=None, on_picture=True)
    return found
