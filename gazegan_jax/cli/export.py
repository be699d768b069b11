"""`gazegan export`."""

import argparse
import hashlib
from dataclasses import replace
from functools import reduce
from pathlib import Path

from gazegan_jax.cli.user_code import add_generator_argument, import_generator
from gazegan_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="M", help="a run or a shipped model; several make an ensemble"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the .safetensors or .onnx to write"
    )
    parser.add_argument(
        "--checkpoint",
        default="best",
        help="which checkpoint: best (the default), latest or a step",
    )
    parser.add_argument(
        "--blur", type=float, metavar="PX", help="blur the maps, in pixels of the model's input"
    )
    parser.add_argument(
        "--mixture",
        type=float,
        nargs="+",
        metavar="WEIGHT",
        help="for a density: how much each training set counts; by default, equally",
    )
    parser.add_argument("--half", action="store_true", help="store kernels as float16")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    add_generator_argument(parser)


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.cli.inputs import input_files
    from gazegan_jax.files.outputs import Origin, Outputs
    from gazegan_jax.training.weights import TrainedModel, load_weights

    is_onnx = args.out.suffix == ".onnx"
    if not (is_onnx or args.out.suffix == ".safetensors"):
        raise InputError(f"{args.out}: the name must end in .safetensors or .onnx")
    if is_onnx and args.half:
        raise InputError("--half is for .safetensors files; an ONNX file is float32")
    weights = reduce(TrainedModel.joined, (load_weights(run, args.checkpoint) for run in args.runs))
    if args.blur is not None:
        if not 0 <= args.blur <= max(weights.config.size):
            raise InputError(f"--blur is from 0 to the canvas's side, not {args.blur}")
        weights = replace(weights, blur=args.blur)
    if args.mixture:
        weights = weights.mixed(args.mixture)
    outputs = Outputs(args.overwrite, input_files([args.out], models=args.runs))
    if is_onnx:
        from gazegan_jax.evaluation.onnx_export import to_onnx

        content = to_onnx(weights, import_generator(args.generator))
    else:
        content = weights.to_bytes(half=args.half)
    # An earlier export may be the only copy of its step, so only an equal one is replaced unasked.
    origin = Origin("export", hashlib.sha256(content).hexdigest())
    outputs.check({args.out: origin})
    with outputs.writing(args.out, origin) as scratch:
        scratch.write_bytes(content)
    print(f"Wrote step {weights.step} of {weights.source} to {args.out}")
