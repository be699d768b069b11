"""`gazegan models`."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the list as JSON")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, whatever it holds")


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.cli.inputs import input_files
    from gazegan_jax.evaluation.registry import list_models
    from gazegan_jax.files.outputs import Origin, Outputs
    from gazegan_jax.reports.text_tables import format_table

    models, columns = list_models(), ["name", "kind", "description"]
    if args.json:
        outputs, origin = Outputs(args.overwrite, input_files([args.json])), Origin("models")
        outputs.check({args.json: origin})
        outputs.write_text(args.json, json.dumps(models, indent=1) + "\n", origin)
    print(format_table([columns, *([model[key] for key in columns] for model in models)]))
