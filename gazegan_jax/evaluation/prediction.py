"""Pictures on disk to maps on disk. Reading and writing overlap with the model."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from gazegan_jax.data import unsupported
from gazegan_jax.data.contents import dataset_files, stimuli_among
from gazegan_jax.data.downloads import locate
from gazegan_jax.data.files import name_below
from gazegan_jax.data.overlays import overlay, to_grey
from gazegan_jax.data.pictures import find_pictures, picture_size, read_picture, write_png
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Predictor, Stimulus, to_density
from gazegan_jax.files.outputs import Origin, Outputs
from gazegan_jax.files.storage import check_folder, real_path
from gazegan_jax.runtime import hosts
from gazegan_jax.runtime.threads import in_batches, ordered_map
from gazegan_jax.shapes import Size

FORMATS = ("png", "npy")
_OVERLAY = "overlay.jpg"
_COMMAND = "predict"
_LONGEST_NAME = 255


@dataclass
class Predicted:
    """What was done, and what was not.

    Attributes:
        failures: A line on each picture that has no map.
        notes: A line on whatever else was left out, such as videos.
        step: The training step of the model's checkpoint, if it has one.
    """

    written: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    step: int | None = None


def _pictures_in(folder: Path, is_public_set: bool, result: Predicted) -> list[Path]:
    is_prediction = Outputs().is_prediction
    pictures = [path for path in find_pictures(folder) if not is_prediction(path)]
    stimuli = stimuli_among(pictures, folder, others=not is_public_set)
    if others := len(pictures) - len(stimuli):
        result.notes.append(f"{folder}: left out {others} pictures that are not its stimuli")
    unreadable, videos = unsupported.unreadable_pictures(folder), unsupported.videos(folder)
    if not stimuli:
        raise InputError(next(chain(unreadable, videos), f"{folder}: no pictures found"))
    result.failures += unreadable
    result.notes += videos
    return stimuli


def _gather(inputs: Iterable[str | Path], result: Predicted) -> dict[Path, str]:
    """Each picture, once, with its name below the folder in which it was found."""
    names: dict[Path, str] = {}
    for given in inputs:
        source = locate(given)
        if source.is_file():
            found = {source: source.stem}
        elif source.is_dir():
            pictures = _pictures_in(source, source != Path(given).expanduser(), result)
            found = {path: name_below(source, path) for path in pictures}
        else:
            raise InputError(f"{source}: no such file or folder")
        for path, name in found.items():
            names.setdefault(real_path(path.parent) / path.name, name)
    result.notes += unsupported.animations(names)
    return names


def _distinct(names: dict[Path, str]) -> dict[Path, str]:
    """Names that differ even where case does not count, by adding folders, then extensions."""
    rivals: dict[str, list[Path]] = {}
    for path in sorted(names):
        rivals.setdefault(names[path].casefold(), []).append(path)
    distinct = {paths[0]: names[paths[0]] for paths in rivals.values() if len(paths) == 1}
    taken = {name.casefold() for name in distinct.values()}
    for paths in (paths for paths in rivals.values() if len(paths) > 1):
        shared = Path(os.path.commonpath([path.parent for path in paths]))
        one_folder = all(path.parent == shared for path in paths)
        longer = {path: names[path] if one_folder else name_below(shared, path) for path in paths}
        uses = Counter(name.casefold() for name in longer.values())
        for path, name in longer.items():
            name += path.suffix if uses[name.casefold()] > 1 else ""
            numbered = (f"{name}-{number}" if number > 1 else name for number in count(1))
            distinct[path] = next(n for n in numbered if n.casefold() not in taken)
            taken.add(distinct[path].casefold())
    return {path: distinct[path] for path in names}


def _write(path: Path, saliency: np.ndarray, pixels: np.ndarray, kind: str) -> None:
    if kind == "npy":
        np.save(path, saliency)
    elif kind == "png":
        write_png(path, to_grey(saliency))
    else:
        Image.fromarray(overlay(pixels, saliency)).save(path, "JPEG", quality=90)


def _size(path: Path) -> Size:
    try:
        return picture_size(path)
    except InputError:  # Decoding it will name the cause.
        return 0, 0


def _decoded(path: Path) -> np.ndarray | InputError:
    try:
        return read_picture(path)
    except InputError as error:
        return error


def _targets(
    names: dict[Path, str], out: Path, kinds: tuple[str, ...], result: Predicted
) -> dict[Path, list[Path]]:
    """The files to write for each picture, unless their names would be too long."""
    targets = {}
    for path, name in names.items():
        files = [out / f"{name}.{kind}" for kind in kinds]
        if max(len(os.fsencode(file.name)) for file in files) > _LONGEST_NAME:
            result.failures.append(f"{path}: its map's name would be too long; rename it")
        else:
            targets[path] = files
    return targets


def _rival_maps(outputs: Outputs, out: Path, name: str, origin: Origin) -> Iterator[Path]:
    """Maps of this name in any format that another model made, or of another picture."""
    for path in (out / f"{name}.{kind}" for kind in (*FORMATS, _OVERLAY)):
        if outputs.is_prediction(path) and outputs.origin(path) != origin:
            yield path


def predict_files(
    model: Predictor | Callable[[], Predictor],
    inputs: Iterable[str | Path],
    out: str | Path,
    format: str = "png",
    *,
    overlays: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Predicted:
    """Write a map for every picture. One that cannot be read does not stop the rest.

    Args:
        model: Or a function that loads it, to be called once the paths have been checked.
        inputs: Pictures, folders of them, or names of public sets.
        format: `png` for viewing, or `npy` for a float32 density that sums to 1.
        overlays: Also write `<stem>.overlay.jpg`, a heat map over the picture.
        overwrite: Replace files other than this model's earlier maps of the same pictures.
    """
    if format not in FORMATS:
        raise InputError(f"the format is png or npy, not {format!r}")
    out, result = check_folder(out), Predicted()
    names = _distinct(_gather([inputs] if isinstance(inputs, str | Path) else inputs, result))
    kinds = (format, _OVERLAY) if overlays else (format,)
    targets = _targets(names, out, kinds, result)
    files = {file: path for path in targets for file in targets[path]}
    outputs = Outputs(overwrite, [*names, *dataset_files(p.parent for p in (*names, *files))])
    for file in files:
        outputs.check_place(file)

    predictor = model if isinstance(model, Predictor) else model()
    result.step = predictor.step
    maker, home = predictor.weights_hash or predictor.name, real_path(out)
    # A relative path stays true when pictures and maps move together.
    origins = {path: Origin(_COMMAND, os.path.relpath(path, home), maker) for path in targets}
    rivals = {path: list(_rival_maps(outputs, out, names[path], origins[path])) for path in targets}
    if not overwrite and (rival := next(chain(*rivals.values()), None)):
        raise InputError(
            f"{rival}: is the map of another model or picture; choose another --out, or pass "
            "--overwrite to replace it"
        )
    outputs.check({file: origins[path] for file, path in files.items()})
    hosts.gather(None)  # No process may write while another is still checking.
    share = hosts.own_share(list(targets))
    waiting: deque[tuple[Path, np.ndarray]] = deque()

    def stimuli(batch: list[Path]) -> Iterator[Stimulus]:
        for path, pixels in zip(batch, ordered_map(_decoded, batch), strict=True):
            if isinstance(pixels, InputError):
                result.failures.append(str(pixels))
            else:
                waiting.append((path, pixels))
                yield Stimulus(names[path], pixels)

    def save(task: tuple[np.ndarray, Path, np.ndarray]) -> Path:
        saliency, path, pixels = task
        density = to_density(saliency, path)
        # Left in another format, the old map could be scored in place of the new one.
        for rival in set(rivals[path]).difference(targets[path]):
            if real_path(rival) not in names:
                rival.unlink()
        for kind, target in zip(kinds, targets[path], strict=True):
            with outputs.writing(target, origins[path]) as scratch:
                _write(scratch, density, pixels, kind)
        return targets[path][0]

    def predict(batch: list[Path]) -> Iterator[Path]:
        maps = predictor.maps(stimuli(batch))
        return ordered_map(save, ((saliency, *waiting.popleft()) for saliency in maps))

    saved = chain.from_iterable(map(predict, in_batches(share, _size)))
    hidden = not progress
    result.written += tqdm(
        saved, total=len(share), unit="picture", disable=hidden, leave=False, delay=1
    )
    return result
