"""Process-wide settings. The command line applies them; a program may, before it uses JAX."""

import os

import jax

from gazegan_jax.errors import InputError
from gazegan_jax.runtime import hosts, slurm
from gazegan_jax.runtime.compilation_cache import cache_compilations as cache_compilations
from gazegan_jax.runtime.compilation_cache import stop_caching
from gazegan_jax.runtime.heap import keep_freed_memory as keep_freed_memory

# JAX has two kinds of Cloud TPU cluster; None lets it tell which this is.
_DETECTION = {None: "deactivate", "slurm": "slurm", "tpu": None}
HEARTBEAT_SECONDS = 60
"""How long a silent process is waited for, before the others give up."""


def use_only_the_cpu() -> None:
    """Leave any accelerator, and its memory, to others. This must precede the first operation."""
    jax.config.update("jax_platforms", "cpu")


def make_cpu_devices(count: int) -> None:
    """Split the CPU into `count` devices. This must precede the first JAX operation."""
    if count < 1:
        raise InputError(f"--devices must be at least 1, not {count}")
    if jax.config.values["jax_num_cpu_devices"] < count:
        jax.config.update("jax_num_cpu_devices", count)


def local_devices(count: int | None = None) -> list[jax.Device]:
    """The first `count` devices of this process, or all of them."""
    devices = jax.local_devices()
    if count is not None and not 1 <= count <= len(devices):
        raise InputError(f"{count} devices were asked for, and JAX sees {len(devices)}")
    return devices[:count]


def join_hosts(
    cluster: str | None = None,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
) -> None:
    """Join a job of several processes. This must precede the first JAX operation.

    Args:
        cluster: `slurm` or `tpu`, to let JAX fill in the rest from the environment. Without it
            nothing is detected, since detection can call a cloud's metadata host.
    """
    if coordinator and not coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator is HOST:PORT, not {coordinator!r}")
    if processes is not None and process_id is not None and not 0 <= process_id < processes:
        raise InputError(f"--process-id is from 0 to {processes - 1}, not {process_id}")
    if cluster == "slurm" and "SLURM_STEP_NODELIST" not in os.environ:
        raise InputError("--cluster slurm needs a job step: start the command with srun")
    stop_caching()
    # This service would swallow SIGTERM, to report it only to a program that keeps asking.
    jax.config.update("jax_enable_preemption_service", False)
    # JAX listens on every interface unless told otherwise.
    loopback = coordinator and coordinator.startswith(("127.", "localhost:", "[::1]:"))
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        local_device_ids=slurm.local_device_ids(os.environ) if cluster == "slurm" else None,
        cluster_detection_method=_DETECTION[cluster],
        coordinator_bind_address=coordinator if loopback else None,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
    )
    # Exchange once now: on CPUs the first exchange times out after 30 s.
    hosts.gather(None)
