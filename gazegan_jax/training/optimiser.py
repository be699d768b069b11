"""optax's Adam, arranged so that XLA updates donated state in place."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import jax
import optax

from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import materialise
from gazegan_jax.runtime.shares import mean_over_devices
from gazegan_jax.training.packing import Packed, Params, innermost, pack


@dataclass(frozen=True)
class Optimiser:
    """An optax transformation of the parameters outside the `frozen` modules.

    It must treat each value on its own, as Adam does, since a device may hold only a share.

    Attributes:
        kernel_dtype: The type in which the model uses its convolution kernels.
        rates: Factors on the learning rate, by module.
    """

    transformation: optax.GradientTransformation
    frozen: tuple[str, ...] = ()
    kernel_dtype: str = "float32"
    rates: Mapping[str, float] = field(default_factory=dict)

    def pack(self, params: Params) -> Packed:
        return pack(params, self.frozen, self.rates, self.kernel_dtype)

    def init(self, params: Params) -> tuple[Packed, optax.OptState]:
        packed = self.pack(params)
        return packed, self.transformation.init(packed.trained)

    def update(
        self, packed: Packed, gradients: Params, state: optax.OptState, axis: str | None = None
    ) -> tuple[Packed, optax.OptState]:
        """One step along the mean of the `gradients` that the devices of `axis` found."""
        params = packed.trained
        own = pack(gradients, self.frozen, self.rates).trained
        gradients = mean_over_devices(own, axis, like=params)
        # On a CPU, XLA copies a donated array unless every reader provably runs before its writer.
        # So the backward pass ends first, then the weights move, and only then the moments.
        params, gradients, state = materialise((params, gradients, state))
        updates, next_state = self.transformation.update(gradients, state, params)
        for path, update in updates.items():
            if module := innermost(path, self.rates):
                updates[path] = optax.tree.scale(self.rates[module], update)
        moved, gradients = materialise((optax.apply_updates(params, updates), gradients))
        if target.is_cpu():
            # Without this barrier `pmap`'s leading axis is fused in, and the moments are copied.
            next_state = materialise(self.transformation.update(gradients, state, moved)[1])
        kernels = {path: moved[path] for path in packed.rounded}
        rounded = jax.tree.map(lambda x: x.astype(self.kernel_dtype), kernels)
        return replace(packed, trained=moved, rounded=rounded), next_state
