"""Each shortcut against the literal definition that it replaces."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import fft, linalg, ndimage, signal
from scipy.spatial.distance import cdist

from gazegan_jax.models.classical import (
    aim,
    aws,
    bms,
    context_aware,
    covsal,
    gbvs,
    hou,
    itti_koch,
    judd,
    murray,
    region_contrast,
    sparse_rarity,
)
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.resize import resize_matrix

close = np.testing.assert_allclose


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_gbvs_activation_is_where_the_walk_settles(random):
    feature = random.random((6, 8), np.float32)
    places = list(np.ndindex(6, 8))
    weights = abs(np.subtract.outer(feature.ravel(), feature.ravel()))
    weights = weights * np.exp(-cdist(places, places, "sqeuclidean") / (2 * (0.15 * 7) ** 2))
    settled = np.linalg.matrix_power(weights / weights.sum(0), 2000).mean(1)
    found = jax.jit(gbvs.activation)(np.stack([feature, np.ones_like(feature)]))
    close(found[0].ravel(), settled, rtol=1e-4)
    close(found[1], 1 / 48, rtol=1e-6)


def test_itti_koch_weighs_a_map_by_its_peaks():
    maps = np.zeros((3, 7, 7), np.float32)
    maps[0, 2, 2] = maps[1, 2, 2] = maps[2, 0, 0] = 2
    maps[1, 4, 4] = 1
    found = jax.jit(itti_koch.favour_lone_peaks)(maps)
    close(found.max((1, 2)), [1000, 10 * (10 - 7.5) ** 2, 10], rtol=1e-5)


def covariances(random, count):
    """Of seven correlated features whose scales differ from block to block."""
    samples = random.normal(size=(count, 7, 64)) * np.exp(random.uniform(-1.5, 2, (count, 7, 1)))
    samples += samples[:, :1]
    return np.stack([np.cov(block, bias=True) for block in samples], -1).astype(np.float32)


def test_covariance_distance_equals_that_from_eigenvalues(random):
    a, b = covariances(random, 40), covariances(random, 40)
    b[..., :10] = 0.9 * a[..., :10] + 0.01 * b[..., :10]
    expected = [
        np.linalg.norm(np.log(linalg.eigvalsh(x.astype(float), y.astype(float))))
        for x, y in zip(a.T, b.T, strict=True)
    ]
    close(jax.jit(covsal.covariance_distance)(a, b), expected, rtol=3e-3)


def test_sigma_point_vectors_keep_the_distances_of_all_fifteen_points(random):
    means, spreads = random.normal(0, 9, (7, 5)).astype(np.float32), covariances(random, 5)
    stacked = []
    for mean, spread in zip(means.T, spreads.T, strict=True):
        columns = np.linalg.cholesky(14.2 * (spread + 0.001 * np.eye(7))).T
        stacked.append(np.concatenate([mean, *(mean + columns), *(mean - columns)]))
    short = np.asarray(jax.jit(covsal.sigma_point_vectors)(means, spreads)).T
    close(cdist(short, short), cdist(stacked, stacked), rtol=1e-4)


def test_merged_block_statistics_equal_direct_ones(random):
    features = random.normal(size=(2, 128, 128)).cumsum(1).astype(np.float32)
    blocks = [
        features[:, k * i : k * (i + 1), k * j : k * (j + 1)].reshape(2, -1)
        for k in (8, 16, 32, 64, 128)
        for i, j in np.ndindex(128 // k, 128 // k)
    ]
    means, spreads = jax.jit(covsal.block_statistics)(features)
    close(means.T, [block.mean(1) for block in blocks], atol=1e-4)
    close(spreads.T, [np.cov(block, bias=True) for block in blocks], atol=1e-3)


def test_bms_equals_a_flood_fill_at_every_threshold(random):
    smooth = ndimage.gaussian_filter(random.normal(size=(2, 40, 50)), (0, 1.5, 1.5))
    channels = np.clip(128 + 350 * smooth, 0, 255).astype(np.int32)
    expected = np.zeros((40, 50))
    for channel in channels:
        for threshold in range(channel.min(), channel.max(), 8):
            for mask in (channel > threshold, channel <= threshold):
                labels, _ = ndimage.label(mask, np.ones((3, 3)))
                border = [*labels[0], *labels[-1], *labels[:, 0], *labels[:, -1]]
                kept = ndimage.maximum_filter(mask & ~np.isin(labels, border), 7)
                expected += kept / max(np.sqrt(kept.sum()), 1)
    close(jax.jit(bms.attention)(channels), expected, atol=1e-5)


@pytest.mark.parametrize("window", [2, 8])
def test_judd_counts_its_way_to_the_median(random, window):
    levels = random.integers(10, size=(3, 12, 15))
    expected = ndimage.rank_filter(
        levels, window**2 // 2 - 1, (1, window, window), origin=(0, -1, -1)
    )
    close(jax.jit(partial(judd.median_levels, window=window))(levels), expected)


def test_aim_responses_are_a_strided_correlation(random):
    rgb, filters = random.random((30, 34, 3), np.float32), random.random((21, 21, 3, 2), np.float32)
    expected = [signal.correlate(rgb, filters[..., k], "valid")[::2, ::2, 0] for k in range(2)]
    close(jax.jit(aim.respond)(rgb, filters), np.stack(expected, -1), rtol=1e-4)


def test_hou_follows_its_definition(random):
    rgb = random.random((20, 64, 3), np.float32) - 0.5
    signature = np.sign(fft.dctn(rgb, axes=(0, 1), norm="ortho"))
    energy = (fft.idctn(signature, axes=(0, 1), norm="ortho") ** 2).mean(-1)
    taps = gaussian_taps(12, 2.88)
    blurred = ndimage.correlate(energy, np.outer(taps, taps), mode="constant", origin=-1)
    expected = resize_matrix(20, 80, "cubic") @ blurred @ resize_matrix(64, 256, "cubic").T
    close(jax.jit(hou.saliency)(rgb), expected, atol=1e-4)


def test_local_contrast_averages_over_the_neighbours(random):
    codes = random.normal(size=(5, 4, 6)).astype(np.float32)
    places = list(np.ndindex(4, 6))
    apart, vectors = cdist(places, places), codes.reshape(5, -1).T
    near = (apart > 0) & (apart < 2)
    expected = (near * cdist(vectors, vectors) / np.maximum(apart, 1)).sum(1) / near.sum(1)
    close(jax.jit(sparse_rarity.local_contrast)(codes).ravel(), expected, rtol=1e-5)


def test_region_contrast_equals_a_sum_over_pixel_pairs(random):
    regions, colours = random.integers(4, size=(8, 10)), random.integers(5, size=(8, 10))
    palette = random.random((5, 3))
    places = np.indices((8, 10)).transpose(1, 2, 0) / (8, 10)
    expected = np.zeros(4)
    for i, j in np.ndindex(4, 4):
        own, other = regions == i, regions == j
        contrast = cdist(palette[colours[own]], palette[colours[other]]).mean()
        apart = ((places[own].mean(0) - places[other].mean(0)) ** 2).sum()
        bias = np.exp(-9 * (abs(places[own] - 0.5).mean(0) ** 2).sum())
        expected[i] += (i != j) * bias * other.sum() * contrast * np.exp(-apart / 0.4)
    close(region_contrast.region_contrast(regions, colours, cdist(palette, palette)), expected)


def test_the_palette_folds_rare_colours_into_their_nearest():
    greys = np.repeat((np.arange(12) + 0.5) / 12, [1, *range(100, 110), 1])
    indices = region_contrast.palette_indices(greys[None, :, None].repeat(3, axis=2))[0]
    assert len(set(indices)) == 10
    assert (indices[0], indices[-1]) == (indices[1], indices[-2]) == (9, 0)


def test_murray_wavelet_planes_follow_their_definition(random):
    def smooth(x, axis):
        return ndimage.correlate1d(x, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="mirror")

    def project(x, axis):
        return 2 * smooth(smooth(x, axis) * (np.indices(x.shape)[axis] % 2 == 0), axis)

    image = random.random((1, 12, 16), np.float32)
    first = project(image - project(image, 2), 1)
    second = smooth(image, 2) - project(smooth(image, 2), 1)
    third = image - project(project(image, 2), 1) - first - second
    coarser, planes = jax.jit(murray.wavelet_level)(image)
    close(coarser, smooth(smooth(image, 1), 2)[:, ::2, ::2], atol=1e-6)
    close(planes, [first, second, third], atol=1e-6)


@pytest.mark.parametrize("lines", [[(0, 1)], [(1, 0)], [(1, 1), (1, -1)]])
def test_murray_contrast_compares_window_means(random, lines):
    plane = random.normal(size=(9, 14)).astype(np.float32)
    windows = np.zeros((2, 65, 65))
    for down, right in lines:
        for step in range(-32, 33):
            windows[int(abs(step) > 6), 32 + step * down, 32 + step * right] = 1
    energy = np.pad(plane**2, 32, "symmetric")
    centre, surround = (signal.correlate(energy, w / w.sum(), "valid") for w in windows)
    ratio = centre / (surround + 1e-6)
    found = jax.jit(partial(murray.contrast, directions=lines))(plane[None])[0]
    close(found, ratio**2 / (1 + ratio**2), atol=1e-5)


def test_aws_whitening_gives_mahalanobis_distances(random):
    samples = (random.normal(size=(4, 4)) @ random.normal(size=(4, 300))).astype(np.float32)
    inverse = np.linalg.inv(np.cov(samples, bias=True))
    expected = cdist(samples.T, [samples.mean(1)], "mahalanobis", VI=inverse)[:, 0]
    close(np.linalg.norm(jax.jit(aws.whiten)(samples), axis=0), expected, rtol=1e-3)


def test_aws_folded_energies_equal_every_other_full_one(random):
    spectrum = np.fft.fft2(random.random((24, 32), np.float32))
    radial, angular = aws.log_gabor(24, 32)
    expected = abs(np.fft.ifft2(spectrum * radial * angular[1]))[:, ::2, ::2]
    close(jax.jit(aws.energies)(spectrum, radial * angular[1]), expected, atol=1e-6)


@pytest.mark.parametrize(("count", "tolerance"), [(200, 1e-3), (3000, 0.03)])
def test_context_aware_matches_are_near_the_exact_ones(random, count, tolerance):
    vectors, places = random.normal(size=(count, 27)).astype(np.float32), random.random((count, 2))
    distances = cdist(vectors[:50], vectors) / (1 + 3 * cdist(places[:50], places))
    found = jax.jit(lambda x: context_aware.match_distance(x[:50], places[:50], x, places))(vectors)
    close(found, np.sort(distances)[:, :64].mean(1), rtol=tolerance)


def test_the_distance_transform_matches_scipy(random):
    foci = random.random((15, 22)) > 0.97
    found = jax.jit(context_aware.distance_to)(jnp.asarray(foci))
    close(found, ndimage.distance_transform_edt(~foci), atol=1e-5)
