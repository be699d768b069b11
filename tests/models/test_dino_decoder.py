"""The default decoder against a second writing of it, in PyTorch's own layers and SciPy's blur."""

import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from gazegan_jax.models.density import for_new_sets
from gazegan_jax.models.network import variable_shapes
from gazegan_jax.training.formats import stored_config
from gazegan_jax.training.weights import load_weights

torch = pytest.importorskip("torch")
F = torch.nn.functional


def pointwise(p, x):
    return F.conv2d(x, p["kernel"][..., None, None], p["bias"])


def block(p, x, stride=2, slope=0.2, layer=F.conv2d):
    x = layer(x, p["conv"]["kernel"].permute(0, 3, 1, 2), stride=stride, padding=1)
    if "scale" in p:
        return F.leaky_relu(F.instance_norm(x, weight=p["scale"], bias=p["offset"]), slope)
    return F.leaky_relu(x + p["offset"][:, None, None], slope)


def center_surround(p, surround, center):
    kernel = p["kernel"].permute(0, 3, 1, 2)
    wide = F.conv_transpose2d(surround, kernel, p["bias"], stride=8, output_padding=5).tanh()
    return F.relu(pointwise(p["surround"], wide).tanh() - pointwise(p["center"], center).tanh())


def coordinates(size):
    return torch.meshgrid(*(torch.linspace(-1, 1, length) for length in size), indexing="ij")


def read_out(p, fine, coarse=None):
    x = pointwise(p["read0"], fine)
    if coarse is not None:
        x = x + F.interpolate(pointwise(p["read1"], coarse), fine.shape[2:], mode="bilinear")
    x = F.layer_norm(x.movedim(1, -1), x.shape[1:2], p["norm"]["scale"], p["norm"]["bias"], 1e-6)
    return pointwise(p["mix"], F.gelu(x.movedim(-1, 1), approximate="tanh"))


def unet(p, x):
    levels = [F.gelu(x, approximate="tanh")]
    for number in (1, 2, 3):
        levels.append(block(p[f"encoder{number}"], levels[-1]))
    x = levels[3]
    for number in (1, 2, 3):
        up = block(p[f"decoder{number}"], x, slope=0, layer=F.conv_transpose2d)
        x = torch.cat([up, levels[3 - number]], 1)
    x = block(p["merge"], torch.cat([x, center_surround(p["csc"], levels[3], up)], 1), stride=1)
    return block(p["decoder4"], x, layer=F.conv_transpose2d)


def first_release(p, fine, coarse):
    down, across = coordinates(fine.shape[2:])
    place = pointwise(p["place"], torch.stack([down, down**2, across**2])[None])
    logits = pointwise(p["logits"], unet(p, read_out(p, fine, coarse) + place))
    logits = F.interpolate(logits, scale_factor=2, mode="bilinear")[0, 0]
    down, across = coordinates(logits.shape)
    density = (logits - p["falloff"][0] * down**2 - p["falloff"][1] * across**2).exp().numpy()
    # The blur weighs only the pixels inside the frame.
    blurred, weight = (
        gaussian_filter(values, 1.5 * float(p["log_blur"].exp()), mode="constant", truncate=8)
        for values in (density, np.ones_like(density))
    )
    return blurred / weight


def shipped(p, features):
    x = block(p["decoder5"], unet(p, read_out(p, features)), layer=F.conv_transpose2d)
    return pointwise(p["logits"], x)[0, 0].exp().numpy()


def assert_equals(reference, decoder, params, features):
    ((ours,),) = jax.jit(decoder.apply)({"params": params}, features)
    params = jax.tree.map(torch.tensor, params)
    expected = reference(params, *(torch.tensor(x).movedim(-1, 1) for x in features))
    np.testing.assert_allclose(ours, expected / expected.max(), rtol=2e-3, atol=1e-6)


def test_the_shipped_decoder_equals_its_reference():
    weights = load_weights("dino")
    features = np.random.default_rng(0).standard_normal((1, 16, 32, 1536), np.float32)
    decoder = weights.config.changed(output="map").module()
    assert_equals(shipped, decoder, for_new_sets(weights.params, 0), (features,))


def test_a_record_of_the_first_release_means_its_decoder_and_not_todays_preset():
    parts, random = ["scales", "csc", "center-bias", "blur"], np.random.default_rng(0)
    record = {"preset": "dino", "generator": "dino", "width": 4, "parts": parts, "size": [64, 128]}
    decoder = stored_config(record).module()
    features = tuple(random.standard_normal((1, n, 2 * n, 24), np.float32) for n in (16, 8))
    shapes = variable_shapes(decoder, features)
    params = jax.tree.map(lambda x: np.float32(random.normal(0, 0.3, x.shape)), shapes)
    assert_equals(first_release, decoder, params, features)
