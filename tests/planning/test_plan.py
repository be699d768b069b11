"""XLA's GPU compiler is too large for the tests, so CPU devices stand in for described cards."""

import json
from dataclasses import replace

import jax
import pytest

from benchmarks import gpu_check
from gazegan_jax import cli, make_config
from gazegan_jax.ops import target
from gazegan_jax.planning import plan
from gazegan_jax.planning.cards import CARDS
from gazegan_jax.planning.counting import Program
from gazegan_jax.runtime.replicas import Replicas

MICRO = ["--preset", "tiny", "--variant", "V1", "--width", "2", "--levels", "3"]
SMALL = {"paper": {"width": 8, "levels": 5, "size": (96, 128)}, "dino": {"size": (32, 32)}}


@pytest.fixture(autouse=True)
def keep_the_platforms(monkeypatch):
    monkeypatch.setattr("gazegan_jax.runtime.use_only_the_cpu", lambda: None)


def test_the_command_reports_the_program_that_it_writes(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(plan, "described_replicas", lambda _, count: Replicas(count))
    monkeypatch.setitem(CARDS, "a100", replace(CARDS["a100"], memory=1000, bandwidth=1e3))
    files = ["--hlo", str(tmp_path / "step.txt"), "--json", str(tmp_path / "plan.json")]
    assert cli.main(["plan", *MICRO, "--target", "A100", "--devices", "2", *files]) == 0
    figures = json.loads((tmp_path / "plan.json").read_text())
    kernels = Program((tmp_path / "step.txt").read_text()).kernels()
    assert (figures["batch"], figures["kernels"], figures["fits"]) == (2, len(kernels), False)
    assert figures["lower_bound_ms"] == pytest.approx(sum(kernel.moved for kernel in kernels))
    assert figures["bytes_exchanged"] > 0
    printed = capsys.readouterr().out
    assert "DOES NOT FIT" in printed and "not a measurement" in printed


@pytest.mark.parametrize(
    ("flags", "cause"), [([], "cuda13"), (["--devices", "8", "--batch", "12"], "not a multiple")]
)
def test_what_is_missing_is_named(flags, cause, monkeypatch, capsys):
    monkeypatch.setattr(plan, "find_spec", lambda _: None)
    assert cli.main(["plan", *flags]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def lowered_for(platform, make):
    replicas = Replicas(2, alone=True)
    with target.compiling_for({"cuda": "gpu"}.get(platform, platform)):
        function, arguments, donate = make(replicas)
        export = jax.export.export(replicas.mapped(function, donate), platforms=[platform])
        return export(*arguments).mlir_module()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("preset", SMALL)
def test_training_and_prediction_lower_without_loops_or_branches(preset, platform):
    config = make_config(preset, **SMALL[preset])
    step = lowered_for(platform, lambda replicas: gpu_check.training(config, replicas))
    assert "reduce_scatter" in step and "bf16" in step
    for text in (step, lowered_for(platform, lambda r: gpu_check.prediction(config, r))):
        assert "stablehlo.case" not in text and "stablehlo.if" not in text
        assert "optimization_barrier" not in text
    assert "stablehlo.while" not in step


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", gpu_check.KERNELS)
def test_loss_kernels_lower_and_a_tpu_neither_scatters_nor_gathers(name, platform):
    text = lowered_for(platform, lambda replicas: gpu_check.loss_kernel(name, replicas))
    indexed = "stablehlo.scatter" in text or "stablehlo.gather" in text
    assert indexed == (platform == "cuda" and name in ("acs", "content"))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_float32_is_not_rounded_by_an_accelerator(platform):
    config = make_config("tiny", levels=4, dtype="float32")
    text = lowered_for(platform, lambda replicas: gpu_check.training(config, replicas))
    names = ("stablehlo.convolution", "stablehlo.dot_general")
    products = [[line for line in text.splitlines() if name in line] for name in names]
    assert all(lines and all("HIGHEST" in line for line in lines) for lines in products)
