"""The papers' definitions, transcribed as literally as possible and with no thought for speed."""

from collections import Counter
from itertools import product

import numpy as np
import scipy.linalg


def dense_codes(values, words):
    """A coded grid as the paper's (rows, columns, words) coefficients."""
    k = values.shape[2] // 2
    dense = np.zeros((*values.shape[:2], words))
    np.put_along_axis(dense, values[..., :k].astype(int), values[..., k:], axis=2)
    return dense


def responses(grid, window, words):
    """Each window's place and its response to every word."""
    dense = dense_codes(grid.values, words)
    rows, columns = dense.shape[:2]
    centres = grid.places().reshape(rows, columns, 2).astype(float)
    height, width = min(window.height, rows), min(window.width, columns)
    tops = range(0, rows - height + 1, window.step_y)
    for top, left in product(tops, range(0, columns - width + 1, window.step_x)):
        inside = slice(top, top + height), slice(left, left + width)
        yield centres[inside].mean(axis=(0, 1)), dense[inside].max(axis=(0, 1))


def entropy(labels):
    shares = np.array(list(Counter(labels.tolist()).values())) / len(labels)
    return -(shares * np.log(shares)).sum()


def tree(places, labels, depth, min_points, node=0):
    """Section 3.3.2: the cuts (normal, offset) by node."""
    if depth == 0 or len(labels) < min_points or len(set(labels)) == 1:
        return {}
    within, between = np.zeros((2, 2)), np.zeros((2, 2))
    for label in set(labels):
        own = places[labels == label]
        within += (own - own.mean(0)).T @ (own - own.mean(0))
        between += len(own) * np.outer(*[own.mean(0) - places.mean(0)] * 2)
    normal = scipy.linalg.eigh(between, within)[1][:, -1]
    normal /= np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])
    along = places @ normal
    distinct = np.unique(along)

    def weighted_entropy(offset):
        sides = labels[along <= offset], labels[along > offset]
        return round(sum(len(side) * entropy(side) for side in sides), 9)

    offset = min((distinct[:-1] + distinct[1:]) / 2, key=weighted_entropy)
    cuts = {node: (*normal, offset)}
    for child, side in ((2 * node + 1, along <= offset), (2 * node + 2, along > offset)):
        cuts |= tree(places[side], labels[side], depth - 1, min_points, child)
    return cuts


def pooled(grid, windows, cuts, levels):
    """Sections 3.3.3 and 3.4."""
    vector = []
    for window, trees in zip(windows, cuts, strict=True):
        seen = list(responses(grid, window, len(trees)))
        for word, word_cuts in enumerate(trees):
            largest = Counter()
            for place, response in seen:
                node = 0
                for level in range(max(levels) + 1):
                    largest[node] = max(largest[node], response[word])
                    if level < max(levels):
                        node = 2 * node + 1 + (word_cuts[node, :2] @ place > word_cuts[node, 2])
            vector += [largest[2**level - 1 + at] for level in levels for at in range(2**level)]
    return np.array(vector) / np.linalg.norm(vector)


def max_pool(values, size, stride):
    height, width = min(size, values.shape[0]), min(size, values.shape[1])
    return np.array(
        [
            [
                values[top : top + height, left : left + width].max(axis=(0, 1))
                for left in range(0, values.shape[1] - width + 1, stride)
            ]
            for top in range(0, values.shape[0] - height + 1, stride)
        ]
    )


def weights(values):
    """Zhang et al., Eq. 4."""
    sums = values.sum(axis=2)
    rows, columns = sums.shape
    small = np.array(
        [
            [sums[i : i + 2, j : j + 2].max() for j in range(0, columns, 2)]
            for i in range(0, rows, 2)
        ]
    )
    small = np.sqrt(small / small.max())
    return np.array([[small[i // 2, j // 2] for j in range(columns)] for i in range(rows)])


def fft_sketch(blocks, buckets, signs, size):
    """Pham and Pagh's algorithm."""
    total = np.zeros(size)
    for block in blocks:
        one, two = (np.bincount(buckets[i], signs[i] * block, size) for i in (0, 1))
        total += np.fft.ifft(np.fft.fft(one) * np.fft.fft(two)).real
    return total
