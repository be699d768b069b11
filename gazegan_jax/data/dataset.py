"""What every layout is read into. It holds paths and fixations, never pixels."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gazegan_jax.data.fingerprints import hash_file, make_fingerprint
from gazegan_jax.errors import InputError
from gazegan_jax.shapes import Size


@dataclass(frozen=True, eq=False)
class Example:
    """One picture and its gaze.

    Attributes:
        name: The path below the layout's picture folder, without extension.
        size: Of the upright picture.
        fixations: (n, 2) float32 of zero-based (x, y) inside the frame; n may be 0.
        subjects: (n,) int32, who made each fixation, where the dataset says.
        map_path: The dataset's own density, where it has one.
        dropped: How many recorded points were NaN or outside the frame.
        sources: Fingerprints of the pictures that `gazegan transform` made this one from.
    """

    name: str
    path: Path
    size: Size
    fixations: np.ndarray
    subjects: np.ndarray | None = None
    map_path: Path | None = None
    dropped: int = 0
    sources: tuple[str, ...] = ()

    @cached_property
    def file_hash(self) -> str:
        """A short hash of the picture's bytes, the key of whatever is computed from them."""
        return hash_file(self.path)

    @cached_property
    def fingerprint(self) -> str:
        """Recognises the picture after renaming, re-encoding or resizing; see `fingerprints`."""
        return make_fingerprint(self.path, self.file_hash)

    @property
    def fingerprints(self) -> tuple[str, ...]:
        """Its own and its sources'."""
        return self.fingerprint, *self.sources

    @property
    def has_gaze(self) -> bool:
        return len(self.fixations) > 0 or self.map_path is not None


def signature(examples: Iterable[Example]) -> str:
    """A hash of names, pictures and gaze, which changes with them but not with their place."""
    digest = hashlib.sha256()
    for example in examples:
        stored_map = example.map_path and hash_file(example.map_path)
        digest.update(ascii((example.name, example.file_hash, stored_map)).encode())
        digest.update(example.fixations.tobytes())
        digest.update(b"" if example.subjects is None else example.subjects.tobytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples sorted by name, with the splits that the layout or its lists define.

    Attributes:
        sigma: Blur of the target density in pixels of the original picture, if known.
        splits: Names of the examples in `train`, `validation` and `test`, where defined.
        grouped: Whether names are `<Group>/<stimulus>`, every group showing the same stimuli.
        joined: Whether names are `<folder>/<stimulus>`, the folders showing different stimuli.
        layout: How it is stored, in words.
    """

    root: Path
    examples: tuple[Example, ...]
    sigma: float | None
    splits: dict[str, frozenset[str]]
    grouped: bool = False
    joined: bool = False
    layout: str = ""

    def stimulus(self, name: str) -> str:
        """The name that an example shares with its versions in other groups."""
        return name.partition("/")[2] if self.grouped or self.joined else name

    def require_sigma(self) -> float:
        """The blur of the target density. It is never guessed."""
        if self.sigma is None:
            raise InputError(
                f"{self.root}: the blur of the target density is not known; pass --sigma, or put "
                "`sigma = PIXELS` (one degree of visual angle) in dataset.toml"
            )
        return self.sigma

    def split(self, name: str) -> tuple[Example, ...]:
        """The examples of one split, or of `all`."""
        if name == "all":
            return self.examples
        if name not in self.splits:
            known = ", ".join([*self.splits, "all"])
            raise InputError(f"{self.root}: no split named {name!r}; it has {known}")
        return tuple(example for example in self.examples if example.name in self.splits[name])
