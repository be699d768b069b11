"""Recorded points, in any convention, to the product's: zero-based (x, y) inside the frame."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Example
from gazegan_jax.data.matlab import cells, read_variable
from gazegan_jax.data.pictures import picture_size, read_map
from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size


@dataclass(frozen=True)
class Recording:
    """One picture's zero-based (n, 2) points as recorded, and who made each."""

    points: np.ndarray
    subjects: np.ndarray | None = None


NO_GAZE = Recording(np.empty((0, 2)))


def from_one_based(scanpaths: Sequence[np.ndarray]) -> Recording:
    """Join one (n, 2) array of one-based (x, y) an observer, rounding as MATLAB does."""
    points = np.concatenate([NO_GAZE.points, *scanpaths], dtype=np.float64)
    subjects = np.repeat(np.arange(len(scanpaths)), [len(path) for path in scanpaths])
    return Recording(np.sign(points) * np.floor(abs(points) + 0.5) - 1, subjects)


def from_mask(mask: np.ndarray, picture: Path, source: object) -> Recording:
    """The points that a raster marks. Half its maximum is the threshold, for JPEG's ringing."""
    size = picture_size(picture)
    if mask.shape != size:
        raise InputError(f"{source}: the fixations are {mask.shape} but {picture.name} is {size}")
    top = mask.max()
    holds_counts = top < 64 and np.array_equal(mask, mask.astype(np.uint8))
    marked = mask > (0 if holds_counts else top / 2)
    rows, columns = np.nonzero(marked)
    padded = np.pad(marked, 1)
    steps = ((0, 1), (2, 1), (1, 0), (1, 2))
    enclosed = np.all([padded[rows + down, columns + across] for down, across in steps], axis=0)
    if enclosed.sum() > len(rows) / 3:
        raise InputError(f"{source}: this is a blurred map, not a mask of fixation points")
    return Recording(np.stack([columns, rows], axis=1).astype(np.float64))


def near_frame(points: np.ndarray, size: Size) -> np.ndarray:
    """Which points lie inside the frame or within one pixel of it. NaN does not."""
    return np.asarray(((points >= -1) & (points <= size[::-1])).all(axis=1))


def _check_convention(gaze: list[tuple[np.ndarray, Size]], source: object) -> None:
    """Refuse coordinates that are not (x, y) in pixels, which would score as nonsense."""
    gaze = [(points[np.isfinite(points).all(axis=1)], size) for points, size in gaze]
    total = sum(len(points) for points, _ in gaze)
    if not total:
        return
    # Trackers that normalise also record a few points just off the screen.
    unit = sum((abs(points) <= 1).all(axis=1).sum() for points, size in gaze if max(size) > 2)
    if unit > 0.9 * total:
        raise InputError(
            f"{source}: the fixations lie between 0 and 1; they look like normalised "
            "coordinates, so multiply x by the picture's width and y by its height"
        )
    outside = total - sum(near_frame(points, size).sum() for points, size in gaze)
    outside_if_swapped = total - sum(near_frame(points, size[::-1]).sum() for points, size in gaze)
    if outside > total / 2 or (outside > max(total / 50, 5) and outside_if_swapped < outside / 10):
        raise InputError(
            f"{source}: {outside} of {total} fixations lie outside their pictures; x and y may "
            "be swapped (x is the column), or be in the screen's pixels and not the picture's"
        )


def make_examples(
    pictures: Mapping[str, Path],
    gaze: Mapping[str, Recording],
    maps: Mapping[str, Path],
    source: object,
) -> tuple[Example, ...]:
    """Examples sorted by name, their points moved onto the frame or dropped and counted."""
    sizes = {name: picture_size(pictures[name]) for name in sorted(pictures)}
    _check_convention([(gaze[name].points, sizes[name]) for name in sizes if name in gaze], source)
    examples = []
    for name, size in sizes.items():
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
