"""Placing pictures of any size on a model's fixed canvas, and maps back off it.

NumPy arrays are handled on the host, where a new size costs no compilation, and JAX arrays by JAX.
"""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from gazegan_jax.ops import onnx_graph
from gazegan_jax.ops.host_resize import enlarge_map, scaled_size
from gazegan_jax.ops.onnx_graph import Graph, Value
from gazegan_jax.ops.resize import resize_pixels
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

    def pad(self, content: Any, picture: Size) -> Any:
        """A picture or map of the size `content(picture)`, on the canvas."""
        spans = zip(self.box(picture), self.size, strict=True)
        margins = [(span.start, side - span.stop) for span, side in spans]
        return content.__array_namespace__().pad(content, margins + [(0, 0)] * (content.ndim - 2))

    def place_picture(self, pixels: Any) -> Any:
        picture = pixels.shape[0], pixels.shape[1]
        return self.pad(resize_pixels(pixels, self.content(picture)), picture)

    def scale(self, picture: Size) -> np.ndarray:
        """The (x, y) factors from a picture's pixels to the canvas's."""
        return np.divide(self.content(picture), picture)[::-1]

    def place_points(self, points: np.ndarray, picture: Size) -> np.ndarray:
        """(x, y) coordinates on the canvas. Points are never lost, as they are in a raster."""
        rows, columns = self.box(picture)
        corner, last = (columns.start, rows.start), (columns.stop - 1, rows.stop - 1)
        moved = (points + 0.5) * self.scale(picture) - 0.5 + corner
        return moved.clip(corner, last).astype(np.float32)

    def restore(self, saliency: Any, picture: Size) -> Any:
        """A map of the canvas at the picture's own size, without the padding."""
        content = saliency[self.box(picture)]
        if isinstance(content, np.ndarray):
            return enlarge_map(content, picture)
        return jax.image.resize(content, picture, "linear")

    def _onnx_box(self, graph: Graph, picture: Value) -> tuple[Value, Value]:
        """The size of the content, and its first row and column."""
        content: Value = self.size
        if not self.stretch:
            sides, canvas = (graph.cast(size, np.float64) for size in (picture, self.size))
            scaled = graph.Round(graph.Mul(sides, graph.ReduceMin(graph.Div(canvas, sides))))
            content = graph.Max(graph.cast(scaled, np.int64), 1)
        return content, graph.Div(graph.Sub(self.size, content), 2)

    def place_in_onnx(self, graph: Graph, pixels: Value) -> Value:
        """`place_picture`, for a size that is known only when the graph runs."""
        content, before = self._onnx_box(graph, graph.Shape(pixels, end=2))
        margins = graph.join(before, [0], graph.Sub(graph.Sub(self.size, content), before), [0])
        resized = onnx_graph.resize_picture(graph, pixels, content)
        return graph.cast(graph.Pad(resized, margins), np.uint8)

    def restore_in_onnx(self, graph: Graph, saliency: Value, picture: Value) -> Value:
        """`restore`, likewise."""
        content, before = self._onnx_box(graph, picture)
        cropped = graph.Slice(saliency, before, graph.Add(before, content))
        return onnx_graph.resize_map(graph, cropped, picture)
