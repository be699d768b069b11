"""A model's maps as the archive that the MIT/Tuebingen benchmark takes.

It is a zip file of one folder, with a map for each picture under the picture's own name, subfolder
and size. The benchmark's code reads `.npy` log densities, or saliency maps as pictures.
"""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from gazegan_jax.data.contents import dataset_files, stimuli_among
from gazegan_jax.data.downloads import locate
from gazegan_jax.data.files import name_below
from gazegan_jax.data.overlays import to_grey
from gazegan_jax.data.pictures import find_pictures
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.predictor import Predictor, Stimulus, to_density
from gazegan_jax.files.outputs import Origin, Outputs
from gazegan_jax.runtime.threads import in_batches, ordered_map

TEST_SETS = {"MIT300": 300, "CAT2000": 2000}
# Rounding to this lets an archive compress, and keeps the log of the sum within the benchmark's
# tolerance of 0.001.
_LOG_STEP = 2.0**-10


def _write_log_density(file: io.BytesIO, density: np.ndarray) -> None:
    logarithm = np.log(np.maximum(density, np.finfo(np.float32).tiny))
    np.save(file, np.rint(logarithm / _LOG_STEP) * _LOG_STEP)


def _write_png(file: io.BytesIO, density: np.ndarray) -> None:
    # KL punishes a zero without limit, so 16 bits are used, and rounded up.
    levels = np.ceil(density / density.max() * 65535).astype(np.uint16)
    Image.fromarray(levels).save(file, "PNG", compress_level=3)


def _write_jpeg(file: io.BytesIO, density: np.ndarray) -> None:
    Image.fromarray(to_grey(density)).save(file, "JPEG", quality=100)


_WRITERS = {"npy": _write_log_density, "png": _write_png, "jpg": _write_jpeg}


def benchmark_pictures(data: str | Path) -> list[Stimulus]:
    """The stimuli in a folder or public set, without the sample maps that come among them."""
    folder = locate(data).absolute()
    if not folder.is_dir():
        raise InputError(f"{data}: not a folder; unpack the benchmark's pictures, or pass mit300")
    is_prediction = Outputs().is_prediction
    found = [path for path in find_pictures(folder) if not is_prediction(path)]
    pictures = stimuli_among(found, folder, others=False) or stimuli_among(found, folder)
    if not pictures:
        raise InputError(f"{data}: no pictures found")
    root = Path(os.path.commonpath([path.parent for path in pictures]))
    root = root.parent if root.parent.name == "Stimuli" else root  # One category of CAT2000.
    named: dict[str, Path] = {}
    for path in pictures:
        if (other := named.setdefault(name_below(root, path), path)) != path:
            raise InputError(f"{path}: {other.name} has the same name; remove one of them")
    return [Stimulus(name, path) for name, path in named.items()]


def _doubts(stimuli: list[Stimulus]) -> Iterator[str]:
    if len(stimuli) not in TEST_SETS.values():
        sizes = " and ".join(f"{name} has {count}" for name, count in TEST_SETS.items())
        yield f"These are {len(stimuli)} pictures, but {sizes}."
    if "trainSet" in Path(str(stimuli[0].source)).parts:
        yield "These are CAT2000's training pictures; its leaderboard takes those of testSet."


def write_submission(
    model: Predictor | Callable[[], Predictor],
    data: str | Path,
    out: str | Path,
    format: str | None = None,
    *,
    overwrite: bool = False,
    progress: bool = False,
) -> list[str]:
    """Write the archive, whose folder is named after it, and say what it holds. Nothing is sent.

    Args:
        model: Or a function that loads it, to be called once the paths have been checked.
        format: `npy` for log densities, the default for a model that has a density; else `png`,
            the default for others, or `jpg`.
    """
    out, stimuli = Path(out), benchmark_pictures(data)
    if out.suffix.lower() != ".zip":
        raise InputError(f"{out}: the archive's name must end in .zip")
    if format not in (None, *_WRITERS):
        raise InputError(f"the format is one of {', '.join(_WRITERS)}, not {format!r}")
    outputs = Outputs(overwrite, dataset_files([out]))
    outputs.check_place(out)
    predictor = model if isinstance(model, Predictor) else model()
    format = format or ("npy" if predictor.has_density else "png")
    origin = Origin("submit", str(stimuli[0].source), predictor.weights_hash or predictor.name)
    outputs.check({out: origin})

    def encoded(pair: tuple[Stimulus, np.ndarray]) -> tuple[str, bytes]:
        (stimulus, saliency), file = pair, io.BytesIO()
        _WRITERS[format](file, to_density(saliency, stimulus.name))
        return f"{out.stem}/{stimulus.name}.{format}", file.getvalue()

    files = chain.from_iterable(
        ordered_map(encoded, zip(batch, predictor.maps(batch), strict=True))
        for batch in in_batches(stimuli, Stimulus.size)
    )
    bar = tqdm(
        files, total=len(stimuli), unit="picture", disable=not progress, leave=False, delay=1
    )
    with (
        outputs.writing(out, origin) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, content in bar:
            archive.writestr(name, content)
    kind = "log densities" if format == "npy" else "saliency maps"
    role = "a probabilistic model" if format == "npy" else "a saliency map model"
    summary = f"Wrote {len(stimuli)} {kind} to {out}. Submit it as {role}; nothing was sent."
    return [*_doubts(stimuli), summary]
