import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchpool.stages.codes import Coder
from patchpool.stages.dictionaries import Dictionary
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from patchpool.errors import PatchpoolError
from patchpool.kernels import nearest
from patchpool.kernels.gmm import fit_mixture
from patchpool.kernels.grids import Frame, Grid
from patchpool.kernels.kmeans import kmeans
from patchpool.kernels.nearest import Codebook
from patchpool.kernels.pca import principal_axes
from support import naive
from support.steps import fitted, make


def images_of(values):
    return [[[Grid(grid, Frame(-0.4, -0.4, 0.1, 0.1))]] for grid in values]


@pytest.fixture
def blobs(rng):
    centres = rng.normal(0, 3, (12, 9))
    return (centres[rng.integers(12, size=20_000)] + rng.normal(size=(20_000, 9))).astype("f4")


@given(
    st.integers(1, 70),
    st.integers(1, 200),
    st.integers(1, 140),
    st.integers(1, 16),
    st.sampled_from([(1e-3, 0), (1, 0), (1e3, 0), (1, 100)]),
)
def test_the_nearest_words_are_exact(count, n_words, dimension, k, spread):
    rng, k = np.random.default_rng(count), min(k, n_words)
    points, words = (
        rng.normal(*spread[::-1], (n, dimension)).astype("f4") for n in (count, n_words)
    )
    points[0], words[-1] = 0, words[0]
    indices, distances = Codebook(words).nearest(points, k)
    exact = cdist(points, words, "sqeuclidean")
    np.testing.assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(exact, indices, 1), distances, rtol=1e-4)
    assert all(len(set(row)) == k for row in indices.tolist())


def test_kmeans_is_as_good_as_scikit_learns(blobs, rng):
    ours = cdist(blobs, kmeans(blobs, 100, 30, rng), "sqeuclidean").min(axis=1).sum()
    assert ours < 1.01 * KMeans(100, max_iter=30, random_state=0).fit(blobs).inertia_


def test_kmeans_copes_with_fewer_distinct_points_than_words(rng):
    points = np.repeat(np.eye(3, dtype="f4"), 10, axis=0)
    assert cdist(points, kmeans(points, 5, 10, rng)).min(axis=1).max() == 0


def test_the_mixture_is_as_likely_as_scikit_learns(blobs, rng):
    centres = kmeans(blobs, 8, 20, rng)
    ours = fit_mixture(blobs, centres, 50, 1e-4).moments(blobs, np.ones(len(blobs), "f4"))
    theirs = GaussianMixture(8, covariance_type="diag", means_init=centres, random_state=0)
    assert ours.log_likelihood / len(blobs) == pytest.approx(
        theirs.fit(blobs).score(blobs), abs=0.05
    )


def test_no_variance_falls_below_the_floor(blobs, rng):
    blobs[:, 0] = 0
    variances = fit_mixture(blobs, kmeans(blobs, 4, 5, rng), 5, 1e-3).variances
    np.testing.assert_allclose(
        variances[:, 0], 1e-3 * blobs.var(axis=0, dtype=float).max(), rtol=1e-4
    )


def test_pca_is_scikit_learns(blobs):
    mean, axes = principal_axes(blobs, 4)
    np.testing.assert_allclose(
        (blobs - mean) @ axes, PCA(4).fit_transform(blobs.astype(float)), atol=1e-3
    )


def test_lsac_is_the_papers(rng):
    images = images_of(rng.integers(0, 255, (5, 7, 9, 16), np.uint8))
    dictionary = fitted(Dictionary, images, words=20, unit_length=True)
    [coded] = make(Coder, beta=12).transform(images[0][0], dictionary)

    points = images[0][0][0].values.reshape(-1, 16).astype(float)
    squared = cdist(points / np.linalg.norm(points, axis=1)[:, None], dictionary.centres) ** 2
    expected = np.exp(-12 * squared) * (squared <= np.sort(squared)[:, 4:5])
    expected /= expected.sum(axis=1, keepdims=True)
    found = naive.dense_codes(coded.values, 20).reshape(-1, 20) / 65_535
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_coordinates_follow_the_projection(rng):
    images = images_of(rng.random((3, 4, 5, 16), "f4"))
    dictionary = fitted(Dictionary, images, words=2, pca=6, coordinates=2)
    values = next(dictionary.prepare(images[0][0])).values
    assert values.shape == (20, 8)
    np.testing.assert_allclose(values[6, 6:], [-0.6, -0.6], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"words": 64}, "12 descriptors, fewer than the 64 words"),
        ({"words": 2, "pca": 9}, "only 8"),
    ],
)
def test_too_little_to_learn_from_is_named(rng, settings, message):
    with pytest.raises(PatchpoolError, match=message):
        fitted(Dictionary, images_of(rng.random((3, 2, 2, 8), "f4")), **settings)


@pytest.mark.parametrize("offset", [0, 100])
def test_where_the_vector_code_cannot_run_the_plain_search_agrees(rng, monkeypatch, offset):
    points, words = (rng.normal(offset, 1, (n, 20)).astype("f4") for n in (1500, 70))
    expected = Codebook(words).nearest(points, 5)
    monkeypatch.setitem(sys.modules, "patchpool.kernels.tiled_search", None)
    monkeypatch.setattr(nearest, "_tiled_search", nearest._tiled_search.__wrapped__)
    indices, distances = Codebook(words).nearest(points, 5)
    assert nearest._tiled_search() is None
    np.testing.assert_array_equal(indices, expected[0])
    np.testing.assert_allclose(distances, expected[1], rtol=1e-5)
