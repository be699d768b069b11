"""`gazegan robustness`."""

import argparse

from gazegan_jax.cli.flags import add_scoring_arguments
from gazegan_jax.cli.process import add_device_arguments
from gazegan_jax.cli.reporting import ReportFolder, add_report_arguments
from gazegan_jax.cli.transform import add_transformation_arguments
from gazegan_jax.cli.user_code import add_generator_argument, import_generator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_report_arguments(parser)
    add(
        "--models",
        required=True,
        nargs="+",
        action="extend",
        metavar="M",
        help="run folders, or names from `gazegan models`",
    )
    add_scoring_arguments(parser)
    add_transformation_arguments(parser)
    add(
        "--metrics",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="metrics such as nss, or groups such as default",
    )
    add("--limit", type=int, metavar="N", help="score N pictures, spread evenly through the split")
    add_generator_argument(parser)
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.data.loading import load_dataset
    from gazegan_jax.evaluation.robustness import robustness
    from gazegan_jax.reports.robustness_page import RobustnessReport

    folder, dataset = ReportFolder(args), load_dataset(args.data, args.sigma)
    flags = ("split", "preset", "protocol", "metrics", "limit", "seed", "devices")
    result = robustness(
        dataset,
        args.models,
        args.only or ["table1"],
        journal=args.out / "progress.jsonl",
        generator=import_generator(args.generator),
        samples=True,
        progress=True,
        **{name: getattr(args, name) for name in flags},
    )
    folder.write(RobustnessReport(result), dataset.root)
    print("Seconds spent:", ", ".join(f"{name} {s:.1f}" for name, s in result.seconds.items()))
