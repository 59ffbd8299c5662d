"""Choosing the most telling words, and gathering what their figures show."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from PIL import Image

from patchpool.encoding.pooling import Pooler
from patchpool.encoding.regions import Regions
from patchpool.encoding.windows import observe
from patchpool.grids import Grid, View
from patchpool.reduction.mutual_information import mutual_information
from patchpool.settings.pooled import PoolingSettings
from patchpool.settings.regions import Window

WORDS, PATCHES, SIDE, POINTS = 6, 8, 48, 240


def word_figures(
    regions: Regions,
    codes: Sequence[View],
    labels: np.ndarray,
    load: Callable[[Iterable[int]], Iterable[Image.Image]],
) -> dict[str, np.ndarray]:
    """Arrays with a row for each word. Words rank by what their regions say about the class."""
    n_windows, n_words = regions.cuts.shape[:2]
    pool = Pooler(PoolingSettings(levels=[min(2, regions.settings.depth)]))
    vectors = np.array([pool(view, regions) for view in codes])
    information = mutual_information([(vectors, labels)], labels.max() + 1)
    worth = information.reshape(n_windows, n_words, -1)[0].sum(axis=1)
    words = np.argsort(-worth, kind="stable")[:WORDS]

    window, rng = Window.parse(regions.settings.windows[0]), np.random.default_rng(0)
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
    return {"words": words, "cuts": regions.cuts[0, words], "points": points, "patches": patches}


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
