"""Bruce and Tsotsos's Toronto set: `Original Image Set/` beside `origfixdata.mat`."""

from pathlib import Path

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.files import named_pictures
from gazegan_jax.data.fixations import make_examples, read_mask_cell

NAME = "Toronto"


def recognises(folder: Path) -> bool:
    return (folder / "Original Image Set").is_dir() and (folder / "origfixdata.mat").is_file()


def read(folder: Path, description: Description) -> Dataset:
    pictures, source = named_pictures(folder / "Original Image Set"), folder / "origfixdata.mat"
    gaze = read_mask_cell(source, "white", pictures)
    return Dataset(folder, make_examples(pictures, gaze, {}), None, {})
