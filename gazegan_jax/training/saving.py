"""Writing checkpoints while an accelerator goes on training."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.training.checkpoints import Checkpoints, Keep
from gazegan_jax.training.state import to_parts
from gazegan_jax.training.step import State


class Saver:
    """Writes one checkpoint at a time. A failure in the background is raised by the next call."""

    def __init__(self, checkpoints: Checkpoints, keep: Keep) -> None:
        self._checkpoints, self._keep = checkpoints, keep
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def save(self, step: int, state: State, record: dict[str, Any]) -> None:
        # The last update can break the weights before any loss shows it.
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(state)):
            raise InputError(f"step {step}: weights are not finite; try a lower --learning-rate")
        self._checkpoints.save(step, to_parts(state), record)

    def prune(self) -> None:
        self._checkpoints.prune(self._keep)

    def save_in_background(self, step: int, state: State, record: dict[str, Any]) -> None:
        """`save` and `prune`, for a state on the host that nothing will overwrite."""

        def write() -> None:
            self.save(step, state, record)
            self.prune()

        self.wait()
        self._writing = self._thread.submit(write)

    def check(self) -> None:
        if self._writing and self._writing.done():
            self.wait()

    def wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()
        self.wait()
