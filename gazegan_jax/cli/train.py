"""`gazegan train`. Its flags are the fields of `Config`."""

import argparse
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from gazegan_jax import heap
from gazegan_jax.cli.process import add_host_arguments
from gazegan_jax.training.config import PRESETS, Config, make_config, read_settings


def _flag_options(kind: Any) -> dict[str, Any]:
    if isinstance(kind, UnionType):
        return _flag_options(get_args(kind)[0])
    if get_origin(kind) is tuple:
        return {**_flag_options(get_args(kind)[0]), "nargs": "+"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    return {"type": kind, "metavar": {int: "N", float: "X", str: "NAME"}[kind]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Flags overrule the config file, which overrules the preset. Defaults shown are those of "
        "the paper preset. A run that is resumed keeps the settings that are left out."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, as TOML")
    for setting in fields(Config):
        options = {"choices": PRESETS} if setting.name == "preset" else _flag_options(setting.type)
        default = setting.default
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        note = "" if shown in (None, "") else f" (default: {shown})"
        flag = f"--{setting.name.replace('_', '-')}"
        parser.add_argument(flag, help=setting.metadata["doc"] + note, **options)
    add_host_arguments(parser)


def run(args: argparse.Namespace) -> None:
    with heap.collecting_once():
        from gazegan_jax.training.loop import train
        from gazegan_jax.training.run import Run

    settings = read_settings(args.config) if args.config else {}
    flags = {setting.name: getattr(args, setting.name) for setting in fields(Config)}
    settings |= {name: value for name, value in flags.items() if value is not None}
    if Run(args.out).checkpoints.steps():
        # The devices belong to the machine, not to the run.
        settings = Run(args.out).config().settings() | {"devices": None} | settings
    train(make_config(**settings), args.out)
