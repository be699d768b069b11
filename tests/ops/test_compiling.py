import jax

from gazegan_jax.ops import compiling, target


def test_an_option_that_xla_lacks_is_left_out_and_the_others_stay():
    options = compiling.options(xla_option_of_a_past_release=True)
    assert options == compiling.options() and "xla_disable_hlo_passes" in options
    assert jax.jit(lambda x: x + 1, compiler_options=options)(1) == 2


def test_a_trace_for_one_platform_is_not_reused_for_another():
    function = jax.jit(lambda x: compiling.materialise(x + 1))
    assert "optimization_barrier" in function.lower(1.0).as_text()
    with target.compiling_for("gpu"):
        assert "optimization_barrier" not in function.lower(1.0).as_text()
