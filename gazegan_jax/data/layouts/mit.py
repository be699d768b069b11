"""MIT1003 as its makers publish it, and the pictures of MIT300, whose fixations are withheld."""

from pathlib import Path

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.files import named_maps, named_pictures
from gazegan_jax.data.fixations import make_examples, read_masks
from gazegan_jax.data.splits import assign, name_hash

NAME = "MIT"
SIGMA = 24.0  # As in the MIT/Tuebingen benchmark's code, though its README says 35.
# In the order of their stems' hashes, the first 600 pictures train and the next 100 validate.
# These are the 600th and 700th hashes, so that part of the set splits as the whole does.
_LAST_TRAIN, _LAST_VALIDATION = "97ef683c37c4", "b3ceeec8a08d"


def _split_of(name: str) -> str:
    start = name_hash(name)[: len(_LAST_TRAIN)]
    return (
        "train" if start <= _LAST_TRAIN else "validation" if start <= _LAST_VALIDATION else "test"
    )


def recognises(folder: Path) -> bool:
    with_gaze = (folder / "ALLSTIMULI").is_dir() and (folder / "ALLFIXATIONMAPS").is_dir()
    return with_gaze or (folder / "BenchmarkIMAGES").is_dir()


def read(folder: Path, description: Description) -> Dataset:
    if not (folder / "ALLSTIMULI").is_dir():
        pictures = named_pictures(folder / "BenchmarkIMAGES")
        pictures = {name: path for name, path in pictures.items() if "/" not in name}
        examples = make_examples(pictures, {}, {})
        return Dataset(folder, examples, SIGMA, {"test": frozenset(pictures)})
    pictures, stored = named_pictures(folder / "ALLSTIMULI"), named_maps(folder / "ALLFIXATIONMAPS")

    def ending_in(ending: str) -> dict[str, Path]:
        paths = {n: stored.get(f"{n}_{ending}") or stored.get(n + ending) for n in pictures}
        return {name: path for name, path in paths.items() if path}

    gaze = read_masks(ending_in("fixPts"), pictures)
    examples = make_examples(pictures, gaze, ending_in("fixMap"))
    return Dataset(folder, examples, SIGMA, assign(pictures, _split_of))
