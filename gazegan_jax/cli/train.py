"""`gazegan train`. Its flags are the fields of `Config`."""

import argparse
from pathlib import Path
from typing import Any

from gazegan_jax.cli.process import add_host_arguments
from gazegan_jax.cli.settings import add_settings, chosen_settings
from gazegan_jax.runtime import heap
from gazegan_jax.training.config import foreign_settings, make_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Flags overrule the config file, which overrules the preset. Defaults shown are those of "
        "the paper preset. A run that is resumed keeps the settings that are left out."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run folder")
    add_settings(parser)
    add_host_arguments(parser)


def run(args: argparse.Namespace) -> None:
    with heap.collecting_once():
        from gazegan_jax.training.loop import train
        from gazegan_jax.training.run import Run

    settings, code = chosen_settings(args)
    if Run(args.out).checkpoints.steps():
        # The devices belong to the machine, not to the run.
        stored: dict[str, Any] = Run(args.out).config(code.generator).settings() | {"devices": None}
        foreign = foreign_settings(settings.get("generator", stored["generator"]))
        settings = {name: x for name, x in stored.items() if name not in foreign} | settings
    train(make_config(**settings), args.out, generator=code.generator, losses=code.losses)
