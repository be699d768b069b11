"""Maps as pictures."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gazegan_jax.ops.host_resize import resize_map

_LEVELS = np.linspace(0, 1, 256)
# Black through purple and red to pale yellow: brighter always means more salient.
_STOPS = np.array([(0, 0, 0), (90, 15, 110), (205, 45, 60), (250, 150, 10), (255, 255, 170)])
_PALETTE = np.stack(
    [np.interp(_LEVELS, np.linspace(0, 1, len(_STOPS)), band) for band in _STOPS.T], axis=1
).astype(np.uint8)
_OPACITY = np.rint(255 * (0.35 + 0.4 * np.sqrt(_LEVELS))).astype(np.uint8)
_HEAT = np.column_stack([_PALETTE, _OPACITY]).tobytes()
_MARK = (0, 230, 255)  # Cyan, which the palette never comes near.


def to_grey(saliency: np.ndarray) -> np.ndarray:
    """A map of any scale as uint8, with its peak white."""
    saliency = np.asarray(saliency, np.float32)
    least, most = min(float(saliency.min()), 0.0), float(saliency.max())
    if most == least:
        return np.zeros(saliency.shape, np.uint8)
    levels = (saliency - least if least else saliency) / (most - least)
    levels *= 255
    return np.rint(levels, out=levels).astype(np.uint8)


def overlay(pixels: np.ndarray, saliency: np.ndarray) -> np.ndarray:
    """A map of any size and scale as a heat map over an (H, W, 3) uint8 picture."""
    if saliency.shape != pixels.shape[:2]:
        saliency = resize_map(np.asarray(saliency, np.float32), pixels.shape[:2])
    return with_heat(pixels, to_grey(saliency))


def with_heat(pixels: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """`overlay`, given `to_grey` of a map of the picture's size."""
    levels, picture = Image.fromarray(grey), Image.fromarray(np.asarray(pixels))
    levels.putpalette(_HEAT, "RGBA")
    heat = levels.convert("RGBA")
    picture.paste(heat, mask=heat)
    return np.asarray(picture)


def marked(
    pixels: np.ndarray,
    points: Sequence[tuple[int, int]],
    boxes: Sequence[tuple[tuple[float, float, float, float], str]],
) -> np.ndarray:
    """The picture with numbered rings at (x, y) points, and with labelled boxes.

    A box is (left, top, right, bottom).
    """
    if not (points or boxes):
        return pixels
    picture, unit = Image.fromarray(pixels), max(min(pixels.shape[:2]) // 40, 6)
    draw, line = ImageDraw.Draw(picture), max(unit // 8, 1)
    font = ImageFont.load_default(1.2 * unit)
    write = partial(draw.text, fill=_MARK, font=font, stroke_width=line, stroke_fill="black")
    for box, label in boxes:
        left, top, right, bottom = np.clip(box, 0, [picture.width - 1, picture.height - 1] * 2)
        draw.rectangle((left, top, right, bottom), outline=_MARK, width=line)
        write((left + 3 * line, top + line), label)
    for number, point in enumerate(points, 1):
        draw.circle(point, unit + line, outline="black", width=3 * line)
        draw.circle(point, unit, outline=_MARK, width=line)
        write(point, str(number), anchor="mm")
    return np.asarray(picture)


def side_by_side(rows: Sequence[Sequence[np.ndarray]], gap: int = 4) -> Image.Image:
    """A sheet of uint8 pictures and of maps. A float map is shown in grey, its peak white."""
    arrays = [[np.asarray(cell) for cell in row] for row in rows]
    height = max(cell.shape[0] for row in arrays for cell in row) + gap
    width = max(cell.shape[1] for row in arrays for cell in row) + gap
    size = (width * max(map(len, arrays)) - gap, height * len(arrays) - gap)
    sheet = Image.new("RGB", size, "white")
    for down, row in enumerate(arrays):
        for across, cell in enumerate(row):
            shown = cell if cell.dtype == np.uint8 else to_grey(cell)
            sheet.paste(Image.fromarray(shown), (across * width, down * height))
    return sheet
