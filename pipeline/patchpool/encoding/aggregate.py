"""Fisher vectors, VLAD, and Zhang et al.'s VLAD-FV, which joins the two."""

from dataclasses import dataclass

import numpy as np

from patchpool.dictionary.words import Dictionary
from patchpool.encoding.fisher import fisher_vector
from patchpool.encoding.normalise import unit_length
from patchpool.encoding.vlad import vlad_vector
from patchpool.grids import View
from patchpool.settings.aggregates import AggregateSettings


@dataclass
class Aggregator:
    settings: AggregateSettings

    def __call__(self, view: View, dictionary: Dictionary) -> np.ndarray:
        points, weights, _ = dictionary.prepare(view)
        parts = []
        if self.settings.encoding != "fisher":
            parts.append(vlad_vector(points, weights, dictionary.codebook))
        if self.settings.encoding != "vlad":
            parts.append(fisher_vector(points, weights, dictionary.mixture))
        return unit_length(np.concatenate(parts))

    def blocks(self, words: int) -> list[int]:
        """How many descriptor-long blocks each part of the vector has."""
        parts = {"vlad": [words], "fisher": [2 * words], "vlad_fv": [words, 2 * words]}
        return parts[self.settings.encoding]
