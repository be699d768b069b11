"""Photographs and moving pictures that a command does not read whole, so that it can name them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from PIL import Image

from gazegan_jax.data.files import find_files
from gazegan_jax.data.video import VIDEO_SUFFIXES

_PHOTOGRAPHS = frozenset(
    {".jxl", ".jp2", ".psd", ".exr", ".hdr", ".tga", ".svg"}
    | {".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}
)
# Not JPEG: the further frames of a camera's file are previews and depth maps.
_MAY_HAVE_FRAMES = frozenset({".gif", ".png", ".webp", ".avif", ".tif", ".tiff"})


def unreadable_pictures(folder: Path) -> Iterator[str]:
    """A line on each picture below a folder whose format is not read."""
    for path in find_files(folder, _PHOTOGRAPHS):
        yield f"{path}: {path.suffix[1:].upper()} files are not read; convert it to JPEG or PNG"


def videos(folder: Path) -> Iterator[str]:
    """A line on each video below a folder."""
    for path in find_files(folder, VIDEO_SUFFIXES):
        yield f"{path}: a video, which is left out; save its frames as pictures"


def animations(pictures: Iterable[Path]) -> Iterator[str]:
    """A line on each of the pictures that has several frames or pages."""
    for path in pictures:
        # Reading a picture names whatever is wrong with it; Pillow's errors are of many kinds.
        if path.suffix.lower() in _MAY_HAVE_FRAMES:
            with suppress(Exception), Image.open(path) as image:
                if (frames := getattr(image, "n_frames", 1)) > 1:
                    yield f"{path}: only the first of its {frames} frames is used"
