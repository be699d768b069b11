"""Cutting a tall or wide picture into overlapping screenfuls, and joining their maps."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size

Screenful = int | Literal["auto", "whole"]
"""A screenful's length in pixels, along the picture's longer side; or how to choose one."""

# Up to these lengths over breadths, a picture is a phone's screen or a panoramic photograph.
_TALLEST, _WIDEST = 2.25, 3.0
# A picture no longer than this fits on a monitor, whatever its shape.
_SHORTEST_SCROLLED = 1080
# Height over width of the pictures that models learn from.
_SHAPE = 3 / 4
_SHORTEST_SCREENFUL, _MOST_SCREENFULS = 64, 200


def check_screenful(screenful: object) -> Screenful:
    """The value of `--screenful`, which may be a number as text."""
    if screenful == "auto":
        return "auto"
    if screenful == "whole":
        return "whole"
    if not str(screenful).isdecimal() or int(str(screenful)) < _SHORTEST_SCREENFUL:
        raise InputError(
            f"a screenful is auto, whole, or {_SHORTEST_SCREENFUL} or more pixels, "
            f"not {screenful!r}"
        )
    return int(str(screenful))


def _natural_length(size: Size) -> int:
    """A length that divides the picture into screenfuls of about 4:3, if it would be scrolled."""
    (height, width), length = size, max(size)
    if length <= _SHORTEST_SCROLLED or (height <= _TALLEST * width and width <= _WIDEST * height):
        return length
    ideal = width * _SHAPE if height > width else height / _SHAPE
    return ceil(length / round(length / max(ideal, _SHORTEST_SCREENFUL)))


@dataclass(frozen=True)
class Screenfuls:
    """Windows of `length` pixels along a picture's longer side, each overlapping the next by half.

    A picture that is seen whole has one.
    """

    size: Size
    length: int

    @classmethod
    def of(cls, size: Size, screenful: Screenful = "auto") -> "Screenfuls":
        if screenful == "whole":
            return cls(size, max(size))
        length = _natural_length(size) if screenful == "auto" else min(screenful, max(size))
        return cls(size, max(length, ceil(max(size) / _MOST_SCREENFULS)))

    @property
    def is_whole(self) -> bool:
        return self.length == max(self.size)

    @property
    def _axis(self) -> int:
        return int(self.size[1] > self.size[0])

    def _spans(self) -> list[slice]:
        last = max(self.size) - self.length
        starts = np.linspace(0, last, 1 + ceil(2 * last / self.length)).round().astype(int)
        return [slice(start, start + self.length) for start in starts]

    def _along(self, span: slice) -> tuple[slice, slice]:
        return (slice(None), span) if self._axis else (span, slice(None))

    def cut(self, pixels: np.ndarray) -> list[np.ndarray]:
        return [pixels[self._along(span)] for span in self._spans()]

    def join(self, densities: Iterable[np.ndarray]) -> np.ndarray:
        """Cross-fade the densities of the windows, taking no more of them than there are windows.

        The weights sum to 1 at every pixel, so each screenful's length holds about the same mass.
        """
        spans, joined = self._spans(), np.zeros(self.size, np.float32)
        centres = np.arange(self.length, dtype=np.float32) + 0.5
        # A window fades out over the quarter at each end, where it sees things cut in two.
        from_end = np.minimum(centres, self.length - centres) / self.length
        fade = np.sin(2 * np.pi * np.minimum(from_end, 0.25)) ** 2
        total = np.zeros(max(self.size), np.float32)
        for span in spans:
            total[span] += fade
        for span, density in zip(spans, densities, strict=False):
            weights = np.expand_dims(fade / total[span], 1 - self._axis)
            joined[self._along(span)] += density * weights
        return joined
