"""A sheet of pictures with their gaze drawn on. Gaze in a wrong frame misses the things in them."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.overlays import overlay, side_by_side
from gazegan_jax.data.pictures import read_map, read_picture
from gazegan_jax.ops.host_resize import resize_picture, scaled_size

_CELL, _CAPTION = (300, 400), 22
_COLUMNS = 4
_RADIUS, _MOST_POINTS = 3, 400


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count, min(count, most), endpoint=False, dtype=int)


def _cell(example: Example) -> np.ndarray:
    size = scaled_size(example.size, min(np.divide(_CELL, example.size)))
    pixels = resize_picture(read_picture(example.path), size)
    if example.map_path and not len(example.fixations):
        pixels = overlay(pixels, read_map(example.map_path))
    picture = Image.fromarray(pixels)
    draw = ImageDraw.Draw(picture, "RGBA")
    shown = example.fixations[_evenly(len(example.fixations), _MOST_POINTS)]
    for x, y in ((shown + 0.5) * np.divide(size, example.size)[::-1] - 0.5).tolist():
        box = (x - _RADIUS, y - _RADIUS, x + _RADIUS, y + _RADIUS)
        draw.ellipse(box, fill=(255, 230, 0, 200), outline=(0, 0, 0, 220))
    cell = Image.new("RGB", (_CELL[1], _CELL[0] + _CAPTION), "white")
    cell.paste(picture, (0, _CAPTION))
    name = example.name[-28:].encode("ascii", "replace").decode()  # The font has no more.
    counts = f"{len(example.fixations)} fixations" + f", {example.dropped} dropped" * bool(
        example.dropped
    )
    caption = f"{name}: {counts}" if len(shown) or example.dropped else name
    ImageDraw.Draw(cell).text((2, 4), caption, "black", ImageFont.load_default(13))
    return np.asarray(cell)


def _chosen(examples: Sequence[Example], count: int) -> list[Example]:
    """Spread through the set, with the one that lost most of its gaze among them."""
    recorded = [e for e in examples if e.has_gaze or e.dropped] or list(examples)
    chosen = [recorded[place] for place in _evenly(len(recorded), count)]
    worst = max(recorded, key=lambda e: e.dropped / (e.dropped + len(e.fixations) or 1))
    return chosen if worst in chosen else [*chosen[:-1], worst]


def gaze_sheet(dataset: Dataset, count: int = 12) -> Image.Image:
    cells = list(map(_cell, _chosen(dataset.examples, count)))
    columns = 3 if len(cells) in (5, 6, 9) else _COLUMNS
    return side_by_side([cells[start : start + columns] for start in range(0, len(cells), columns)])
