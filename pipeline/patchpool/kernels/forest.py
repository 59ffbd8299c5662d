"""Growing a tree for each word, from its responses in the training images."""

from typing import Any

import numpy as np

from patchpool.kernels.trees import entropy_table, grow
from patchpool.kernels.windows import Responses, Window, join, observe
from patchpool.runtime import parallel
from patchpool.runtime.compiling import kernel
from patchpool.runtime.progress import track


def grow_forest(
    codes: Any, labels: np.ndarray, words: int, window: Window, depth: int, min_points: int
) -> np.ndarray:
    """Cuts (words, nodes, 3). `codes` gives each image's views, and is read a slice at a time."""

    def gather(piece: slice) -> tuple[Responses, np.ndarray, np.ndarray]:
        images = [join([observe(view, window, words) for view in views]) for views in codes[piece]]
        seen = join(images)._replace(strengths=np.empty(0))
        window_labels = np.repeat(labels[piece], [len(image.counts) for image in images])
        return seen, window_labels.astype(np.uint16), np.bincount(seen.words, minlength=words)

    # Turn "the words of each window" into "the windows of each word".
    batches = list(parallel.imap(gather, parallel.pieces(len(codes), 128)))
    places = np.concatenate([seen.places for seen, _, _ in batches])
    window_labels = np.concatenate([window_labels for _, window_labels, _ in batches])
    tallies = np.array([tally for _, _, tally in batches])
    starts = np.cumsum([0, *tallies.sum(axis=0)])
    cursors = starts[:-1] + tallies.cumsum(axis=0) - tallies
    firsts = np.cumsum([0, *(len(seen.counts) for seen, _, _ in batches)])
    windows_of = np.empty(starts[-1], np.uint32)
    parallel.each(
        lambda b: _file(
            batches[b][0].counts, batches[b][0].words, firsts[b], cursors[b], windows_of
        ),
        range(len(batches)),
    )
    batches.clear()
    n_log_n, classes = entropy_table(np.diff(starts).max()), int(labels.max()) + 1

    def tree(word: int) -> np.ndarray:
        rows = windows_of[starts[word] : starts[word + 1]]
        here, labelled = places.take(rows, axis=0), window_labels.take(rows)
        return grow(here, labelled, classes, depth, min_points, n_log_n)

    return np.array(list(track(parallel.imap(tree, range(words)), "trees", words)))


@kernel()
def _file(
    counts: np.ndarray, words: np.ndarray, first: int, cursors: np.ndarray, windows_of: np.ndarray
) -> None:
    """File each window's number, counted from `first`, under each of its words."""
    start = 0
    for window, count in enumerate(counts):
        for word in words[start : start + count]:
            windows_of[cursors[word]] = first + window
            cursors[word] += 1
        start += count
