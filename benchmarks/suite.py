"""The step, prediction and loss kernels beside PyTorch, in one command.

It needs only jax, flax, optax, numpy and torch.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks import losses, step, timing


def main(argv: list[str] | None = None) -> dict[str, Any]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--smoke", action="store_true", help="the accelerator path, at a toy size")
    args = parser.parse_args(argv)
    if args.smoke:
        steps = ["--cases", "predict:4:32x48:2", "--lowering", "native", "--dtype", "bfloat16"]
        steps += ["--rounds", "1", "--forms"]
        kernels = ["--sizes", "32x48", "--batches", "2", "--maps", "dark", "--dtypes", "bfloat16"]
        kernels += ["--no-peer"]
    elif (platform := step.default_platform()) == "cpu":
        steps, kernels = [], ["--sizes", "240x320", "480x640", "1080x1920", "--maps", "dark"]
    else:
        # The peer's other forms launch the same kernels or slower ones, and wait for Python.
        has_peer = platform == "gpu" and find_spec("torch")
        steps = ["--together", "--forms", *(["one-graph"] if has_peer else [])]
        kernels = ["--batches", "1", "16", "--maps", "dark"]
    results = {"step": step.main(steps), "losses": losses.main(kernels)}
    timing.write_json(args.json, results)
    return results


if __name__ == "__main__":
    main()
