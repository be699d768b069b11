import sys
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from gazegan_jax import InputError, load_model
from gazegan_jax.cli import main
from gazegan_jax.data.scenes import pop_out_scene
from gazegan_jax.evaluation.neural import NeuralPredictor
from gazegan_jax.evaluation.onnx_export import to_onnx
from gazegan_jax.ops.host_resize import resize_picture
from gazegan_jax.ops.onnx_from_jax import translate
from gazegan_jax.ops.onnx_graph import Graph
from gazegan_jax.training.weights import load_weights
from tests.evaluation.test_in_jax import density_file
from tests.own_code import Net

onnx, onnxruntime = map(pytest.importorskip, ("onnx", "onnxruntime"))
SCENE = pop_out_scene(np.random.default_rng(0), (120, 160))[0]
PICTURES = [resize_picture(SCENE, size) for size in [(320, 180), (51, 53), (90, 160), (12, 16)]]


def run(content, *inputs):
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options)
    return [session.run(None, {"image": x})[0] for x in inputs]


def assert_agrees(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == np.float32 and ours.sum() == pytest.approx(1)
        np.testing.assert_allclose(ours, theirs, atol=0.03 * theirs.max())
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.999


def test_a_users_module_is_exported_and_nothing_is_replaced_unasked(tmp_path, monkeypatch, capsys):
    file, source = tmp_path / "m.onnx", density_file(tmp_path)
    words = ["export", str(source), "--out", str(file), "--generator", "tests.own_code:Net"]
    assert main(words) == main(words) == 0
    expected = load_model(source, 1, generator=Net()).predict(PICTURES)
    assert_agrees(run(file.read_bytes(), *PICTURES), expected)
    assert main([*words, "--blur", "1"]) == main([*words, "--half"]) == 1
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(words) == 1
    exists, half, extra = capsys.readouterr().err.splitlines()
    assert "already exists" in exists and "--half" in half and "gazegan-jax[onnx]" in extra


def test_the_default_model_on_few_tokens_in_onnx_and_in_jax():
    weights = load_weights("dino")
    weights = replace(weights, config=replace(weights.config, size=(32, 48)), others=())
    model = NeuralPredictor(weights, 1)
    assert_agrees(run(to_onnx(weights), *PICTURES), model.predict(PICTURES))
    pixels = PICTURES[0]
    traced, host = jax.jit(model.prepare)(np.float32(pixels)), model.prepare(pixels)
    for ours, theirs in zip(*map(jax.tree.leaves, (traced, host)), strict=True):
        assert abs(ours - theirs).mean() < 0.01
    assert "f16" not in str(jax.make_jaxpr(model.density)(pixels[None] / 255))


KERNEL = np.random.default_rng(0).standard_normal((3, 2, 4, 4), np.float32)
CHANNELS_LAST = ("NHWC", "HWIO", "NHWC")


def convolve(x, *options, **more):
    return lax.conv_general_dilated(x, KERNEL, *options, dimension_numbers=CHANNELS_LAST, **more)


FUNCTIONS = {
    "conv": lambda x: convolve(x, (2, 1), [(1, 2), (-1, 3)], rhs_dilation=(1, 2)),
    "transposed": lambda x: convolve(x, (1, 1), [(0, 3), (2, -1)], (2, 3), (2, 1)),
    "pools": lambda x: (
        nn.max_pool(x, (3, 2), (2, 2), "SAME") + nn.avg_pool(x, (2, 2), (2, 2), "SAME")
    ),
    "einsum": lambda x: jnp.einsum("bhwc,bhvd->wdbcv", x, x),
    "indexing": lambda x: jnp.flip(x[:, np.array([3, 0, 3]), 1::2], 2)[..., np.array([2, 1])],
    "resize": lambda x: jax.image.resize(x, (2, 7, 3, 4), "linear"),
    "joining": lambda x: jnp.tile(
        jnp.stack([*jnp.split(x, 2, 2), *[x[:, :, :3]]], 1), (1, 2, 1, 1, 1)
    ),
    "unstack": lambda x: jnp.unstack(x, axis=1)[2].T,
    "activations": lambda x: nn.gelu(x, False) + nn.softplus(x) * nn.elu(x) + nn.softmax(x, (1, 2)),
    "powers": lambda x: lax.clamp(0.5, x, 2.0) ** -2 + x**3 + lax.rsqrt(1 + jnp.square(x)),
}


def translated(function, x):
    graph, shape = Graph(), jax.eval_shape(function, x).shape
    value = translate(graph, function, x, "image")
    return graph.to_bytes(("image", x.dtype, x.shape), ("y", x.dtype, shape), value, "")


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_each_kind_of_operation_gives_what_jax_gives(function):
    x = np.random.default_rng(1).standard_normal((2, 5, 6, 4), np.float32)
    (found,) = run(translated(function, x), x)
    np.testing.assert_allclose(found, jax.jit(function)(x), atol=1e-5, rtol=1e-5)


def test_an_operation_without_a_rule_is_named():
    with pytest.raises(InputError, match="sort"):
        translated(jnp.sort, np.zeros(3, np.float32))
