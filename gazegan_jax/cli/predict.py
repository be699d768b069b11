"""`gazegan predict`."""

import argparse
import sys
from pathlib import Path

from gazegan_jax.cli.process import add_device_arguments
from gazegan_jax.cli.user_code import add_generator_argument, import_generator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="IMAGE_OR_FOLDER",
        help="pictures, folders, or a public set such as mit300",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="where the maps go")
    add(
        "--model", default="dino", metavar="M", help="a run folder, or a name from `gazegan models`"
    )
    add(
        "--checkpoint",
        metavar="STEP",
        help="which checkpoint of a run: a step, best (the default) or latest",
    )
    add("--format", choices=("png", "npy"), default="png", help="png to view, npy to score")
    add("--overlay", action="store_true", help="also write each map as a heat map on its picture")
    add("--overwrite", action="store_true", help="replace other models' maps and other files")
    add_generator_argument(parser)
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from gazegan_jax.evaluation.prediction import predict_files
    from gazegan_jax.evaluation.registry import load_model

    generator = import_generator(args.generator)
    done = predict_files(
        lambda: load_model(args.model, args.devices, args.checkpoint, generator=generator),
        args.inputs,
        args.out,
        args.format,
        overlays=args.overlay,
        overwrite=args.overwrite,
        progress=True,
    )
    for line in (*done.notes, *done.failures):
        print(f"gazegan predict: {line}", file=sys.stderr)
    step = "" if done.step is None else f", with the checkpoint of step {done.step}"
    print(f"Wrote {len(done.written)} map{'s' * (len(done.written) != 1)} to {args.out}{step}")
    return 1 if done.failures else 0
