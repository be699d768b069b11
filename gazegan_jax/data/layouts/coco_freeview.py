"""COCO-FreeView: a JSON list of scanpaths, and pictures in any folders beside it."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.fixations import Recording, make_examples, place_gaze, sizes_of
from gazegan_jax.data.frames import sign_of_another_frame
from gazegan_jax.data.pictures import find_pictures
from gazegan_jax.data.scanpaths import select_from_one
from gazegan_jax.data.screens import Screen
from gazegan_jax.data.splits import SPELLINGS, assign
from gazegan_jax.data.tables import read_text
from gazegan_jax.errors import InputError

NAME = "COCO-FreeView"
_SCREEN = Screen(size=(1680, 1050), shown="contain")
_FILE = re.compile(r"(coco.?free.?view.*|fixations)\.json", re.IGNORECASE)


def gaze_files(folder: Path) -> list[Path]:
    places = (folder, *(folder / name for name in ("fixations", "annotations")))
    files = (path for place in places if place.is_dir() for path in place.iterdir())
    return sorted(path for path in files if _FILE.fullmatch(path.name))


def recognises(folder: Path) -> bool:
    has_pictures = any(path.is_dir() and "images" in path.name.lower() for path in folder.iterdir())
    return has_pictures and bool(gaze_files(folder)) and not (folder / "fixations.csv").exists()


def read(folder: Path, description: Description) -> Dataset:
    # The archives hold one picture under each of its search targets.
    stored = {
        path.stem: path
        for path in reversed(find_pictures(folder))
        if "maps" not in path.relative_to(folder).parts
    }
    scanpaths: dict[str, list[tuple[str, np.ndarray]]] = defaultdict(list)
    split_of: dict[str, str | None] = {}
    for source in gaze_files(folder):
        text = read_text(source)
        try:
            for record in json.loads(text):
                if (name := Path(record["name"]).stem) in stored:
                    points = select_from_one(
                        record["X"], record["Y"], record.get("T"), description.table
                    )
                    scanpaths[name].append((str(record["subject"]), points))
                    split_of[name] = SPELLINGS.get(record.get("split"))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{source}: expected a list of scanpaths with name, subject, X and Y ({error!r})"
            ) from error
    if not scanpaths:
        raise InputError(f"{source}: it names none of the pictures below {folder}")
    labels = sorted({label for own in scanpaths.values() for label, _ in own})
    numbers = {label: number for number, label in enumerate(labels)}
    gaze = {
        name: Recording(
            np.concatenate([points for _, points in own]),
            np.repeat([numbers[label] for label, _ in own], [len(points) for _, points in own]),
        )
        for name, own in scanpaths.items()
    }
    pictures = {name: stored[name] for name in gaze}
    sizes = sizes_of(pictures)
    # The makers' pictures are the whole screen. COCO's own were enlarged to fit it.
    is_other = set(sizes.values()) != {_SCREEN.size[::-1]}
    is_declared = description.screen or description.on_picture
    if (
        is_other
        and not is_declared
        and sign_of_another_frame([(gaze[n].points, sizes[n]) for n in gaze])
    ):
        gaze = place_gaze(gaze, sizes, replace(description, screen=_SCREEN), source)
    gaze = place_gaze(gaze, sizes, description, source)
    examples = make_examples(pictures, gaze, {}, sizes)
    return Dataset(folder, examples, None, assign(pictures, split_of.get))
