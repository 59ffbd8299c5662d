import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchpool.stages.fusions import Fusion
from patchpool.stages.reductions import Reducer
from sklearn.metrics import mutual_info_score

from patchpool.errors import PatchpoolError
from patchpool.kernels.mutual_information import mutual_information
from patchpool.kernels.tensor_sketch import draw_hashes, tensor_sketch
from support import naive
from support.steps import fitted


@given(st.integers(2, 60), st.integers(2, 6))
def test_mutual_information_is_scikit_learns(count, classes):
    rng = np.random.default_rng(count)
    vectors, labels = rng.integers(-1, 3, (count, 8)), rng.integers(classes, size=count)
    batches = [(vectors[:1], labels[:1]), (vectors[1:], labels[1:])]
    expected = [mutual_info_score(labels, column > 0) for column in vectors.T]
    np.testing.assert_allclose(mutual_information(batches, classes), expected, atol=1e-12)


@given(st.integers(1, 6), st.integers(1, 20), st.integers(1, 50))
def test_the_sketch_is_pham_and_paghs(count, width, size):
    rng = np.random.default_rng(size)
    blocks, hashes = rng.normal(size=(count, width)).astype("f4"), draw_hashes(width, size, rng)
    expected = naive.fft_sketch(blocks, *hashes, size)
    np.testing.assert_allclose(tensor_sketch(blocks, *hashes, size), expected, atol=1e-3)


def test_the_sketch_estimates_the_kernel_better_as_it_grows(rng):
    one, two = rng.random((2, 6, 48), np.float32)
    exact, errors = ((one @ two.T) ** 2).sum(), []
    for size in (64, 512, 4096):
        draws = [draw_hashes(48, size, rng) for _ in range(300)]
        ratios = [
            tensor_sketch(one, *h, size) @ tensor_sketch(two, *h, size) / exact for h in draws
        ]
        assert np.mean(ratios) == pytest.approx(1, abs=4 * float(np.std(ratios)) / 300**0.5)
        errors.append(np.std(ratios))
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_selection_keeps_the_telling_values(rng):
    labels, vectors = np.arange(200) % 2, rng.normal(size=(200, 2, 30)).astype("f4")
    vectors[..., [4, 17]] += (4 * labels - 2)[:, None, None]
    reducer = fitted(Reducer, vectors, labels=labels, select=2)
    kept = vectors[0, 0, [4, 17]]
    np.testing.assert_allclose(
        reducer.transform(vectors[0, 0]), kept / np.linalg.norm(kept), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("settings", "message"), [({"select": 31}, "only 30 values"), ({"sketch": 9}, "needs VLAD")]
)
def test_a_reduction_that_does_not_fit_is_named(settings, message):
    with pytest.raises(PatchpoolError, match=message):
        fitted(Reducer, np.ones((2, 1, 30)), **settings)


def test_a_part_that_does_not_help_counts_little_and_two_that_do_stay(rng):
    labels = np.arange(200) % 4

    def part(signal):
        vectors = rng.normal(size=(200, 1, 12)) + 2.5 * np.eye(12)[signal][:, None]
        return vectors / np.linalg.norm(vectors, axis=2, keepdims=True)

    def share(first, second):
        return fitted(Fusion, part(first), part(second), labels=labels).share

    noise = rng.integers(12, size=200)
    assert share(labels, noise) < 0.2
    assert share(noise, labels) > 0.8
    assert 0.2 < share(labels // 2, labels % 2) < 0.8


def test_a_balanced_sketch_ignores_the_lengths_of_blocks_and_keeps_to_its_shares(rng):
    vectors = rng.normal(size=(1, 1, 6, 8)).astype("f4")
    options = {"sketch": 60, "shares": [5, 1], "balance": True, "about": {"blocks": [2, 4]}}
    reducer = fitted(Reducer, vectors.reshape(1, 1, -1), **options)
    found = reducer.transform(vectors.ravel())
    stretched = vectors * np.arange(1, 7, dtype="f4")[:, None]
    np.testing.assert_allclose(reducer.transform(stretched.ravel()), found, atol=1e-3)
    assert (found[:50] ** 2).sum() == pytest.approx(0.5, abs=1e-4)
