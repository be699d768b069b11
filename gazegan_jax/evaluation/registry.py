"""Names and paths to predictors. A model's code is imported only when it is asked for."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.center_bias import CenterBias
from gazegan_jax.evaluation.predictor import SEPARATE_BIAS, Predictor, ScreenfulPredictor
from gazegan_jax.ops.screenfuls import Screenful, check_screenful
from gazegan_jax.runtime import heap

DEFAULT_MODEL = "dino"
INTER_OBSERVER = "inter-observer"


def _family(name: str) -> ModuleType:
    return import_module(f"gazegan_jax.evaluation.{name}")


def list_models() -> list[dict[str, str]]:
    """The `name`, `kind` and `description` of every model that `load_model` knows by name."""
    shipped = [
        {"name": name, "kind": "neural", "description": description}
        for name, description in _family("neural").SHIPPED.items()
    ]
    classical = [
        {"name": name, "kind": "classical", "description": info.citation, "notes": info.notes}
        for name, info in _family("classical_predictor").MODELS.items()
    ]
    floor = "Where people look whatever the picture; `evaluate` fits it to the dataset"
    return [
        *shipped,
        *classical,
        {"name": CenterBias.name, "kind": "baseline", "description": floor},
    ]


def _holds_weights(path: Path) -> bool:
    return path.suffix == ".safetensors" or (path / "checkpoints").is_dir()


def _find(
    name_or_path: str | Path, checkpoint: str | int | None, **neural_options: Any
) -> Predictor:
    name, path = str(name_or_path).lower().replace("centre", "center"), Path(name_or_path)
    if checkpoint is not None:
        if not path.is_dir():
            raise InputError(f"{name_or_path}: only a run folder has checkpoints to choose from")
        if checkpoint not in ("best", "latest") and not str(checkpoint).isdecimal():
            raise InputError(f"a checkpoint is best, latest or a step, not {checkpoint!r}")
        checkpoint = int(checkpoint) if str(checkpoint).isdecimal() else checkpoint
    elif not _holds_weights(path):
        if name == INTER_OBSERVER:
            raise InputError(f"{name} is read from recorded gaze, so it can only be evaluated")
        if name == CenterBias.name:
            return CenterBias()
        if name in _family("neural").SHIPPED:
            return _family("neural").load_predictor(name, **neural_options)
        if name in _family("classical_predictor").MODELS:
            return _family("classical_predictor").load_predictor(name)
        if not path.exists():
            names = ", ".join(model["name"] for model in list_models())
            raise InputError(f"{name_or_path}: not a run folder, nor one of the models {names}")
    return _family("neural").load_predictor(
        path, "best" if checkpoint is None else checkpoint, **neural_options
    )


def _center_bias(given: Any) -> Any:
    given = {"on": True, "off": False}.get(given, given) if isinstance(given, str) else given
    return given if isinstance(given, bool) else _family("priors").read_prior(given)


@heap.collecting_once()
def load_model(
    name_or_path: str | Path = DEFAULT_MODEL,
    devices: int | None = None,
    checkpoint: str | int | None = None,
    *,
    generator: Any = None,
    center_bias: Any = True,
    screenful: Screenful = "auto",
) -> Predictor:
    """A model by its name in `list_models`, a run folder or a `.safetensors` file.

    Args:
        devices: How many devices a neural model spreads over; by default, all.
        checkpoint: For a run folder: `best` (the default), `latest` or a step.
        generator: Your own module, for a run or file that was trained with it.
        center_bias: For a model with a density: False leaves out the one that it learned. A map,
            its logarithms, a file of either, or a dataset's gaze takes that one's place.
        screenful: The length in pixels of the pieces in which a tall or wide picture is seen, or
            `whole`.
    """
    heap.open_gaps()
    screenful, bias = check_screenful(screenful), _center_bias(center_bias)
    model = _find(name_or_path, checkpoint, devices=devices, generator=generator, center_bias=bias)
    if bias is not True:
        model.require_density(SEPARATE_BIAS)
    if isinstance(model, ScreenfulPredictor):
        model.screenful = screenful
    return model


def load_checkpoints(
    run: str | Path, checkpoints: list[str], devices: int | None = None, generator: Any = None
) -> dict[str, Callable[[], Predictor]]:
    """A loader for each chosen checkpoint by label, so that one is in memory at a time."""
    load = partial(load_model, run, devices, generator=generator)
    if not (checkpoints and Path(run).is_dir()):
        return {str(run): load}
    chosen: list[str | int] = []
    for choice in checkpoints:
        chosen += _family("neural").checkpoint_steps(Path(run)) if choice == "all" else [choice]
    if not chosen:
        raise InputError(f"{run}: it holds no checkpoints")
    return {f"{run}@{step}": partial(load, step) for step in chosen}
