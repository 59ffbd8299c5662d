"""Lloyd's k-means."""

import numpy as np

from patchpool.kernels.nearest import Codebook
from patchpool.runtime import parallel
from patchpool.runtime.compiling import kernel
from patchpool.runtime.devices import Array, beside, namespace, to_host
from patchpool.runtime.progress import track


def batches(points: Array) -> list[Array]:
    """Cut points into the pieces that workers take: small for the cache, large for a GPU."""
    size = 8192 if isinstance(points, np.ndarray) else 131_072
    return [points[piece] for piece in parallel.pieces(len(points), size)]


def cluster_sums(
    points: Array, clusters: Array, weights: Array, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's total weight (count,) and weighted sum of points (count, dimension)."""
    if isinstance(points, np.ndarray):
        return _cluster_sums(points, clusters, weights, count)
    # A product, since a GPU's scattered additions come in no fixed order.
    members = points.new_zeros(len(points), count).scatter_(1, clusters[:, None], weights[:, None])
    return to_host(members.sum(0).double()), to_host((members.T @ points).double())


def kmeans(points: Array, count: int, rounds: int, rng: np.random.Generator) -> np.ndarray:
    """`count` centres (count, dimension) for `points`."""
    centres = _seed(points, count, rng)
    for _ in track(range(rounds), "k-means"):
        previous, centres = centres, _improve(points, centres)
        if np.array_equal(previous, centres):
            break
    return centres


def _seed(points: Array, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++ on a sample: draw centres in proportion to their squared distance from those so
    far. Beyond 64 centres, several are drawn at a time."""
    sample = points[beside(rng.permutation(len(points))[: max(8192, 8 * count)], points)]
    gaps, centres = np.full(len(sample), np.inf), list[np.ndarray]()
    for turn in parallel.pieces(count, -(-count // 64)):
        urgency = (gaps if centres else 1) / rng.exponential(size=len(sample))
        drawn = np.argsort(-urgency)[: turn.stop - turn.start]
        centres.append(to_host(sample[beside(drawn, points)]))
        gaps = np.minimum(gaps, to_host(Codebook(centres[-1]).nearest(sample, 1)[1][:, 0]))
    return np.concatenate(centres)


def _improve(points: Array, centres: np.ndarray) -> np.ndarray:
    codebook = Codebook(centres)

    def assign(batch: Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nearest, distances = codebook.nearest(batch, 1)
        ones = namespace(batch).ones_like(distances[:, 0])
        return *cluster_sums(batch, nearest[:, 0], ones, len(centres)), to_host(distances[:, 0])

    sizes, sums, errors = np.zeros(len(centres)), np.zeros(centres.shape), []
    for batch_sizes, batch_sums, distances in parallel.imap(assign, batches(points)):
        sizes += batch_sizes
        sums += batch_sums
        errors.append(distances)
    centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
    if (empty := np.flatnonzero(sizes == 0)).size:  # These move to the worst-served points.
        worst = np.argsort(-np.concatenate(errors), kind="stable")[: len(empty)]
        centres[empty] = to_host(points[beside(worst, points)])
    return centres


@kernel()
def _cluster_sums(
    points: np.ndarray, clusters: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    totals, sums = np.zeros(count), np.zeros((count, points.shape[1]))
    for i in range(len(points)):
        weight, point, total = weights[i], points[i], sums[clusters[i]]
        totals[clusters[i]] += weight
        for d in range(len(point)):
            total[d] += weight * point[d]
    return totals, sums
