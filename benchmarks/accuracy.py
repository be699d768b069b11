"""Accuracy against time for every shipped and classical model, as a plot.

python -m benchmarks.accuracy --data mit1003 --json FILE --plot docs/accuracy-and-time.svg

What FILE already holds is not measured again, so a stopped run goes on where it was.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from benchmarks import timing
from benchmarks.models import photograph
from gazegan_jax import evaluate, load_dataset, load_model
from gazegan_jax.evaluation.registry import list_models

Row = dict[str, Any]
_COLOURS = {"neural": "#b91c1c", "classical": "#1d4ed8"}
_LINE_HEIGHT, _LABEL_WIDTH = 0.055, 0.36  # In NSS, and in decades of time.


def plot(rows: list[Row], title: str) -> Figure:
    """Each label moves down until it is clear of those before it."""
    figure = Figure(figsize=(7.5, 6), layout="constrained")
    axes = figure.subplots()
    placed: list[tuple[float, float]] = []
    for row in sorted(rows, key=lambda row: -row["nss"]):
        x, y, colour = row["median_ms"], row["nss"], _COLOURS[row["kind"]]
        near = [old for at, old in placed if abs(np.log10(x / at)) < _LABEL_WIDTH]
        placed.append((x, min([y, *(old - _LINE_HEIGHT for old in near)])))
        axes.plot(x, y, "o", color=colour, ms=4)
        line = {"arrowstyle": "-", "color": colour, "lw": 0.4, "relpos": (0, 0.5), "shrinkA": 0}
        where = 1.1 * x, placed[-1][1]
        axes.annotate(row["name"], (x, y), where, va="center", size=8, arrowprops=line)
    axes.set(xscale="log", xlabel="Milliseconds for a 768x1024 picture", ylabel="NSS", title=title)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.margins(0.12)
    axes.grid(color="#e4e4e7")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, metavar="D")
    parser.add_argument("--split", default="validation")
    parser.add_argument("--json", type=Path, required=True, metavar="FILE")
    parser.add_argument("--plot", type=Path, metavar="FILE")
    measures = ["nss", "median_ms"]
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures)
    args = parser.parse_args()
    rows = [{key: row[key] for key in ("name", "kind")} for row in list_models()]
    rows = [row for row in rows if row["kind"] in _COLOURS]
    dataset, picture = load_dataset(args.data), photograph()
    known = json.loads(args.json.read_text())["results"] if args.json.exists() else []
    rows = [next((old for old in known if old["name"] == row["name"]), row) for row in rows]
    for row in rows:
        if missing := set(args.measure) - row.keys():
            model = load_model(row["name"])
            if "nss" in missing:
                row["nss"] = evaluate(dataset, model, split=args.split, metrics=["nss"]).mean["nss"]
            if "median_ms" in missing:
                row |= timing.measure(lambda model=model: model.predict(picture), 5)
            timing.write_json(args.json, rows)
    timing.print_table(rows)
    if args.plot:
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gazegan"}):
            title = f"{Path(args.data).name}, {args.split} split"
            plot(rows, title).savefig(args.plot, metadata={"Date": None})


if __name__ == "__main__":
    main()
