import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchpool.stages.aggregates import Aggregator
from patchpool.stages.dictionaries import Dictionary
from patchpool.stages.summaries import Summariser
from scipy.linalg import sqrtm

from patchpool.kernels import fisher, vlad
from patchpool.kernels.compression import coarser_bytes, mix_channels, to_steps
from patchpool.kernels.covariance import covariance_root, upper_half
from patchpool.kernels.gmm import Mixture
from patchpool.kernels.grids import Frame, Grid
from patchpool.kernels.nearest import Codebook
from patchpool.kernels.refine import multi_pool, weight_map
from support import naive
from support.steps import fitted, make

K, D = 5, 12
FRAME = Frame(-0.4, -0.3, 0.1, 0.05)
ONES = np.ones(300, np.float32)
sides = st.integers(1, 9)


def fisher_vector(points, weights, mixture):
    return fisher.fisher_vector(mixture.moments(points, weights), mixture)


def vlad_vector(points, weights, codebook):
    return vlad.vlad_vector(codebook.words, *vlad.word_sums(points, weights, codebook))


@pytest.fixture(params=[1, 0.15], ids=["dense", "sparse"])
def points(request, rng):
    return (rng.random((300, D)) * (rng.random((300, D)) < request.param)).astype(np.float32)


@pytest.fixture
def mixture(rng):
    return Mixture(rng.dirichlet([5] * K), rng.random((K, D)), rng.uniform(0.05, 0.5, (K, D)))


def test_fisher_vectors_are_vlfeats(need, points, mixture):
    need("cyvlfeat")
    from cyvlfeat.fisher import fisher as reference

    parts = (part.astype(np.float32) for part in (mixture.means, mixture.variances, mixture.priors))
    expected = reference(points, *parts, improved=True)
    np.testing.assert_allclose(fisher_vector(points, ONES, mixture), expected, atol=1e-4)


def test_balanced_blocks_keep_their_direction_and_share_one_length(points, mixture):
    moments = mixture.moments(points, ONES)
    plain, balanced = (
        fisher.fisher_vector(moments, mixture, b).reshape(2 * K, D) for b in (False, True)
    )
    np.testing.assert_allclose(
        balanced * (2 * K) ** 0.5, plain / np.linalg.norm(plain, axis=1)[:, None], atol=1e-6
    )


def test_vlad_is_vlfeats(need, points):
    need("cyvlfeat")
    from cyvlfeat.vlad import vlad as reference

    words = points[:K] + np.float32(0.01) * np.eye(K, D, dtype=np.float32)
    nearest = np.eye(K, dtype=np.float32)[((points[:, None] - words) ** 2).sum(2).argmin(1)]
    expected = reference(points, words, nearest, square_root=True, normalize_components=True)
    np.testing.assert_allclose(vlad_vector(points, ONES, Codebook(words)), expected, atol=1e-4)


def test_a_weight_counts_as_that_many_copies(points, mixture, rng):
    copies = rng.integers(3, size=len(points))
    repeated = points.repeat(copies, axis=0)
    for encode, words in ((fisher_vector, mixture), (vlad_vector, Codebook(mixture.means))):
        expected = encode(repeated, np.ones(len(repeated), np.float32), words)
        np.testing.assert_allclose(encode(points, copies.astype("f4"), words), expected, atol=1e-5)


@given(sides, sides, st.integers(1, 3), st.sets(st.integers(1, 6), min_size=1).map(sorted))
def test_multi_pooling_is_the_papers(rows, columns, stride, sizes):
    grid = Grid(np.random.default_rng(rows).random((rows, columns, 3)), FRAME)
    places = grid.places().reshape(rows, columns, 2)
    for size, pooled in zip(sizes, multi_pool(grid, sizes, stride), strict=True):
        step = stride if size > 1 else 1
        np.testing.assert_array_equal(pooled.values, naive.max_pool(grid.values, size, step))
        centres = (naive.max_pool(places, size, step) - naive.max_pool(-places, size, step)) / 2
        np.testing.assert_allclose(pooled.places(), centres.reshape(-1, 2), atol=1e-6)


