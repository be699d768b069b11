import pytest

from gazegan_jax import InputError, make_config
from gazegan_jax.training.config import read_settings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"widht": 3}, "no setting named 'widht'"),
        ({"steps": 0}, "steps must be at least 1"),
        ({"steps": "many"}, "steps must be of type int"),
        ({"learning_rate": float("nan")}, "learning_rate must be at least"),
        ({"size": (480,)}, "rows and columns"),
        ({"size": (480, 100_000)}, "at most 4096"),
        ({"variant": "V5"}, "V1, V2, V3, V4"),
        ({"preset": "dino", "variant": "V1"}, "variant is not a setting of the dino generator"),
        ({"preset": "dino", "levels": 4}, "levels is not a setting of the dino generator"),
        ({"dropout": 0.3}, "dropout is not a setting of the gazegan generator"),
        ({"parts": "csc"}, "parts is not a setting of the gazegan generator"),
        ({"encoder": "mine"}, "encoder is not a setting of the gazegan generator"),
        ({"preset": "huge"}, "paper, small, tiny, dino"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        make_config(**settings)


def test_a_file_as_people_type_it(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes(
        b'\xef\xbb\xbfPreset = "small"\r\n\r\nlearning-rate = 1\r\naugment = "none"\r\n'
    )
    expected = make_config("small", learning_rate=1.0, augment=("none",))
    assert make_config(**read_settings(path)) == expected
    path.write_text("steps = ten")
    with pytest.raises(InputError, match=r"settings\.toml.*line 1"):
        read_settings(path)
