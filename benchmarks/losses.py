"""Microbenchmarks of the loss kernels, beside compiled PyTorch and the memory-bandwidth floor."""

import argparse
import json
import os
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import scenes, timing
from gazegan_jax import losses, runtime
from gazegan_jax.ops import target

# Each kernel, and which of (prediction, density, fixation map) it reads.
KERNELS = {
    "acs": (losses.acs_loss, (0, 1)),
    "content": (losses.content_loss, (0, 1, 2)),
    "l1": (losses.l1_loss, (0, 1)),
    "kl": (losses.kl_loss, (0, 1)),
    "cc": (losses.cc_loss, (0, 1)),
    "nss": (losses.nss_loss, (0, 2)),
}
_CASE = ("kernel", "size", "batch", "dtype", "maps", "device")
_COPIED_BYTES = 2**28


@cache
def bandwidth(device: Any) -> float:
    """Bytes a second, read and written together, of an in-place pass that no cache can hold."""
    held = [jax.device_put(np.ones(_COPIED_BYTES // 4, np.float32), device)]
    increment = jax.jit(lambda x: x + 1, donate_argnums=0)

    def work() -> None:
        held.append(increment(held.pop()).block_until_ready())

    return 2e3 * _COPIED_BYTES / timing.measure(work, 9, 2)["q1_ms"]


def _jax_work(function: Callable, arrays: list[Any]) -> tuple[Callable[[], Any], float]:
    """A call that waits for its result, and the seconds that it took to compile."""
    built = []
    with jax.default_device(arrays[0].device):  # The kernels take their form from it.
        seconds = timing.seconds(lambda: built.append(jax.jit(function).lower(*arrays).compile()))
    return lambda: jax.block_until_ready(built[0](*arrays)), seconds


def _torch_work(case: dict[str, Any], arrays: list[Any]) -> Callable[[], float]:
    """Value and gradient under `torch.compile`, for the two kernels that the peer has."""
    import torch

    from benchmarks import torch_gazegan as peer

    def function(*maps: Any) -> Any:
        maps = tuple(x.float() for x in maps)
        return peer.acs(*maps).mean() if case["kernel"] == "acs" else peer.content_loss(*maps)

    on_gpu = case["platform"] == "gpu"
    device, dtype = "cuda" if on_gpu else "cpu", getattr(torch, case["dtype"])
    if on_gpu:
        torch.cuda.set_device(arrays[0].device.id)
    tensors = [torch.tensor(np.asarray(x, np.float32)).to(device, dtype) for x in arrays]
    tensors[0].requires_grad_()
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False)

    def launch() -> Any:
        value = compiled(*tensors)
        torch.autograd.grad(value, tensors[0])
        return value.detach()

    fastest = cache(lambda: peer.as_one_graph(launch) if on_gpu else launch)
    return lambda: fastest()().item()


def _turn(work: Callable[[], Any]) -> list[float]:
    """Five calls, after one that refills the cache."""
    return [timing.seconds(work) for _ in range(6)][1:]


def run_case(case: dict[str, Any], rounds: int, with_peer: bool) -> dict[str, Any]:
    platform, _, index = case["device"].partition(":")
    device = jax.devices(platform)[int(index or 0)]
    kernel, reads = KERNELS[case["kernel"]]
    rows, columns = map(int, case["size"].split("x"))
    maps = scenes.gaze_maps(case["batch"], (rows, columns), case["maps"])
    arrays = [jax.device_put(maps[i].astype(jnp.dtype(case["dtype"])), device) for i in reads]

    def mean(*inputs: Any) -> Any:
        return kernel(*inputs).mean()

    result = case | {"platform": device.platform, "device_kind": device.device_kind}
    works, compile_s = {}, {}
    for name, function in {"forward": mean, "value_and_gradient": jax.value_and_grad(mean)}.items():
        works[name], compile_s[name] = _jax_work(function, arrays)
    if with_peer and case["kernel"] in ("acs", "content") and device.platform != "tpu":
        works["torch"] = _torch_work(result, arrays)
        compile_s["torch"] = timing.seconds(works["torch"])
        result["difference"] = abs(float(works["forward"]()) / works["torch"]() - 1)
    times = timing.take_turns({name: partial(_turn, work) for name, work in works.items()}, rounds)
    result |= {
        name: timing.summarise(times[name]) | {"compile_s": compile_s[name]} for name in works
    }
    forward, both = result["forward"], result["value_and_gradient"]
    # No kernel can do less than read each map once and, for the gradient, write one.
    map_ms = 1e3 * arrays[0].nbytes / bandwidth(device)
    forward["floor_ms"], both["floor_ms"] = len(arrays) * map_ms, (len(arrays) + 1) * map_ms
    result["backward_ms"] = both["median_ms"] - forward["median_ms"]
    if "torch" in result:
        result["speed_up"] = result["torch"]["median_ms"] / both["median_ms"]
    return result


def _row(result: dict[str, Any]) -> dict[str, Any]:
    forward, both = result["forward"], result["value_and_gradient"]
    row = {name: result[name] for name in _CASE} | {
        "compile, s": both["compile_s"],
        "forward ms": forward["median_ms"],
        "its floor": forward["floor_ms"],
        "backward ms": result["backward_ms"],
        "both, ms (quartiles)": timing.spread(both),
        "their floor": both["floor_ms"],
        "ms an image": both["median_ms"] / result["batch"],
    }
    if "torch" in result:
        row["PyTorch ms"] = timing.spread(result["torch"])
        row |= {"speed-up": result["speed_up"], "difference": result["difference"]}
    return row


def _label(result: dict[str, Any]) -> str:
    return " ".join(str(result[name]) for name in _CASE)


def plot(results: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 1.4 + 0.25 * len(results)), layout="constrained")
    axes = figure.subplots()
    series = {
        "bandwidth floor": ("value_and_gradient", "floor_ms", "|"),
        "forward": ("forward", "median_ms", "."),
        "value and gradient": ("value_and_gradient", "median_ms", "o"),
        "compiled PyTorch": ("torch", "median_ms", "x"),
    }
    for name, (part, key, marker) in series.items():
        times = [r[part][key] / r["batch"] if part in r else np.nan for r in results]
        axes.plot(times, list(map(_label, results)), marker, label=name)
    axes.set(xscale="log", xlabel="ms an image")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4)
    figure.savefig(path)


