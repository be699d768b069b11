"""The GazeGAN dataset: the same stimuli in 19 groups, one for each transformation."""

import re
from pathlib import Path

from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.description import Description
from gazegan_jax.data.files import named_maps, named_pictures, subfolders
from gazegan_jax.data.fixations import Recording, make_examples, read_mask_cell, read_masks
from gazegan_jax.data.splits import assign, read_lists, with_prefix

NAME = "GazeGAN"
SIGMA = 57.0

_KINDS = {
    **{kind.lower(): kind for kind in ("Reference", "Boundary", "Inversion", "Mirroring")},
    **{kind.lower(): kind for kind in ("MotionBlur", "Noise", "JPEG", "Contrast")},
    **{kind.lower(): kind for kind in ("Rotation", "Shearing", "Cropping")},
    "compression": "JPEG",
    "contrastchange": "Contrast",
}


def group_name(folder_name: str) -> str | None:
    """The name in the paper's Table I of a folder such as `Compression_1`, if it has one."""
    match = re.fullmatch(r"([a-z]+)(\d?)", re.sub(r"[-_ ]", "", folder_name.lower()))
    return _KINDS[match[1]] + match[2] if match and match[1] in _KINDS else None


def _groups(folder: Path) -> dict[str, tuple[Path, Path, Path]]:
    """The folders of pictures, masks and densities, by the name of each group on disk."""
    if (folder / "image" / "img").is_dir():
        return {
            group.name: (group, folder / "fixation_img" / group.name, folder / "map" / group.name)
            for group in subfolders(folder / "image" / "img")
        }
    return {
        group.name: (group / "images", group / "fixations", group / "real")
        for group in subfolders(folder)
        if group_name(group.name) and ((group / "fixations").is_dir() or (group / "real").is_dir())
    }


def recognises(folder: Path) -> bool:
    return bool(_groups(folder))


def read(folder: Path, description: Description) -> Dataset:
    pictures: dict[str, Path] = {}
    gaze: dict[str, Recording] = {}
    maps: dict[str, Path] = {}
    listed: dict[str, str] = {}
    for stored_name, (images, masks, densities) in _groups(folder).items():
        own = named_pictures(images)
        cell = folder / "fixation" / "fixation" / f"{stored_name}.mat"
        recorded = read_masks(named_maps(masks), own)
        if not recorded and cell.is_file():
            recorded = read_mask_cell(cell, "fixation_vec", own)
        group = group_name(stored_name) or stored_name
        pictures |= {f"{group}/{name}": path for name, path in own.items()}
        gaze |= {f"{group}/{name}": points for name, points in recorded.items()}
        maps |= {f"{group}/{name}": path for name, path in named_maps(densities).items()}
        if (folder / stored_name).is_dir():
            listed |= with_prefix(group, read_lists(folder / stored_name, own))
    examples = make_examples(pictures, gaze, maps)
    return Dataset(folder, examples, SIGMA, assign(pictures, listed.get), grouped=True)
