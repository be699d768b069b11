"""timm's own modules need torchvision, so the references are transformers' and a plain VGG."""

import re

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from skimage import data

from gazegan_jax.models.backbones import make_backbone
from gazegan_jax.models.backbones.published import Tensors, locate
from gazegan_jax.models.layers import Numerics
from gazegan_jax.ops import compiling, target
from gazegan_jax.ops.host_resize import resize_picture

torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
PHOTOS = [resize_picture(photo, (45, 62)) for photo in (data.astronaut(), data.chelsea())]
IMAGES = np.float32(PHOTOS) / 127.5 - 1


def standardised(images):
    values = (images / 2 + 0.5 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
        [0.229, 0.224, 0.225]
    )
    return values.permute(0, 3, 1, 2)


def state_of(backbone, prefix=""):
    tensors = Tensors(locate(backbone.source))
    return {name: torch.tensor(tensors[name]) for name in tensors if name.startswith(prefix)}


def name_in_transformers(name):
    name = re.sub(
        r"^layer(\d)\.(\d)", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}", name
    )
    for number, (short, long) in enumerate([("conv", "convolution"), ("bn", "normalization")]):
        name = re.sub(rf"^{short}1", f"embedder.embedder.{long}", name)
        name = re.sub(rf"{short}(\d)", lambda m, long=long: f"layer.{int(m[1]) - 1}.{long}", name)
        name = name.replace(f"downsample.{number}", f"shortcut.{long}")
    return name


def resnet_reference(backbone):
    config = transformers.ResNetConfig(
        depths=list(backbone.depths),
        hidden_sizes=[(256 if backbone.bottleneck else 64) * 2**n for n in range(4)],
        layer_type="bottleneck" if backbone.bottleneck else "basic",
    )
    with torch.device("meta"):
        model = transformers.ResNetModel(config).eval()
    state = {name_in_transformers(k): v for k, v in state_of(backbone).items() if k[:3] != "fc."}
    model.load_state_dict(state, assign=True)
    settings = zip(model.encoder.stages, backbone.strides, backbone.dilations, strict=True)
    for stage, stride, dilation in settings:
        for conv in (m for m in stage.modules() if isinstance(m, torch.nn.Conv2d)):
            if conv.stride == (2, 2):
                conv.stride = (stride, stride)
            if conv.kernel_size == (3, 3):
                conv.dilation = conv.padding = (dilation, dilation)
    return model, lambda x: model(x, output_hidden_states=True).hidden_states[1:]


def vgg_reference(backbone):
    nn, layers, stages, channels = torch.nn, [], {}, 3
    for block, widths in enumerate([[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]):
        gap = backbone.dilations[block]
        for width in widths:
            layers += [nn.Conv2d(channels, width, 3, 1, gap, gap, device="meta"), nn.ReLU()]
            channels = width
        if backbone.strides[block] == 1:
            layers.append(nn.Sequential(nn.ReplicationPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1)))
        else:
            layers.append(nn.MaxPool2d(2, ceil_mode=backbone.round_up))
        stages |= {f"conv{block + 1}": len(layers) - 1, f"pool{block + 1}": len(layers)}
    model = nn.ModuleDict({"features": nn.Sequential(*layers)})
    model.load_state_dict(state_of(backbone, "features"), assign=True)
    return model, lambda x: [model.features[: stages[tap]](x) for tap in backbone.taps]


