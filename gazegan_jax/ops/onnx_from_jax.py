"""A JAX function of fixed shapes as ONNX operators, primitive by primitive.

Whatever does not depend on the function's arguments is computed here, and becomes a constant.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from math import prod
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from gazegan_jax.errors import InputError
from gazegan_jax.ops.onnx_graph import Graph, Value

# A rule takes the graph, the jaxpr's equation and its operands.
Rule = Callable[..., Any]

_SAME = {
    **{name: name.title() for name in ("abs", "add", "sub", "mul", "div", "neg", "max", "min")},
    **{name: name.title() for name in ("exp", "log", "sqrt", "pow", "tanh", "erf", "sign")},
    **{name: name.title() for name in ("and", "or", "not", "floor", "ceil", "sin", "cos")},
    **{"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"},
    **{"logistic": "Sigmoid", "add_any": "Add"},
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
_NO_EFFECT = ("stop_gradient", "copy", "copy_p", "optimization_barrier", "name", "device_put")
_CALLS = (
    "jit",
    "pjit",
    "closed_call",
    "custom_jvp_call",
    "custom_vjp_call",
    "checkpoint",
    "remat2",
)


def _unsupported(what: object) -> InputError:
    return InputError(f"the model uses JAX's {what}, which cannot be written as ONNX here")


def _ints(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def _shape(variable: Any) -> tuple[int, ...]:
    return variable.aval.shape


def _reshape(graph: Graph, x: Value, shape: Sequence[int]) -> Value:
    return graph.Reshape(x, _ints(shape)) if isinstance(x, str) else x.reshape(shape)


def _transpose(graph: Graph, x: Value, order: Sequence[int]) -> Value:
    if list(order) == sorted(order):
        return x
    return (
        graph.Transpose(x, perm=list(map(int, order))) if isinstance(x, str) else x.transpose(order)
    )


def _to_result_shape(graph: Graph, equation: Any, x: Value) -> Value:
    if order := equation.params.get("dimensions") if equation.primitive.name == "reshape" else ():
        x = _transpose(graph, x, order)
    return _reshape(graph, x, _shape(equation.outvars[0]))


def _broadcast(graph: Graph, equation: Any, x: Value) -> Value:
    shape = _shape(equation.outvars[0])
    kept = np.ones(len(shape), np.int64)
    kept[list(equation.params["broadcast_dimensions"])] = _shape(equation.invars[0])
    x = _reshape(graph, x, kept.tolist())
    return x if tuple(kept) == shape else graph.Expand(x, _ints(shape))


def _slice(graph: Graph, equation: Any, x: Value) -> Value:
    starts, ends = equation.params["start_indices"], equation.params["limit_indices"]
    steps = equation.params["strides"] or [1] * len(starts)
    return graph.Slice(x, *map(_ints, (starts, ends, range(len(starts)), steps)))


def _split(graph: Graph, equation: Any, x: Value) -> list[Value]:
    edges, axis = np.cumsum([0, *equation.params["sizes"]]), [equation.params["axis"]]
    return [graph.Slice(x, [a], [b], axis) for a, b in pairwise(edges)]


def _reverse(graph: Graph, x: Value, axes: Sequence[int]) -> Value:
    if not isinstance(x, str):
        return np.flip(x, tuple(axes))
    back = [-1] * len(axes)
    return graph.Slice(x, back, [np.iinfo(np.int64).min] * len(axes), _ints(axes), back)


def _add_margins(graph: Graph, x: Value, margins: Any, fill: Value = None) -> Value:
    """`margins` are (before, after) for each axis. A negative one crops."""
    return graph.Pad(x, _ints(margins).T.ravel(), fill) if np.any(margins) else x


def _pad(graph: Graph, equation: Any, x: Value, fill: Value) -> Value:
    config = _ints(equation.params["padding_config"])
    if config[:, 2].any():
        raise _unsupported("interior padding")
    return _add_margins(graph, x, config[:, :2], fill)


def _dot(graph: Graph, equation: Any, *operands: Value) -> Value:
    matrices = []
    sides = zip(operands, equation.invars, *equation.params["dimension_numbers"], strict=True)
    for is_right, (x, variable, summed, batch) in enumerate(sides):
        shape = _shape(variable)
        free = [axis for axis in range(len(shape)) if axis not in (*summed, *batch)]
        groups = [batch] * bool(batch) + ([summed, free] if is_right else [free, summed])
        x = _transpose(graph, x, [axis for group in groups for axis in group])
        matrices.append(_reshape(graph, x, [prod(shape[a] for a in group) for group in groups]))
    return _to_result_shape(graph, equation, graph.MatMul(*matrices))


def _convolve(graph: Graph, equation: Any, x: Value, kernel: Value) -> Value:
    params = equation.params
    x_order, kernel_order, result_order = params["dimension_numbers"]
    x, kernel = _transpose(graph, x, x_order), _transpose(graph, kernel, kernel_order)
    strides, spread, dilations, padding = (
        _ints(params[name])
        for name in ("window_strides", "lhs_dilation", "rhs_dilation", "padding")
    )
    groups, no_margins = params["feature_group_count"], [(0, 0)] * 2
    if (spread == 1).all():
        x = _add_margins(graph, x, [*no_margins, *np.minimum(padding, 0)])
        pads = np.maximum(padding, 0).T.ravel()
        y = graph.Conv(x, kernel, strides=strides, dilations=dilations, pads=pads, group=groups)
    elif (strides == 1).all() and groups == 1:
        # Spreading the input out is a transposed convolution with the kernel turned round.
        space = range(2, len(x_order))
        kernel = _reverse(graph, _transpose(graph, kernel, (1, 0, *space)), space)
        reach = (_ints(_shape(equation.invars[1]))[list(kernel_order[2:])] - 1) * dilations
        y = graph.ConvTranspose(x, kernel, strides=spread, dilations=dilations)
        y = _add_margins(graph, y, [*no_margins, *(padding - reach[:, None])])
    else:
        raise _unsupported("strided or grouped transposed convolution")
    return _transpose(graph, y, np.argsort(result_order).tolist())


def _gather(graph: Graph, equation: Any, x: Value, indices: Value) -> Value:
    """Where each value comes from is found by gathering the values' own numbers."""
    if isinstance(indices, str):
        raise _unsupported("indexing by computed values")
    shape, params = _shape(equation.invars[0]), equation.params
    numbers = np.arange(prod(shape), dtype=np.int32).reshape(shape)
    sources = np.asarray(equation.primitive.bind(numbers, indices, **params | {"fill_value": -1}))
    if sources.min() < 0:
        raise _unsupported("indexing out of bounds")
    # Whole pixels take one index each, not one a channel.
    run = shape[-1] if sources.shape[-1:] == shape[-1:] else 1
    starts = sources.reshape(-1, run)[:, :1] // run
    if (starts * run + np.arange(run) != sources.reshape(-1, run)).any():
        run, starts = 1, sources
    taken = graph.Gather(_reshape(graph, x, (-1, run)), starts.ravel())
    return _to_result_shape(graph, equation, taken)


