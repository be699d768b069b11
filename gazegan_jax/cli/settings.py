"""Every setting as a flag, for `train` and `plan`."""

import argparse
from dataclasses import Field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from gazegan_jax.cli.user_code import import_generator, import_losses
from gazegan_jax.models.table import ARCHITECTURES
from gazegan_jax.settings import alternatives, settings_of
from gazegan_jax.training.config import (
    FINE_TUNE,
    PRESETS,
    Config,
    foreign_settings,
    make_config,
    read_settings,
)
from gazegan_jax.training.user_code import UserCode


def _flag_options(kind: Any) -> dict[str, Any]:
    kind, others = alternatives(kind)
    if words := [word for word in others if word]:

        def number(text: str) -> Any:
            return text if text in words else kind(text)

        return {"type": number, "metavar": "|".join(["N", *words])}
    if get_origin(kind) is tuple:
        return {**_flag_options(get_args(kind)[0]), "nargs": "+"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    return {"type": kind, "metavar": {int: "N", float: "X", str: "NAME"}[kind]}


def _described(one: Field) -> str:
    shown = " ".join(map(str, one.default)) if isinstance(one.default, tuple) else one.default
    return one.metadata["doc"] + ("" if shown in (None, "") else f" (default: {shown})")


def _add_flag(group: Any, one: Field, help: str) -> None:
    options = (
        {"choices": [*PRESETS, FINE_TUNE]} if one.name == "preset" else _flag_options(one.type)
    )
    group.add_argument(f"--{one.name.replace('_', '-')}", help=help, **options)


def _architectures_settings() -> dict[str, dict[str, Field]]:
    """For each setting, the architectures that have one of that name."""
    owners: dict[str, dict[str, Field]] = {}
    for owner, architecture in ARCHITECTURES.items():
        for name, one in settings_of(architecture).items():
            owners.setdefault(name, {})[owner] = one
    return owners


def add_settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="read settings from a TOML file")
    names = ", ".join(name for name, kind in ARCHITECTURES.items() if kind.presets)
    add("--generator", metavar="NAME", help=f"the model: {names}, or your own as MODULE:CLASS")
    add(
        "--loss",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODULE:FUNCTION=WEIGHT",
        help="add a loss of your own, a function of (prediction, density, fixations)",
    )
    for one in settings_of(Config).values():
        _add_flag(parser, one, _described(one))
    group = parser.add_argument_group("settings that only some models have")
    for owners in _architectures_settings().values():
        help = "; ".join(f"{owner}: {_described(one)}" for owner, one in owners.items())
        _add_flag(group, next(iter(owners.values())), help)


def chosen_settings(args: argparse.Namespace) -> tuple[dict[str, Any], UserCode]:
    """Those of the config file, overruled by the flags, and the code that the flags name."""
    settings = read_settings(args.config) if args.config else {}
    names = "generator", *settings_of(Config), *_architectures_settings()
    settings |= {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    generator = import_generator(args.generator) if ":" in (args.generator or "") else None
    if generator:
        settings["generator"] = "custom"
    return settings, UserCode(generator, import_losses(args.loss))


def chosen_config(args: argparse.Namespace, folder: Path) -> tuple[Config, UserCode]:
    """The config for a run folder. One that is resumed keeps the settings that are left out."""
    from gazegan_jax.training.run import Run

    (settings, code), run = chosen_settings(args), Run(folder)
    if run.checkpoints.steps():
        # The devices belong to the machine, not to the run.
        stored: dict[str, Any] = run.config(code.generator).settings() | {"devices": None}
        foreign = foreign_settings(settings.get("generator", stored["generator"]))
        settings = {name: x for name, x in stored.items() if name not in foreign} | settings
    return make_config(**settings), code
