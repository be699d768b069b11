"""optax's Adam, arranged so that XLA updates donated state in place."""

from dataclasses import dataclass, replace

import optax

from gazegan_jax.ops import target
from gazegan_jax.ops.compiling import materialise
from gazegan_jax.training.packing import Packed, Params, pack
from gazegan_jax.training.shares import mean_over_devices


@dataclass(frozen=True)
class Optimiser:
    """An optax transformation of the parameters outside the `frozen` modules.

    It must treat each value on its own, as Adam does, since a device may hold only a share.

    Attributes:
        kernel_dtype: The precision in which kernels' gradients are computed. Devices exchange them
            in it too, which for bfloat16 halves the traffic.
    """

    transformation: optax.GradientTransformation
    frozen: tuple[str, ...] = ()
    kernel_dtype: str = "float32"

    def init(self, params: Params) -> tuple[Packed, optax.OptState]:
        packed = pack(params, self.frozen)
        return packed, self.transformation.init(packed.trained)

    def update(
        self, packed: Packed, gradients: Params, state: optax.OptState, axis: str | None = None
    ) -> tuple[Packed, optax.OptState]:
        """One step along the mean of the `gradients` that the devices of `axis` found."""
        params = packed.trained
        own = {
            path: x.astype(self.kernel_dtype) if x.ndim > 2 else x
            for path, x in pack(gradients, self.frozen).trained.items()
        }
        gradients = mean_over_devices(own, axis, like=params)
        # On a CPU, XLA copies a donated array unless every reader provably runs before its writer.
        # So the backward pass ends first, then the weights move, and only then the moments.
        params, gradients, state = materialise((params, gradients, state))
        updates, next_state = self.transformation.update(gradients, state, params)
        moved, gradients = materialise((optax.apply_updates(params, updates), gradients))
        if target.is_cpu():
            # Without this barrier `pmap`'s leading axis is fused in, and the moments are copied.
            next_state = materialise(self.transformation.update(gradients, state, moved)[1])
        return replace(packed, trained=moved), next_state