def dinov2_reference(backbone):
    model = transformers.Dinov2Model.from_pretrained(backbone.source).eval()

    def run(x):
        states = model(x, output_hidden_states=True).hidden_states
        tokens = [model.layernorm(states[int(tap[5:])])[:, 1:] for tap in backbone.taps]
        return [t.mT.reshape(len(x), -1, x.shape[2] // 14, x.shape[3] // 14) for t in tokens]

    return model, run


REFERENCES = {"res": resnet_reference, "vgg": vgg_reference, "din": dinov2_reference}


def assert_close(ours, expected, tolerance=1e-4):
    """To within a share of the largest value."""
    expected = expected.detach().numpy()
    if expected.ndim == 4:
        expected = expected.transpose(0, 2, 3, 1)
    assert ours.shape == expected.shape
    np.testing.assert_allclose(
        np.float32(ours), expected, rtol=0, atol=tolerance * abs(expected).max()
    )


def compiled(function):
    return jax.jit(function, compiler_options=compiling.options())


@pytest.mark.parametrize(
    ("name", "platform", "options"),
    [
        ("resnet18", "cpu", {}),
        ("resnet18", "gpu", {"strides": (1, 2, 1, 1), "dilations": (1, 1, 2, 4)}),
        ("resnet50", "cpu", {}),
        ("vgg16", "gpu", {"taps": ("pool5", "pool1"), "round_up": True}),
        (
            "vgg16",
            "cpu",
            {
                "taps": ("conv1", "conv2", "pool3", "pool4", "conv5"),
                "strides": (2, 2, 2, 1, 2),
                "dilations": (1, 1, 1, 1, 2),
            },
        ),
        ("dinov2-small", "gpu", {"taps": ("block12", "block2")}),
        ("dinov2-base", "cpu", {}),
    ],
)
def test_features_equal_pytorch(name, platform, options):
    backbone = make_backbone(name, **options)
    with target.compiling_for(platform):
        features = compiled(backbone.apply)(backbone.published(), IMAGES)
    with torch.no_grad():
        expected = REFERENCES[name[:3]](backbone)[1](standardised(torch.tensor(IMAGES)))
    for pair in zip(features, expected, strict=True):
        assert_close(*pair)


def test_bfloat16_stays_near():
    backbone = make_backbone("resnet18", taps=["layer1"], numerics=Numerics("bfloat16"))
    with target.compiling_for("gpu"):
        (features,) = compiled(backbone.apply)(backbone.published(), IMAGES)
    assert features.dtype == "bfloat16"
    assert_close(
        features, resnet_reference(backbone)[1](standardised(torch.tensor(IMAGES)))[0], 0.03
    )


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_training_a_resnet_gives_pytorch_gradients_and_statistics(platform):
    backbone = make_backbone("resnet18", taps=["layer2"])
    model, reference = resnet_reference(backbone)
    model.train()
    (reference(standardised(torch.tensor(IMAGES)))[1] ** 2).mean().backward()
    variables = backbone.published()

    def loss(params):
        (features,), updated = backbone.apply(
            variables | {"params": params}, IMAGES, True, mutable="batch_stats"
        )
        return (features**2).mean(), updated["batch_stats"]

    with target.compiling_for(platform):
        gradients, statistics = compiled(jax.grad(loss, has_aux=True))(variables["params"])
    expected = {name: x.grad for name, x in model.named_parameters()} | dict(model.named_buffers())
    leaves = {"kernel": "weight", "scale": "weight", "offset": "bias"}
    leaves |= {"mean": "running_mean", "var": "running_var"}
    for path, ours in (flatten_dict(gradients) | flatten_dict(statistics)).items():
        name = ".".join([*path[:-1], leaves[path[-1]]]).replace("block", "")
        name = name.replace("conv_shortcut", "downsample.0").replace("bn_shortcut", "downsample.1")
        assert_close(ours, expected[name_in_transformers(name)])


def test_dinov2_gives_pytorch_gradients():
    backbone = make_backbone("dinov2-small", taps=["block2"])
    model, reference = dinov2_reference(backbone)
    (reference(standardised(torch.tensor(IMAGES)))[0] ** 2).mean().backward()
    gradient = jax.grad(lambda variables: (backbone.apply(variables, IMAGES)[0] ** 2).mean())
    ours = compiled(gradient)(backbone.published())["params"]
    assert_close(
        ours["positions"].reshape(-1, 384), model.embeddings.position_embeddings.grad[0, 1:]
    )
    assert_close(
        ours["transformer"]["block0"]["fc1"]["weight"], model.encoder.layer[0].mlp.fc1.weight.grad
    )
