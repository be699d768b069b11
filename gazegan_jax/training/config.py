"""Every setting of a run, and the presets. It imports nothing heavy: the flags come from here."""

import math
import tomllib
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from gazegan_jax.errors import InputError

MAX_SIDE = 4096
DEFAULT_ENCODER = "facebook/dinov2-small"
_OWN_SETTINGS = {"gazegan": ("variant", "levels"), "dino": ("encoder", "parts", "dropout")}


def _setting(default: Any, doc: str, *, least: float | None = None, free: bool = False) -> Any:
    """A field. One that is `free` may change when a run is resumed."""
    return field(default=default, metadata={"doc": doc, "least": least, "free": free})


@dataclass(frozen=True)
class Config:
    """The defaults are the paper's recipe. Make one with `make_config`."""

    preset: str = _setting("paper", "the settings to start from")
    data: tuple[str, ...] = _setting((), "dataset folders, or names of public sets", free=True)
    sigma: float | None = _setting(None, "blur of the target in the pictures' pixels", least=1e-3)
    steps: int = _setting(100_000, "steps in all, earlier ones included", least=1, free=True)
    batch: int | None = _setting(None, "the global batch; by default, one image a device", least=1)
    seed: int = _setting(0, "seeds the weights, the data order and augmentation", least=0)
    augment: tuple[str, ...] = _setting(("valid",), "none, valid, invalid, or names of Table I")
    zoom: float = _setting(0.0, "random scaling and shifting, as a share of the size", least=0)

    generator: Literal["gazegan", "dino"] = _setting("gazegan", "the model")
    variant: Literal["V1", "V2", "V3", "V4"] = _setting(
        "V4", "V1 is a U-Net; V2 adds refinement, V3 the CSC and V4 a second scale"
    )
    width: int = _setting(64, "channels of the first layer", least=1)
    levels: int = _setting(8, "encoder layers of the U-Net", least=3)
    size: tuple[int, ...] = _setting((480, 640), "rows and columns of the model's canvas", least=16)
    encoder: str | None = _setting(
        None, f"dino: a name or a folder; else GAZEGAN_ENCODER, else {DEFAULT_ENCODER}", free=True
    )
    parts: tuple[Literal["scales", "csc", "refinement", "center-bias", "blur"], ...] = _setting(
        ("scales", "csc", "center-bias", "blur"), "dino: the optional parts of its decoder"
    )
    dropout: float = _setting(0.0, "dino: the share of feature channels dropped", least=0)

    l1_weight: float = _setting(10.0, "0 switches a loss off", least=0)
    kl_weight: float = _setting(100.0, "of KL divergence", least=0)
    cc_weight: float = _setting(20.0, "of minus the correlation", least=0)
    nss_weight: float = _setting(20.0, "of minus NSS", least=0)
    acs_weight: float = _setting(10.0, "of the histogram loss", least=0)
    adversarial_weight: float = _setting(1.0, "at 0 there are no discriminators", least=0)

    learning_rate: float = _setting(2e-4, "of Adam", least=0)
    beta1: float = _setting(0.5, "of Adam", least=0)
    weight_decay: float = _setting(0.0, "decoupled, of the generator's kernels", least=0)
    decay_steps: int = _setting(0, "the rate falls to a hundredth over these; 0: never", least=0)
    init_from: str | None = _setting(None, "a run, weights file or shipped model to fine-tune")
    freeze: tuple[str, ...] = _setting((), "modules that do not learn, such as unet or global")

    devices: int | None = _setting(
        None, "devices a process; on a CPU, that many virtual ones", least=1, free=True
    )
    accumulate: int = _setting(1, "parts to compute a device's batch in", least=1, free=True)
    optimiser_state: Literal["auto", "divided", "replicated"] = _setting(
        "auto",
        "whether each device updates only its share of the weights; auto divides on accelerators",
        free=True,
    )
    dtype: Literal["auto", "float32", "bfloat16"] = _setting(
        "auto", "of the convolutions; auto is float32 on a CPU and bfloat16 elsewhere"
    )
    lowering: Literal["auto", "tiled", "native"] = _setting(
        "auto",
        "convolutions as matrix products (tiled) or by XLA (native); auto picks for each layer",
        free=True,
    )
    checkpoint_every: int = _setting(1000, "steps between validations", least=1, free=True)
    keep: int = _setting(2, "latest checkpoints kept, beside the best", least=2, free=True)

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = _checked(setting.name, getattr(self, setting.name), setting.type)
            least = setting.metadata["least"]
            numbers = value if isinstance(value, tuple) else () if value is None else (value,)
            if least is not None and not all(least <= number < math.inf for number in numbers):
                raise InputError(f"{setting.name} must be at least {least}, not {value}")
            object.__setattr__(self, setting.name, value)
        if len(self.size) != 2 or max(self.size) > MAX_SIDE:
            raise InputError(f"size is rows and columns, each at most {MAX_SIDE}, not {self.size}")
        if self.generator == "dino" and any(side % 8 for side in self.size):
            raise InputError(f"the size of a dino model is a multiple of 8, not {self.size}")
        for name, limit in {
            "beta1": 1,
            "dropout": 1,
            "zoom": 1,
            "seed": 2**31,
            "levels": 13,
        }.items():
            if getattr(self, name) >= limit:
                raise InputError(f"{name} must be below {limit}, not {getattr(self, name)}")
        for name in _foreign_settings(self.generator):
            default = getattr(Config, name)
            # Files of format 1 name the default encoder whatever the model.
            harmless = default, PRESETS.get(self.preset, {}).get(name, default), DEFAULT_ENCODER
            if getattr(self, name) not in harmless:
                raise InputError(f"{name} is not a setting of the {self.generator} generator")

    def settings(self) -> dict[str, Any]:
        """What `make_config` takes to make this again, in types that TOML and JSON hold."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def conflicts(self, stored: "Config") -> list[str]:
        """The settings that keep this from resuming a run made with `stored`."""
        names = (setting.name for setting in fields(self) if not setting.metadata["free"])
        pairs = {name: (getattr(stored, name), getattr(self, name)) for name in names}
        return [f"{name} was {old}, not {new}" for name, (old, new) in pairs.items() if old != new]


def _foreign_settings(generator: str) -> list[str]:
    return [name for other, names in _OWN_SETTINGS.items() if other != generator for name in names]


def _checked(name: str, value: Any, kind: Any) -> Any:
    """A value as its annotation has it, whether it came from Python, a flag or a file."""
    if isinstance(kind, UnionType):
        return None if value is None else _checked(name, value, get_args(kind)[0])
    if get_origin(kind) is tuple:
        items = value if isinstance(value, tuple | list) else [value]
        return tuple(_checked(name, item, get_args(kind)[0]) for item in items)
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} is one of {', '.join(get_args(kind))}, not {value!r}")
        return value
    accepted = {float: (int, float), str: (str, Path)}.get(kind, kind)
    if isinstance(value, bool) or not isinstance(value, accepted):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}")
    return kind(value)


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "small": {
        "width": 16,
        "size": (240, 320),
        "steps": 10_000,
        "augment": ("Reference", "Mirroring"),
    },
    "tiny": {
        "width": 8,
        "levels": 5,
        "size": (48, 64),
        "steps": 600,
        "learning_rate": 2e-3,
        "augment": ("none",),
    },
    "dino": {
        "generator": "dino",
        "width": 32,
        "dropout": 0.3,
        "weight_decay": 0.05,
        "nss_weight": 25,
        "size": (96, 128),
        "steps": 3500,
        "decay_steps": 3500,
        "batch": 4,
        "learning_rate": 1e-3,
        "beta1": 0.9,
        "augment": ("Reference", "Mirroring"),
        "l1_weight": 0,
        "acs_weight": 0,
        "adversarial_weight": 0,
    },
}


def make_config(preset: str = "paper", **settings: Any) -> Config:
    """A preset with some of its settings changed."""
    if preset not in PRESETS:
        raise InputError(f"preset is one of {', '.join(PRESETS)}, not {preset!r}")
    if unknown := settings.keys() - {setting.name for setting in fields(Config)}:
        raise InputError(f"there is no setting named {min(unknown)!r}")
    return Config(preset=preset, **PRESETS[preset] | settings)


def stored_config(settings: dict[str, Any]) -> Config:
    """The config of a run or weights file. Format 1 could hold settings that had no effect."""
    foreign = _foreign_settings(settings["generator"])
    return make_config(**{name: x for name, x in settings.items() if name not in foreign})


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, checked."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        settings = {name.lower().replace("-", "_"): value for name, value in settings.items()}
        make_config(**settings)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return settings
