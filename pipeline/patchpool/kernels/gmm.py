"""Gaussian mixtures with diagonal covariances, fitted by expectation-maximisation."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from patchpool.kernels.kmeans import batches, cluster_sums
from patchpool.kernels.nearest import Codebook
from patchpool.runtime import parallel
from patchpool.runtime.compiling import kernel
from patchpool.runtime.devices import Array, beside, namespace, to_host
from patchpool.runtime.progress import track

NEGLIGIBLE = 1e-6
"""Posteriors and priors below this count as zero, as in VLFeat."""
_SPARSE = 0.25  # Below this share of non-zero values, skipping zeros beats a matrix product.
_TOLERANCE = 1e-5


class Moments(NamedTuple):
    """Sums over points, weighted by each component's posterior. In float64, since variances are
    differences of them."""

    mass: np.ndarray
    """(components,)"""
    first: np.ndarray
    """(components, dimension)"""
    second: np.ndarray
    """(components, dimension)"""
    log_likelihood: float

    def plus(self, other: "Moments") -> "Moments":
        return Moments(*map(add, self, other))


class Mixture:
    """Priors (components,), means and variances (components, dimension)."""

    def __init__(self, priors: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        self.priors, self.means, self.variances = priors, means, variances
        # log(prior · density) = constant + x · linear + x² · quadratic
        self._linear = np.ascontiguousarray((means / variances).T, np.float32)
        self._quadratic = np.ascontiguousarray((-0.5 / variances).T, np.float32)
        spread = (np.log(2 * np.pi * variances) + means**2 / variances).sum(1, dtype=np.float64)
        log_priors = np.where(priors < NEGLIGIBLE, -1e30, np.log(np.maximum(priors, NEGLIGIBLE)))
        self._constant = log_priors - spread / 2

    def moments(self, points: Array, weights: Array) -> Moments:
        """The moments of `points` (n, dimension), each counted `weights` (n,) times."""
        on_cpu = isinstance(points, np.ndarray)
        if on_cpu and np.count_nonzero(points[::16] != 0) < _SPARSE * points[::16].size:
            logits = _sparse_logits(points, _bits(points != 0), self._linear, self._quadratic)
        else:
            logits = points @ beside(self._linear, points)
            logits += (points * points) @ beside(self._quadratic, points)
        if on_cpu:
            return Moments(*_accumulate(points, weights, logits, self._constant))
        points, logits = points.double(), logits + beside(self._constant, points)
        posteriors = logits.softmax(1)
        shares = (posteriors * (posteriors >= NEGLIGIBLE) * weights[:, None]).T
        sums = (shares.sum(1), shares @ points, shares @ points**2)
        mass, first, second = map(to_host, sums)
        return Moments(mass, first, second, float((logits.logsumexp(1) * weights).sum()))


def fit_mixture(points: Array, centres: np.ndarray, rounds: int, floor: float) -> Mixture:
    """Fit a mixture, starting from the clusters of `centres`.

    No variance falls below `floor` times the data's largest variance.
    """
    xp, codebook = namespace(points), Codebook(centres)

    def hard_moments(batch: Array) -> Moments:
        clusters, ones = codebook.nearest(batch, 1)[0][:, 0], xp.ones_like(batch[:, 0])
        mass, first = cluster_sums(batch, clusters, ones, len(centres))
        return Moments(
            mass, first, cluster_sums(batch**2, clusters, ones, len(centres))[1], -np.inf
        )

    def soft_moments(batch: Array) -> Moments:
        return mixture.moments(batch, xp.ones_like(batch[:, 0]))

    moments = reduce(Moments.plus, parallel.imap(hard_moments, batches(points)))
    variance = moments.second.sum(0) / len(points) - (moments.first.sum(0) / len(points)) ** 2
    least = max(floor * variance.max(), 1e-12)
    mixture = _maximise(moments, least)
    for _ in track(range(rounds), "mixture"):
        previous = moments.log_likelihood
        moments = reduce(Moments.plus, parallel.imap(soft_moments, batches(points)))
        mixture = _maximise(moments, least)
        if moments.log_likelihood - previous < _TOLERANCE * abs(moments.log_likelihood):
            break
    return mixture


def _maximise(moments: Moments, least_variance: float) -> Mixture:
    mass = np.maximum(moments.mass, 1e-12)[:, None]
    means = moments.first / mass
    variances = np.maximum(moments.second / mass - means**2, least_variance)
    return Mixture(moments.mass / moments.mass.sum(), means, variances)


def _bits(flags: np.ndarray) -> np.ndarray:
    """Each row of `flags`, packed into 64-bit words."""
    packed = np.zeros((len(flags), -(-flags.shape[1] // 64)), "<u8")
    octets = np.packbits(flags, axis=1, bitorder="little")
    packed.view(np.uint8)[:, : octets.shape[1]] = octets
    return packed


@kernel(fastmath=True)
def _sparse_logits(
    points: np.ndarray, non_zero: np.ndarray, linear: np.ndarray, quadratic: np.ndarray
) -> np.ndarray:
    logits = np.zeros((len(points), linear.shape[1]), np.float32)
    for i in range(len(points)):
        point, row = points[i], logits[i]
        for word, bits in enumerate(non_zero[i]):
            while bits:
                d = np.uint64(64 * word) + trailing_zeros(bits)  # type: ignore[call-arg]
                bits &= bits - np.uint64(1)
                value = point[d]
                for k in range(len(row)):
                    row[k] += value * (linear[d, k] + value * quadratic[d, k])
    return logits


@kernel(fastmath=True)
def _accumulate(
    points: np.ndarray, weights: np.ndarray, logits: np.ndarray, constant: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    components, dimension = len(constant), points.shape[1]
    mass, log_likelihood = np.zeros(components), 0.0
    first, second = np.zeros((components, dimension)), np.zeros((components, dimension))
    likely, odds = np.empty(components + 1, np.uint32), np.empty(components)
    for i in range(len(points)):
        best, count, total = -1e300, 0, 0.0
        for k in range(components):
            best = max(best, logits[i, k] + constant[k])
        for k in range(components):
            likely[count] = k
            count += logits[i, k] + constant[k] > best - 16
        for j in range(count):
            odds[j] = np.exp(logits[i, likely[j]] + constant[likely[j]] - best)
            total += odds[j]
        log_likelihood += weights[i] * (best + np.log(total))
        for j in range(count):
            if odds[j] < NEGLIGIBLE * total:
                continue
            k, share = likely[j], weights[i] * odds[j] / total
            mass[k] += share
            for d in range(dimension):
                value = np.float64(points[i, d])
                first[k, d] += share * value
                second[k, d] += share * value * value
    return mass, first, second, log_likelihood
