import jax
import numpy as np
import pytest

from gazegan_jax.data.batches import Record
from gazegan_jax.data.dataset import Dataset, Example
from gazegan_jax.data.targets import pad_points, target_density
from gazegan_jax.ops import target
from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.training.augmenter import Augmenter
from gazegan_jax.transforms import VALID


def record(point, picture, canvas, features=None, copies=1):
    example = Example("a", None, picture, np.float32([point]))
    density = target_density(example, Dataset(None, (), 12.0, {}), canvas)
    image = np.uint8(255 * density)[..., None].repeat(3, -1)
    points = pad_points(canvas.place_points(example.fixations, picture), 4)
    one = Record(0, image, np.uint16(65535 * density), *points, features)
    return jax.tree.map(lambda x: np.stack([x] * copies), one)._replace(position=np.arange(copies))


def peak(values):
    return np.array(np.unravel_index(np.argmax(values), values.shape))


@pytest.mark.parametrize("point", [(0, 0), (639, 479), (333, 77)])
def test_one_fixation_survives_shrinking(point):
    batch = Augmenter()(jax.random.key(0), record(point, (480, 640), Canvas((48, 64))))
    assert batch.fixations.sum() == 1
    assert tuple(peak(batch.fixations[0])) == (point[1] // 10, point[0] // 10)
    assert batch.density.max() == 1


def test_zoom_moves_picture_density_and_fixation_together():
    records = record((100, 250), (400, 300), Canvas((48, 64)), copies=8)
    batch = jax.jit(Augmenter(zoom=0.4))(jax.random.key(0), records)
    assert len({tuple(peak(x)) for x in batch.fixations}) > 3
    for image, density, fixations in zip(*batch[:3], strict=True):
        assert abs(peak(density) - peak(fixations)).max() <= 1
        assert abs(peak(image[..., 0]) - peak(fixations)).max() <= 1


def test_cached_features_are_mirrored_with_their_targets():
    features = np.zeros((4, 8, 2), np.float16)
    features[1, 1] = 1
    records = record((60, 120), (320, 320), Canvas((16, 32), True), (features,), copies=8)
    batch = jax.jit(Augmenter(("Reference", "Mirroring")))(jax.random.key(0), records)
    columns = [peak(x[..., 0])[1] for x in batch.features[0]]
    assert set(columns) == {1, 6}
    assert [peak(x)[1] // 4 for x in batch.fixations] == columns
    assert [peak(x)[1] // 4 for x in batch.density] == columns


def test_an_accelerator_draws_the_same_augmentations_without_branching():
    records = record((100, 250), (400, 300), Canvas((48, 64)), copies=24)
    feed = jax.jit(Augmenter(VALID, zoom=0.1))
    expected = feed(jax.random.key(0), records)
    with target.compiling_for("gpu"):
        found = feed(jax.random.key(0), records)
        assert "stablehlo.case" not in feed.lower(jax.random.key(0), records).as_text()
    for ours, theirs in zip(found[:3], expected[:3], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.01)  # One grey level.
