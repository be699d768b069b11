"""The cache when it is damaged, full, or shared by hosts and colleagues."""

import os
import resource
import stat
import threading
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest

from gazegan_jax import InputError, load_dataset
from gazegan_jax.data.builder import Gaze
from gazegan_jax.data.scenes import write_scenes
from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.runtime import hosts
from gazegan_jax.training.feature_cache import FeatureCache


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZEGAN_CACHE", str(tmp_path / "cache"))
    write_scenes(tmp_path / "set", {"train": 6}, (48, 64))
    return load_dataset(tmp_path / "set")


def images(dataset):
    source = Gaze(dataset, Canvas((48, 64))).prepared().as_data_source("train")
    return [source[index]["image"].tobytes() for index in range(len(source))]


def counting_encoder():
    """Its one feature is the picture's mean, and `seen` lists the pictures that it was given."""

    def prepare(pixels):
        encoder.seen.append(pixels.mean())
        return np.float32(pixels.mean())

    encoder = SimpleNamespace(cache_name="mean", params={}, seen=[])
    encoder.prepare, encoder.encode = prepare, lambda _, mean: (jnp.reshape(mean, (1, 1, 1, 1)),)
    return encoder


@pytest.mark.parametrize("pattern", ["*.array_record*", "dataset_info.json"])
@pytest.mark.parametrize("damage", ["cut", "deleted"])
def test_damaged_records_are_prepared_again(dataset, tmp_path, pattern, damage):
    expected = images(dataset)
    (path,) = (tmp_path / "cache").rglob(pattern)
    path.unlink() if damage == "deleted" else os.truncate(path, path.stat().st_size // 2)
    assert images(dataset) == expected


def test_what_a_killed_preparation_left_is_cleared(dataset, tmp_path):
    images(dataset)
    (whole,) = (tmp_path / "cache").rglob("1.0.0")
    litter = whole.rename(whole.with_name("incomplete.AB12CD_1.0.0"))
    assert len(images(dataset)) == 6 and not litter.exists()


def test_a_full_disk_while_preparing_is_one_line(dataset):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"^[^\n]*cannot prepare[^\n]*too large[^\n]*$"):
            images(dataset)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(images(dataset)) == 6


def test_cut_features_are_encoded_again(dataset, tmp_path):
    encoder = counting_encoder()
    cache = FeatureCache(encoder)
    cache.fill(dataset.examples)
    expected = [cache.read(example)[0].item() for example in dataset.examples]
    path = next((tmp_path / "cache").rglob("*.safetensors"))
    os.truncate(path, path.stat().st_size - 1)
    cache.fill(dataset.examples)
    assert [cache.read(example)[0].item() for example in dataset.examples] == expected
    assert len(encoder.seen) == 6 + 1


def test_colleagues_may_read_features_if_the_umask_allows(dataset, tmp_path):
    before = os.umask(0o002)
    try:
        FeatureCache(counting_encoder()).fill(dataset.examples)
    finally:
        os.umask(before)
    files = (tmp_path / "cache").rglob("*.safetensors")
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o664}


@pytest.mark.parametrize("shared", [True, False])
def test_hosts_encode_each_picture_once_for_each_cache(dataset, tmp_path, monkeypatch, shared):
    encoders, caches, barrier = [counting_encoder(), counting_encoder()], [], threading.Barrier(2)
    for index, encoder in enumerate(encoders):
        monkeypatch.setenv("GAZEGAN_CACHE", str(tmp_path / f"cache{0 if shared else index}"))
        caches.append(FeatureCache(encoder))
    # Two threads stand in for the hosts.
    monkeypatch.setattr(
        hosts, "own_share", lambda items: items[int(threading.current_thread().name) :: 2]
    )
    monkeypatch.setattr(hosts, "gather", lambda _: [barrier.wait(60)] * 2)
    threads = [
        threading.Thread(target=cache.fill, args=[dataset.examples], name=str(index))
        for index, cache in enumerate(caches)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [len(encoder.seen) for encoder in encoders] == [3 if shared else 6] * 2
