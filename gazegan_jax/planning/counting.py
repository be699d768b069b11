"""Kernels and bytes, counted in the text of a compiled XLA program.

A kernel is an instruction that does work on the device. Its bytes are its result and its distinct
operands, and a slice reads no more than it writes. A loop's body counts once a trip, and a
conditional counts as its dearest branch.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

from jax.extend.core import jaxprs_in_params

_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast"}
_SLICES = {"slice", "dynamic-slice"}
_COLLECTIVES = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute")
_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.-]+) \(.*?\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(
    r"^\s*(?:ROOT )?%([\w.-]+) = (.*?) ([a-z][a-z-]*)\(([^)]*)\)(.*)$", re.MULTILINE
)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
# cuBLAS and cuDNN are lent a scratch buffer, which comes last in the result of their calls.
_WORKSPACE = re.compile(r", [su]8\[\d+\]\S*$")
_NAME = re.compile(r"%([\w.-]+)")


@dataclass(frozen=True)
class Instruction:
    """One line of a program. `size` is the bytes of its result."""

    name: str
    size: int
    opcode: str
    arguments: str
    attributes: str

    @cached_property
    def operands(self) -> list[str]:
        return _NAME.findall(self.arguments)


@dataclass(frozen=True)
class Kernel:
    """`moved` is its traffic in the device's memory, and `exchanged` the data of a collective."""

    instruction: Instruction
    moved: int
    exchanged: int = 0


def _size(shape: str, opcode: str) -> int:
    if opcode == "custom-call":
        shape = _WORKSPACE.sub("", shape)
    return sum(
        prod(int(side) for side in sides.split(",") if side) * int(bits or 8) // 8
        for bits, sides in _ARRAY.findall(shape)
    )


class Program:
    """A program, read from `Compiled.as_text()`."""

    def __init__(self, text: str) -> None:
        self._computations: dict[str, dict[str, Instruction]] = {}
        for entry, computation, body in _COMPUTATION.findall(text):
            self._computations[computation] = {
                name: Instruction(name, _size(shape, opcode), opcode, *rest)
                for name, shape, opcode, *rest in _INSTRUCTION.findall(body)
            }
            if entry:
                self._entry = computation

    def opcodes(self) -> set[str]:
        return {i.opcode for body in self._computations.values() for i in body.values()}

    def kernels(self) -> list[Kernel]:
        return list(self._kernels(self._entry))

    def _called(self, instruction: Instruction, role: str) -> list[str]:
        found = re.findall(rf"\b{role}=(\{{.*?\}}|%[\w.-]+)", instruction.attributes)
        return _NAME.findall(" ".join(found))

    def _kernels(self, computation: str) -> Iterator[Kernel]:
        body = self._computations[computation]
        for one in body.values():
            if one.opcode == "while":
                trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', one.attributes)
                (loop,) = self._called(one, "body")
                yield from list(self._kernels(loop)) * (int(trips[1]) if trips else 1)
            elif one.opcode == "conditional":
                names = self._called(one, r"\w+_computations?")
                branches = (list(self._kernels(name)) for name in names)
                yield from max(branches, key=lambda kernels: sum(k.moved for k in kernels))
            elif one.opcode in ("call", "async-start"):
                yield from self._kernels(*self._called(one, "(?:to_apply|calls)"))
            elif one.opcode not in _FREE and not one.opcode.endswith("-done"):
                yield self._kernel(one, body)

    def _kernel(self, one: Instruction, body: dict[str, Instruction]) -> Kernel:
        inner = self._computations[self._called(one, "calls")[0]] if one.opcode == "fusion" else {}
        work = {each.opcode for each in inner.values() or [one]} - _FREE
        if work and work <= _SLICES:
            return Kernel(one, 2 * one.size)
        operands = sum(body[name].size for name in set(one.operands))
        # The start of an exchange lists its operands again in its result, but for an all-reduce.
        repeats = one.opcode.endswith("-start") and one.opcode != "all-reduce-start"
        written = one.size - operands * repeats
        exchanged = max(operands, written) if one.opcode.startswith(_COLLECTIVES) else 0
        return Kernel(one, operands + written, exchanged)


def multiplications(jaxpr: Any) -> int:
    """Multiply-adds in the products and convolutions of a traced function."""
    total = 0
    for step in jaxpr.eqns:
        if step.primitive.name == "dot_general":
            (summed, _), _ = step.params["dimension_numbers"]
            left, result = step.invars[0].aval, step.outvars[0].aval
            total += result.size * prod(left.shape[axis] for axis in summed)
        elif step.primitive.name == "conv_general_dilated":
            kernel, result = step.invars[1].aval, step.outvars[0].aval
            outputs = kernel.shape[step.params["dimension_numbers"].rhs_spec[0]]
            # The zeros that dilation puts between the inputs are never multiplied.
            total += result.size * kernel.size // outputs // prod(step.params["lhs_dilation"])
        inner = map(multiplications, jaxprs_in_params(step.params))
        total += max(inner, default=0) * step.params.get("length", 1)
    return total
