"""Every setting as a flag, for `train` and `plan`."""

import argparse
from dataclasses import Field
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from gazegan_jax.cli.user_code import import_generator, import_losses
from gazegan_jax.models.table import ARCHITECTURES
from gazegan_jax.settings import settings_of
from gazegan_jax.training.config import FINE_TUNE, PRESETS, Config, read_settings
from gazegan_jax.training.user_code import UserCode


def _flag_options(kind: Any) -> dict[str, Any]:
    if isinstance(kind, UnionType):
        return _flag_options(get_args(kind)[0])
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
