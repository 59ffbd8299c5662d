import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patchpool.stages.sift import Sift
from PIL import Image

from patchpool.kernels.normalise import unit_length
from patchpool.kernels.sift import dense_sift, gaussian_sift
from support.steps import make


@pytest.fixture
def pixels(pictures):
    return np.asarray(pictures[0].image.convert("L"))[:83]


@pytest.mark.parametrize(("size", "step"), [(4, 8), (4, 6), (2, 1), (6, 5), (8, 40)])
def test_frames_and_descriptors_are_vlfeats(need, pixels, size, step):
    need("cyvlfeat")
    from cyvlfeat.sift import dsift

    frames, expected = dsift(pixels.astype(np.float32), step=step, size=size, fast=True)
    [[[grid]]] = make(Sift, patch=4 * size, step=step).describe([Image.fromarray(pixels)])

    centres = (grid.places() + 0.5) * pixels.shape[::-1] - 0.5
    np.testing.assert_allclose(centres[:, ::-1], frames, atol=1e-3)
    ours = grid.values.reshape(-1, 128).astype(float)
    assert np.vecdot(unit_length(ours), unit_length(expected.astype(float))).min() > 0.999
    assert np.abs(ours - expected).max() <= 2


def test_the_gaussian_window_is_vlfeats_exactly(need, pixels):
    need("cyvlfeat")
    from cyvlfeat.sift import dsift

    expected = dsift(pixels.astype(np.float32), step=6, size=4)[1]
    np.testing.assert_array_equal(gaussian_sift(pixels, 4, 6).reshape(-1, 128), expected)


def test_rootsift_is_the_root_of_each_values_share(pixels):
    plain = dense_sift(pixels, 4, 8).astype(float) + 0.5
    squared = ((dense_sift(pixels, 4, 8, root=True) + 0.5) / 512) ** 2
    np.testing.assert_allclose(squared, plain / plain.sum(axis=2, keepdims=True), atol=2e-3)


def test_brightness_and_contrast_change_nothing(pixels):
    changed = dense_sift(pixels * np.float32(0.5) + 20, 4, 8)
    assert np.abs(changed.astype(int) - dense_sift(pixels, 4, 8)).max() <= 1


def test_the_second_view_is_that_of_the_mirror_image(pictures):
    image, sift = pictures[0].image, make(Sift, flip=True, scales=[1, 0.5])
    views, mirrored = sift.describe([image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)])
    assert [grid.values.shape for grid in views[0]] == [(11, 11, 128), (5, 5, 128)]
    np.testing.assert_array_equal(views[1][0].values, mirrored[0][0].values)


@given(st.integers(1, 50), st.integers(1, 50), st.integers(0, 255))
def test_a_blank_image_of_any_size_has_zero_descriptors_inside_it(width, height, grey):
    [[[grid]]] = make(Sift).describe([Image.new("L", (width, height), grey)])
    assert grid.values.size >= 128
    assert not grid.values.any()
    assert np.abs(grid.places()).max() < 0.5


def test_colour_statistics_are_those_of_each_bin(pictures):
    image = pictures[0].image
    [[[grid]]] = make(Sift, measure="colours", step=6).describe([image])
    assert grid.values.shape == (
        *make(Sift, step=6).describe([image])[0][0][0].values.shape[:2],
        96,
    )
    top, left = 2 * 6 + 1 * 4, 5 * 6 + 3 * 4  # Bin (1, 3) of patch (2, 5).
    pixels = np.asarray(image.convert("YCbCr"))[top - 2 : top + 2, left - 2 : left + 2]
    expected = [*pixels.mean(axis=(0, 1)), *2 * pixels.std(axis=(0, 1))]
    np.testing.assert_allclose(grid.values[2, 5].reshape(4, 4, 6)[1, 3], expected, atol=0.51)
