"""OpenSALICON, of Thomas (2016) after Huang et al. (2015): VGG-16 at two scales, read linearly."""

from dataclasses import dataclass
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
import optax

from gazegan_jax.formulas import over_pixels
from gazegan_jax.losses import WeightedLosses
from gazegan_jax.models import network
from gazegan_jax.models.architecture import NO_PAPER_LOSSES
from gazegan_jax.models.backbones import Backbone, vgg16
from gazegan_jax.models.layers import Numerics, Pointwise, size_of, to_unit_peak
from gazegan_jax.models.on_backbone import OnVgg, frozen_blocks
from gazegan_jax.ops.pool import average_pool
from gazegan_jax.ops.resize import resize
from gazegan_jax.shapes import Array

_STREAMS = "fine", "coarse"
# The logit of a gaze map's usual mean, 2% of its peak. From a bias of 0 the weights would first
# turn negative to darken the map, which darkens the objects most, since features are sparse.
_FIRST_BIAS = -4.0


class Streams(nn.Module):
    """Two copies of a backbone, of which the second sees the picture at half the size."""

    source: str
    numerics: Numerics

    @nn.nowrap
    def _stream(self, **options: Any) -> Backbone:
        own = {"source": self.source, "numerics": self.numerics}
        return vgg16(taps=("pool5",), round_up=True, **own, **options)

    @nn.compact
    def __call__(self, images: Array, train: bool = False) -> tuple[Array, ...]:
        scales = zip(_STREAMS, (images, average_pool(images)), strict=True)
        return tuple(self._stream(name=name)(x)[0] for name, x in scales)

    @nn.nowrap
    def published(self) -> dict[str, Any]:
        return {"params": dict.fromkeys(_STREAMS, self._stream(parent=None).published()["params"])}

    @nn.nowrap
    def fingerprint(self) -> str:
        return self._stream(parent=None).fingerprint()


class Head(nn.Module):
    @nn.compact
    def __call__(self, features: tuple[Array, ...], train: bool) -> Array:
        fine, coarse = (x.astype(jnp.float32) for x in features)
        coarse = jnp.moveaxis(resize(jnp.moveaxis(coarse, -1, 1), size_of(fine)), 1, -1)
        read = Pointwise(1, nn.initializers.zeros, bias=_FIRST_BIAS, name="read")
        logits = read(jnp.concatenate([fine, coarse], -1))[..., 0]
        network.offer_logits(self, logits)
        saliency = nn.sigmoid(logits)
        return to_unit_peak(saliency - over_pixels(saliency.min((1, 2))))


def cross_entropy(logits: Array, density: Array, _: Array) -> Array:
    """Summed over the map, as Caffe does; the published learning rate counts on that."""
    return optax.sigmoid_binary_cross_entropy(logits, density).sum((-2, -1))


@dataclass(frozen=True)
class OpenSalicon(OnVgg):
    frozen_blocks: int = frozen_blocks(2)
    size_multiple = 2
    stretches = True
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "opensalicon": {
            **NO_PAPER_LOSSES,
            "size": (1200, 1600),
            "batch": 1,
            "steps": 20_000,
            "augment": ("none",),
            "optimiser": "sgd",
            "learning_rate": 1e-6,
            "beta1": 0.9,
            "weight_decay": 5e-4,
        }
    }

    def make_backbone(self, numerics: Numerics) -> Streams:
        return Streams(vgg16().source, numerics, name="backbone")

    def make_head(self, numerics: Numerics) -> nn.Module:
        return Head()

    def losses(self) -> WeightedLosses:
        return {"cross_entropy": (cross_entropy, 1.0)}
