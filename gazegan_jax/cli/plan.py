"""`gazegan plan`. It takes the settings of `train`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from gazegan_jax.cli.settings import add_settings, chosen_settings
from gazegan_jax.planning.cards import CARDS
from gazegan_jax.training.config import make_config

if TYPE_CHECKING:
    from gazegan_jax.planning.plan import Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Here --devices is the number of GPUs on all hosts together. No data is read."
    add = parser.add_argument
    add("--target", choices=CARDS, default="h100", type=str.lower, help="the GPU (default: h100)")
    add("--hlo", type=Path, metavar="FILE", help="also write the compiled program")
    add("--json", type=Path, metavar="FILE", help="also write the figures as JSON")
    add("--overwrite", action="store_true", help="replace those files, whatever they hold")
    add_settings(parser)
    parser.set_defaults(without_devices=True)


def _summary(plan: "Plan") -> str:
    verdict = "fits" if plan.fits else "DOES NOT FIT; use a smaller --batch, or --accumulate"
    return f"""\
One step on {plan.devices} x {plan.card}, batch {plan.batch}. For each device:
  Memory           {plan.memory_bytes / 1e9:.3g} GB of the {plan.available_bytes / 1e9:.0f} GB \
that JAX takes by default: {verdict}
  Kernels          {plan.kernels:,}
  Bytes moved      {plan.bytes_moved / 1e9:.3g} GB
  Bytes exchanged  {plan.bytes_exchanged / 1e9:.3g} GB
  Arithmetic       {plan.flops / 1e9:,.1f} GFLOP
  Lower bound      {plan.lower_bound_ms:.3g} ms, set by {plan.limited_by}
The bound is a calculation from the card's peak rates, not a measurement."""


def run(args: argparse.Namespace) -> None:
    from gazegan_jax.cli.inputs import input_files
    from gazegan_jax.errors import InputError
    from gazegan_jax.files.outputs import Origin, Outputs
    from gazegan_jax.planning.plan import plan

    settings, code = chosen_settings(args)
    config = make_config(**settings).with_generator(code.generator)
    paths = [path for path in (args.hlo, args.json) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"{args.json}: --hlo and --json need different files")
    outputs = Outputs(args.overwrite, [*input_files(paths), *filter(None, [args.config])])
    origin = Origin("plan")
    outputs.check(dict.fromkeys(paths, origin))
    result = plan(config, args.target, code.losses)
    figures = asdict(result)
    program = figures.pop("program")
    for path, text in ((args.hlo, program), (args.json, json.dumps(figures, indent=1) + "\n")):
        if path:
            outputs.write_text(path, text, origin)
    print(_summary(result))
