import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gazegan_jax import load_model, make_config, train
from gazegan_jax.data.scenes import pop_out_scene, write_scenes
from gazegan_jax.models import network
from gazegan_jax.models.layers import Numerics
from gazegan_jax.models.mlnet import Head, weighted_squares
from gazegan_jax.training.weights import load_weights


def test_it_has_the_published_size():
    images = jax.ShapeDtypeStruct((1, 480, 640, 3), np.float32)
    module = make_config("mlnet").module()
    maps, variables = jax.eval_shape(
        lambda x: network.initialise(module, jax.random.key(0), x), images
    )
    assert maps[0].shape == (1, 60, 80) and set(variables) == {"backbone", "head"}
    assert round(sum(x.size for x in jax.tree.leaves(variables)) / 1e6, 2) == 15.45


def test_the_head_its_loss_and_their_gradients_equal_pytorch():
    torch = pytest.importorskip("torch")
    functional, random = torch.nn.functional, np.random.default_rng(0)
    features = tuple(jnp.asarray(random.random((2, 12, 16, n), np.float32)) for n in (4, 8, 8))
    density, head = random.random((2, 12, 16), np.float32), Head(0.0, Numerics())
    shapes = network.variable_shapes(head, features)
    params = jax.tree.map(lambda x: np.float32(random.normal(0.02, 0.2, x.shape)), shapes)

    def loss(params):
        trained = network.train(head, params, features, jax.random.key(0))
        return weighted_squares(trained.maps[0], density, None).mean() + trained.penalties["prior"]

    value, gradients = jax.jit(jax.value_and_grad(loss))(params)
    own = jax.tree.map(lambda x: torch.tensor(x, requires_grad=True), params)
    x, y = torch.tensor(np.concatenate(features, -1)).permute(0, 3, 1, 2), torch.tensor(density)
    for name, padding in (("encode", 1), ("read", 0)):
        kernel = own[name]["kernel"].permute(0, 3, 1, 2)
        x = functional.conv2d(x, kernel, own[name]["bias"], padding=padding).relu()
    prior = functional.interpolate(own["prior"][None, None], (12, 16), mode="bilinear")
    x = (x * (1 + prior)).relu()[:, 0]
    errors = (x / x.amax((1, 2), keepdim=True) - y) ** 2 / (1.1 - y)
    expected = errors.mean() + (own["prior"] ** 2).sum() / 48
    expected.backward()
    assert float(value) == pytest.approx(expected.item(), rel=1e-5)
    for ours, theirs in zip(*map(jax.tree.leaves, (gradients, own)), strict=True):
        np.testing.assert_allclose(ours, theirs.grad, atol=1e-4 * theirs.grad.abs().max().item())


def test_a_frozen_backbone_is_not_stored_and_gives_the_maps_of_the_whole_model(tmp_path):
    write_scenes(tmp_path / "data", {"train": 3, "validation": 1}, (24, 32))
    small = {"data": tmp_path / "data", "size": (32, 32), "batch": 1, "devices": 1, "steps": 2}
    run = train(make_config("mlnet", backbone="frozen", **small), tmp_path / "run")
    head = load_weights(run).params
    assert set(head) == {"head"}
    picture = pop_out_scene(np.random.default_rng(0), (32, 32))[0]
    whole = make_config("mlnet", **small).module()
    variables = {"params": head | {"backbone": whole.backbone.published()["params"]}}
    saliency = jax.jit(whole.apply)(variables, picture[None] / np.float32(127.5) - 1)[0]
    expected = jax.image.resize(saliency, (32, 32), "linear")
    found = load_model(run, devices=1).predict(picture)
    np.testing.assert_allclose(found, expected / expected.sum(), atol=1e-2 * found.max())
