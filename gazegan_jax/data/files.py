"""Finding a dataset's files, and the names that they go by."""

import os
import posixpath
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from gazegan_jax.errors import InputError

HEIC_SUFFIXES = frozenset({".heic", ".heif", ".hif"})
PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".ppm", ".pgm", ".pbm"}
    | HEIC_SUFFIXES
)
# Most exact first: where a map is stored twice, the first of these is read.
MAP_SUFFIXES = (".npy", ".mat", ".tif", ".tiff", ".png", ".pgm", ".bmp", ".webp", ".jpg", ".jpeg")


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def subfolders(folder: Path) -> list[Path]:
    """The folders directly inside, without those that archivers and version control leave."""
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _is_litter(path.name))


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Every file below `folder` with one of these suffixes in any case, sorted."""
    found = []
    for parent, children, names in os.walk(folder, followlinks=True):
        # A link to a folder on the way here, or above its real place, would be followed for ever.
        real = Path(os.path.realpath(parent))
        above = {os.path.realpath(path) for path in (real, *real.parents, *Path(parent).parents)}
        children[:] = [
            name
            for name in children
            if not _is_litter(name) and os.path.realpath(real / name) not in above
        ]
        found += [
            Path(parent, name)
            for name in names
            if not _is_litter(name) and os.path.splitext(name)[1].lower() in suffixes
        ]
    return sorted(found)


def name_below(folder: Path, path: Path) -> str:
    """The relative path without its extension, spelt alike on every system."""
    return unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())


def named_pictures(folder: Path) -> dict[str, Path]:
    """The pictures of a dataset by name."""
    pictures: dict[str, Path] = {}
    for path in find_files(folder, PICTURE_SUFFIXES):
        other = pictures.setdefault(name_below(folder, path), path)
        if other != path:
            raise InputError(f"{path}: {other.name} has the same name; rename one of them")
    if not pictures:
        raise InputError(f"{folder}: no pictures found")
    return pictures


def named_maps(folder: Path) -> dict[str, Path]:
    """The maps below a folder by name. A float map wins over a picture of it."""
    paths = find_files(folder, MAP_SUFFIXES)
    paths.sort(key=lambda path: -MAP_SUFFIXES.index(path.suffix.lower()))
    return {name_below(folder, path): path for path in paths}


class NameIndex:
    """Resolves the ways people refer to a picture: with or without folders and extension."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_ending: dict[str, list[str]] = {}
        for name in sorted(self._names):
            for ending in self._endings(name.casefold()):
                self._by_ending.setdefault(ending, []).append(name)

    @staticmethod
    def _endings(name: str) -> list[str]:
        parts = name.split("/")
        return ["/".join(parts[start:]) for start in range(len(parts))]

    def matches(self, reference: str) -> list[str]:
        """Every name that `reference` could mean."""
        text = unicodedata.normalize("NFC", reference.replace("\\", "/"))
        stem, suffix = posixpath.splitext(text)
        spellings = [stem, text] if suffix.lower() in PICTURE_SUFFIXES else [text]
        spellings += [spelling.removeprefix("'") for spelling in spellings]
        for spelling in spellings:
            if spelling in self._names:
                return [spelling]
            if spelling.casefold() in self._by_ending:
                return self._by_ending[spelling.casefold()]
        # A longer path, such as images/a.jpg, must end in a whole name.
        for ending in self._endings(spellings[0].casefold()):
            whole = [name for name in self._by_ending.get(ending, []) if name.casefold() == ending]
            if whole:
                return whole
        return []

    def resolve(self, reference: str, source: object) -> str:
        """The one name that `reference`, found in `source`, means."""
        names = self.matches(reference)
        if not names:
            raise InputError(f"{source}: {reference!r} is not among the dataset's pictures")
        if len(names) > 1:
            raise InputError(f"{source}: {reference!r} could be {names[0]} or {names[1]}")
        return names[0]
