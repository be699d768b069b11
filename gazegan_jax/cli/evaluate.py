"""`gazegan evaluate`."""

import argparse
from pathlib import Path

from gazegan_jax.cli.flags import add_data_arguments, add_scoring_arguments
from gazegan_jax.cli.process import add_device_arguments
from gazegan_jax.cli.user_code import add_generator_argument, import_generator
from gazegan_jax.errors import InputError
from gazegan_jax.files.outputs import Origin, Outputs

_ORIGIN = Origin("evaluate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_list(flag: str, metavar: str, help: str) -> None:
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], metavar=metavar, help=help
        )

    add = parser.add_argument
    add_data_arguments(parser)
    add_list("--model", "M", "run folders, names from `gazegan models`, or inter-observer")
    add_list("--maps", "DIR", "folders of .npy, PNG or JPEG maps, named like the pictures")
    add_list(
        "--checkpoint",
        "STEP",
        "which checkpoints of each run: steps, best (the default), latest or all",
    )
    add_scoring_arguments(parser)
    add_list("--metrics", "NAME", "names such as nss or emd; or default, thresholded, histogram")
    add("--json", type=Path, metavar="FILE", help="write means, intervals and each image's scores")
    add("--csv", type=Path, metavar="FILE", help="write a row for each model and image")
    add("--html", type=Path, metavar="FILE", help="write a page of the best and worst images")
    add("--overwrite", action="store_true", help="replace files that evaluate did not write")
    add_generator_argument(parser)
    add_device_arguments(parser, hosts=True)


def run(args: argparse.Namespace) -> None:
    import jax

    from gazegan_jax.cli.inputs import input_files
    from gazegan_jax.data.loading import load_dataset
    from gazegan_jax.evaluation.comparison import compare
    from gazegan_jax.evaluation.extremes import extremes
    from gazegan_jax.reports import text_tables

    if not args.model and not args.maps:
        raise InputError("say what to score, with --model or --maps")
    writes = jax.process_index() == 0
    paths = [path for path in (args.json, args.csv, args.html) if path and writes]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--json, --csv and --html must name different files")
    dataset = load_dataset(args.data, args.sigma)
    inputs = input_files(paths, dataset, args.model, args.maps) if paths else ()
    outputs = Outputs(args.overwrite, inputs)
    outputs.check(dict.fromkeys(paths, _ORIGIN))
    results, galleries = [], {}
    options = {name: getattr(args, name) for name in ("split", "protocol", "metrics", "devices")}
    options["generator"] = import_generator(args.generator)
    for scores, model in compare(
        dataset, args.model, args.maps, args.checkpoint, progress=True, **options
    ):
        results.append(scores)
        if args.html and model and writes:
            galleries[scores.model] = extremes(dataset, model, scores)
    if not writes:
        return
    if args.json:
        outputs.write_text(args.json, text_tables.scores_json(results), _ORIGIN)
    if args.csv:
        outputs.write_text(args.csv, text_tables.scores_csv(results), _ORIGIN)
    if args.html:
        from gazegan_jax.reports.evaluation_page import evaluation_page

        page = evaluation_page(dataset.root.resolve().name, results, galleries)
        outputs.write_text(args.html, page, _ORIGIN)
    print(text_tables.scores_text(results))
