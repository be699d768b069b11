"""Copy some of a dataset's training and validation pictures, for a model that is slow to encode."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from gazegan_jax import load_dataset
from gazegan_jax.data.layouts import plain
from gazegan_jax.data.splits import name_hash, named_split

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a dataset's folder")
parser.add_argument("out", type=Path, help="the folder to write")
parser.add_argument("--train", type=int, required=True, metavar="N")
parser.add_argument("--validation", type=int, required=True, metavar="N")
args = parser.parse_args()

dataset = load_dataset(args.data)
chosen = {}
for split in ("train", "validation"):
    # Names often sort by subject matter, which their hashes do not.
    shuffled = sorted(named_split(dataset, split)[1], key=lambda e: name_hash(e.name))
    chosen[split] = shuffled[: getattr(args, split)]
examples = (*chosen["train"], *chosen["validation"])
for example in examples:
    copy = args.out / "images" / f"{example.name}{example.path.suffix}"
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(example.path, copy)
splits = {split: frozenset(e.name for e in own) for split, own in chosen.items()}
plain.write_tables(replace(dataset, root=args.out, examples=examples, splits=splits))
