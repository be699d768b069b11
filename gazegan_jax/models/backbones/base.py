"""What every backbone does: start from its published weights, and return chosen stages."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from gazegan_jax.errors import InputError
from gazegan_jax.models.backbones.deferred import read_when_run
from gazegan_jax.models.backbones.published import Tensors, locate
from gazegan_jax.models.layers import Numerics
from gazegan_jax.shapes import Array

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
FlatVariables = dict[tuple[str, ...], Any]
"""Variables by their paths, each of which starts with its collection."""


class Backbone(nn.Module, kw_only=True):
    """A pretrained network without its classifier. `init` gives the published weights.

    A family defines `STAGES`, `run_stages` and `convert`.

    Attributes:
        source: A name on Hugging Face, or a folder that holds `model.safetensors`.
        taps: The `STAGES` to return, in this order. Layers after the deepest are left out.
    """

    source: str
    taps: tuple[str, ...]
    numerics: Numerics = Numerics()

    STAGES: ClassVar[tuple[str, ...]]
    MEAN: ClassVar[np.ndarray] = IMAGENET_MEAN
    DEVIATION: ClassVar[np.ndarray] = IMAGENET_DEVIATION

    def __post_init__(self) -> None:
        # Settings that were read from a file hold lists, and a module must be hashable.
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), list):
                object.__setattr__(self, field.name, tuple(value))
        if not self.taps or not set(self.taps) <= set(self.STAGES):
            stages = ", ".join(self.STAGES)
            raise InputError(f"taps must be a list of some of {stages}, not {self.taps!r}")
        super().__post_init__()

    def __call__(self, images: Array, train: bool = False) -> tuple[Array, ...]:
        """A (batch, h, w, channels) map for each tap, from (batch, H, W, 3) images in [-1, 1].

        With `train`, batch normalisation uses the batch's statistics and updates `batch_stats`.
        """
        if images.ndim != 4 or images.shape[-1] != 3:
            raise InputError(f"a backbone takes (batch, H, W, 3) images, not {images.shape}")
        if self.is_initializing() and not self.variables.get("params"):
            unbound = self.clone(parent=None)
            shapes = unflatten_dict(_shapes(unbound))
            for collection, layers in read_when_run(unbound.published, shapes).items():
                for name, layer in layers.items():
                    self.put_variable(collection, name, layer)
        return self._features(images, train)

    @nn.compact
    def _features(self, images: Array, train: bool = False) -> tuple[Array, ...]:
        mean, deviation = self.MEAN[None, None, None], self.DEVIATION[None, None, None]
        standard = ((jnp.asarray(images, jnp.float32) + 1) / 2 - mean) / deviation
        stages = self.run_stages(standard, train)
        found: dict[str, Array] = {}
        while not found.keys() >= set(self.taps):
            found.update([next(stages)])
        return tuple(found[tap].astype(self.numerics.dtype) for tap in self.taps)

    @nn.nowrap
    def run_stages(self, x: Array, train: bool) -> Iterator[tuple[str, Array]]:
        """Yield each stage's name and output in turn. It is not resumed after the last tap."""
        raise NotImplementedError

    @nn.nowrap
    def convert(self, tensors: Mapping[str, np.ndarray]) -> FlatVariables:
        """Every published tensor but the classifier's, in the place and layout it has here."""
        raise NotImplementedError

    @nn.nowrap
    def published(self) -> dict[str, Any]:
        """The variables that `init` gives, as NumPy arrays. Nothing is compiled or run."""
        variables = self._checked(Tensors(locate(str(self.source))))
        used = _shapes(self.clone(parent=None))
        return unflatten_dict({path: np.asarray(variables[path], np.float32, "C") for path in used})

    @nn.nowrap
    def fingerprint(self) -> str:
        """A hash of all the published weights, whichever stages are tapped."""
        tensors = Tensors(locate(str(self.source)))
        self._checked(tensors)
        return tensors.fingerprint()

    @nn.nowrap
    def _checked(self, tensors: Tensors) -> FlatVariables:
        """The converted tensors, if they are exactly those of the whole network."""
        refusal = f"{tensors.path}: not the weights of this backbone"
        try:
            variables = self.convert(tensors)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{refusal} ({type(error).__name__}: {error})") from error
        whole = _shapes(self.clone(parent=None, taps=self.STAGES[-1:]))
        for path in sorted(whole.keys() | variables.keys()):
            name = "/".join(path[1:])
            if path not in variables:
                raise InputError(f"{refusal}: {name} is missing")
            if path not in whole:
                raise InputError(f"{refusal}: {name} would not be used")
            if (shape := variables[path].shape) != whole[path].shape:
                raise InputError(f"{refusal}: {name} is {shape}, not {whole[path].shape}")
        return variables


@lru_cache(maxsize=32)
def _shapes(backbone: Backbone) -> FlatVariables:
    """Those of its variables. Every lowering has the same, and the native one traces fastest."""
    plain = backbone.clone(numerics=Numerics(lowering="native"))
    images = jax.ShapeDtypeStruct((1, 224, 224, 3), np.float32)
    shapes = jax.eval_shape(lambda x: plain.init(jax.random.key(0), x, method="_features"), images)
    return flatten_dict(shapes)


def check_per_stage(count: int, **options: tuple[int, ...]) -> None:
    """Refuse an option that does not hold one positive number for each of `count` stages."""
    for name, values in options.items():
        if np.shape(values) != (count,) or min(values) < 1:
            raise InputError(f"{name} must be {count} numbers of 1 or more, not {values!r}")


def from_torch_kernel(kernel: np.ndarray) -> np.ndarray:
    """PyTorch's (out, in, h, w) as `Conv`'s (out, h, w, in)."""
    return kernel.transpose(0, 2, 3, 1)
