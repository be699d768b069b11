"""Another model's maps, stored in a folder."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.files import NameIndex, find_files, name_below, named_maps
from gazegan_jax.data.pictures import read_map
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.files.outputs import Outputs
from gazegan_jax.ops.host_resize import resize_map
from gazegan_jax.runtime.threads import ordered_map

_log = logging.getLogger(__name__)


def _check_models(folder: Path, chosen: dict[str, Path]) -> None:
    """Refuse a folder in which one model's map would be read in place of another's."""
    outputs = Outputs()
    origins = {path: outputs.origin(path) for path in find_files(folder, (".npy", ".png"))}
    models = {path: origin.model for path, origin in origins.items() if origin and origin.model}
    for path, model in models.items():
        read = chosen[name_below(folder, path)]
        if models.get(read) != model:
            raise InputError(f"{read}: {path.name} is another model's map of it; remove one")
    if (count := len(set(models.values()))) > 1:
        _log.warning("%s: its maps come from %d different models", folder, count)


class MapFolder(Predictor):
    """Maps named like their pictures, as `.npy` or as grey pictures, of any size and scale."""

    def __init__(self, folder: str | Path) -> None:
        self.name = str(folder)
        self._paths = named_maps(Path(folder))
        if not self._paths:
            cause = "holds no .npy, PNG or JPEG maps" if Path(folder).is_dir() else "no such folder"
            raise InputError(f"{folder}: {cause}")
        _check_models(Path(folder), self._paths)
        self._names = NameIndex(self._paths)
        self.resized: set[str] = set()
        self._owners: dict[str, str] = {}

    def fitted_to(self, dataset: Dataset) -> "MapFolder":
        self._owners = {}  # Another dataset may call the same pictures otherwise.
        return self

    def _located(self, stimuli: Iterable[Stimulus]) -> Iterator[tuple[Stimulus, Path]]:
        for stimulus in stimuli:
            suffix = stimulus.source.suffix if isinstance(stimulus.source, Path) else ""
            if stimulus.name + suffix in self._paths:
                found = [stimulus.name + suffix]
            else:
                found = self._names.matches(stimulus.name + suffix)
            if len(found) != 1:
                cause = f"both {found[0]} and {found[1]} could be the" if found else "there is no"
                raise InputError(f"{self.name}: {cause} map for {stimulus.name}")
            path = self._paths[found[0]]
            owner = self._owners.setdefault(found[0], stimulus.name)
            if owner != stimulus.name:
                raise InputError(f"{path}: could be the map of {owner} or of {stimulus.name}")
            yield stimulus, path

    def _read(self, located: tuple[Stimulus, Path]) -> np.ndarray:
        stimulus, path = located
        saliency, size = read_map(path), stimulus.size()
        if saliency.shape == size:
            return saliency
        if saliency.shape == size[::-1]:
            raise InputError(
                f"{path}: the map is {saliency.shape} but its picture is {size}; it looks "
                "transposed, or made without the picture's EXIF rotation"
            )
        self.resized.add(stimulus.name)
        return resize_map(saliency, size)

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        return ordered_map(self._read, self._located(stimuli))
