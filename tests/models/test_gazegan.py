from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from benchmarks import scenes
from gazegan_jax.models.discriminator import Discriminator
from gazegan_jax.models.gazegan import Generator
from gazegan_jax.models.layers import Numerics, prepare_kernels
from gazegan_jax.ops import compiling
from gazegan_jax.training.batch import Batch
from gazegan_jax.training.packing import unpack
from tests import accelerated as devices


def shapes(module, *inputs):
    return jax.eval_shape(module.init, jax.random.key(0), *inputs)["params"]


def count(params):
    return sum(x.size for x in jax.tree.leaves(params))


def random_weights(tree):
    """No scale is 1 and no offset 0, so that a misplaced one shows."""
    random = np.random.default_rng(0)

    def draw(path, x):
        centre = {"scale": 1, "kernel": 0.5 * (x.ndim == 1)}.get(path[-1].key, 0)
        return np.float32(centre + (0.05 if x.ndim > 1 else 0.1) * random.standard_normal(x.shape))

    return jax.tree.map_with_path(draw, tree)


def test_the_paper_model_has_the_published_size():
    image = jnp.zeros((1, 480, 640, 3))
    assert count(shapes(Generator(), image)) == 137_170_600
    assert 2 * count(shapes(Discriminator(), image, image[..., 0])) == 5_533_314


@pytest.mark.parametrize("size", [(17, 301), (33, 21), (2, 2)])
def test_each_variant_adds_to_the_last_and_takes_any_size(size):
    counts = []
    for variant in ("V1", "V2", "V3", "V4"):
        model = Generator(4, 5, variant)
        maps, variables = jax.eval_shape(
            model.init_with_output, jax.random.key(0), jnp.zeros((2, *size, 3))
        )
        halved = [(2, size[0] // 2, size[1] // 2)] * (variant == "V4")
        assert [x.shape for x in maps] == [(2, *size), *halved]
        counts.append(count(variables))
    assert counts == sorted(set(counts))


def test_lowerings_precisions_and_prepared_kernels_agree():
    image, model = jnp.asarray(scenes.images(2, (41, 50))), Generator(8, 5, "V3")
    params = random_weights(shapes(model, image))

    def prepared(params):
        return model.apply(prepare_kernels(model, {"params": params}, image), image)[0]

    tiled = jax.jit(prepared)(params)
    for numerics, error in (
        (Numerics("float32", "native"), 1e-5),
        (Numerics("bfloat16", "native"), 0.02),
    ):
        (other,) = jax.jit(model.clone(numerics=numerics).apply)({"params": params}, image)
        assert other.dtype == jnp.float32
        assert abs(other - tiled).mean() < error


@pytest.mark.parametrize("accelerated", [False, True])
def test_a_step_equals_the_pytorch_peer_at_an_odd_size(accelerated, monkeypatch):
    """ACS is left to the losses' own test: rounding can move a pixel to another node."""
    torch = pytest.importorskip("torch")
    from benchmarks import parity, torch_gazegan

    size, width, learner = (259, 387), devices.WIDTH, devices.make_learner()
    count = devices.COUNT if accelerated else 2
    batch = Batch(scenes.images(count, size), *scenes.gaze_maps(count, size)[1:])
    weights = random_weights(jax.eval_shape(learner.init, jax.random.key(0), batch))

    if accelerated:
        maps, state, terms, gradients = devices.step_in_gpu_forms(weights, batch)
    else:
        step = jax.jit(
            partial(devices.step_with_maps, learner), compiler_options=compiling.options()
        )
        maps, state, terms, gradients = step(learner.start_on_host(*weights), batch)

    monkeypatch.setattr(torch_gazegan, "acs", lambda *_: 0)
    peer = torch_gazegan.Trainer(width, "cpu", torch.contiguous_format, False)
    # In float32 the peer's own gradients are 2e-3 away from these.
    parity.load_into_peer(weights[0], peer.g.double())
    parity.load_into_peer(weights[1], peer.d.double())
    image = torch.tensor(batch.image).permute(0, 3, 1, 2).double()
    density, fixations = (torch.tensor(x[:, None]).double() for x in batch[1:3])
    with torch.no_grad():
        peer_maps, judged, pool = peer.g(image), 0, torch.nn.functional.avg_pool2d
        for scale, (ours, theirs) in enumerate(zip(maps, peer_maps, strict=True)):
            np.testing.assert_allclose(ours, theirs[:, 0], atol=1e-4)
            x, real = pool(image, scale + 1), pool(density, scale + 1)
            logits = torch.stack([-peer.d[scale](x, real), peer.d[scale](x, theirs)])
            judged += 2 * torch.nn.functional.softplus(logits).mean().item()
    assert float(terms["discriminator"]) == pytest.approx(judged, rel=1e-3)
    total = peer.step(image, density, fixations).item()
    assert float(terms["generator"]) == pytest.approx(total, rel=1e-4)

    def distance(ours, theirs):
        difference = sum(((ours[name] - x) ** 2).sum() for name, x in theirs.items())
        return (difference / sum((x**2).sum() for x in theirs.values())).sqrt().item()

    for ours, module in zip(gradients, (peer.g, peer.d), strict=True):
        theirs = {name: x.grad for name, x in module.named_parameters()}
        expected = torch.cat([x.ravel() for x in theirs.values()]).norm().item()
        assert np.linalg.norm(ravel_pytree(ours)[0]) == pytest.approx(expected, rel=1e-3)
        # The difference is about 1e-6, until rounding takes one unit across a ReLU's kink.
        assert distance(parity.in_peer_layout(ours, module), theirs) < 5e-3
    before, after = (
        parity.in_peer_layout(w, peer.g) for w in (weights[0], unpack(state.generator))
    )
    moved = {name: x - before[name] for name, x in peer.g.state_dict().items()}
    assert distance({name: after[name] - before[name] for name in moved}, moved) < 0.1
