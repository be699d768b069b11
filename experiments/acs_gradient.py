"""Why ACS hurts: the size and direction of each loss term's gradient, before and after training."""

import argparse

from gazegan_jax.cli import guarded
from gazegan_jax.cli.flags import add_data_arguments
from gazegan_jax.reports.text_tables import estimate_cell, format_table
from gazegan_jax.studies.gradients import gradient_study


def measure(args: argparse.Namespace) -> None:
    for state, found in gradient_study(args.model, args.data, args.pictures, args.sigma).items():
        rows = [[term, *map(estimate_cell, own.values())] for term, own in found.items()]
        print(format_table([[state, *found["acs"]], *rows]), end="\n\n")


parser = argparse.ArgumentParser(description=__doc__)
add_data_arguments(parser)
parser.add_argument("--model", default="dino", metavar="M", help="a run or a shipped model")
parser.add_argument("--pictures", type=int, default=12, metavar="N", help="of the validation split")
raise SystemExit(guarded("acs_gradient", measure, parser.parse_args()))
