"""What `robustness` and `invariance` share: a dataset in, a folder of results out."""

import argparse
from pathlib import Path
from typing import Protocol

from gazegan_jax.cli.flags import add_data_arguments
from gazegan_jax.files.outputs import Origin, Outputs
from gazegan_jax.files.storage import check_folder


class Report(Protocol):
    def text(self) -> str: ...
    def csv(self) -> str: ...
    def page(self, title: str) -> str: ...


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_data_arguments(parser)
    add(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="where results.csv and report.html go",
    )
    add("--overwrite", action="store_true", help="replace results that other settings gave")


class ReportFolder:
    """Checked before the work begins. Only the same command may refresh its files unasked."""

    def __init__(self, args: argparse.Namespace) -> None:
        from gazegan_jax.cli.inputs import input_files

        out, ignored = check_folder(args.out), ("out", "overwrite", "handler", "devices")
        settings = {name: x for name, x in sorted(vars(args).items()) if name not in ignored}
        self._origin = Origin(args.command, repr(settings))
        self._table, self._page = paths = out / "results.csv", out / "report.html"
        self._outputs = Outputs(args.overwrite, input_files(paths))
        self._outputs.check(dict.fromkeys(paths, self._origin))

    def write(self, report: Report, dataset_root: Path) -> None:
        self._outputs.write_text(self._table, report.csv(), self._origin)
        self._outputs.write_text(self._page, report.page(dataset_root.resolve().name), self._origin)
        print(report.text())
        print(f"Wrote {self._table} and {self._page}")
