"""Recorded points, in any convention, to the product's: zero-based (x, y) inside the frame."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Example
from gazegan_jax.data.description import Description
from gazegan_jax.data.frames import near_frame, sign_of_another_frame, undeclared
from gazegan_jax.data.matlab import cells, read_variable
from gazegan_jax.data.pictures import picture_size, read_map
from gazegan_jax.data.screens import Screen
from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size


@dataclass(frozen=True)
class Recording:
    """One picture's zero-based (n, 2) points as recorded, and who made each.

    Attributes:
        boxes: For each point, the left, top, width and height of the picture on the screen.
    """

    points: np.ndarray
    subjects: np.ndarray | None = None
    boxes: np.ndarray | None = None


NO_GAZE = Recording(np.empty((0, 2)))


def from_one_based(scanpaths: Sequence[np.ndarray]) -> Recording:
    """Join one (n, 2) array of one-based (x, y) an observer, rounding as MATLAB does."""
    points = np.concatenate([NO_GAZE.points, *scanpaths], dtype=np.float64)
    subjects = np.repeat(np.arange(len(scanpaths)), [len(path) for path in scanpaths])
    return Recording(np.sign(points) * np.floor(abs(points) + 0.5) - 1, subjects)


def _beside(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The four neighbours of each of some pixels."""
    padded, steps = np.pad(values, 1), ((0, 1), (2, 1), (1, 0), (1, 2))
    return np.stack([padded[rows + down, columns + across] for down, across in steps])


def from_mask(mask: np.ndarray, picture: Path, source: object) -> Recording:
    """The points that a raster marks. Half its maximum is the threshold, for JPEG's ringing."""
    size = picture_size(picture)
    if mask.shape != size:
        raise InputError(f"{source}: the fixations are {mask.shape} but {picture.name} is {size}")
    top = mask.max()
    holds_counts = top < 64 and np.array_equal(mask, mask.astype(np.uint8))
    marked = mask > (0 if holds_counts else top / 2)
    rows, columns = np.nonzero(marked)
    if _beside(marked, rows, columns).all(axis=0).sum() > len(rows) / 3:
        raise InputError(f"{source}: this is a blurred map, not a mask of fixation points")
    return Recording(np.stack([columns, rows], axis=1).astype(np.float64))


def holds_masks(paths: Collection[Path]) -> bool:
    """Whether these rasters mark single points. A density is also high beside its peaks."""
    for path in sorted(paths)[:: 1 + len(paths) // 3]:
        values = read_map(path)
        rows, columns = np.nonzero(values > values.max() / 2)
        is_sparse = 0 < len(rows) < values.size / 20 and values.mean() < values.max() / 20
        if is_sparse and _beside(values, rows, columns).mean() < values.max() / 5:
            return True
    return False


def sizes_of(pictures: Mapping[str, Path]) -> dict[str, Size]:
    return {name: picture_size(path) for name, path in pictures.items()}


def _boxes(screen: Screen, size: Size, recorded: Recording) -> np.ndarray:
    return screen.box(size) if recorded.boxes is None or screen.shown else recorded.boxes


def place_gaze(
    gaze: Mapping[str, Recording],
    sizes: Mapping[str, Size],
    description: Description,
    source: object,
) -> dict[str, Recording]:
    """Gaze in its pictures' pixels.

    What the user or the table says of the frame is believed. Otherwise it must be the picture's.
    """
    if description.on_picture:
        return dict(gaze)
    if not description.screen and all(own.boxes is None for own in gaze.values()):
        if sign := sign_of_another_frame([(own.points, sizes[n]) for n, own in gaze.items()]):
            raise undeclared(source, *sign)
        return dict(gaze)
    screen, placed = description.screen or Screen(), {}
    for name, own in gaze.items():
        with np.errstate(divide="ignore", invalid="ignore"):  # A box may be blank or empty.
            points = screen.to_picture(own.points, sizes[name], _boxes(screen, sizes[name], own))
        placed[name] = Recording(points, own.subjects)
    return placed


def one_degree(
    screen: Screen | None, sizes: Mapping[str, Size], gaze: Mapping[str, Recording]
) -> float | None:
    """A degree of visual angle in the pixels of the median picture, if the screen tells it."""
    if not screen:
        return None
    found = (
        screen.one_degree(sizes[name], _boxes(screen, sizes[name], gaze.get(name, NO_GAZE)))
        for name in gaze or sizes
    )
    degrees = list(filter(None, found))
    return round(float(np.median(degrees)), 2) if degrees else None


def make_examples(
    pictures: Mapping[str, Path],
    gaze: Mapping[str, Recording],
    maps: Mapping[str, Path],
    sizes: Mapping[str, Size] | None = None,
) -> tuple[Example, ...]:
    """Examples sorted by name, their points moved onto the frame or dropped and counted."""
    examples = []
    for name, size in sorted((sizes or sizes_of(pictures)).items()):
        recorded = gaze.get(name, NO_GAZE)
        kept = near_frame(recorded.points, size)
        points = recorded.points[kept].clip(0, (size[1] - 1, size[0] - 1)).astype(np.float32)
        subjects = None if recorded.subjects is None else recorded.subjects[kept].astype(np.int32)
        dropped = len(kept) - len(points)
        examples.append(
            Example(name, pictures[name], size, points, subjects, maps.get(name), dropped)
        )
    return tuple(examples)


def read_masks(masks: Mapping[str, Path], pictures: Mapping[str, Path]) -> dict[str, Recording]:
    """The gaze of each picture that has a mask of the same name."""
    names = [name for name in pictures if name in masks]
    with ThreadPoolExecutor() as pool:
        gaze = pool.map(lambda n: from_mask(read_map(masks[n]), pictures[n], masks[n]), names)
        return dict(zip(names, gaze, strict=True))


def read_mask_cell(path: Path, variable: str, pictures: Mapping[str, Path]) -> dict[str, Recording]:
    """The gaze in a MATLAB cell of masks, whose n-th belongs to the picture called n."""
    masks = {str(n): mask for n, mask in enumerate(cells(read_variable(path, variable)), 1)}
    return {
        name: from_mask(masks[name.lstrip("0")], picture, path)
        for name, picture in pictures.items()
        if name.lstrip("0") in masks
    }
