"""Reading the records of runs and weights files, of every format version."""

from typing import Any

from gazegan_jax.models.table import ARCHITECTURES
from gazegan_jax.settings import settings_of
from gazegan_jax.training.config import Config, foreign_settings, make_config

# Format 1 hashed an encoder's position table alone. These are that hash and the whole one.
_FORMAT_1_FINGERPRINTS = {("facebook/dinov2-small", "9518bb0f5fc5d720"): "b1820a25d8ef5e4c"}


def stored_config(settings: dict[str, Any]) -> Config:
    """A setting that is newer than the record takes its default, whatever the preset says now."""
    # Format 1 listed the settings of every architecture, although they had no effect.
    foreign = foreign_settings(settings["generator"])
    known = settings_of(Config) | settings_of(ARCHITECTURES[settings["generator"]])
    defaults: dict[str, Any] = {k: one.default for k, one in known.items() if k != "preset"}
    return make_config(**defaults | {k: x for k, x in settings.items() if k not in foreign})


def recorded_fingerprint(record: dict[str, Any]) -> str | None:
    """That of the encoder behind a run or weights file, of all its weights if they are known."""
    recorded = record["encoder"]
    return _FORMAT_1_FINGERPRINTS.get((record["config"].get("encoder"), recorded), recorded)
