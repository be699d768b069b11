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
        help="pictures, videos, folders, or a public set such as mit300",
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
    add(
        "--format",
        choices=("png", "npy", "log-density"),
        default="png",
        help="png to view (a video's is .mp4), npy to score, or natural logarithms as .npy",
    )
    add("--overlay", action="store_true", help="also write each map as a heat map on its picture")
    add(
        "--regions",
        type=Path,
        metavar="FILE",
        help="a table of boxes (name, x, y, width, height); writes each one's share of attention",
    )
    add(
        "--peaks",
        type=int,
        default=0,
        metavar="N",
        help="write the N likeliest points, and mark them on the overlay",
    )
    add(
        "--screenful",
        default="auto",
        metavar="PX",
        help="length of the pieces in which a tall or wide picture is seen; or auto, or whole",
    )
    add(
        "--center-bias",
        default="on",
        metavar="B",
        help="off, or a map file or a dataset whose gaze replaces the model's own centre bias",
    )
    add("--overwrite", action="store_true", help="replace other models' maps and other files")
    add_generator_argument(parser)
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from gazegan_jax.evaluation.prediction import predict_files
    from gazegan_jax.evaluation.registry import load_model

    options = {"center_bias": args.center_bias, "screenful": args.screenful}
    options["generator"] = import_generator(args.generator)
    done = predict_files(
        lambda: load_model(args.model, args.devices, args.checkpoint, **options),
        args.inputs,
        args.out,
        args.format,
        overlays=args.overlay,
        regions=args.regions,
        peaks=args.peaks,
        also_read=[Path(args.center_bias)] if Path(args.center_bias).is_file() else [],
        overwrite=args.overwrite,
        progress=True,
    )
    for line in (*done.notes, *done.failures):
        print(f"gazegan predict: {line}", file=sys.stderr)
    step = "" if done.step is None else f", with the checkpoint of step {done.step}"
    print(f"Wrote {len(done.written)} map{'s' * (len(done.written) != 1)} to {args.out}{step}")
    return 1 if done.failures else 0
