"""CAT2000: `Stimuli/`, `FIXATIONLOCS/` and `FIXATIONMAPS/`, a folder a category in each."""

from pathlib import Path

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.files import named_maps, named_pictures
from gazegan_jax.data.fixations import from_mask, make_examples
from gazegan_jax.data.matlab import read_variable

NAME = "CAT2000"
SIGMA = 40.0  # As in the MIT/Tuebingen benchmark's code.


def recognises(folder: Path) -> bool:
    return (folder / "Stimuli").is_dir() and (folder / "FIXATIONLOCS").is_dir()


def read(folder: Path, description: Description) -> Dataset:
    found = named_pictures(folder / "Stimuli")
    pictures = {name: path for name, path in found.items() if "Output" not in name.split("/")}
    masks = {name: folder / "FIXATIONLOCS" / f"{name}.mat" for name in pictures}
    gaze = {
        name: from_mask(read_variable(path, "fixLocs"), pictures[name], path)
        for name, path in masks.items()
        if path.is_file()
    }
    examples = make_examples(pictures, gaze, named_maps(folder / "FIXATIONMAPS"))
    return Dataset(folder, examples, SIGMA, {})
