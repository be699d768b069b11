import jax
import numpy as np
import pytest

from gazegan_jax.ops import conv, conv_native
from gazegan_jax.planning.counting import Program, multiplications

PROGRAM = """HloModule example, is_scheduled=true

%only_a_slice (p: f32[100]) -> f32[10] {
  %p = f32[100]{0} parameter(0)
  ROOT %s = f32[10]{0} slice(%p), slice={[0:10]}
}

%square (p: f32[100], q: f32[100]) -> (bf16[100], pred[100]) {
  %p = f32[100]{0} parameter(0)
  ROOT %m = f32[100]{0} multiply(%p, %p)
}

%body (t: (f32[100])) -> (f32[100]) {
  %t = (f32[100]{0}) parameter(0)
  %g = f32[100]{0} get-tuple-element(%t), index=0
  %in_loop = f32[100]{0} negate(%g)
  ROOT %r = (f32[100]{0}) tuple(%in_loop)
}

ENTRY %main (x: f32[100]) -> f32[10] {
  %x = f32[100]{0} parameter(0)
  %c = f32[] constant(1)
  %b = f32[10,10]{1,0} bitcast(%x)
  %twice = (bf16[100]{0}, pred[100]{0}) fusion(%x, /*index=1*/%x), kind=kLoop, calls=%square
  %product = (f32[10,10]{1,0}, s8[4194304]{0}) custom-call(%b, %x), custom_call_target="gemm"
  %gather = (f32[100]{0}, f32[400]{0}) all-gather-start(%x), dimensions={0}
  %gathered = f32[400]{0} all-gather-done(%gather)
  %reduce = f32[100]{0} all-reduce-start(%x), to_apply=%square
  %t = (f32[100]{0}) tuple(%x)
  %w = (f32[100]{0}) while(%t), body=%body, backend_config={"known_trip_count":{"n":"3"}}
  ROOT %part = f32[10]{0} fusion(%x), kind=kLoop, calls=%only_a_slice
}
"""


def test_kernels_and_bytes_follow_the_counting_rule():
    program = Program(PROGRAM)
    assert [(k.instruction.name, k.moved, k.exchanged) for k in program.kernels()] == [
        ("twice", 400 + 200 + 100, 0),
        ("product", 3 * 400, 0),
        ("gather", 400 + 1600, 1600),
        ("reduce", 800, 400),
        *[("in_loop", 800, 0)] * 3,
        ("part", 80, 0),
    ]
    assert "while" in program.opcodes() and "conditional" not in program.opcodes()


def test_a_layer_and_its_two_gradients_multiply_alike():
    layer = conv.Geometry(2, (12, 20), (6, 10), (16, 4, 4, 8), 2, 1)
    x, kernel = np.ones((2, 12, 20, 8), np.float32), np.ones(layer.kernel_shape, np.float32)
    passes = jax.value_and_grad(lambda *a: conv_native.conv(*a, layer).sum(), (0, 1))
    assert multiplications(jax.make_jaxpr(passes)(x, kernel).jaxpr) == 3 * 2 * 60 * kernel.size


@pytest.mark.parametrize("trips", [1, 5])
def test_a_loop_multiplies_once_a_trip(trips):
    def repeat(x, matrix):
        return jax.lax.scan(lambda y, _: (y @ matrix, None), x, length=trips)[0]

    jaxpr = jax.make_jaxpr(repeat)(np.ones((3, 7)), np.ones((7, 7))).jaxpr
    assert multiplications(jaxpr) == trips * 3 * 7 * 7
