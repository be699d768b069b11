"""`gazegan crossval`. It takes the settings of `train` and writes the reports of `evaluate`."""

import argparse
from pathlib import Path

from gazegan_jax.cli.flags import add_scoring_arguments
from gazegan_jax.cli.score_files import ScoreFiles, add_comparison_arguments
from gazegan_jax.cli.settings import add_settings, chosen_config
from gazegan_jax.files.outputs import Origin, Outputs
from gazegan_jax.runtime import heap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The first of --data is divided into folds, and any others are only trained on. Run the "
        "command again to resume."
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="where each fold's run goes")
    add("--folds", type=int, default=5, metavar="K", help="how many folds (default: 5)")
    add("--label", default="cross-validated", help="what the tables call the trained model")
    add_scoring_arguments(parser, default_split="all")
    add_comparison_arguments(parser, "further models for the tables", "those of --init-from")
    add_settings(parser)


def run(args: argparse.Namespace) -> None:
    with heap.collecting_once():
        from gazegan_jax.cli.inputs import input_files
        from gazegan_jax.evaluation.candidates import line_up
        from gazegan_jax.evaluation.cross_validation import CrossValidation, fold_folder
        from gazegan_jax.reports.text_tables import to_csv

    config, code = chosen_config(args, fold_folder(args.out, 0, args.folds))
    folds = CrossValidation(
        config,
        args.out,
        args.folds,
        args.split or "all",
        generator=code.generator,
        losses=code.losses,
    )
    files = ScoreFiles(args, folds.dataset, config.init_from)
    table, origin = args.out / f"{args.folds}-folds.csv", Origin("crossval", "folds")
    outputs = Outputs(args.overwrite, input_files([table], folds.dataset))
    outputs.check({table: origin})
    others = line_up(
        args.model,
        args.maps,
        devices=config.devices,
        generator=code.generator,
        fit_maps=args.fit_maps,
    )
    comparison = folds.run(others, label=args.label, **files.options())
    rows = ([e.name, number] for number, fold in enumerate(folds.folds, 1) for e in fold)
    outputs.write_text(table, to_csv(["image", "fold"], sorted(rows)), origin)
    files.write(comparison)
