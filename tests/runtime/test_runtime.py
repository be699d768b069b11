"""Starting a process: the compilation cache, and jobs of several hosts."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from gazegan_jax import InputError, runtime
from tests import micro
from tests.spots import write_spots

ROOT = Path(__file__).parents[2]
CUT_ENTRY = """
import os, sys, jax
from pathlib import Path
from gazegan_jax import runtime

def compile_and_list():
    jax.clear_caches()
    jax.jit(jax.lax.sin)(1.0)
    return list(Path(sys.argv[1]).rglob("*-cache"))

runtime.cache_compilations(Path(sys.argv[1]))
(entry,) = compile_and_list()
os.truncate(entry, 20)
assert compile_and_list() == [entry] and entry.stat().st_size > 20
assert entry.parent.stat().st_mode & 0o077 == 0
"""
JOINED = """
import sys, jax
from pathlib import Path
from gazegan_jax import runtime

runtime.cache_compilations(Path(sys.argv[1]))
runtime.join_hosts(None, sys.argv[2], 1, 0)
runtime.cache_compilations(Path(sys.argv[1]))
jax.jit(jax.lax.sin)(1.0)
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def start_job(*words):
    job = ["--coordinator", free_address(), "--processes", 1, "--process-id", 0]
    return micro.start(list(map(str, (*words, *job))))


def run_python(program, *arguments):
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_cut_compiled_program_is_replaced_in_silence(tmp_path):
    assert "Error reading" not in run_python(CUT_ENTRY, tmp_path)


def test_a_job_of_several_hosts_keeps_no_compiled_programs(tmp_path):
    run_python(JOINED, tmp_path, free_address())
    assert not list(tmp_path.rglob("*-cache"))


@pytest.mark.parametrize(
    "words", [["train", "--out", "run"], ["evaluate", "--model", "center-bias"]], ids=lambda w: w[0]
)
def test_sigterm_stops_a_job_that_is_still_reading_its_data(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = write_spots(tmp_path / "set") / "test.txt"
    os.mkfifo(names)  # Opening it waits for the command, which then waits for its lines.
    process = start_job(*words, "--data", "set")
    try:
        with names.open("w"):
            process.terminate()
            assert process.wait(20) == -signal.SIGTERM
    finally:
        process.kill()


def test_a_job_takes_its_devices_from_the_config_file(tmp_path):
    (tmp_path / "config.toml").write_text("devices = 3\nbatch = 4\n")
    process = start_job("train", "--config", tmp_path / "config.toml", "--out", tmp_path / "run")
    assert process.communicate()[1].endswith("batch 4 is not a multiple of the 3 devices\n")


@pytest.fixture
def slurm_task(monkeypatch):
    """The GPUs that JAX is told to use in a task of a step that has 8 on each node."""
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **named: calls.append(named))

    def join(tasks, visible, **others):
        variables = {"STEP_NODELIST": "n[1-4]", "NODEID": 3, "GPUS_ON_NODE": 8, "LOCALID": 0}
        for name, value in (variables | {"STEP_TASKS_PER_NODE": tasks} | others).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        runtime.join_hosts("slurm")
        return calls[0].get("local_device_ids")

    return join


@pytest.mark.parametrize(
    ("tasks", "visible", "others", "expected"),
    [
        ("1(x4)", "0,1,2,3,4,5,6,7", {}, [0, 1, 2, 3, 4, 5, 6, 7]),
        ("8(x4)", "0,1,2,3,4,5,6,7", {"LOCALID": 5}, [5]),
        ("4(x3),2", "0,1,2,3,4,5,6,7", {"LOCALID": 1}, [4, 5, 6, 7]),
        ("8(x4)", "5", {"LOCALID": 5}, [0]),
        ("2(x4)", "4,5,6,7", {"LOCALID": 1}, [0, 1, 2, 3]),
        ("2(x4)", "0,1,2,3", {"LOCALID": 1, "GPUS_ON_NODE": 4, "GPUS_PER_TASK": 4}, [0, 1, 2, 3]),
        ("1(x4)", "", {}, []),
    ],
)
def test_a_slurm_task_uses_every_gpu_that_it_was_given(
    slurm_task, tasks, visible, others, expected
):
    assert slurm_task(tasks, visible, **others) == expected


def test_gpus_that_tasks_cannot_share_evenly_are_not_left_idle(slurm_task):
    with pytest.raises(InputError, match="3 tasks cannot share 8 GPUs"):
        slurm_task("3(x4)", "0,1,2,3,4,5,6,7")


@pytest.mark.parametrize(("status", "requeued"), [(143, "requeue 77\n"), (0, ""), (1, "")])
def test_the_manuals_job_script_requeues_only_after_its_signal(status, requeued):
    manual = (ROOT / "docs" / "scaling.md").read_text()
    (script,) = re.findall(r"#!/bin/bash\n(.*?)```", manual, re.DOTALL)
    stubs = f'SLURM_JOB_ID=77; srun() {{ return {status}; }}; scontrol() {{ echo "$@"; }}\n'
    done = subprocess.run(["bash", "-c", stubs + script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, requeued)
