"""OSIE's format, which EyeCrowd shares: `stimuli/` beside `eye/fixations.mat`."""

from pathlib import Path

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.files import NameIndex, named_pictures
from gazegan_jax.data.fixations import from_one_based, make_examples, place_gaze, sizes_of
from gazegan_jax.data.matlab import cells, read_variable
from gazegan_jax.data.scanpaths import select_from_one
from gazegan_jax.data.splits import assign
from gazegan_jax.errors import InputError

NAME = "OSIE"
SIGMA = 24.0
_SIZE = (600, 800)
_SPLIT_OF = {
    str(number): "train" if number <= 1500 else "validation" if number <= 1600 else "test"
    for number in range(1001, 1701)
}


def recognises(folder: Path) -> bool:
    return (folder / "stimuli").is_dir() and (folder / "eye" / "fixations.mat").is_file()


def read(folder: Path, description: Description) -> Dataset:
    pictures, source = named_pictures(folder / "stimuli"), folder / "eye" / "fixations.mat"
    names, gaze = NameIndex(pictures), {}
    records = cells(read_variable(source, "fixations"))
    try:
        for record in records:
            if names.matches(record["img"]):  # People copy a few stimuli with the whole file.
                scanpaths = [
                    select_from_one(
                        one["fix_x"], one["fix_y"], one.get("fix_duration"), description.table
                    )
                    for one in cells(record["subjects"])
                ]
                gaze[names.resolve(record["img"], source)] = from_one_based(scanpaths)
    except InputError:
        raise
    except (KeyError, TypeError, IndexError, AttributeError, ValueError) as error:
        raise InputError(f"{source}: expected img, and subjects with fix_x and fix_y") from error
    if not gaze:
        raise InputError(f"{source}: it names none of the pictures in stimuli/")
    sizes = sizes_of(pictures)
    gaze = place_gaze(gaze, sizes, description, source)
    examples = make_examples(pictures, gaze, {}, sizes)
    if all(example.name in _SPLIT_OF and example.size == _SIZE for example in examples):
        return Dataset(folder, examples, SIGMA, assign(pictures, _SPLIT_OF.get))
    return Dataset(folder, examples, None, {})
