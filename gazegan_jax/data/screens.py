"""From a tracker's coordinates to a picture's pixels."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.settings import setting
from gazegan_jax.shapes import Size

Units = Literal["pixels", "fraction", "norm", "height"]
Origin = Literal["top-left", "bottom-left", "center"]


def _is_size(value: object) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) == 2
        and all(type(side) in (int, float) and 0 < side < math.inf for side in value)
    )


@dataclass(frozen=True)
class Screen:
    """`[screen]`. Without a size, the screen is the picture itself.

    Attributes:
        size: Width and height in pixels. The picture is centred.
        shown: `contain`, `cover`, `stretch`, or a width and height. By default its own size.
    """

    size: Any = None
    shown: Any = None
    units: Units | None = setting(None, "by default the tracker's, or else pixels")
    origin: Origin | None = setting(None, "by default the tracker's, or else top-left")
    width_cm: float | None = setting(None, "of the screen", least=0.1)
    distance_cm: float | None = setting(None, "from the eyes to the screen", least=0.1)

    def __post_init__(self) -> None:
        for name in ("shown", "units", "origin"):
            if isinstance(word := getattr(self, name), str):
                spelt = word.strip().lower().replace("centre", "center").replace(" ", "-")
                object.__setattr__(self, name, spelt)
        if self.size is not None and not _is_size(self.size):
            raise InputError(f"size is [width, height] in pixels, not {self.size!r}")
        if self.shown not in (None, "contain", "cover", "stretch") and not _is_size(self.shown):
            raise InputError(
                f'shown is "contain", "cover", "stretch" or [width, height], not {self.shown!r}'
            )
        if (self.width_cm is None) != (self.distance_cm is None):
            raise InputError("width_cm and distance_cm are given together")
        if self.size is None and (self.width_cm or self.shown in ("contain", "cover")):
            raise InputError("size = [width, height] is missing")

    def _sides(self, picture: Size) -> np.ndarray:
        return np.array(self.size or (self.shown if _is_size(self.shown) else picture[::-1]), float)

    def box(self, picture: Size) -> np.ndarray:
        """The left, top, width and height of a picture on the screen."""
        sides, own = self._sides(picture), np.array(picture[::-1], float)
        if self.shown in ("contain", "cover"):
            shown = own * (min if self.shown == "contain" else max)(sides / own)
        else:
            shown = sides if self.shown == "stretch" else np.array(self.shown or own, float)
        return np.concatenate([(sides - shown) / 2, shown])

    def to_picture(self, points: np.ndarray, picture: Size, boxes: np.ndarray) -> np.ndarray:
        """Recorded (n, 2) points as pixels of a picture that lay in one box, or in one a point."""
        sides = self._sides(picture)
        # `norm` and `height` are PsychoPy's, whose origin is the centre.
        unit = {"pixels": 1, "fraction": sides, "norm": sides / 2, "height": sides[1]}
        origin = self.origin or ("center" if self.units in ("norm", "height") else "top-left")
        start = {"top-left": (0, 0), "bottom-left": (0, 1), "center": (0.5, 0.5)}[origin] * sides
        down = 1 if origin == "top-left" else -1
        on_screen = start + points * unit[self.units or "pixels"] * (1, down)
        # A screen counts from the edge of its first pixel, and a picture from that pixel's centre.
        return (on_screen - boxes[..., :2]) * (picture[::-1] / boxes[..., 2:]) - 0.5

    def one_degree(self, picture: Size, boxes: np.ndarray) -> float | None:
        """A degree of visual angle at the screen's centre, in the picture's pixels."""
        areas = np.ravel(boxes[..., 2:].prod(axis=-1))
        if not self.width_cm or not self.distance_cm or not (areas > 0).any():
            return None
        degree = 2 * self.distance_cm * math.tan(math.radians(0.5)) * self.size[0] / self.width_cm
        return degree * math.sqrt(math.prod(picture) / np.median(areas[areas > 0]))
