"""Libraries that come with an optional extra, imported on use."""

from importlib import import_module
from typing import Any

from gazegan_jax.errors import InputError

_EXTRAS = {"av": "video", "onnx": "onnx", "pillow_heif": "heic"}


class MissingExtra(InputError):
    """The message says what to install."""


def require(module: str, purpose: str) -> Any:
    """The module. `purpose` opens the message if it is missing, as in "a.mp4: video"."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        extra = _EXTRAS[module]
        raise MissingExtra(
            f'{purpose} needs the {extra} extra: pip install "gazegan-jax[{extra}]"'
        ) from error
