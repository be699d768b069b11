"""Remake Tables 1 and 2 of "Why You Trust in Visual Saliency", and test its conclusions."""

import argparse
import tomllib
from pathlib import Path

from gazegan_jax import load_dataset, runtime
from gazegan_jax.evaluation.robustness import robustness
from gazegan_jax.files import storage
from gazegan_jax.studies.corruptions import MODELS, study_text

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="mit1003")
parser.add_argument("--split", help="default: what judd was not trained on")
parser.add_argument("--sigma", type=float, help="blur of the target density, in pixels")
parser.add_argument("--limit", type=int, help="score only this many pictures")
parser.add_argument("--journal", type=Path, help="keeps scores, so that a rerun goes on")
args = parser.parse_args()

runtime.keep_freed_memory()
runtime.cache_compilations(storage.cache_dir("compiled"))
result = robustness(
    load_dataset(args.data, args.sigma),
    MODELS,
    ["corruptions"],
    split=args.split,
    protocol="mit",  # The paper used the dataset's own maps, which this takes where they exist.
    metrics="thresholded",
    limit=args.limit,
    journal=args.journal,
    progress=True,
)
print(study_text(result.scores, tomllib.loads(Path(__file__).with_suffix(".toml").read_text())))
