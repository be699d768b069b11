"""Signs that gaze is not in its pictures' pixels, where it would score as nonsense.

Rightly placed gaze loses a few percent over the edges. On web pages it leans up and left, and on
tall ones far up. None of that is taken for a sign.
"""

from collections.abc import Sequence

import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size

Gaze = Sequence[tuple[np.ndarray, Size]]

# With less, where people happened to look can pass for a sign.
_LEAST_POINTS, _LEAST_PICTURES = 150, 4
_MOST_POINTS = 20_000  # An even sample says as much as millions do.
_LINES = {
    "offset": "size = [WIDTH, HEIGHT]",
    "scaled": 'size = [WIDTH, HEIGHT], shown = "contain" (or [width, height])',
    "fraction": 'size = [WIDTH, HEIGHT], shown = "contain" if it was enlarged, units = "fraction", '
    'origin = "top-left" (or "bottom-left" if y runs upwards)',
    "center": 'size = [WIDTH, HEIGHT], origin = "center"',
}


def near_frame(points: np.ndarray, size: Size | np.ndarray) -> np.ndarray:
    """Which points lie inside the frame or within one pixel of it. NaN does not."""
    return np.asarray(((points >= -1) & (points <= np.flip(size, -1))).all(axis=1))


def undeclared(source: object, sign: str, kind: str = "scaled") -> InputError:
    return InputError(
        f"{source}: {sign}. Describe the display in dataset.toml, a line each: [screen] "
        f'{_LINES[kind]}. If the gaze is rightly placed, put coordinates = "picture" at its top'
    )


def _sign_in_shares(shares: np.ndarray) -> tuple[str, str] | None:
    """From positions as shares of each picture's width and height."""
    # Further out are the codes that trackers write for a lost eye.
    shares = shares[(abs(shares) < 4).all(axis=1)]
    if len(shares) < _LEAST_POINTS:
        return None
    start, middle, reach = np.quantile(shares, (0.02, 0.5, 0.98), axis=0)
    before, beyond = (shares < 0).mean(axis=0), (shares > 1).mean(axis=0)
    spills = (beyond > 0.06) & (beyond > 3 * before) & (middle > 0.56)
    on_both = middle.mean() > 0.57 and start.min() > 0.12 and beyond.sum() > 0.015
    on_one = ((middle > 0.6) & (start > 0.2) & (beyond > 0.02)).any()
    is_shifted = on_both or on_one or (middle.mean() > 0.59 and start.min() > 0.19)
    if spills.any() or is_shifted:
        lost = (shares > 1).any(axis=1).mean()
        return (
            "the gaze lies low or to the right, as if in the pixels of a larger screen, and "
            f"{lost:.0%} of it beyond those edges",
            "offset" if is_shifted else "scaled",
        )
    if ((before > 0.15) & (before > 3 * beyond) & (middle < 0.4)).any():
        lost = (shares < 0).any(axis=1).mean()
        return f"{lost:.0%} of the gaze lies above or left of the pictures", "center"
    # A smaller display keeps its own centre bias and margins, and shrinks both axes alike.
    is_centred = (middle > 0.43 * reach).all() and (start > 0.03 * reach).all()
    is_alike = reach.max() < (1.2 if reach.max() > 0.55 else 1.5) * reach.min()
    if reach.max() < 0.35 or (reach.max() < 0.69 and is_centred and is_alike):
        return (
            f"nearly all gaze lies in the left {reach[0]:.0%} and top {reach[1]:.0%} of the "
            "pictures, as if they were shown smaller",
            "scaled",
        )
    return None


def sign_of_another_frame(gaze: Gaze) -> tuple[str, str] | None:
    """What is seen, and the kind of frame that it suggests."""
    if not gaze:
        return None
    step = 1 + sum(len(own) for own, _ in gaze) // _MOST_POINTS
    gaze = [(own[n % step :: step], size) for n, (own, size) in enumerate(gaze)]
    gaze = [(own[np.isfinite(own).all(axis=1)], size) for own, size in gaze]
    points = np.concatenate([own for own, _ in gaze])
    sizes = np.repeat(np.array([size for _, size in gaze], np.int32), [len(p) for p, _ in gaze], 0)
    total = len(points)
    moved, farthest = points.any(axis=1), abs(points).max(axis=1, initial=0)
    within_one = (farthest <= 1) & (sizes.max(axis=1, initial=0) > 2)
    # Trackers that give fractions also record points off the screen, and (0, 0) for none.
    within_two = (farthest < 2) & moved & (sizes.min(axis=1, initial=2**30) > 16)
    if within_one.sum() > 0.9 * total or within_two.sum() > max(moved.sum() / 2, 5):
        return "the fixations lie around 0 to 1, like normalised coordinates", "fraction"
    outside = total - near_frame(points, sizes).sum()
    outside_if_swapped = total - near_frame(points, sizes[:, ::-1]).sum()
    if outside > total / 2 or (outside > max(total / 50, 5) and outside_if_swapped < outside / 10):
        is_negative = (points < -1).any(axis=1).sum() > outside / 2
        return (
            f"{outside / total:.0%} of the fixations lie outside their pictures; x and y may be "
            "swapped (x is the column), or be in the screen's pixels and not the picture's",
            "center" if is_negative else "offset",
        )
    if sum(len(own) > 0 for own, _ in gaze) < _LEAST_PICTURES and outside < 0.2 * total:
        return None
    return _sign_in_shares(((points + 0.5) / sizes[:, ::-1])[moved])
