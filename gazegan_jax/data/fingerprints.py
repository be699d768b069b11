"""What makes two pictures the same: what they show, whatever their format or size.

A fingerprint is the text `<file hash>:<thumbnail in base64>`. Runs and weights of format 1 hold
the file hash alone, which recognises exact copies only.
"""

import base64
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from gazegan_jax.data.pictures import read_picture
from gazegan_jax.files.storage import cache_dir, file_sha256, replacing

_SIDE = 12
_LENGTH = _SIDE**2 * 3 // 2  # Brightness, then two colour planes of half the side.
# In grey levels. JPEG and resizing move a photograph's thumbnail by up to 6, and the closest
# different photographs among 3,557 are 22 apart.
_TOLERANCE = 10
# Faint pictures are all close to each other, so their tolerance shrinks with their contrast.
_SHARE_OF_CONTRAST = 0.2
_PROBES = slice(7, None, 25)  # A few scattered values, which rule out nearly every pair.


def hash_file(path: Path) -> str:
    return file_sha256(path)[:16]


def _thumbnail(path: Path) -> bytes:
    small = Image.fromarray(read_picture(path)).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    brightness, *colours = small.convert("YCbCr").split()
    return brightness.tobytes() + b"".join(plane.reduce(2).tobytes() for plane in colours)


def _cached_thumbnail(path: Path, file_hash: str) -> bytes:
    """Decoding a picture costs as much as scoring its map, so it is done once for each file."""
    with suppress(OSError):
        thumbnail = (cache_dir("thumbnails") / file_hash).read_bytes()
        if len(thumbnail) == _LENGTH:
            return thumbnail
    thumbnail = _thumbnail(path)
    with suppress(OSError), replacing(cache_dir("thumbnails") / file_hash) as scratch:
        scratch.write_bytes(thumbnail)
    return thumbnail


def make_fingerprint(path: Path, file_hash: str) -> str:
    return f"{file_hash}:{base64.b64encode(_cached_thumbnail(path, file_hash)).decode()}"


def _parse(fingerprint: str) -> tuple[str, np.ndarray]:
    file_hash, _, thumbnail = fingerprint.partition(":")
    return file_hash, np.frombuffer(base64.b64decode(thumbnail), np.uint8).astype(np.int16)


def is_fingerprint(text: object) -> bool:
    try:
        return isinstance(text, str) and len(_parse(text)[1]) in (0, _LENGTH)
    except ValueError:
        return False


def _tolerance(thumbnails: np.ndarray) -> np.ndarray:
    planes = np.split(thumbnails, [_SIDE**2, _SIDE**2 * 5 // 4], axis=-1)
    contrast = np.max([np.ptp(plane, axis=-1) for plane in planes], axis=0)
    return np.minimum(_TOLERANCE, _SHARE_OF_CONTRAST * contrast)


class PictureIndex:
    """Finds, among some fingerprints, those of the same picture as another."""

    def __init__(self, fingerprints: Iterable[str]) -> None:
        self._by_hash: dict[str, list[str]] = {}
        thumbnails = {}
        for fingerprint in fingerprints:
            file_hash, thumbnail = _parse(fingerprint)
            self._by_hash.setdefault(file_hash, []).append(fingerprint)
            if len(thumbnail):
                thumbnails[fingerprint] = thumbnail
        self._fingerprints = list(thumbnails)
        self._thumbnails = np.array(list(thumbnails.values()), np.int16).reshape(-1, _LENGTH)
        self._probes = self._thumbnails[:, _PROBES].T.copy()
        self._tolerances = _tolerance(self._thumbnails)

    def matches(self, fingerprint: str) -> set[str]:
        file_hash, thumbnail = _parse(fingerprint)
        found = set(self._by_hash.get(file_hash, ()))
        if len(thumbnail):
            probed = abs(self._probes - thumbnail[_PROBES, None]).max(axis=0)
            near = np.flatnonzero(probed <= _TOLERANCE)
            distances = abs(self._thumbnails[near] - thumbnail).max(axis=1)
            same = distances <= np.minimum(self._tolerances[near], _tolerance(thumbnail))
            found.update(self._fingerprints[index] for index in near[same])
        return found
