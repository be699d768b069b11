"""Named boxes on pictures, read from a table, and their shares of a density."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazegan_jax.data.cells import numbers_of
from gazegan_jax.data.files import NameIndex, name_below
from gazegan_jax.data.tables import read_table
from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size

_SIDES = ("x", "y", "width", "height")


def _coverage(start: float, stop: float, length: int) -> tuple[slice, np.ndarray]:
    """The pixels of an axis that a span touches, and how much of each it covers."""
    first, end = np.clip([np.floor(start), np.ceil(stop)], 0, length).astype(int)
    edges = np.arange(first, end + 1).clip(start, stop)
    return slice(first, end), np.diff(edges)


class Region(NamedTuple):
    """`box` is (left, top, right, bottom), in pixels from the upright picture's top left corner."""

    name: str
    box: tuple[float, float, float, float]

    def check_inside(self, size: Size, picture: object) -> None:
        left, top, right, bottom = self.box
        if right <= 0 or bottom <= 0 or left >= size[1] or top >= size[0]:
            raise InputError(
                f"{picture}: the region {self.name!r} lies outside its {size[1]}x{size[0]} pixels"
            )

    def shares(self, density: np.ndarray) -> tuple[float, float]:
        """Of the attention and of the area, for the part of the box that is on the picture."""
        left, top, right, bottom = self.box
        rows, down = _coverage(top, bottom, density.shape[0])
        columns, across = _coverage(left, right, density.shape[1])
        attention = (np.einsum("yx,x->y", density[rows, columns], across) * down).sum()
        return float(attention), float(down.sum() * across.sum() / density.size)


def read_regions(path: Path) -> list[tuple[str, Region]]:
    """Each row's picture, which is blank if it is meant for all, and its region."""
    columns = read_table(path, required=("name", *_SIDES), optional=("image",))
    names, sides = columns["name"], np.column_stack(numbers_of([columns[n] for n in _SIDES]))
    if not len(sides):
        raise InputError(f"{path}: there are no regions below the header")
    for row in np.flatnonzero(~np.isfinite(sides).all(1) | (sides[:, 2:] <= 0).any(1))[:1]:
        raise InputError(f"{names.place(row)}: a box needs x, y, and a width and height above 0")
    if sides.max() <= 1:
        raise InputError(f"{path}: the boxes look like fractions of the picture; give pixels")
    images = columns["image"].texts() if "image" in columns else [""] * len(sides)
    return [
        (image, Region(name, (x, y, x + width, y + height)))
        for image, name, (x, y, width, height) in zip(
            images, names.texts(), sides.tolist(), strict=True
        )
    ]


def regions_of(pictures: Iterable[Path], table: Path, notes: list[str]) -> dict[Path, list[Region]]:
    """The regions of each picture, whose path is absolute. What is unmatched goes to `notes`."""
    regions: dict[Path, list[Region]] = {picture: [] for picture in pictures}
    spelt: dict[
        str, list[Path]
    ] = {}  # With and without the extension, which tells x.jpg from x.png.
    for picture in regions:
        stem = name_below(Path(picture.anchor), picture)
        for spelling in (stem, stem + picture.suffix):
            spelt.setdefault(spelling, []).append(picture)
    index, unknown = NameIndex(spelt), []
    for image, region in read_regions(table):
        meant = [picture for match in index.matches(image) for picture in spelt[match]]
        meant = [p for p in meant if p.suffix.lower() == Path(image).suffix.lower()] or meant
        if len(meant) > 1:
            raise InputError(f"{table}: {image!r} could be {meant[0]} or {meant[1]}")
        if image and not meant:
            unknown.append(image)
        for picture in meant if image else regions:
            regions[picture].append(region)
    if not any(regions.values()):
        raise InputError(f"{table}: none of its pictures, such as {unknown[0]!r}, is an input")
    if unknown:
        notes.append(f"{table}: left out {len(unknown)} rows for others, such as {unknown[0]!r}")
    if bare := [picture for picture, own in regions.items() if not own]:
        notes.append(f"{table}: no regions for {len(bare)} pictures, such as {bare[0].name}")
    return regions
