"""Every architecture, by the name that `--generator` takes. Adding one takes a file and a row."""

from gazegan_jax.models.architecture import Architecture
from gazegan_jax.models.custom import Custom
from gazegan_jax.models.dino import Dino
from gazegan_jax.models.gazegan import GazeGAN
from gazegan_jax.models.mlnet import MLNet

ARCHITECTURES: dict[str, type[Architecture]] = {
    "gazegan": GazeGAN,
    "dino": Dino,
    "mlnet": MLNet,
    "custom": Custom,
}
