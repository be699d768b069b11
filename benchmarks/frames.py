"""How often gaze is refused as being in another frame: rightly placed, and moved or scaled."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import timing
from gazegan_jax import load_dataset
from gazegan_jax.data.frames import sign_of_another_frame

_RANDOM = np.random.default_rng(0)


def _with_strays(shares: np.ndarray) -> np.ndarray:
    strays = _RANDOM.random((round(0.04 * len(shares)), 2))
    beyond = _RANDOM.uniform(-0.2, 0.2, len(strays))
    strays[np.arange(len(strays)), _RANDOM.integers(0, 2, len(strays))] = beyond + (beyond > 0)
    return np.concatenate([shares, strays])


# Of positions as shares of the picture. The first four are rightly placed.
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as recorded": lambda shares: shares,
    "4% more over the edges": _with_strays,
    "leaning up and left": lambda shares: shares**1.6,
    "on a tall page": lambda shares: shares * (0.7, 0.2),
    "offset by 7%": lambda shares: shares + 0.07,
    "offset by 14%": lambda shares: shares + 0.14,
    "offset by 17% across": lambda shares: shares + np.array([1 / 6, 0]),
    "offset by 30%": lambda shares: shares + 0.3,
    **{f"scaled by {k}": lambda shares, k=k: shares * k for k in (0.5, 0.75, 0.9, 1.1, 1.28, 1.8)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", required=True, metavar="D")
    parser.add_argument("--subsets", type=int, default=500)
    parser.add_argument("--json", type=Path, metavar="FILE")
    args = parser.parse_args()
    rows = [{"gaze": name} for name in CHANGES]
    for source in args.data:
        examples = load_dataset(source).examples
        shares = [(example.fixations + 0.5) / example.size[::-1] for example in examples]
        for row, change in zip(rows, CHANGES.values(), strict=True):
            gaze = [
                (change(s) * e.size[::-1] - 0.5, e.size)
                for s, e in zip(shares, examples, strict=True)
            ]
            for count in (count for count in (6, 30) if count < len(gaze)):
                subsets = (_RANDOM.choice(len(gaze), count, False) for _ in range(args.subsets))
                refused = [bool(sign_of_another_frame([gaze[n] for n in own])) for own in subsets]
                row[f"{Path(source).name}, {count}"] = f"{np.mean(refused):.1%}"
    timing.print_table(rows)
    timing.write_json(args.json, rows)


if __name__ == "__main__":
    main()
