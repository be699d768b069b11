"""Pictures and maps on disk, to arrays."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from gazegan_jax.data.files import HEIC_SUFFIXES, PICTURE_SUFFIXES, find_files
from gazegan_jax.data.log_densities import from_logarithms
from gazegan_jax.data.matlab import read_matrix
from gazegan_jax.errors import InputError
from gazegan_jax.ops.host_resize import resize_map
from gazegan_jax.runtime.extras import require
from gazegan_jax.shapes import Size

MAX_PIXELS = 128_000_000

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# CAT2000's observers saw this picture as it is stored; its EXIF rotation is a mistake.
_WRONGLY_TAGGED = ("testSet", "Stimuli", "Pattern", "134.jpg")
# JPEG's colour noise on a grey map stays well below this.
_MOST_COLOUR_IN_A_MAP = 32


def find_pictures(folder: Path) -> list[Path]:
    """Every picture below a folder, sorted, without hidden files and archive litter."""
    return find_files(folder, PICTURE_SUFFIXES)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path}: larger than the limit of {MAX_PIXELS:,} pixels a picture")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Open a picture, refusing a huge one before it is decoded."""
    if Path(path).suffix.lower() in HEIC_SUFFIXES:
        require("pillow_heif", f"{path}: HEIC").register_heif_opener()
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(path)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a picture in a known format") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({str(cause).strip()})") from error


def _orientation(image: Image.Image) -> int:
    # Pillow turns a TIFF itself.
    if image.format == "TIFF" or Path(_name_of(image)).parts[-4:] == _WRONGLY_TAGGED:
        return 1
    # The base method reads the header alone; PNG's own would decode the pixels.
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def _name_of(image: Image.Image) -> str:
    return os.fsdecode(getattr(image, "filename", "")) or "the picture"


def _upright(image: Image.Image) -> Image.Image:
    turn = _TURNS.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def picture_size(path: Path) -> Size:
    """Rows and columns of the upright picture, from its header."""
    with _opened(path) as image:
        sideways = _orientation(image) in (5, 6, 7, 8)
        return image.size if sideways else (image.height, image.width)


def to_pixels(stored: Image.Image) -> np.ndarray:
    """The upright picture as (H, W, 3) uint8. What is transparent shows white."""
    image = _upright(stored)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255, not scale them.
        values = np.asarray(image, np.float32)
        # Modes F and I do not say what white is, so it is the least of the usual ones that fits.
        whites = {"F": (1, 255), "I": (255, 65535)}.get(image.mode, (65535,))
        white = whites[0] if values.max() <= whites[0] else whites[-1]
        image = Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    elif image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        straight = image.convert("LA") if image.mode == "La" else image
        image = Image.alpha_composite(page, straight.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_picture(path: Path) -> np.ndarray:
    """`to_pixels` of a file."""
    with _opened(path) as stored:
        return to_pixels(stored)


def picture_frames(path: Path) -> Iterator[tuple[np.ndarray, float]]:
    """`to_pixels` of each frame of an animation, with the milliseconds that it asks for."""
    with _opened(path) as stored:
        for frame in ImageSequence.Iterator(stored):
            yield to_pixels(frame), frame.info.get("duration", 0)


def _load_array(path: Path) -> object:
    if path.suffix.lower() == ".mat":
        return read_matrix(path, MAX_PIXELS)
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: not a whole .npy file of numbers") from error


def _read_array(path: Path) -> np.ndarray:
    values = _load_array(path)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        raise InputError(f"{path}: not a {path.suffix} file of real numbers")
    if values.size > MAX_PIXELS:
        raise _too_large(path)
    plane = values if values.ndim == 2 else values.squeeze()
    if plane.ndim != 2 or not plane.size:
        raise InputError(f"{path}: a map has rows and columns, but this has shape {values.shape}")
    return plane


def _read_grey(path: Path) -> np.ndarray:
    with _opened(path) as stored:
        image = _upright(stored)
        if image.mode == "L" or image.mode.startswith(("I", "F")):
            return np.asarray(image)
        colour = image.convert("RGB")
        red, green, blue = (np.asarray(band, np.int16) for band in colour.split())
        if max(abs(red - green).max(), abs(blue - green).max()) > _MOST_COLOUR_IN_A_MAP:
            raise InputError(f"{path}: a map must be grey, not a coloured heat map or an overlay")
        return np.asarray(colour.convert("L"))


def read_stored_map(path: Path) -> tuple[np.ndarray, bool]:
    """`read_map`, and whether the file held a log density."""
    is_array = Path(path).suffix.lower() in (".npy", ".mat")
    stored = _read_array(Path(path)) if is_array else _read_grey(path)
    values = np.array(stored, np.float32, order="C")
    if stored.dtype.kind != "f":
        return values, False
    if (density := from_logarithms(values)) is not None:
        return density, True
    if not np.isfinite(values).all():
        raise InputError(f"{path}: the map holds NaN or infinite values")
    return values, False


def read_map(path: Path) -> np.ndarray:
    """A `.npy` or `.mat` array or a grey picture, as finite (H, W) float32.

    A log density is read as the density.
    """
    return read_stored_map(path)[0]


def read_map_at(path: Path, size: Size) -> np.ndarray:
    """A stored map, resized if it is not of `size`."""
    values = read_map(path)
    return values if values.shape == size else resize_map(values, size)


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Write uint8 pixels, with the compression that costs least time."""
    Image.fromarray(pixels).save(path, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
