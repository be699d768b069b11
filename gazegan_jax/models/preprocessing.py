"""From a picture to what a model's module takes."""

from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.ops.onnx_graph import Graph, Value
from gazegan_jax.shapes import Array


def scale_image(pixels: Array) -> Array:
    """Pixels of 0 to 255 as the models take them, in [-1, 1]."""
    return pixels / 127.5 - 1


class Encoder(Protocol):
    """A frozen backbone. Training computes its features once a picture, and caches them.

    Attributes:
        fingerprint: A hash of all its weights, which tells them from others wherever they are kept.
        cache_name: Differs between any two encoders whose features do.
    """

    params: Any
    fingerprint: str
    cache_name: str

    def has_fingerprint(self, recorded: str) -> bool:
        """Whether these are the weights that a run or a weights file recorded."""

    def prepare(self, pixels: Any) -> Any:
        """Arrays of fixed shapes from (H, W, 3) pixels: NumPy's uint8, or JAX's floats to 255."""

    def prepare_in_onnx(self, graph: Graph, pixels: Value) -> Any:
        """`prepare`, for a size that is known only when the graph runs."""

    def encode(self, params: Any, prepared: Any, dtype: Any = np.float16) -> tuple[Array, ...]:
        """(batch, rows, columns, channels) features, from a stack of prepared pictures."""


@dataclass(frozen=True)
class Preprocessing:
    """A module takes pictures on its canvas or, if it has an encoder, their features.

    Attributes:
        feature_dtype: What features are rounded to. Training reads them from a cache as float16.
    """

    canvas: Canvas
    encoder: Encoder | None
    feature_dtype: Any = np.float16

    @property
    def params(self) -> Any:
        return self.encoder.params if self.encoder else {}

    def prepare(self, pixels: Any) -> Any:
        """The work that depends on a picture's size. For NumPy's pixels, the host does it."""
        return (self.encoder.prepare if self.encoder else self.canvas.place_picture)(pixels)

    def prepare_in_onnx(self, graph: Graph, pixels: Value) -> Any:
        prepare = self.encoder.prepare_in_onnx if self.encoder else self.canvas.place_in_onnx
        return prepare(graph, pixels)

    def finish(self, params: Any, prepared: Any) -> Any:
        """The device's share, on a stack of prepared pictures."""
        if not self.encoder:
            return scale_image(prepared).astype(np.float32)
        features = self.encoder.encode(params, prepared, self.feature_dtype)
        return jax.tree.map(lambda x: x.astype(np.float32), features)

    def prepared_shapes(self, batch: int) -> Any:
        blank = self.prepare(np.zeros((*self.canvas.size, 3), np.uint8))
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct((batch, *x.shape), x.dtype), blank)

    def input_shapes(self, batch: int) -> Any:
        return jax.eval_shape(self.finish, self.params, self.prepared_shapes(batch))
