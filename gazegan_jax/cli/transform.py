"""`gazegan transform`."""

import argparse
import sys
from pathlib import Path


def add_transformation_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--only",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="names such as Noise1, strengths such as JPEG=30, or the sets table1 (the default), "
        "valid, invalid, controls, corruptions and all",
    )
    add(
        "--preset",
        choices=("paper", "released"),
        default="paper",
        help="Table I as printed, or as its released stimuli were made",
    )
    add("--seed", type=int, default=0, metavar="N", help="seed of the random noise")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="IMAGE_OR_DATASET", help="or a folder of pictures")
    add(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="where the results go, in one folder for each transformation",
    )
    add_transformation_arguments(parser)
    add(
        "--sigma",
        type=float,
        metavar="PX",
        help="blur of the target density, to write in dataset.toml",
    )
    add("--overwrite", action="store_true", help="replace transform's own unchanged folders")


def run(args: argparse.Namespace) -> int:
    from gazegan_jax.data.transforming import transform_files

    options = {name: getattr(args, name) for name in ("preset", "seed", "sigma", "overwrite")}
    done = transform_files(args.source, args.out, args.only or ["table1"], progress=True, **options)
    for line in (*done.notes, *done.failures):
        print(f"gazegan transform: {line}", file=sys.stderr)
    print(
        f"Wrote {done.pictures} picture{'s' * (done.pictures != 1)}, "
        f"{'with' if done.has_gaze else 'without'} gaze, to each of "
        f"{len(done.folders)} folder{'s' * (len(done.folders) != 1)} in {args.out}"
    )
    for name, count in done.hidden_fixations.items():
        print(f"{name}: dropped {count} fixations that it hides")
    return 1 if done.failures else 0
