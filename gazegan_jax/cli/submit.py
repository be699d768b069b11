"""`gazegan submit`."""

import argparse
from pathlib import Path

from gazegan_jax.cli.process import add_device_arguments
from gazegan_jax.cli.user_code import add_generator_argument, import_generator

_INSTRUCTIONS = "https://saliency.tuebingen.ai/submission.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Nothing is uploaded. {_INSTRUCTIONS} says where to send the archive."
    add = parser.add_argument
    add("--model", required=True, metavar="M", help="a run folder, or a name from `gazegan models`")
    add("--data", required=True, metavar="D", help="mit300, cat2000-test, or their folder")
    add("--out", required=True, type=Path, metavar="FILE.zip", help="name it after the model")
    add("--checkpoint", metavar="STEP", help="of a run: a step, best (the default) or latest")
    add(
        "--format",
        choices=("npy", "png", "jpg"),
        help="npy for log densities, the default for a model that has a density; else png",
    )
    add("--overwrite", action="store_true", help="replace another model's archive, or any file")
    add_generator_argument(parser)
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.evaluation.registry import load_model
    from gazegan_jax.evaluation.submission import write_submission

    generator = import_generator(args.generator)
    lines = write_submission(
        lambda: load_model(args.model, args.devices, args.checkpoint, generator=generator),
        args.data,
        args.out,
        args.format,
        overwrite=args.overwrite,
        progress=True,
    )
    print(*lines, f"Where to send it: {_INSTRUCTIONS}", sep="\n")
