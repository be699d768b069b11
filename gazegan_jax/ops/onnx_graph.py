"""Writing an ONNX graph, an operator at a time."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.runtime.extras import require

Value = Any
"""The name of a tensor in the graph, or a constant: an array, a number or a list of numbers."""

# The first set whose `Resize` antialiases, and the file version that came with it.
_OPSET, _IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 2**24  # Protobuf's limit, less room for the nodes.
_FEW_VALUES = 256


class Graph:
    """Each of ONNX's operators is a method: `graph.Concat(a, b, axis=0)` names its result."""

    def __init__(self) -> None:
        self._onnx = require("onnx", "writing ONNX")
        self._nodes: list[Any] = []
        self._constants: dict[str, np.ndarray] = {}

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self._add, operator)

    def _add(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        names = ["" if value is None else self._name(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        values = np.asarray(value)
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        if values.size > _FEW_VALUES:  # A constant that was broadcast is stored once.
            least = values
            for axis in range(values.ndim):
                first = least[(slice(None),) * axis + (slice(1),)]
                least = first if (least == first).all() else least
            if least.size < values.size:
                return self.Expand(least, values.shape)
        digest = hashlib.sha256(f"{values.dtype}{values.shape}".encode() + values.tobytes())
        name = f"constant-{digest.hexdigest()[:16]}"
        self._constants[name] = values
        return name

    def _type(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def cast(self, value: Value, dtype: Any) -> str:
        return self.Cast(value, to=self._type(dtype))

    def join(self, *parts: Value) -> str:
        """Vectors end to end, as when a shape is put together."""
        return self.Concat(*parts, axis=0)

    def to_bytes(
        self,
        given: tuple[str, Any, Sequence[int | str]],
        result: tuple[str, Any, Sequence[int | str]],
        value: str,
        description: str,
    ) -> bytes:
        """A model of one input and one output, which is `value`. Each is (name, type, shape)."""
        if sum(values.nbytes for values in self._constants.values()) > _MOST_BYTES:
            raise InputError("the model is larger than the 2 GB that one ONNX file can hold")
        helper = self._onnx.helper
        ends = [
            [helper.make_tensor_value_info(name, self._type(dtype), shape)]
            for name, dtype, shape in (given, result)
        ]
        nodes = [*self._nodes, helper.make_node("Identity", [value], [result[0]])]
        model = helper.make_model(
            helper.make_graph(nodes, "saliency", *ends),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
            producer_name="gazegan-jax",
            doc_string=description,
        )
        for name, values in self._constants.items():
            model.graph.initializer.append(self._onnx.numpy_helper.from_array(values, name))
        return model.SerializeToString()


def _resize(graph: Graph, planes: Value, size: Value, **filter: Any) -> str:
    """(channels, H, W) floats, antialiased and with the border that Pillow gives."""
    batch = graph.Unsqueeze(planes, [0])
    shape = graph.join(graph.Shape(batch, end=2), size)
    resized = graph.Resize(batch, None, None, shape, antialias=1, exclude_outside=1, **filter)
    return graph.Squeeze(resized, [0])


def resize_picture(graph: Graph, pixels: Value, size: Value) -> str:
    """`host_resize.resize_picture`, giving floats."""
    planes = graph.cast(graph.Transpose(pixels, perm=[2, 0, 1]), np.float32)
    narrowed = graph.join(graph.Shape(pixels, end=1), graph.Slice(size, [1], [2]))
    for step in (narrowed, size):  # Pillow rounds after each axis, and a transformer can tell.
        planes = _resize(graph, planes, step, mode="cubic", cubic_coeff_a=-0.5)
        planes = graph.Round(graph.Clip(planes, 0.0, 255.0))
    return graph.Transpose(planes, perm=[1, 2, 0])


def resize_map(graph: Graph, values: Value, size: Value) -> str:
    """`host_resize.resize_map`."""
    return graph.Squeeze(_resize(graph, graph.Unsqueeze(values, [0]), size, mode="linear"), [0])


def resize_matrix(graph: Graph, old: Value, new: int) -> str:
    """`resize.resize_matrix`, bilinear, for an `old` length that is a vector of one number."""
    identity = graph.EyeLike(graph.ConstantOfShape(graph.join(old, old)))
    mirrored = graph.Slice(identity, [-1], [np.iinfo(np.int64).min], [0], [-1])
    thrice = resize_map(graph, graph.join(mirrored, identity, mirrored), graph.join([3 * new], old))
    return graph.Slice(thrice, [new], [2 * new], [0])
