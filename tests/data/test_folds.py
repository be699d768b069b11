from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gazegan_jax import InputError
from gazegan_jax.data.dataset import Dataset
from gazegan_jax.data.folds import make_folds
from gazegan_jax.data.layouts import plain


def picture(seed, size=(96, 72)):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def dataset_of(root, pictures, **more):
    examples = (plain.write_example(root, n, x, [[1, 1]]) for n, x in sorted(pictures.items()))
    return Dataset(root, tuple(examples), 2.0, {}, **more)


def fold_of(dataset, count):
    folds = make_folds(dataset, dataset.examples, count)
    assert sorted(e.name for fold in folds for e in fold) == [e.name for e in dataset.examples]
    return {example.name: number for number, fold in enumerate(folds) for example in fold}


@pytest.mark.parametrize("count", [2, 3, 5, 12])
def test_no_copy_or_derived_picture_crosses_a_fold(tmp_path, count):
    pictures = {f"original{n}": picture(n) for n in range(12)}
    pictures |= {f"exact{n}": picture(n) for n in (0, 1, 2)}
    pictures |= {f"halved{n}": picture(n, (48, 36)) for n in (2, 3, 4)}
    pictures |= {f"turned{n}": picture(n)[::-1] for n in (4, 5)}
    dataset = dataset_of(tmp_path, pictures)
    named = {example.name: example for example in dataset.examples}
    for n in (4, 5):
        source = named[f"original{n}"].fingerprint
        named[f"turned{n}"] = replace(named[f"turned{n}"], sources=(source,))
    folds = fold_of(replace(dataset, examples=tuple(named.values())), count)
    assert all(folds[name] == folds[f"original{name[-1]}"] for name in folds if name[0] != "o")
    assert len(set(folds.values())) == count


def test_a_stimulus_has_one_fold_in_every_group(tmp_path):
    pictures = {f"{g}/{n}": picture(n + 9 * i) for i, g in enumerate("ab") for n in range(7)}
    folds = fold_of(dataset_of(tmp_path, pictures, grouped=True), 3)
    assert all(folds[f"a/{n}"] == folds[f"b/{n}"] for n in range(7))


def test_each_category_is_spread_evenly(tmp_path):
    folds = fold_of(dataset_of(tmp_path, {f"{n % 3}/{n}": picture(n) for n in range(24)}), 4)
    assert set(Counter((name[0], fold) for name, fold in folds.items()).values()) == {2}


@pytest.mark.parametrize(("count", "cause"), [(1, "at least 2"), (3, "different pictures, not 2")])
def test_too_few_folds_or_pictures_are_refused(tmp_path, count, cause):
    with pytest.raises(InputError, match=cause):
        fold_of(dataset_of(tmp_path, {"a": picture(0), "b": picture(0), "c": picture(1)}), count)
