import jax
import numpy as np
import pytest

from gazegan_jax import InputError
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.ops.host_resize import resize_picture
from gazegan_jax.transforms import TABLE_ONE, select
from gazegan_jax.transforms.transformer import Transformer

ONE_OF_EACH = [
    *("MotionBlur1", "Noise1", "SaltPepper=0.1", "JPEG1", "Contrast1", "Rotation1"),
    *("Shearing2", "Inversion", "Boundary", "Cropping1", "DownScaling2"),
]


def test_names_sets_and_strengths():
    assert len(TABLE_ONE) == 19 and len(select(["all"])) == 19 + 2 + 15
    spellings = ["compression_1", "ContrastChange_2", "saltpepper=.10", "JPEG1"]
    assert list(select(spellings)) == ["JPEG1", "Contrast2", "SaltPepper=0.1"]
    assert select(["Rotation=-45"], "released")["Rotation=-45"].fit


@pytest.mark.parametrize("name", ["Blur", "Noise=", "Noise=lots", "Noise=nan", "JPEG=-1", "=1"])
def test_wrong_names_are_refused(name):
    with pytest.raises(InputError):
        select([name])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_shared_canvas_changes_nothing_and_compiles_nothing(photo, name, caplog):
    size = photo.shape[:2]
    exact, shared = (Transformer([name], "released", sizes=sizes) for sizes in ([size], []))
    np.testing.assert_array_equal(shared.picture(name, photo), exact.picture(name, photo))
    with jax.log_compiles():
        assert shared.picture(name, photo[:100, :141]).shape == (100, 141, 3)
    assert "Compiling" not in caplog.text
    each, values = exact.transformations[name], np.float32(photo[..., 0])
    np.testing.assert_allclose(shared.move_map(each, values), exact.move_map(each, values), 0, 0.01)
    restored = [one.restore_map(each, values, size) for one in (shared, exact)]
    np.testing.assert_allclose(*restored, atol=0.01)


@pytest.mark.parametrize("size", [(1, 1), (3, 120)])
def test_any_size(size):
    transformer = Transformer(ONE_OF_EACH, "released")
    for name in ONE_OF_EACH:
        assert transformer.picture(name, np.full((*size, 3), 9, np.uint8)).shape == (*size, 3)


@pytest.mark.parametrize("name", ["MotionBlur1", "JPEG1", "Rotation1", "Boundary", "Cropping2"])
def test_batches_under_jit_and_vmap(photo, name):
    apply = select([name])[name].apply
    batch = np.stack([photo, photo[::-1] // 3])
    expected = np.stack([apply(None, image) for image in batch])
    for batched in (jax.jit(apply), jax.jit(jax.vmap(apply))):
        assert (np.asarray(batched(None, batch)) != expected).mean() < 1e-3


def test_noise_follows_the_seed_and_the_picture(photo):
    def noisy(seed, picture_name):
        return Transformer(seed=seed).picture("Noise1", photo, picture_name).tobytes()

    assert noisy(0, "a") == noisy(0, "a")
    assert len({noisy(0, "a"), noisy(0, "b"), noisy(1, "a")}) == 3


def test_released_stimuli_keep_their_bands(photo):
    framed = np.pad(photo, [(0, 0), (30, 20), (0, 0)], constant_values=126)
    transformer = Transformer(preset="released")
    drawing = transformer.picture("Boundary", framed)
    np.testing.assert_array_equal(drawing[:, 30:-20], transformer.picture("Boundary", photo))
    assert (drawing[:, :30] == 126).all() and (drawing[:, -20:] == 126).all()
    covered = (transformer.picture("Cropping1", framed) != framed).any((0, 2))
    assert np.flatnonzero(covered).tolist() == list(range(30, 51))


@pytest.fixture(scope="module")
def released(real_data):
    folder = real_data / "released-stimuli"
    reference = read_picture(folder / "reference_example.png")
    transformer = Transformer(preset="released", sizes=[reference.shape[:2]])
    return folder, lambda name: transformer.picture(name, reference)


@pytest.mark.parametrize("number", [1, 2])
def test_crops_equal_the_released_stimuli(released, number):
    folder, ours = released
    theirs = read_picture(folder / f"cropping_{number}_example.png")
    np.testing.assert_array_equal(ours(f"Cropping{number}"), theirs)


# The sheet shows the middle 200x200 pixels of each stimulus, reduced, three tiles a row.
SHEET = [
    *("Reference", "Boundary", "JPEG1", "JPEG2", "Contrast1", "Contrast2", "Inversion"),
    *("Mirroring", "MotionBlur1", "MotionBlur2", "Noise1", "Noise2", "Rotation1", "Rotation2"),
    *("Shearing1", "Shearing2", "Shearing3"),
]


@pytest.mark.parametrize("name", SHEET)
def test_the_released_preset_matches_the_sheet(released, name):
    folder, ours = released
    row, column = divmod(SHEET.index(name), 3)
    top, left = (22, 191, 360, 529, 698, 868)[row], (1, 180, 358)[column]
    theirs = read_picture(folder / "transformation_examples.png")[
        top : top + 130, left : left + 131
    ]
    side = 8 if name.startswith("Noise") else 43  # Noise can agree on average only.
    tiles = [resize_picture(tile, (side, side)) for tile in (ours(name)[440:640, 860:1060], theirs)]
    # Tiles are placed to within a pixel, which alone leaves 2.6 levels on the Reference.
    assert np.sqrt(np.mean((np.float32(tiles[0]) - tiles[1]) ** 2)) < 5.5
