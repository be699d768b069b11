"""One contender's train step or prediction, timed in a process of its own.

`benchmarks.step` starts this with a JSON job, then sends counts of calls to time. Both frameworks
get the same weights, inputs, precision and allocator settings.
"""

import itertools
import json
import os
import resource
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks import scenes, timing
from gazegan_jax import heap

Work = Callable[[], Any]
# Both frameworks' heaps grow, and fault pages in, over the first few calls.
_WARMUPS = 2


class Subject(NamedTuple):
    """`settle` follows the first call of `work`, whose result is compared with the other side's."""

    compile_ahead: Work
    work: Work
    settle: Work
    device_peak: Callable[[], float]


def _numpy_weights(shapes: Any) -> Any:
    import jax

    random = np.random.default_rng(0)

    def draw(path: tuple, x: Any) -> np.ndarray:
        if x.ndim > 1:
            return 0.02 * random.standard_normal(x.shape, np.float32)
        if path[-2].key == "logits":
            return np.full(x.shape, 0.3 if x.ndim else -1.5, np.float32)
        return np.full(x.shape, path[-1].key == "scale", np.float32)

    return jax.tree.map_with_path(draw, shapes)


def _jax_work(job: dict[str, Any]) -> Subject:
    import jax
    import optax

    from gazegan_jax.models.gazegan import Discriminator, Generator
    from gazegan_jax.models.layers import Numerics, prepare_kernels
    from gazegan_jax.training.optimiser import Optimiser
    from gazegan_jax.training.replicas import Replicas
    from gazegan_jax.training.shares import AXIS
    from gazegan_jax.training.step import Batch, Learner

    numerics, size = Numerics(job["dtype"], job["lowering"]), tuple(job["size"])
    adam = Optimiser(optax.adam(2e-4, 0.5))
    generator = Generator(job["width"], numerics=numerics)
    learner = Learner(generator, Discriminator(job["width"], numerics), adam, adam, axis=AXIS)
    batch = Batch(scenes.images(job["batch"], size), *scenes.gaze_maps(job["batch"], size)[1:])
    weights = _numpy_weights(jax.eval_shape(learner.init, jax.random.key(0), batch))
    if job["weights"]:
        flat = {jax.tree_util.keystr(path, simple=True, separator="|"): x
                for path, x in jax.tree.leaves_with_path(weights)}  # fmt: skip
        np.savez(job["weights"], **flat)
    replicas = Replicas(1)
    placed = replicas.replicate(batch)
    if job["work"] == "step":
        state = replicas.replicate(learner.start_on_host(*weights))
    else:
        state = replicas.replicate(weights[0])
    del weights
    compiled: Any = None

    def compile_step() -> None:
        nonlocal compiled
        compiled = replicas.compile(learner.step, state, placed, donate=(0,))

    def step() -> Any:
        nonlocal state
        state, terms = compiled(state, placed)
        return np.asarray(jax.block_until_ready((state, terms))[1]["generator"])

    def compile_prediction() -> None:
        nonlocal compiled, state
        lower = replicas.compile(lambda p: prepare_kernels(generator, p, batch.image), state)
        state = lower(state)
        compiled = replicas.compile(lambda v, x: generator.apply(v, x)[0], state, placed.image)

    def predict() -> Any:
        return np.asarray(compiled(state, placed.image))

    def device_peak() -> float:
        return (replicas.local[0].memory_stats() or {}).get("peak_bytes_in_use", 0)

    stepping = job["work"] == "step"
    works = (compile_step, step) if stepping else (compile_prediction, predict)
    return Subject(*works, lambda: None, device_peak)


def _torch_work(job: dict[str, Any]) -> Subject:
    import torch

    from benchmarks import parity, torch_gazegan

    device = "cuda" if job["platform"] == "gpu" else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = job["dtype"] != "float32"  # Ours is true float32 too.
    layout = torch.contiguous_format if job["form"] == "eager" else torch.channels_last
    trainer = torch_gazegan.Trainer(job["width"], device, layout, job["dtype"] == "bfloat16")
    with np.load(job["weights"]) as stored:
        for part, module in enumerate((trainer.g, trainer.d)):
            own = (name for name in stored.files if name.startswith(f"{part}|"))
            parity.load_into_peer(
                {name[2:].replace("|", "/"): stored[name] for name in own}, module
            )
    if job["form"] == "compiled":
        trainer.compile("reduce-overhead" if device == "cuda" else "default")
    elif job["form"] == "one-graph":
        trainer.compile("default")
    size = tuple(job["size"])
    image = torch.tensor(scenes.images(job["batch"], size), device=device).permute(0, 3, 1, 2)
    image = image.contiguous(memory_format=layout)
    targets = [
        torch.tensor(x[:, None], device=device) for x in scenes.gaze_maps(job["batch"], size)[1:]
    ]

    def launch() -> Any:
        torch.compiler.cudagraph_mark_step_begin()
        return trainer.step(image, *targets) if job["work"] == "step" else trainer.predict(image)

    def record() -> None:
        nonlocal launch
        if job["form"] == "one-graph":
            launch = torch_gazegan.as_one_graph(launch)

    def device_peak() -> float:
        return torch.cuda.max_memory_allocated() if device == "cuda" else 0

    return Subject(lambda: None, lambda: launch().cpu().numpy(), record, device_peak)


def main() -> None:
    job, replies = json.loads(sys.argv[1]), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Whatever a library prints must not pass for a reply.
    make = _jax_work if job["form"] == "jax" else _torch_work
    compile_ahead, work, settle, device_peak = make(job)
    first = []
    start_up = timing.seconds(compile_ahead) + timing.seconds(lambda: first.append(work()))
    np.save(job["first_result"], np.ravel(first[0]))
    settle()
    if job["form"] != "jax":  # Ours does this as it compiles.
        heap.close_gaps()
    for _ in range(_WARMUPS):
        work()
    for request in itertools.chain(["0"], sys.stdin):
        times = [timing.seconds(work) for _ in range(int(request))]
        host_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        host_peak *= 1 if sys.platform == "darwin" else 1024
        facts = {"first_call_s": start_up, "peak_gb": (device_peak() or host_peak) / 1e9}
        print(json.dumps([times, facts]), file=replies)


if __name__ == "__main__":
    main()
