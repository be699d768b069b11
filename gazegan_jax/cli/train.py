"""`gazegan train`. Its flags are the fields of `Config`."""

import argparse
from pathlib import Path

from gazegan_jax.cli.process import add_host_arguments
from gazegan_jax.cli.settings import add_settings, chosen_config
from gazegan_jax.runtime import heap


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
        import jax

        from gazegan_jax.evaluation.registry import load_model
        from gazegan_jax.reports.training_summary import closing_summary
        from gazegan_jax.training.loop import train

    config, code = chosen_config(args, args.out)
    teacher = load_model(config.teacher, devices=1) if config.teacher else None
    train(config, args.out, generator=code.generator, losses=code.losses, teacher=teacher)
    if jax.process_index() == 0:
        print(closing_summary(args.out, args.generator if code.generator else None))
