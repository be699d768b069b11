import json
import os
import socket
import subprocess
import sys

import numpy as np

from gazegan_jax import evaluate
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.layouts import plain
from gazegan_jax.evaluation.map_folder import MapFolder

HOST = """
import sys, jax
address, rank, *arguments = sys.argv[1:]
jax.distributed.initialize(
    address, 2, int(rank), cluster_detection_method="deactivate", coordinator_bind_address=address
)
from gazegan_jax.cli import main
sys.exit(main(arguments))
"""


def test_two_processes_give_the_scores_of_one(tmp_path):
    random, pixels = np.random.default_rng(0), np.zeros((20, 30, 3), np.uint8)
    points = random.integers(0, 20, (5, 9, 2))
    examples = [plain.write_example(tmp_path, str(n), pixels, p) for n, p in enumerate(points)]
    plain.write_tables(Dataset(tmp_path, tuple(examples), 3.0, {}))
    (tmp_path / "logs").mkdir()
    for number, density in enumerate(random.dirichlet(np.ones(600), 5)):
        np.save(tmp_path / "logs" / str(number), np.log(density).reshape(20, 30))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    arguments = [
        "evaluate",
        "--data",
        tmp_path,
        "--model",
        "center-bias",
        "--maps",
        tmp_path / "logs",
        "--metrics",
        "sauc",
        "cc",
    ]
    hosts = [
        subprocess.Popen(
            [
                sys.executable,
                "-c",
                HOST,
                address,
                str(rank),
                *arguments,
                "--json",
                tmp_path / f"{rank}.json",
            ],
            env=os.environ | {"JAX_PLATFORMS": "cpu", "no_proxy": "127.0.0.1"},
        )
        for rank in range(2)
    ]
    assert [host.wait() for host in hosts] == [0, 0]
    alone = evaluate(tmp_path, "center-bias", metrics=["sauc", "cc"])
    floor, densities = json.loads((tmp_path / "0.json").read_text())["models"].values()
    assert floor["per_image"] == alone.per_image
    # The mean density that sAUC divides by is summed over both processes.
    alone = evaluate(tmp_path, MapFolder(tmp_path / "logs"), metrics=["sauc", "cc"])
    assert densities["as_density"] and densities["per_image"] == alone.per_image
    assert not (tmp_path / "1.json").exists()
