"""The patch discriminator of Che et al., which any generator can be trained against."""

import flax.linen as nn
import jax.numpy as jnp

from gazegan_jax.models.layers import Block, Numerics
from gazegan_jax.shapes import Array


class Discriminator(nn.Module):
    """One float32 logit a patch: whether a map is real gaze on this image."""

    width: int = 64
    numerics: Numerics = Numerics()

    @nn.compact
    def __call__(self, image: Array, saliency: Array) -> Array:
        """`saliency` may hold several batches of maps, one after another, for the same images."""
        first = Block(self.width, self.numerics, normalise=False, name="layer1")
        x = first(saliency[..., None], given=image)
        for level in range(1, 4):
            x = Block(self.width * 2**level, self.numerics, name=f"layer{level + 1}")(x)
        logits = Block(1, self.numerics, stride=1, slope=1, normalise=False, name="layer5")(x)
        return logits[..., 0].astype(jnp.float32)
