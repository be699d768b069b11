"""The files that `predict` writes for one picture or video."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from gazegan_jax.data.overlays import marked, to_grey, with_heat
from gazegan_jax.data.pictures import write_png
from gazegan_jax.data.regions import Region
from gazegan_jax.data.tables import as_text
from gazegan_jax.data.video import Frame, writing_video
from gazegan_jax.errors import InputError
from gazegan_jax.evaluation.peaks import find_peaks
from gazegan_jax.evaluation.predictor import to_log_density

FORMATS = ("png", "npy", "log-density")
_MOST_PEAKS = 1000
_COLUMNS = {
    "regions.csv": ("region", "attention", "area", "times_mean"),
    "peaks.csv": ("rank", "x", "y", "times_mean"),
}
_AS_VIDEO = {"png": "mp4", "overlay.jpg": "overlay.mp4"}
ENDINGS = ("npy", *_AS_VIDEO, *_AS_VIDEO.values(), *_COLUMNS)
"""Whatever may follow a picture's name and a dot."""

Contents = dict[str, Any]
"""Pixels, a map or a table's rows, by the ending that a still picture's file has."""


@dataclass(frozen=True)
class MapFiles:
    """What is wanted of a picture, as `predict_files` describes it."""

    format: str = "png"
    overlay: bool = False
    peaks: int = 0
    regions: Sequence[Region] = ()

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(f"the format is one of {', '.join(FORMATS)}, not {self.format!r}")
        if not 0 <= self.peaks <= _MOST_PEAKS:
            raise InputError(f"--peaks is from 0 to {_MOST_PEAKS}, not {self.peaks}")

    def endings(self, moving: bool = False) -> list[str]:
        """Of the files, the map's first."""
        others = {"overlay.jpg": self.overlay, "regions.csv": self.regions, "peaks.csv": self.peaks}
        endings = ["png" if self.format == "png" else "npy", *filter(others.get, others)]
        return [_AS_VIDEO.get(ending, ending) for ending in endings] if moving else endings

    def contents(self, pixels: np.ndarray, density: np.ndarray) -> Contents:
        peaks = find_peaks(density, self.peaks) if self.peaks else []
        shares = [(region, *region.shares(density)) for region in self.regions]
        grey = cache(lambda: to_grey(density))
        makers: dict[str, Callable[[], Any]] = {
            "png": grey,
            "npy": lambda: density if self.format == "npy" else to_log_density(density),
            "overlay.jpg": lambda: marked(
                with_heat(pixels, grey()),
                [(peak.x, peak.y) for peak in peaks],
                [(region.box, f"{region.name:.30} {share:.0%}") for region, share, _ in shares],
            ),
            "regions.csv": lambda: [
                (as_text(region.name), share, area, share / area) for region, share, area in shares
            ],
            "peaks.csv": lambda: [(rank, *peak) for rank, peak in enumerate(peaks, 1)],
        }
        return {ending: makers[ending]() for ending in self.endings()}


@contextmanager
def _writing_table(path: Path, header: Sequence[str]) -> Iterator[Callable[..., None]]:
    """Yield a function of rows, and of the cells that open each of them."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        yield lambda rows, *first: writer.writerows(
            [*first, *(f"{x:.6g}" if isinstance(x, float) else x for x in row)] for row in rows
        )


def write_still(path: Path, ending: str, content: Any, name: str) -> None:
    if ending in _COLUMNS:
        with _writing_table(path, ("image", *_COLUMNS[ending])) as write:
            write(content, as_text(name))
    elif ending == "npy":
        np.save(path, content)
    elif ending == "png":
        write_png(path, content)
    else:
        Image.fromarray(content).save(path, "JPEG", quality=90)


@contextmanager
def _writing_stack(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a map. NumPy's header has room for a longer first axis."""
    count, header = 0, {}

    def append(values: np.ndarray) -> None:
        nonlocal count, header
        if not count:
            header = np.lib.format.header_data_from_array_1_0(values[None])
            np.lib.format.write_array_header_1_0(file, header)
        file.write(np.ascontiguousarray(values).data)
        count += 1

    with path.open("wb") as file:
        yield append
        file.seek(0)
        np.lib.format.write_array_header_1_0(
            file, header | {"shape": (count, *header["shape"][1:])}
        )


@contextmanager
def _appending(path: Path, ending: str, name: str) -> Iterator[Callable[[Any, Frame, int], None]]:
    """Yield a function of one frame's content, the frame and its number."""
    if ending in _COLUMNS:
        with _writing_table(path, ("image", "frame", "seconds", *_COLUMNS[ending])) as write:
            yield lambda rows, frame, n: write(rows, as_text(name), n, f"{frame.seconds:.3f}")
    elif ending == "npy":
        with _writing_stack(path) as add_map:
            yield lambda values, *_: add_map(values)
    else:
        with writing_video(path, name) as add_frame:
            yield lambda pixels, frame, _: add_frame(frame._replace(pixels=pixels))


def write_moving(
    paths: Mapping[str, Path], frames: Iterable[tuple[Frame, Contents]], name: str
) -> None:
    """Write each frame's contents as it comes. `paths` has the keys of the contents."""
    with ExitStack() as stack:
        files = {key: stack.enter_context(_appending(paths[key], key, name)) for key in paths}
        for number, (frame, contents) in enumerate(frames):
            for ending, append in files.items():
                append(contents[ending], frame, number)
