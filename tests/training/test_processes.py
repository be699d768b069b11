"""Real processes: signals, and two hosts on loopback.

`GAZEGAN_TEST_KILLS=20` gives the long form of the first test.
"""

import os
import random
import signal
import socket
import time

import numpy as np
import pytest

from gazegan_jax import train
from gazegan_jax.training.run import Run
from tests import micro

KILLS = int(os.environ.get("GAZEGAN_TEST_KILLS", 3))


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def last_logged(run):
    return max((line["step"] for line in Run(run).lines("metrics")), default=0)


def test_a_run_killed_at_random_ends_as_one_left_alone(scenes, tmp_path):
    run, chance, reached = tmp_path / "killed", random.Random(0), 0
    stops = set()  # The steps that were validated only because the run stopped there.
    for kill in range(KILLS):
        process = micro.start(micro.arguments(scenes, run, steps=100_000, checkpoint_every=30))
        target = reached + chance.randrange(10, 50)
        wait_for(lambda target=target: last_logged(run) >= target, process)
        number = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)[kill % 4]
        if kill % 3 == 0:
            wait_for((run / "checkpoints" / ".writing").exists, process)
        time.sleep(chance.uniform(0, 0.03))
        process.send_signal(number)
        errors = process.communicate()[1]
        saved, reached = max(Run(run).checkpoints.steps(), default=0), last_logged(run)
        if number == signal.SIGKILL:
            assert reached - saved <= 30
        else:
            assert process.returncode == 128 + number
            assert errors.endswith(f"step {saved} is saved\n") and saved >= reached
            assert micro.log(run, "validation")[-1]["step"] == saved
            stops |= {saved} if saved % 30 else set()
    config = micro.config(scenes, steps=reached + 40, checkpoint_every=30)
    micro.assert_identical(train(config, run), train(config, tmp_path / "alone"))
    assert [line["step"] for line in micro.log(run)] == list(range(10, reached + 41, 10))
    validated = [line for line in micro.log(run, "validation") if line["step"] not in stops]
    assert validated == micro.log(tmp_path / "alone", "validation")


def start_hosts(scenes, run, **changes):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    job = {"coordinator": address, "processes": 2, **changes}
    return [micro.start(micro.arguments(scenes, run, process_id=i, **job)) for i in range(2)]


def finish(processes):
    errors = [process.communicate()[1] for process in processes]
    return [process.returncode for process in processes], errors


def test_two_hosts_match_one_and_outlive_a_kill(scenes, tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    statuses, errors = finish([micro.start(micro.arguments(scenes, one, devices=4, steps=1))])
    assert statuses == [0], errors
    hosts = start_hosts(
        scenes, two, steps=100_000, checkpoint_every=1, keep=100, optimiser_state="divided"
    )
    wait_for(lambda: len(Run(two).checkpoints.steps()) > 1, hosts[0])
    hosts[1].kill()
    statuses, errors = finish(hosts)
    assert all(statuses)
    # After one step Adam's moments are the gradients. Later, ACS amplifies rounding.
    expected, found = (Run(run).checkpoints.read(1, "training") for run in (one, two))
    for name in (name for name in expected if "/mu/" in name):
        assert np.linalg.norm(found[name] - expected[name]) <= 1e-4 * np.linalg.norm(expected[name])
    assert micro.log(two, "validation")[0] == pytest.approx(micro.log(one, "validation")[0], 1e-2)

    reached, hosts = (
        last_logged(two),
        start_hosts(scenes, two, steps=100_000, optimiser_state="divided"),
    )
    wait_for(lambda: last_logged(two) > reached, hosts[0])
    hosts[1].terminate()
    statuses, errors = finish(hosts)
    assert statuses == [128 + signal.SIGTERM] * 2, errors
    saved = Run(two).checkpoints.steps()[-1]
    assert [line["step"] for line in micro.log(two)] == list(range(10, saved + 1, 10))