def _pooling(operator: str, neutral: float) -> Rule:
    """Each place in the window is a strided slice, and `operator` combines them."""

    def rule(graph: Graph, equation: Any, x: Value) -> Value:
        params, shape = equation.params, _ints(_shape(equation.outvars[0]))
        if max(*params["base_dilation"], *params["window_dilation"]) > 1:
            raise _unsupported("dilated pooling")
        x = _add_margins(graph, x, params["padding"], neutral)
        steps, axes = _ints(params["window_strides"]), np.arange(len(shape))
        starts = map(_ints, np.ndindex(params["window_dimensions"]))
        taps = (graph.Slice(x, start, start + shape * steps, axes, steps) for start in starts)
        return getattr(graph, operator)(*taps)

    return rule


def _sum_each(graph: Graph, equation: Any, *operands: Value) -> list[Value]:
    """`lax.reduce` as `ops.norm` uses it: several sums from 0 at once."""
    count, body = len(equation.outvars), equation.params["jaxpr"]
    if {e.primitive.name for e in body.eqns} != {"add"} or np.any(operands[count:]):
        raise _unsupported("general reduction")
    axes = _ints(equation.params["dimensions"])
    return [graph.ReduceSum(x, axes, keepdims=0) for x in operands[:count]]


def _reduce(graph: Graph, equation: Any, x: Value) -> Value:
    operator, axes = getattr(graph, _REDUCTIONS[equation.primitive.name]), equation.params["axes"]
    return operator(x, _ints(axes), keepdims=0, noop_with_empty_axes=1)


