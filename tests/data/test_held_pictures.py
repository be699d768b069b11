import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from gazegan_jax import InputError
from gazegan_jax.data.held_pictures import as_pixels
from tests.spots import Redness

COLOUR = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
GREY = np.dstack([COLOUR[..., 0]] * 3)
FORMS = {
    "float64": lambda x: x / 255,
    "float16": lambda x: np.float16(x / 255),
    "rounding": lambda x: x / 255 + 1e-6,
    "jax": jnp.asarray,
    "jax floats": lambda x: jnp.asarray(x / 255),
    "uint16": lambda x: x.astype(np.uint16) * 257,
    "int64": lambda x: x.astype(np.int64),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_array_is_the_plain_picture(form):
    alpha = np.where(np.arange(9) < 4, 0, 255).astype(np.uint8)[None].repeat(6, 0)
    for given, expected in [
        (COLOUR, COLOUR),
        (COLOUR[..., 0], GREY),
        (COLOUR[..., :1], GREY),
        (np.dstack([COLOUR, alpha]), np.where(alpha[..., None], COLOUR, 255)),
        (np.dstack([COLOUR[..., 0], alpha]), np.where(alpha[..., None], GREY, 255)),
    ]:
        np.testing.assert_array_equal(as_pixels(form(given)), expected)


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pil_mode_is_the_plain_picture(mode):
    plain = np.uint8(255 * (GREY > 127))
    if mode.startswith("I;16"):
        image = Image.frombytes(mode, (9, 6), (plain[..., 0] * np.uint16(257)).tobytes())
    else:
        step = {"La": "LA", "RGBa": "RGBA", "PA": "P"}.get(mode, "RGB")
        image = Image.fromarray(plain).convert(step).convert(mode)
    np.testing.assert_allclose(as_pixels(image), plain, atol=2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.float32(COLOUR), "divide by 255"),
        (COLOUR / 127.5 - 1, "undo any normalisation"),
        (np.full((4, 4), np.nan), "NaN"),
        (COLOUR.astype(np.int32) * 257, "uint8 or uint16"),
        (np.moveaxis(COLOUR, -1, 0), "if they are first"),
        (np.moveaxis(COLOUR, -1, 0)[None], "if they are first"),
        (COLOUR[:0], r"not \(0, 9, 3\)"),
        (np.broadcast_to(np.uint8(0), (12_000, 12_000)), "larger than the limit"),
        (COLOUR.tolist(), "not list"),
        (None, "not NoneType"),
        ("clip.MOV", "predict_video"),
    ],
)
def test_what_is_ambiguous_gets_a_message(given, message):
    with pytest.raises(InputError, match=message):
        Redness().predict(given)


def test_lists_give_lists_and_batches_give_arrays(tmp_path):
    model, path = Redness(), tmp_path / "a.png"
    Image.fromarray(COLOUR).save(path)
    density = model.predict(COLOUR)
    found = model.predict([path, str(path), Image.open(path), COLOUR / 255, COLOUR[:2]])
    np.testing.assert_array_equal(found[:4], [density] * 4)
    assert found[4].shape == (2, 9) and model.predict([]) == []
    np.testing.assert_array_equal(model.predict(tmp_path.glob("*.png")), [density])
    batch = model.predict(jnp.asarray(np.stack([COLOUR, COLOUR[::-1]])))
    assert isinstance(batch, np.ndarray)
    np.testing.assert_allclose(batch, [density, density[::-1]], 1e-6)
