from typing import Any

import flax.linen as nn
import huggingface_hub
import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from jax.interpreters import partial_eval
from safetensors.numpy import load_file, save_file

from gazegan_jax import InputError
from gazegan_jax.models import backbones
from gazegan_jax.models.backbones import base
from gazegan_jax.models.backbones.published import locate
from gazegan_jax.models.layers import PREPARED

IMAGES = np.random.default_rng(0).uniform(-1, 1, (2, 33, 30, 3)).astype(np.float32)
KEY = jax.random.key(0)


class Net(nn.Module):
    kind: str = "resnet18"
    taps: tuple[str, ...] = ("stem",)
    source: Any = None

    @nn.compact
    def __call__(self, images, train=False):
        options = {"source": self.source} if self.source else {}
        backbone = backbones.make_backbone(self.kind, taps=self.taps, **options)
        return nn.Dense(1)(backbone(images, train)[0] + backbone(-images, train)[0])


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["compiled", "eager"])
def test_init_gives_the_published_variables_even_in_train_mode(wrap):
    variables = wrap(lambda key: Net().init(key, IMAGES, train=True))(KEY)
    ours = {collection: tree["backbone"] for collection, tree in variables.items()}
    jax.tree.map(np.testing.assert_array_equal, ours, backbones.resnet18(taps=["stem"]).published())


def test_an_ensemble_is_initialised_without_the_weights_as_constants():
    init = jax.jit(jax.vmap(lambda key: Net("dinov2-small", ("block1",)).init(key, IMAGES)))
    keys = jax.random.split(KEY, 2)
    assert len(init.lower(keys).as_text()) < 200_000
    published = backbones.dinov2_small(taps=["block1"]).published()["params"]
    second = jax.tree.map(lambda x: x[1], init(keys)["params"]["backbone"])
    jax.tree.map(np.testing.assert_array_equal, second, published)


@pytest.mark.parametrize("name", ["resnet18", "vgg16", "dinov2-small"])
def test_every_variable_is_used_and_only_a_real_init_reads(name, monkeypatch):
    monkeypatch.setattr(base, "locate", None)
    net = Net(name, backbones.make_backbone(name).STAGES[2:3])
    shapes = jax.eval_shape(net.init, KEY, IMAGES)
    jaxpr = jax.make_jaxpr(net.apply)(shapes, IMAGES).jaxpr
    assert all(partial_eval.dce_jaxpr(jaxpr, [True])[1])


def test_statistics_change_only_in_train_mode():
    backbone = backbones.resnet18(taps=["stem"])
    variables = backbone.published()
    for train in (False, True):
        run = jax.jit(lambda v, t=train: backbone.apply(v, IMAGES, t, mutable="batch_stats")[1])
        before, after = (v["batch_stats"]["bn1"]["mean"] for v in (variables, run(variables)))
        assert np.array_equal(before, after) != train


def test_prepared_kernels_stand_in_for_the_parameters():
    backbone = backbones.vgg16(taps=["conv1"], dilations=[2] * 5)
    variables = backbone.published()
    expected, prepared = jax.jit(lambda v: backbone.apply(v, IMAGES, mutable=PREPARED))(variables)
    biases = {name: {"bias": layer["bias"]} for name, layer in variables["params"].items()}
    ours = jax.jit(backbone.apply)({"params": biases, **prepared}, IMAGES)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_a_failed_download_is_one_line_even_under_jit(monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("no\nnetwork")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    for init in (Net(source="some/name").init, jax.jit(Net(source="some/name").init)):
        with pytest.raises(InputError, match=r"^some/name: .*Hugging Face") as caught:
            init(KEY, IMAGES)
        assert "\n" not in str(caught.value)


def test_the_fingerprint_covers_every_tensor_wherever_it_is_kept(tmp_path):
    tensors = load_file(locate("timm/resnet18.a1_in1k"))
    original = backbones.resnet18().fingerprint()
    copy = backbones.resnet18(source=tmp_path, taps=["stem"])
    save_file(tensors, tmp_path / "model.safetensors")
    assert copy.fingerprint() == original
    tensors["layer4.1.bn2.running_var"][-1] += 1e-3
    save_file(tensors, tmp_path / "model.safetensors")
    assert copy.fingerprint() != original
    assert set(flatten_dict(copy.published()["params"])) == {
        ("conv1", "kernel"),
        ("bn1", "scale"),
        ("bn1", "offset"),
    }


@pytest.mark.parametrize(
    ("name", "tensor", "shape", "message"),
    [
        ("resnet18", "layer4.2.conv1.weight", (4, 4, 3, 3), "layer4/block2/conv1/kernel would not"),
        ("resnet18", "layer4.1.bn2.running_var", None, "layer4/block1/bn2/var is missing"),
        ("resnet18", "bn1.bias", (3,), r"bn1/offset is \(3,\), not \(64,\)"),
        ("dinov2-small", "embeddings.register_tokens", (1, 4, 384), "register_tokens would not"),
        ("dinov2-small", "embeddings.cls_token", None, "cls_token"),
    ],
)
def test_a_file_that_would_not_run_whole_is_refused(tmp_path, name, tensor, shape, message):
    backbone = backbones.make_backbone(name)
    tensors = {k: x for k, x in load_file(locate(backbone.source)).items() if k != tensor}
    if shape:
        tensors[tensor] = np.zeros(shape, np.float32)
    save_file(tensors, tmp_path / "model.safetensors")
    local = backbones.make_backbone(name, source=tmp_path, taps=backbone.STAGES[:1])
    for read in (local.published, local.fingerprint):
        with pytest.raises(InputError, match=message):
            read()


def test_mistakes_are_named(tmp_path):
    (tmp_path / "model.safetensors").write_text("not weights")
    vgg = backbones.vgg16()
    for mistake, message in [
        (backbones.vgg16(source=tmp_path).published, "cannot be read as weights"),
        (lambda: backbones.make_backbone("resnet19"), "choose from resnet18"),
        (lambda: backbones.vgg16(taps=["layer1"]), "some of conv1, pool1"),
        (lambda: backbones.resnet18(strides=(1, 2)), "strides must be 4 numbers"),
        (lambda: jax.eval_shape(vgg.init, KEY, IMAGES[0]), "batch, H, W, 3"),
        (lambda: jax.eval_shape(vgg.init, KEY, IMAGES[:, :3]), "too small"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()