@given(sides, sides)
def test_weighting_is_the_papers(rows, columns):
    values = np.random.default_rng(rows).random((rows, columns, 3)) ** 4
    np.testing.assert_allclose(weight_map(values), naive.weights(values))


def test_every_pooled_grid_is_weighted_by_its_own_map(rng):
    values = rng.random((5, 6, D), np.float32)
    settings = {"words": 2, "pool_sizes": [1, 3], "weighting": "descriptors"}
    view = [Grid(values, FRAME)]
    pooled = values, naive.max_pool(values, 3, 1)
    expected = np.vstack([(v * naive.weights(v)[..., None]).reshape(-1, D) for v in pooled])
    found = [points.values for points in fitted(Dictionary, [[view]], **settings).prepare(view)]
    np.testing.assert_allclose(np.vstack(found), expected, rtol=1e-5)


@pytest.mark.parametrize("weighting", ["none", "descriptors", "contributions"])
def test_blank_activations_give_finite_vectors(weighting):
    view = [Grid(np.zeros((3, 3, D), np.float16), FRAME)]
    settings = {"words": 2, "method": "gmm", "weighting": weighting, "unit_length": True}
    vector = make(Aggregator).transform(view, fitted(Dictionary, [[view]], **settings))
    assert np.isfinite(vector).all()


def test_bilinear_vectors_have_the_full_matrices_inner_product(rng):
    grids = rng.normal(size=(2, 4, 5, D))
    ours = [make(Summariser, pooling="bilinear").transform([Grid(g, FRAME)]) for g in grids]
    full = np.einsum("nyxi,nyxj->nij", grids, grids).reshape(2, -1)
    full = np.sign(full) * np.sqrt(np.abs(full) / np.abs(full).sum(axis=1, keepdims=True))
    assert ours[0] @ ours[1] == pytest.approx(full[0] @ full[1], abs=1e-5)


def test_a_views_grids_are_encoded_together(rng):
    values = rng.random((6, 5, D), np.float32)
    whole, halves = [Grid(values, FRAME)], [Grid(half, FRAME) for half in (values[:2], values[2:])]
    dictionary = fitted(Dictionary, [[halves]], words=3, method="gmm")
    aggregate = make(Aggregator).transform
    other = [Grid(values[::-1] ** 2, FRAME)]  # On its own sample, the gradients would be all noise.
    np.testing.assert_allclose(
        aggregate(halves + other, dictionary), aggregate(other + whole, dictionary), atol=1e-4
    )


def test_the_covariance_root_is_scipys_in_its_strong_directions(rng):
    points, weights = rng.normal(size=(500, 8)) * np.geomspace(1, 3, 8), rng.random(500)
    covariance = np.cov(points.T, aweights=weights)
    root = covariance_root(points.astype("f4"), weights.astype("f4"))
    np.testing.assert_allclose(root, sqrtm(covariance / covariance.trace()), atol=5e-3)
    assert upper_half(root) @ upper_half(root) == pytest.approx((root**2).sum(), rel=1e-4)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_fewer_bits_round_to_the_nearest_step(rng, bits):
    values, bytes_ = rng.standard_t(3, 5000).astype("f4"), np.arange(256, dtype=np.uint8)
    rounded, step = to_steps(values, bits)
    assert np.abs(rounded - values).max() <= 0.5001 * step
    assert np.abs(rounded / step).max() < 127.5
    coarse = coarser_bytes(bytes_, bits)
    assert len(set(coarse)) == 2**bits
    assert np.abs(coarse.astype(int) - bytes_)[: 256 - (256 >> bits)].max() <= 128 >> bits


def test_mixed_channels_keep_inner_products_if_all_are_kept(rng):
    values = rng.normal(size=(20, 32)).astype("f4")
    mixed = mix_channels(values, 32)
    np.testing.assert_allclose(mixed @ mixed.T, values @ values.T, atol=1e-3)
    np.testing.assert_allclose(mix_channels(values, 8), mixed[:, :8], atol=1e-5)
