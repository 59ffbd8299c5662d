"""Improved Fisher vectors (Zhang et al., Eq. 1), laid out as VLFeat does.

With posteriors `q`, and `z = (x - mean) / deviation`, component `k` contributes
`Σ q z / (N √prior)` and `Σ q (z² - 1) / (N √(2 prior))`.
"""

import numpy as np

from patchpool.kernels.gmm import NEGLIGIBLE, Mixture, Moments
from patchpool.kernels.normalise import signed_root, unit_length
from patchpool.runtime.compiling import kernel


def fisher_vector(moments: Moments, mixture: Mixture, balance: bool = False) -> np.ndarray:
    """All blocks for the means, then all for the variances: (2 * components * dimension,).

    With `balance`, every block gets the same length, as in VLAD, so that no common texture drowns
    the rest.
    """
    blocks = _gradients(
        *moments[:3], np.maximum(mixture.priors, NEGLIGIBLE), mixture.means, mixture.variances
    )
    blocks = unit_length(signed_root(blocks)) if balance else signed_root(blocks)
    return unit_length(blocks.reshape(-1))  # This also cancels the 1 / N.


@kernel(error_model="numpy")
def _gradients(
    mass: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    priors: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    blocks = np.zeros((2, *means.shape), np.float32)
    for k in np.flatnonzero(mass):
        for d in range(means.shape[1]):
            shift = first[k, d] - mass[k] * means[k, d]
            squares = second[k, d] - means[k, d] * (first[k, d] + shift)
            blocks[0, k, d] = shift / np.sqrt(priors[k] * variances[k, d])
            blocks[1, k, d] = (squares / variances[k, d] - mass[k]) / np.sqrt(2 * priors[k])
    return blocks
