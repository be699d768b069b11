"""`gazegan demo`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("demo-output"),
        metavar="DIR",
        help="where the results go (default: demo-output)",
    )
    parser.set_defaults(devices=2)


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.evaluation.comparison import Comparison
    from gazegan_jax.reports.score_text import scores_text
    from gazegan_jax.studies.demo import run_demo

    scores, picture = run_demo(args.out)
    print("Generated scenes with simulated gaze: these scores say nothing about real pictures.")
    print(scores_text(Comparison.of(scores)))
    print(f"Image, target and prediction: {picture}")
