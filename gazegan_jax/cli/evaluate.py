"""`gazegan evaluate`."""

import argparse
from pathlib import Path

from gazegan_jax.cli.flags import add_data_arguments, add_scoring_arguments
from gazegan_jax.cli.process import add_device_arguments
from gazegan_jax.cli.score_files import ScoreFiles, add_comparison_arguments, add_list
from gazegan_jax.cli.user_code import add_generator_argument, import_generator
from gazegan_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_data_arguments(parser)
    models = "run folders, names from `gazegan models`, or inter-observer"
    add_comparison_arguments(parser, models, reference="the first")
    add_list(
        parser,
        "--checkpoint",
        "STEP",
        "which checkpoints of each run: steps, best (the default), latest or all",
    )
    add("--curve", type=Path, metavar="FILE", help="draw the scores against the checkpoints' steps")
    add_scoring_arguments(parser)
    add(
        "--calibrate",
        action="store_true",
        help="fit each model's blur, nonlinearity and centre bias to the gaze, by cross-validation",
    )
    add_generator_argument(parser)
    add_device_arguments(parser, hosts=True)


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.data.loading import load_dataset
    from gazegan_jax.evaluation.candidates import line_up
    from gazegan_jax.evaluation.comparison import compare

    if not args.model and not args.maps:
        raise InputError("say what to score, with --model or --maps")
    if args.curve and not args.checkpoint:
        raise InputError("--curve needs checkpoints to draw; pass --checkpoint all")
    dataset = load_dataset(args.data, args.sigma)
    files, generator = ScoreFiles(args, dataset), import_generator(args.generator)
    candidates = line_up(
        args.model,
        args.maps,
        args.checkpoint,
        devices=args.devices,
        generator=generator,
        fit_maps=args.fit_maps,
    )
    if args.figure and not any(candidate.load for candidate in candidates):
        raise InputError("--figure needs a model that has maps")
    options = {"split": args.split, "devices": args.devices, "calibrate": args.calibrate}
    files.write(compare(dataset, candidates, **options, **files.options()))
