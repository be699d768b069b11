"""What each part of the `dino` preset is worth, by the runs' own validation at their last step."""

import argparse
from pathlib import Path

from gazegan_jax import make_config, train
from gazegan_jax.cli import guarded
from gazegan_jax.reports.text_tables import format_table
from gazegan_jax.training.run import Run

ARMS = {
    "baseline": {},
    "another-seed": {"seed": 1},
    "no-scales": {"parts": ("csc", "center-bias", "blur")},
    "no-csc": {"parts": ("scales", "center-bias", "blur")},
    "no-center-bias": {"parts": ("scales", "csc", "blur")},
    "no-blur": {"parts": ("scales", "csc", "center-bias")},
    "with-refinement": {"parts": ("scales", "csc", "refinement", "center-bias", "blur")},
    "with-acs": {"acs_weight": 10},
    "with-discriminator": {"adversarial_weight": 1},
}
# Short runs need less regularising than the preset has.
BASELINE = {"nss_weight": 20, "dropout": 0.2, "weight_decay": 0}


def compare(args: argparse.Namespace) -> None:
    rows = [["", "NSS", "CC", "KL"]]
    for name in args.arms:
        settings = {"data": args.data, "steps": args.steps, "decay_steps": args.steps}
        folder = train(make_config("dino", **BASELINE | settings | ARMS[name]), args.out / name)
        last = Run(folder).lines("validation")[-1]
        rows.append([name, f"{-last['nss']:.3f}", f"{-last['cc']:.4f}", f"{last['kl']:.4f}"])
    print(format_table(rows))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", nargs="+", required=True, metavar="D")
parser.add_argument("--out", type=Path, required=True, metavar="DIR")
parser.add_argument("--steps", type=int, default=800)
parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
raise SystemExit(guarded("dino_ablation", compare, parser.parse_args()))