def _integer_power(graph: Graph, equation: Any, x: Value) -> Value:
    power = equation.params["y"]
    return reduce(graph.Mul, [x] * power) if power > 0 else graph.Pow(x, float(power))


def _stack(graph: Graph, equation: Any, *parts: Value) -> Value:
    axis = equation.params["axis"]
    return graph.Concat(*(graph.Unsqueeze(x, [axis]) for x in parts), axis=axis)


def _unstack(graph: Graph, equation: Any, x: Value) -> list[Value]:
    axis = equation.params["axis"]
    return [graph.Gather(x, index, axis=axis) for index in range(len(equation.outvars))]


_RULES: dict[str, Rule] = {
    **dict.fromkeys(_SAME, lambda g, e, *xs: getattr(g, _SAME[e.primitive.name])(*xs)),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(_NO_EFFECT, lambda g, e, *xs: list(xs)),
    **dict.fromkeys(("reshape", "squeeze", "expand_dims"), _to_result_shape),
    "ne": lambda g, e, x, y: g.Not(g.Equal(x, y)),
    "square": lambda g, e, x: g.Mul(x, x),
    "rsqrt": lambda g, e, x: g.Reciprocal(g.Sqrt(x)),
    "erfc": lambda g, e, x: g.Sub(1.0, g.Erf(x)),
    "log1p": lambda g, e, x: g.Log(g.Add(x, 1.0)),
    "expm1": lambda g, e, x: g.Sub(g.Exp(x), 1.0),
    "is_finite": lambda g, e, x: g.Less(g.Abs(x), np.inf),
    "clamp": lambda g, e, least, x, most: g.Min(g.Max(x, least), most),
    "select_n": lambda g, e, which, no, yes: g.Where(g.cast(which, bool), yes, no),
    "convert_element_type": lambda g, e, x: g.cast(x, e.params["new_dtype"]),
    "transpose": lambda g, e, x: _transpose(g, x, e.params["permutation"]),
    "concatenate": lambda g, e, *xs: g.Concat(*xs, axis=e.params["dimension"]),
    "rev": lambda g, e, x: _reverse(g, x, e.params["dimensions"]),
    "tile": lambda g, e, x: g.Tile(x, _ints(e.params["reps"])),
    "integer_pow": _integer_power,
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "split": _split,
    "stack": _stack,
    "unstack": _unstack,
    "pad": _pad,
    "gather": _gather,
    "dot_general": _dot,
    "conv_general_dilated": _convolve,
    "reduce": _sum_each,
    "reduce_window_max": _pooling("Max", -np.inf),
    "reduce_window_sum": _pooling("Sum", 0.0),
}


def _apply(graph: Graph, equation: Any, operands: list[Value]) -> Any:
    name, params = equation.primitive.name, equation.params
    if name in _CALLS:
        return _evaluate(graph, params.get("jaxpr") or params["call_jaxpr"], operands)
    if not any(isinstance(x, str) for x in operands):
        with equation.ctx.manager:
            return jax.device_get(equation.primitive.bind(*operands, **params))
    if name not in _RULES:
        raise _unsupported(name)
    return _RULES[name](graph, equation, *operands)


def _evaluate(graph: Graph, jaxpr: Any, arguments: Sequence[Value]) -> list[Value]:
    constants = map(np.asarray, getattr(jaxpr, "consts", ()))
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variable: Any) -> Value:
        is_literal = isinstance(variable, Literal)
        return np.asarray(variable.val, variable.aval.dtype) if is_literal else values[variable]

    for equation in jaxpr.eqns:
        results = _apply(graph, equation, list(map(read, equation.invars)))
        results = results if isinstance(results, list | tuple) else [results]
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def translate(graph: Graph, function: Callable[[Any], Any], shapes: Any, arguments: Any) -> Value:
    """Add `function` to the graph, and name its result.

    Args:
        shapes: Of its one argument, which may be a tree of arrays.
        arguments: The same tree, of the graph's values.
    """
    (result,) = _evaluate(graph, jax.make_jaxpr(function)(shapes), jax.tree.leaves(arguments))
    return result
