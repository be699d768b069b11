"""Which GPUs a task of a Slurm step should use, from the variables that `srun` sets."""

import re
from collections.abc import Mapping

from gazegan_jax.errors import InputError


def _tasks_on_node(environment: Mapping[str, str]) -> int:
    """From a list such as `2(x3),1`: three nodes with two tasks each, then one with one."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])
    counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    return counts[int(environment["SLURM_NODEID"])]


def local_device_ids(environment: Mapping[str, str]) -> list[int] | None:
    """The task's share of the GPUs that it sees, as `jax.distributed.initialize` takes them.

    Left to itself JAX gives a task one GPU, however many it has. An empty list means all that
    the task sees, and None leaves the choice to JAX.
    """
    if "JAX_LOCAL_DEVICE_IDS" in environment or "SLURM_STEP_TASKS_PER_NODE" not in environment:
        return None
    tasks = _tasks_on_node(environment)
    listed = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    if not listed:
        return [] if tasks == 1 else None
    visible = len(listed.split(","))
    # A task sees all the step's GPUs on its node, unless --gpus-per-task or --gpu-bind hides some.
    sharers = max(tasks * visible // int(environment.get("SLURM_GPUS_ON_NODE", visible)), 1)
    if visible < sharers or environment.get("SLURM_GPUS_PER_TASK", "").split(":")[-1] == str(
        visible
    ):
        sharers = 1
    if visible % sharers:
        raise InputError(
            f"--cluster slurm: {sharers} tasks cannot share {visible} GPUs evenly; "
            "change --ntasks-per-node"
        )
    each, place = visible // sharers, int(environment["SLURM_LOCALID"]) % sharers
    return list(range(place * each, (place + 1) * each))
