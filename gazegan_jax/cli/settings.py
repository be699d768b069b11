"""The fields of `Config` as flags, for `train` and `plan`."""

import argparse
from dataclasses import fields
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from gazegan_jax.training.config import PRESETS, Config, read_settings


def _flag_options(kind: Any) -> dict[str, Any]:
    if isinstance(kind, UnionType):
        return _flag_options(get_args(kind)[0])
    if get_origin(kind) is tuple:
        return {**_flag_options(get_args(kind)[0]), "nargs": "+"}
    if get_origin(kind) is Literal:
        return {"choices": get_args(kind)}
    return {"type": kind, "metavar": {int: "N", float: "X", str: "NAME"}[kind]}


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings, as TOML")
    for setting in fields(Config):
        options = {"choices": PRESETS} if setting.name == "preset" else _flag_options(setting.type)
        default = setting.default
        shown = " ".join(map(str, default)) if isinstance(default, tuple) else default
        note = "" if shown in (None, "") else f" (default: {shown})"
        flag = f"--{setting.name.replace('_', '-')}"
        parser.add_argument(flag, help=setting.metadata["doc"] + note, **options)


def chosen_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Those of the config file, overruled by the flags."""
    settings = read_settings(args.config) if args.config else {}
    flags = {setting.name: getattr(args, setting.name) for setting in fields(Config)}
    return settings | {name: value for name, value in flags.items() if value is not None}
