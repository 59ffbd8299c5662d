import numpy as np
import pytest

from patchpool.kernels.float16 import narrow, widen

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)


@pytest.fixture(autouse=True)
def _with_the_loops(monkeypatch):
    monkeypatch.setattr("patchpool.kernels.float16._pays", lambda values: True)


def test_every_half_widens_as_in_numpy():
    np.testing.assert_array_equal(widen(EVERY_HALF), EVERY_HALF.astype(np.float32), strict=True)


def test_narrowing_is_numpys_at_every_tie_and_beside_it(rng):
    exact = EVERY_HALF[:0x7C00].astype(np.float32)
    ties = np.append((exact[:-1] + exact[1:]) / 2, np.float32(65_520))
    anything = rng.integers(2**32, size=100_000, dtype=np.uint32).view(np.float32)
    values = np.hstack([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), anything])
    with np.errstate(over="ignore", invalid="ignore"):
        expected = np.array([values, -values], np.float16)
    np.testing.assert_array_equal(narrow([values, -values]), expected, strict=True)


def test_slices_keep_their_order(rng):
    values = rng.normal(size=(4, 5, 6)).astype(np.float16).T[::2, :, ::-1]
    np.testing.assert_array_equal(narrow(widen(values).T), values.T, strict=True)
