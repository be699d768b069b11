"""Another model's maps, stored in a folder."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.files import NameIndex, find_files, name_below, named_maps
from gazegan_jax.data.matching import match_files
from gazegan_jax.data.pictures import read_stored_map
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Predictor, Stimulus
from gazegan_jax.files.outputs import Outputs
from gazegan_jax.ops.host_resize import resize_map, scaled_size
from gazegan_jax.runtime.threads import ordered_map
from gazegan_jax.shapes import Size

FITS = ("crop", "crop-end", "stretch")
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


def _is_in_proportion(shape: Size, size: Size) -> bool:
    """Whether a map is its picture's shape at some scale, give or take a model's rounding."""
    scale = min(np.divide(shape, size))
    return all(
        own - scale * side < max(2, 0.01 * own) for own, side in zip(shape, size, strict=True)
    )


def _without_padding(saliency: np.ndarray, size: Size, centred: bool) -> np.ndarray:
    height, width = scaled_size(size, min(np.divide(saliency.shape, size)))
    top, left = np.subtract(saliency.shape, (height, width)) // 2 * centred
    return np.ascontiguousarray(saliency[top : top + height, left : left + width])


class MapFolder(Predictor):
    """Maps named like their pictures, as `.npy`, `.mat` or grey pictures, of any size and scale.

    The names may all have the same words before or after them. A folder of log densities has a
    density.

    Args:
        fit: For maps of other proportions than their pictures: `crop` off padding on both sides,
            `crop-end` for padding below and to the right, or `stretch`.
    """

    def __init__(self, folder: str | Path, fit: str | None = None) -> None:
        if fit is not None and fit not in FITS:
            raise InputError(f"maps are fitted by {', '.join(FITS)}, not {fit!r}")
        self.name, self._fit = str(folder), fit
        self._paths = named_maps(Path(folder))
        if not self._paths:
            is_there = Path(folder).is_dir()
            cause = "holds no .npy, .mat, PNG or JPEG maps" if is_there else "no such folder"
            raise InputError(f"{folder}: {cause}")
        _check_models(Path(folder), self._paths)
        self._names = NameIndex(self._paths)
        self.resized: set[str] = set()
        self._owners: dict[str, str] = {}
        self._longer_names: dict[str, list[str]] = {}
        self._first = Path()
        self._take_kind_from(self._paths[min(self._paths)])

    def _take_kind_from(self, path: Path) -> None:
        if path == self._first:
            return
        self._first = path
        with suppress(InputError):  # It is named if it is scored.
            values, self.has_density = read_stored_map(path)
            if values.min() < values.max() <= 0:
                _log.warning("%s: negative, but no log density; it is scored as it is", path)

    def fitted_to(self, dataset: Dataset) -> "MapFolder":
        # Another dataset may call the same pictures otherwise.
        self._owners, self._longer_names = {}, {}
        stimuli = [Stimulus(example.name, example.path) for example in dataset.examples]
        if not any(map(self._matches, stimuli)):
            for file, name in match_files(self._paths, [own.name for own in stimuli]).items():
                self._longer_names.setdefault(name, []).append(file)
        # The folder may also hold other things, such as a centre bias.
        if found := next(filter(None, map(self._matches, stimuli)), None):
            self._take_kind_from(self._paths[found[0]])
        return self

    def _matches(self, stimulus: Stimulus) -> list[str]:
        suffix = stimulus.source.suffix if isinstance(stimulus.source, Path) else ""
        if self._longer_names:
            return self._longer_names.get(stimulus.name, [])
        if stimulus.name + suffix in self._paths:
            return [stimulus.name + suffix]
        return self._names.matches(stimulus.name + suffix)

    def _located(self, stimuli: Iterable[Stimulus]) -> Iterator[tuple[Stimulus, Path]]:
        for stimulus in stimuli:
            found = self._matches(stimulus)
            if len(found) != 1:
                cause = f"both {found[0]} and {found[1]} could be the" if found else "there is no"
                hint = "" if found else f"; the maps have names like {min(self._paths)!r}"
                raise InputError(f"{self.name}: {cause} map for {stimulus.name}{hint}")
            path = self._paths[found[0]]
            owner = self._owners.setdefault(found[0], stimulus.name)
            if owner != stimulus.name:
                raise InputError(f"{path}: could be the map of {owner} or of {stimulus.name}")
            yield stimulus, path

    def _read(self, located: tuple[Stimulus, Path]) -> np.ndarray:
        stimulus, path = located
        (saliency, is_logarithm), size = read_stored_map(path), stimulus.size()
        if is_logarithm != self.has_density:
            raise InputError(f"{path}: of this and {self._first.name}, only one is a log density")
        if saliency.shape == size:
            return saliency
        if saliency.shape == size[::-1]:
            raise InputError(
                f"{path}: the map is {saliency.shape} but its picture is {size}; it looks "
                "transposed, or made without the picture's EXIF rotation"
            )
        if self._fit is None and not _is_in_proportion(saliency.shape, size):
            raise InputError(
                f"{path}: the map is {saliency.shape} but its picture is {size}; pass --fit-maps "
                "crop if the model padded the picture, or --fit-maps stretch if it stretched it"
            )
        if self._fit in ("crop", "crop-end"):
            saliency = _without_padding(saliency, size, centred=self._fit == "crop")
        self.resized.add(stimulus.name)
        return resize_map(saliency, size)

    def maps(self, stimuli: Iterable[Stimulus]) -> Iterator[np.ndarray]:
        return ordered_map(self._read, self._located(stimuli))
