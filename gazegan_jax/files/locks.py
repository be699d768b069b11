"""Locks between processes and hosts, also on file systems without `flock`, such as Lustre."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, SoftFileLease, Timeout

from gazegan_jax.errors import InputError

LEASE_SECONDS = 60
"""How long the holder of a cache entry may be silent before a waiter takes over."""
LONGEST_WAIT_SECONDS = 6 * 3600
# Without `flock`, filelock watches an empty lock file for 2 s before it takes it for abandoned.
_RUN_WAIT_SECONDS = 3
_log = logging.getLogger(__name__)


@contextmanager
def cache_lock(entry: Path) -> Iterator[None]:
    """Hold a cache entry while making it, waiting for any other process that is making it.

    It is a lease, which its holder keeps renewing, so a dead host's lock is taken over.
    """
    path = entry.with_name(f".{entry.name}.lock")
    lease = SoftFileLease(path, lease_duration=LEASE_SECONDS)

    def held() -> str:
        owner = lease.owner
        holder = f"process {owner.pid} on {owner.hostname}" if owner else "another process"
        return f"{path}: held by {holder}"

    if path.exists():
        _log.info("%s; waiting", held())
    try:
        acquired = lease.acquire(LONGEST_WAIT_SECONDS)
    except Timeout as error:
        raise InputError(f"{held()}, which has not finished; stop it and try again") from error
    except OSError as error:
        raise InputError(
            f"{entry}: the cache cannot be written ({error.strerror}); set GAZEGAN_CACHE to a "
            "folder that can"
        ) from error
    with acquired:
        yield


@contextmanager
def run_lock(path: Path) -> Iterator[None]:
    """Hold a run, or refuse. It is no lease, since a suspended job must not lose its run."""
    try:
        acquired = FileLock(path).acquire(_RUN_WAIT_SECONDS)
    except Timeout as error:
        holder = ""
        with suppress(OSError, ValueError):  # Only without `flock` does the file name its holder.
            pid, host, *_ = path.read_text().splitlines()
            holder = f" (process {pid} on {host}); if that process is gone, delete this file"
        raise InputError(f"{path}: another process is training this run{holder}") from error
    with acquired:
        yield
