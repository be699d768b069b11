import numpy as np
import pytest
from PIL import Image

from gazegan_jax.ops.host_resize import enlarge_map, resize_picture


@pytest.mark.parametrize("seed", range(10))
def test_the_fast_resizers_give_pillows_values(seed):
    random = np.random.default_rng(seed)
    old, new = (tuple(random.integers(1, most, 2).tolist()) for most in (40, 200))
    values = random.random(old, np.float32)
    expected = Image.fromarray(values).resize(new[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(enlarge_map(values, new), expected, atol=1e-6)
    assert np.ptp(enlarge_map(np.full(old, 0.3, np.float32), new)) == 0
    pixels = random.integers(0, 256, (*random.integers(512, 600, 2), 3), np.uint8)
    expected = Image.fromarray(pixels).resize(new[::-1], Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(resize_picture(pixels, new), expected)
