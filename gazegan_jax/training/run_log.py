"""What a run writes as it goes: logs, TensorBoard events and sample pictures."""

import math
import textwrap
import time
from typing import Any

import jax
import numpy as np
import tomli_w
from PIL import Image
from tensorboardX import summary
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from gazegan_jax.errors import InputError
from gazegan_jax.files.storage import naming_write_errors
from gazegan_jax.training.assembly import learning_rate
from gazegan_jax.training.config import Config
from gazegan_jax.training.run import Run

LOG_EVERY = 10


def check_finite(step: int, terms: dict[str, float]) -> None:
    if broken := [name for name, value in terms.items() if not math.isfinite(value)]:
        raise InputError(
            f"step {step}: the {' and '.join(broken)} loss is not finite; the last good "
            "checkpoint is kept; try a lower --learning-rate"
        )


def validation_text(scores: dict[str, float]) -> str:
    """NSS and CC, which the log holds negated, as losses. Without fixations there is no NSS."""
    shown = [f"{name.upper()} {-scores[name]:.3f}" for name in ("nss", "cc") if scores.get(name)]
    return "validation " + ", ".join([*shown, f"loss {scores['loss']:.4g}"])


class RunLog:
    """Starts at `step`, forgetting any later lines. Only the `leading` process writes.

    Attributes:
        window: The terms of each step since the last line. A checkpoint carries them over.
    """

    def __init__(
        self, run: Run, config: Config, step: int, window: list[dict[str, float]], leading: bool
    ) -> None:
        self._run, self._leading, self.window = run, leading, window
        rate = learning_rate(config)
        self._rate = jax.jit(rate) if callable(rate) else lambda _: rate
        if leading:
            for log in ("metrics", "validation"):
                run.rewind(log, step)
            (run.folder / "samples").mkdir(exist_ok=True)
            (run.folder / "tensorboard").mkdir(exist_ok=True)
            name = f"events.out.tfevents.{time.time():.6f}"
            # tensorboardX's own writer has a thread, whose errors, a full disk's too, are lost.
            self._events = RecordWriter(str(run.folder / "tensorboard" / name))
            self._event(file_version="brain.Event:2")
            self._event(step=step + 1, session_log=SessionLog(status=SessionLog.START))
            settings = textwrap.indent(tomli_w.dumps(config.settings()), "    ")  # Markdown's code.
            self._event(step=step + 1, summary=summary.text("settings", settings))

    def _event(self, **content: Any) -> None:
        with naming_write_errors(self._run.folder / "tensorboard"):
            self._events.write(Event(wall_time=time.time(), **content).SerializeToString())
            self._events.flush()

    def _scalars(self, group: str, step: int, values: dict[str, float]) -> None:
        scalars = [Summary.Value(tag=f"{group}/{k}", simple_value=v) for k, v in values.items()]
        self._event(step=step, summary=Summary(value=scalars))

    def _write(self, log: str, step: int, values: dict[str, float]) -> None:
        if self._leading:
            self._run.append(log, {"step": step, **values})
            self._scalars(log, step, values)

    def log_pace(self, step: int, images_a_second: float) -> None:
        """For TensorBoard alone: timings would keep the logs of equal runs from being equal."""
        if self._leading:
            rate = float(self._rate(step - 1))
            self._scalars("pace", step, {"learning_rate": rate, "images_a_second": images_a_second})

    def log_step(self, step: int, terms: dict[str, float]) -> None:
        """Take one step's terms. Every tenth step, their means make a line."""
        check_finite(step, terms)
        self.window.append(terms)
        if step % LOG_EVERY == 0:
            means = {name: float(np.mean([t[name] for t in self.window])) for name in terms}
            self._write("metrics", step, means)
            self.window = []

    def log_validation(self, step: int, scores: dict[str, float], sample: Image.Image) -> None:
        check_finite(step, {f"validation {name}": value for name, value in scores.items()})
        self._write("validation", step, scores)
        if self._leading:
            path = self._run.folder / "samples" / f"{step:07}.png"
            with naming_write_errors(path):
                sample.save(path)
            image = Summary.Image(
                height=sample.height, width=sample.width, encoded_image_string=path.read_bytes()
            )
            self._event(step=step, summary=Summary(value=[{"tag": "samples", "image": image}]))

    def close(self) -> None:
        if self._leading:
            with naming_write_errors(self._run.folder / "tensorboard"):
                self._events.close()
