"""Flags that several commands share."""

import argparse


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", required=True, metavar="D", help="a dataset's folder, or a public set's name")
    add("--sigma", type=float, metavar="PX", help="blur of the target density, in pixels")


def add_scoring_arguments(
    parser: argparse.ArgumentParser, default_split: str = "what is held out"
) -> None:
    add = parser.add_argument
    add("--split", metavar="S", help=f"train, validation, test or all (default: {default_split})")
    add(
        "--protocol",
        choices=("tuebingen", "mit"),
        default="tuebingen",
        type=str.lower,
        help="the benchmark whose conventions the metrics follow (default: tuebingen)",
    )