def compare(before: Path, after: Path) -> list[dict[str, Any]]:
    """The cases that two reports share. A change is clear when their quartiles do not overlap."""
    old, new = (
        {_label(r): r["value_and_gradient"] for r in json.loads(path.read_text())["results"]}
        for path in (before, after)
    )
    return [
        {
            "case": case,
            "before, ms": timing.spread(a),
            "after, ms": timing.spread(b := new[case]),
            "speed-up": a["median_ms"] / b["median_ms"],
            "clear": "yes" if a["q3_ms"] < b["q1_ms"] or b["q3_ms"] < a["q1_ms"] else "no",
        }
        for case, a in old.items()
        if case in new
    ]


def _size(text: str) -> str:
    rows, columns = map(int, text.lower().split("x"))
    return f"{rows}x{columns}"


def main(argv: list[str] | None = None) -> list[dict[str, Any]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=["acs", "content"])
    parser.add_argument("--sizes", nargs="+", type=_size, default=["480x640"], metavar="HxW")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 8, 32], metavar="N")
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "bfloat16"], default=["float32"])
    parser.add_argument("--maps", nargs="+", choices=["dark", "noise"], default=["dark", "noise"])
    parser.add_argument("--devices", nargs="+", metavar="cpu|gpu:N|tpu:N")
    parser.add_argument("--rounds", type=int, default=4, help="turns of five calls")
    parser.add_argument("--no-peer", action="store_true", help="leave PyTorch out")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    parser.add_argument("--compare", type=Path, nargs=2, metavar=("BEFORE", "AFTER"))
    args = parser.parse_args(argv)
    if args.compare:
        try:
            rows = compare(*args.compare)
        except (OSError, ValueError, KeyError) as error:
            parser.exit(1, f"cannot compare {args.compare[0]} with {args.compare[1]}: {error!r}\n")
        timing.print_table(rows) if rows else parser.exit(1, "the files share no case\n")
        return rows
    if not target.may_be_accelerator():
        runtime.keep_freed_memory()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    devices = args.devices or [jax.default_backend()]
    choices = args.kernels, args.sizes, args.batches, args.dtypes, args.maps, devices
    with_peer = not args.no_peer and find_spec("torch") is not None
    results = [
        run_case(dict(zip(_CASE, case, strict=True)), args.rounds, with_peer)
        for case in product(*choices)
    ]
    timing.print_table(list(map(_row, results)))
    timing.write_json(args.json, results)
    if args.plot:
        plot(results, args.plot)
    return results


if __name__ == "__main__":
    main()
