"""The architecture of a user's own module."""

from dataclasses import dataclass, field

import flax.linen as nn

from gazegan_jax.errors import InputError
from gazegan_jax.models.architecture import Architecture
from gazegan_jax.models.discriminator import Discriminator
from gazegan_jax.models.layers import Numerics
from gazegan_jax.settings import setting


@dataclass(frozen=True)
class Custom(Architecture):
    """`generator` is never stored, since nothing is imported by a name that was read in a file."""

    width: int = setting(64, "channels of the discriminator's first layer", least=1)
    generator: nn.Module | None = field(default=None, compare=False)
    uses_numerics = False

    def module(self, numerics: Numerics) -> nn.Module:
        if self.generator is None:
            raise InputError("this model is a module of your own; pass --generator MODULE:CLASS")
        return self.generator

    def discriminator(self, numerics: Numerics) -> nn.Module:
        return Discriminator(self.width, numerics)
