"""Choosing the most telling words, and gathering what their figures show."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from PIL import Image

from patchpool.kernels.grids import Grid, View
from patchpool.kernels.mutual_information import mutual_information
from patchpool.kernels.pooling import pool
from patchpool.kernels.windows import Window, observe

WORDS, PATCHES, SIDE, POINTS = 6, 8, 48, 240


def word_figures(
    cuts: np.ndarray,
    window: Window,
    codes: Sequence[View],
    labels: np.ndarray,
    load: Callable[[Iterable[int]], Iterable[Image.Image]],
) -> dict[str, np.ndarray]:
    """Arrays with a row for each word. Words rank by what their regions say about the class."""
    n_words, level = len(cuts), min(2, cuts.shape[1].bit_length())
    vectors = np.array([pool(view, window, cuts, [level]).ravel() for view in codes])
    worth = mutual_information([(vectors, labels)], labels.max() + 1).reshape(n_words, -1).sum(1)
    words = np.argsort(-worth, kind="stable")[:WORDS]

    rng = np.random.default_rng(0)
    spreads: list[list[np.ndarray]] = [[] for _ in words]
    for view, label in zip(codes, labels, strict=True):
        seen = observe(view, window, n_words)
        for word, spread in zip(words, spreads, strict=True):
            windows = np.searchsorted(
                seen.counts.cumsum(), np.flatnonzero(seen.words == word), "right"
            )
            spread.append(np.column_stack([seen.places[windows], np.full(len(windows), label)]))
    points = np.full((len(words), POINTS, 3), -1, np.float32)
    for row, spread in zip(points, spreads, strict=True):
        drawn = rng.permutation(np.concatenate(spread))[:POINTS]
        row[: len(drawn)] = drawn
    patches = np.array([_patches(word, [view[0] for view in codes], load) for word in words])
    return {"words": words, "cuts": cuts[words], "points": points, "patches": patches}


def _patches(
    word: int, grids: Sequence[Grid], load: Callable[[Iterable[int]], Iterable[Image.Image]]
) -> np.ndarray:
    """A strip of the patches that are coded most strongly as `word`, each from another image."""
    k = grids[0].values.shape[2] // 2
    strengths = [(grid.values[..., k:] * (grid.values[..., :k] == word)).max(2) for grid in grids]
    peaks = np.array([strength.max() for strength in strengths], int)
    best = [at for at in np.argsort(-peaks, kind="stable")[:PATCHES] if peaks[at]]
    strip = Image.new("RGB", (PATCHES * SIDE, SIDE), "white")
    for slot, (at, image) in enumerate(zip(best, load(best), strict=True)):
        x, y = (grids[at].places()[strengths[at].argmax()] + 0.5) * image.size
        reach = max(12, 1.5 * grids[at].frame.dx * image.width)
        patch = image.convert("RGB").crop((x - reach, y - reach, x + reach, y + reach))
        strip.paste(patch.resize((SIDE - 2, SIDE)), (slot * SIDE, 0))
    return np.asarray(strip)
