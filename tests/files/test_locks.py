"""Locks on a file system without `flock`, where a dead host's lock stays behind."""

import errno
import fcntl
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from gazegan_jax import InputError
from gazegan_jax.files import locks
from gazegan_jax.training.run import Run

pytestmark = pytest.mark.filterwarnings("ignore:flock not supported")


@pytest.fixture(autouse=True)
def without_flock(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "_RUN_WAIT_SECONDS", 0.1)


def test_a_runs_lock_names_its_file_and_holder(tmp_path):
    (tmp_path / ".lock").write_text("4242\nnode17\n")
    message = r"\.lock: another process .*process 4242 on node17.* delete this file"
    with pytest.raises(InputError, match=message), Run(tmp_path).locked():
        pass
    (tmp_path / ".lock").unlink()
    with Run(tmp_path).locked():
        assert (tmp_path / ".lock").read_text()


def test_a_dead_hosts_lock_on_the_cache_is_taken_over(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.3)
    monkeypatch.setattr(locks, "LONGEST_WAIT_SECONDS", 60)
    lock = tmp_path / ".entry.lock"
    with locks.cache_lock(tmp_path / "entry"):
        left_behind = re.sub("host=.*", "host=node17", lock.read_text())
    lock.write_text(left_behind)
    with locks.cache_lock(tmp_path / "entry"):
        assert "node17" not in lock.read_text()


def test_the_wait_for_a_live_holder_ends_and_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LONGEST_WAIT_SECONDS", 0.1)

    def wait():
        with locks.cache_lock(tmp_path / "entry"):
            pass

    with locks.cache_lock(tmp_path / "entry"), ThreadPoolExecutor() as other:
        message = rf"\.entry\.lock: held by process {os.getpid()} on "
        with pytest.raises(InputError, match=message):
            other.submit(wait).result()
