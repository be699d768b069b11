"""What `evaluate` and `crossval` share: further models in, tables and figures out."""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gazegan_jax.errors import InputError
from gazegan_jax.files.outputs import Origin, Outputs

if TYPE_CHECKING:
    from gazegan_jax.data.dataset import Dataset
    from gazegan_jax.evaluation.comparison import Comparison

_FILES = {
    "json": "write means, intervals, tests and each image's scores",
    "csv": "write a row for each model and image",
    "html": "write a page of tables, figures and the best and worst images",
    "latex": "write the tables as LaTeX",
    "markdown": "write the tables as Markdown",
    "figure": "draw the same pictures for every model, beside the recorded gaze",
}
_FIGURES, _FIGURE_SUFFIXES = ("figure", "curve"), (".pdf", ".png", ".svg", ".jpg", ".jpeg")


def add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, help: str) -> None:
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=help)


def add_comparison_arguments(parser: argparse.ArgumentParser, models: str, reference: str) -> None:
    """`models` and `reference` say what the command takes those flags to be."""
    add_list(parser, "--model", "[LABEL=]M", models)
    add_list(parser, "--maps", "[LABEL=]DIR", "folders of maps, named like the pictures")
    parser.add_argument(
        "--fit-maps",
        choices=("crop", "crop-end", "stretch"),
        help="for maps of other proportions than their pictures: crop padding off both sides or "
        "off the bottom and right, or stretch",
    )
    add_list(
        parser, "--reference", "LABEL", f"what the others are tested against (default: {reference})"
    )
    add_list(
        parser, "--metrics", "NAME", "names such as nss or emd; or default, thresholded, histogram"
    )
    for name, help in _FILES.items():
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=help)
    add_list(parser, "--pictures", "NAME", "those of --figure and --html (default: five)")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace files that this command did not write"
    )


class ScoreFiles:
    """The files that the flags ask for, checked before the work begins. Process 0 writes them."""

    def __init__(self, args: argparse.Namespace, dataset: "Dataset", *inputs: str | None) -> None:
        import jax

        from gazegan_jax.cli.inputs import input_files
        from gazegan_jax.evaluation.candidates import split_label

        self._args, self._dataset, self._origin = args, dataset, Origin(args.command)
        self._writes = jax.process_index() == 0
        given = {name: getattr(args, name, None) for name in (*_FILES, *_FIGURES)}
        self._paths = {name: path for name, path in given.items() if path and self._writes}
        paths = list(self._paths.values())
        if len({path.resolve() for path in paths}) < len(paths):
            flags = ", ".join(f"--{name}" for name in self._paths)
            raise InputError(f"{flags} must name different files")
        for path in filter(None, map(given.get, _FIGURES)):
            if path.suffix.lower() not in _FIGURE_SUFFIXES:
                raise InputError(f"{path}: a figure's name ends in {', '.join(_FIGURE_SUFFIXES)}")
        models, maps = ([split_label(x).source for x in own] for own in (args.model, args.maps))
        read = input_files(paths, dataset, [*models, *filter(None, inputs)], maps) if paths else ()
        self._outputs = Outputs(args.overwrite, read)
        self._outputs.check(dict.fromkeys(paths, self._origin))

    def options(self) -> dict[str, Any]:
        """For `compare`, so that it keeps the maps that these files show."""
        args, shows = self._args, self._paths.keys() & {"html", "figure"}
        return {
            "references": args.reference,
            "protocol": args.protocol,
            "metrics": args.metrics,
            "pictures": args.pictures if shows else None,
            "extremes": "html" in shows,
            "progress": True,
        }

    def _texts(self, comparison: "Comparison") -> dict[str, Callable[[], str]]:
        from gazegan_jax.reports import latex, markdown, score_text

        def page() -> str:
            from gazegan_jax.reports.evaluation_page import evaluation_page  # Matplotlib is slow.

            return evaluation_page(self._dataset.root.resolve().name, comparison)

        return {
            "json": lambda: score_text.scores_json(comparison),
            "csv": lambda: score_text.scores_csv(comparison.results),
            "latex": lambda: latex.scores_latex(comparison),
            "markdown": lambda: markdown.scores_markdown(comparison),
            "html": page,
        }

    def write(self, comparison: "Comparison") -> None:
        """Write every file, then print the tables."""
        from gazegan_jax.reports.score_text import scores_text

        for name, path in self._paths.items():
            if name in _FIGURES:
                from gazegan_jax.reports import figures, plots

                draw = figures.maps_figure if name == "figure" else figures.step_curves
                with self._outputs.writing(path, self._origin) as scratch:
                    plots.save(draw(comparison), scratch)
            else:
                self._outputs.write_text(path, self._texts(comparison)[name](), self._origin)
        if self._writes:
            width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
            print(scores_text(comparison, width))
