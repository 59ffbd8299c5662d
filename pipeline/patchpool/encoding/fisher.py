"""Improved Fisher vectors (Zhang et al., Eq. 1), laid out as VLFeat does.

With posteriors `q`, and `z = (x - mean) / deviation`, component `k` contributes
`Σ q z / (N √prior)` and `Σ q (z² - 1) / (N √(2 prior))`.
"""

import numpy as np

from patchpool.dictionary.gmm import NEGLIGIBLE, Mixture, Moments
from patchpool.encoding.normalise import signed_root, unit_length


def fisher_vector(moments: Moments, mixture: Mixture, balance: bool = False) -> np.ndarray:
    """All blocks for the means, then all for the variances: (2 * components * dimension,).

    With `balance`, every block gets the same length, as in VLAD, so that no common texture drowns
    the rest.
    """
    used = np.flatnonzero(moments.mass)
    mass, first, second = moments.mass[used, None], moments.first[used], moments.second[used]
    means, variances = mixture.means[used], mixture.variances[used]
    priors = np.maximum(mixture.priors[used, None], NEGLIGIBLE)
    shift = first - mass * means
    blocks = np.zeros((2, *mixture.means.shape), np.float32)
    blocks[0, used] = shift / np.sqrt(priors * variances)
    blocks[1, used] = ((second - means * (first + shift)) / variances - mass) / np.sqrt(2 * priors)
    blocks = unit_length(signed_root(blocks)) if balance else signed_root(blocks)
    return unit_length(blocks.reshape(-1))  # This also cancels the 1 / N.
