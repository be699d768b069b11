"""Placing pictures of any size on a model's fixed canvas, on the host, and maps back off it."""

from dataclasses import dataclass

import numpy as np

from gazegan_jax.ops.host_resize import resize_map, resize_picture, scaled_size
from gazegan_jax.shapes import Size


@dataclass(frozen=True)
class Canvas:
    """Pictures keep their shape and are centred on black, unless `stretch` makes them fill it."""

    size: Size
    stretch: bool = False

    def content(self, picture: Size) -> Size:
        """The size of a picture once placed."""
        if self.stretch:
            return self.size
        return scaled_size(picture, min(self.size[0] / picture[0], self.size[1] / picture[1]))

    def box(self, picture: Size) -> tuple[slice, slice]:
        """The rows and columns that a picture covers."""
        height, width = self.content(picture)
        top, left = (self.size[0] - height) // 2, (self.size[1] - width) // 2
        return slice(top, top + height), slice(left, left + width)

    def pad(self, content: np.ndarray, picture: Size) -> np.ndarray:
        """A picture or map of the size `content(picture)`, on the canvas."""
        canvas = np.zeros(self.size + content.shape[2:], content.dtype)
        canvas[self.box(picture)] = content
        return canvas

    def place_picture(self, pixels: np.ndarray) -> np.ndarray:
        picture = pixels.shape[0], pixels.shape[1]
        return self.pad(resize_picture(pixels, self.content(picture)), picture)

    def scale(self, picture: Size) -> np.ndarray:
        """The (x, y) factors from a picture's pixels to the canvas's."""
        return np.divide(self.content(picture), picture)[::-1]

    def place_points(self, points: np.ndarray, picture: Size) -> np.ndarray:
        """(x, y) coordinates on the canvas. Points are never lost, as they are in a raster."""
        rows, columns = self.box(picture)
        corner, last = (columns.start, rows.start), (columns.stop - 1, rows.stop - 1)
        moved = (points + 0.5) * self.scale(picture) - 0.5 + corner
        return moved.clip(corner, last).astype(np.float32)

    def restore(self, saliency: np.ndarray, picture: Size) -> np.ndarray:
        """A map of the canvas at the picture's own size, without the padding."""
        return resize_map(np.ascontiguousarray(saliency[self.box(picture)]), picture)
