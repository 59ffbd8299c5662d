"""The two normalisations that every encoding uses."""

import numpy as np

from patchpool.runtime.compiling import late_kernel
from patchpool.runtime.devices import Array, namespace


def unit_length(vectors: Array) -> Array:
    """Scale the last axis to length 1. Zero stays zero."""
    xp = namespace(vectors)
    lengths = xp.sqrt(xp.linalg.vecdot(vectors, vectors))
    return vectors / lengths.clip(min=1e-20)[..., None]


@late_kernel()  # One pass, where NumPy takes three.
def signed_root(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(np.abs(values)), values)
