import jax
import numpy as np
from PIL import Image
from skimage.color import rgb2lab

from gazegan_jax.ops.color import to_grey, to_lab

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


def test_lab_matches_scikit_image():
    lab = jax.jit(to_lab)(PIXELS / np.float32(255))
    np.testing.assert_allclose(lab, rgb2lab(PIXELS), atol=0.02)


def test_greys_have_no_chroma():
    greys = np.linspace(0, 1, 256, dtype=np.float32)[:, None].repeat(3, axis=1)
    # Exact rounding depends on the code generator, so this is compiled as it is for users.
    compiled = jax.jit(to_lab, compiler_options={"xla_backend_optimization_level": 3})
    assert not np.asarray(compiled(greys))[:, 1:].any()


def test_grey_matches_pillow():
    grey = jax.jit(to_grey)(PIXELS.astype(np.float32))
    np.testing.assert_allclose(grey, Image.fromarray(PIXELS).convert("L"), atol=0.55)
