"""Scores kept as they are made, so that interrupted work can go on."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from gazegan_jax.errors import InputError
from gazegan_jax.files.storage import naming_write_errors

PerImage = dict[str, dict[str, float]]
_HEADER = '{"gazegan-jax": "scores so far"}\n'


def digest(*parts: object) -> str:
    """A short hash of arrays and of anything else by its `repr`."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode())
        total.update(b"\0")
    return total.hexdigest()[:24]


class Journal:
    """Scores by image, under keys that digest all they depend on. With no path, in memory only."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._scores: dict[str, PerImage] = {}
        text = path.read_text(errors="replace") if path and path.exists() else ""
        if text and not text.startswith(_HEADER):
            raise InputError(f"{path}: already exists, and is not a record of progress")
        self._begun = bool(text)
        for line in text.splitlines()[1:]:
            with suppress(ValueError):  # A line cut short by a crash.
                key, scores = json.loads(line)
                self.scores(key).update(scores)

    def scores(self, key: str) -> PerImage:
        return self._scores.setdefault(key, {})

    def add(self, key: str, scores: PerImage) -> None:
        self.scores(key).update(scores)
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with naming_write_errors(self._path), self._path.open("a") as file:
                # Starting each entry on a new line keeps it clear of one that was cut short.
                file.write(f"{_HEADER * (not self._begun)}\n{json.dumps([key, scores])}")
            self._begun = True
