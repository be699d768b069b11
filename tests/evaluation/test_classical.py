from pathlib import Path

import jax
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw

from gazegan_jax import InputError, load_dataset
from gazegan_jax.data.pictures import read_map
from gazegan_jax.evaluation.classical_predictor import MODELS, load_predictor
from gazegan_jax.evaluation.predictor import Stimulus
from gazegan_jax.ops.host_resize import resize_map

ROWS, COLUMNS, CELL = 6, 8, 128
TARGET = (2, 4)
RED, GREEN = (230, 30, 30), (70, 140, 80)  # Their channel means are equal.
NO_POP_OUT = {
    "colour": {"torralba", "ls", "lgs"},
    "orientation": {"covsal-2", "bms", "rc", "murray"},
}


def search_array(feature, odd):
    """Jittered green discs or level bars. If `odd`, one disc is red or one bar upright."""
    random = np.random.default_rng(0)
    picture = Image.new("RGB", (COLUMNS * CELL, ROWS * CELL), (20, 20, 20))
    pen = ImageDraw.Draw(picture)
    for cell in np.ndindex(ROWS, COLUMNS):
        centre = CELL * (np.array(cell[::-1]) + 0.5) + random.integers(-6, 7, 2)
        is_target = odd and cell == TARGET
        if feature == "colour":
            pen.ellipse([*(centre - 34), *(centre + 34)], RED if is_target else GREEN)
        else:
            half = np.array([4, 36] if is_target else [36, 4])
            pen.rectangle([*(centre - half), *(centre + half)], GREEN)
    return np.asarray(picture)


def lead_of_target(name, picture):
    """The target's saliency over that of the most salient other item."""
    cells = load_predictor(name).predict(picture).reshape(ROWS, CELL, COLUMNS, CELL)
    scores = np.quantile(cells[:, ::2, :, ::2], 0.9, axis=(1, 3))
    target, scores[TARGET] = scores[TARGET], 0
    return target / scores.max()


@pytest.mark.parametrize(
    ("name", "feature"),
    [(name, f) for f, misses in NO_POP_OUT.items() for name in MODELS if name not in misses],
)
def test_the_odd_item_pops_out(name, feature):
    lead = lead_of_target(name, search_array(feature, odd=True))
    assert lead > 1
    assert lead > 1.05 * lead_of_target(name, search_array(feature, odd=False))


@pytest.mark.parametrize("name", MODELS)
def test_awkward_pictures_give_finite_maps_of_their_own_size(name):
    random = np.random.default_rng(0)
    pictures = [
        np.zeros((48, 64, 3), np.uint8),
        np.full((48, 64, 3), (90, 140, 77), np.uint8),
        random.integers(256, size=(48, 64, 1), dtype=np.uint8).repeat(3, axis=2),
        random.integers(256, size=(2, 3, 3), dtype=np.uint8),
        random.integers(256, size=(3, 900, 3), dtype=np.uint8),
    ]
    maps = load_predictor(name).maps(Stimulus("awkward", picture) for picture in pictures)
    for picture, saliency in zip(pictures, maps, strict=True):
        assert (saliency.shape, saliency.dtype) == (picture.shape[:2], np.float32)
        assert saliency.min() >= 0
        assert 0 < saliency.max() <= 1.0001


@pytest.mark.parametrize("name", ["itti-koch", "torralba", "lgs", "bms", "murray", "aws"])
def test_rounding_is_not_mistaken_for_structure(name):
    assert np.ptp(load_predictor(name).predict(np.full((48, 64, 3), (90, 140, 77), np.uint8))) == 0


@pytest.mark.parametrize("name", ["gbvs", "judd", "rc"])
def test_new_sizes_and_portraits_compile_nothing(name):
    model, picture = load_predictor(name), search_array("colour", odd=True)
    model.predict(picture)
    with jax.no_tracing():
        for size in ((300, 410), (333, 500), (500, 333)):
            model.predict(picture[: size[0], : size[1]])


def test_a_portrait_is_turned_back():
    model, picture = load_predictor("gbvs"), search_array("colour", odd=True)
    np.testing.assert_allclose(
        model.predict(picture.swapaxes(0, 1)), model.predict(picture).T, rtol=1e-3, atol=1e-10
    )


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="gbvs"):
        load_predictor("gvbs")


def test_judd_knows_what_it_was_trained_on(real_data):
    training = load_dataset(real_data / "mit1003").split("train")
    assert load_predictor("judd").trained_on == {example.fingerprint for example in training}


def beside_originals(folder, name, pattern):
    pictures = sorted(folder.glob("inputs/*.jpg"))
    maps = load_predictor(name).maps(Stimulus(path.stem, path) for path in pictures)
    for path, ours in zip(pictures, maps, strict=True):
        theirs = resize_map(read_map(folder / pattern.format(path.stem)), ours.shape)
        if theirs.any():
            yield ours.ravel(), theirs.ravel()


def test_context_aware_agrees_with_the_original_program(real_data):
    pattern = "ContextAware/{}_SaliencyMap.jpg"
    pairs = list(beside_originals(real_data / "original-maps", "context-aware", pattern))
    assert len(pairs) == 18
    assert np.mean([np.corrcoef(*pair)[0, 1] for pair in pairs]) >= 0.85


def test_rc_agrees_with_the_original_program():
    """Its maps of three of scikit-image's samples, from SalBenchmark's GetRC on OpenCV 4.6."""
    model, correlations = load_predictor("rc"), []
    for name in ("astronaut", "chelsea", "coffee"):
        ours = model.predict(getattr(skimage.data, name)()[:400, :400])
        theirs = read_map(Path(__file__).with_name("original_rc") / f"{name}.png")
        correlations.append(np.corrcoef(ours.ravel(), theirs.ravel())[0, 1])
    assert np.mean(correlations) >= 0.85
