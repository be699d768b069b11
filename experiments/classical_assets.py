"""Rebuild the assets that ship with the classical models, from the training splits."""

import argparse
from pathlib import Path

import numpy as np

from gazegan_jax import load_dataset
from gazegan_jax.studies import classical_assets

JUDD_SIGMA = 35.0  # The blur of the gaze that the shipped weights learned from.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--osie", default="osie", help="pictures for aim, ls and lgs")
parser.add_argument("--mit1003", default="mit1003", help="gaze for judd")
parser.add_argument("--out", type=Path, required=True, help="files of the same names are replaced")
args = parser.parse_args()

args.out.mkdir(parents=True, exist_ok=True)
pictures, gaze = load_dataset(args.osie).split("train"), load_dataset(args.mit1003)
np.savez_compressed(args.out / "steerable", **classical_assets.steerable_filters())
np.savez_compressed(args.out / "aim", **classical_assets.learn_aim(pictures))
np.savez_compressed(args.out / "sparse", **classical_assets.learn_dictionaries(pictures))
np.savez_compressed(
    args.out / "judd", **classical_assets.learn_judd(gaze.split("train"), JUDD_SIGMA)
)
