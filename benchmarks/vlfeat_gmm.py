"""VLFeat's EM from a given start, through its C library: cyvlfeat takes no start from us."""

import ctypes
from ctypes import POINTER, c_double, c_float, c_size_t, c_void_p
from ctypes.util import find_library

import numpy as np

from patchpool.kernels.gmm import Mixture

_FLOAT, _CUSTOM_START = 1, 2


def vlfeat_mixture(points, start, rounds, floor):
    library = ctypes.CDLL(find_library("vl"))
    library.vl_gmm_new.restype = c_void_p
    gmm = c_void_p(library.vl_gmm_new(_FLOAT, *map(c_size_t, start.means.shape[::-1])))
    parts = {"priors": start.priors, "means": start.means, "covariances": start.variances}
    for name, values in parts.items():
        getattr(library, f"vl_gmm_set_{name}")(gmm, np.ascontiguousarray(values, "f4").ctypes)
    library.vl_gmm_set_initialization(gmm, _CUSTOM_START)
    library.vl_gmm_set_max_num_iterations(gmm, c_size_t(rounds))
    library.vl_gmm_set_covariance_lower_bound(gmm, c_double(floor))
    library.vl_gmm_cluster(gmm, np.ascontiguousarray(points, "f4").ctypes, c_size_t(len(points)))
    for name, values in parts.items():
        (get := getattr(library, f"vl_gmm_get_{name}")).restype = POINTER(c_float)
        parts[name] = np.ctypeslib.as_array(get(gmm), values.shape).astype(float)
    library.vl_gmm_delete(gmm)
    return Mixture(*parts.values())
