import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from gazegan_jax import InputError
from gazegan_jax.data.pictures import find_pictures, picture_size, read_map, read_picture
from tests.spots import Redness

COLOUR = np.random.default_rng(0).integers(0, 4, (6, 9, 3), np.uint8) * 85
GREY = COLOUR[..., 0]


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.fromarray(GREY), np.dstack([GREY] * 3)),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257), np.dstack([GREY] * 3)),
        ("float.tif", Image.fromarray(GREY / np.float32(255)), np.dstack([GREY] * 3)),
        ("palette.png", Image.fromarray(COLOUR).quantize(64), COLOUR),
        ("alpha.png", Image.fromarray(COLOUR).convert("RGBA"), COLOUR),
        ("clear.png", Image.new("RGBA", (9, 6)), np.full_like(COLOUR, 255)),
        ("cmyk.tif", Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
    ],
)
def test_every_mode_reads_as_the_plain_picture(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_picture(tmp_path / name), expected)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_matches_pillows(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"turned.{suffix}", Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(COLOUR).save(path, exif=exif)
    with Image.open(path) as stored:
        upright = np.asarray(ImageOps.exif_transpose(stored))
    np.testing.assert_array_equal(read_picture(path), upright)
    assert picture_size(path) == ((9, 6) if orientation > 4 else (6, 9))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    path = tmp_path / "huge.png"
    Image.fromarray(GREY).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    for read in (read_picture, read_map, picture_size):
        with pytest.raises(InputError, match=r"huge.png: larger than the limit"):
            read(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "npy"])
def test_a_file_cut_anywhere_is_read_whole_or_named(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    np.save(path, GREY) if suffix == "npy" else Image.fromarray(GREY).save(path)
    data, whole, refusals = path.read_bytes(), read_map(path), 0
    for length in range(0, len(data), 3):
        path.write_bytes(data[:length])
        try:
            np.testing.assert_array_equal(read_map(path), whole)
        except InputError as error:
            refusals += str(path) in str(error)
    assert refusals > len(data) / 5


def test_a_float_map_round_trips_exactly(tmp_path):
    values = np.random.default_rng(0).random((5, 7), np.float32) * 1e-6
    np.save(tmp_path / "map.npy", values[None, :, :, None])
    np.testing.assert_array_equal(read_map(tmp_path / "map.npy"), values)


def test_what_is_not_a_map_is_refused(tmp_path):
    np.save(tmp_path / "nan.npy", np.full((2, 2), np.nan))
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    Image.fromarray(COLOUR).save(tmp_path / "heat.png")
    for name, cause in {"nan.npy": "NaN", "pickled.npy": "numbers", "heat.png": "grey"}.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_map(tmp_path / name)


def test_finding_skips_litter_and_link_loops(tmp_path):
    for name in ("b.JPG", "a/c.png", "._b.JPG", "__MACOSX/d.jpg", ".svn/e.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_pictures(tmp_path) == [tmp_path / "a/c.png", tmp_path / "b.JPG"]


@pytest.mark.parametrize("kind", ["palette", "rotated", "transparent"])
def test_a_pil_image_gives_the_map_of_its_file(tmp_path, kind):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 20, 4), np.uint8))
    path, exif = tmp_path / "picture.png", Image.Exif()
    exif[0x0112] = 6 if kind == "rotated" else 1
    modes = {"palette": "P", "rotated": "RGB", "transparent": "RGBA"}
    image.convert(modes[kind]).save(path, exif=exif)
    np.testing.assert_array_equal(Redness().predict(Image.open(path)), Redness().predict(path))


def test_a_rotated_heic_photograph_is_read_upright(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").register_heif_opener()
    path, exif = tmp_path / "IMG_1.HEIC", Image.Exif()
    exif[0x0112] = 6
    stored = np.kron(COLOUR[:2, :3], np.ones((32, 32, 1), np.uint8))
    Image.fromarray(stored).save(path, "HEIF", exif=exif.tobytes(), quality=90, chroma=444)
    assert find_pictures(tmp_path) == [path] and picture_size(path) == (96, 64)
    assert abs(np.int16(read_picture(path)) - np.rot90(stored, -1)).mean() < 2
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"IMG_1.HEIC: cannot be read [^\n]*$"):
        read_picture(path)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"IMG_1.HEIC: .*gazegan-jax\[heic\]"):
        read_picture(path)
