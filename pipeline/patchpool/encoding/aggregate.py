"""Fisher vectors, VLAD, and Zhang et al.'s VLAD-FV, which joins the two."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from patchpool.devices import in_turn
from patchpool.dictionary.gmm import Moments
from patchpool.dictionary.words import Dictionary
from patchpool.encoding.fisher import fisher_vector
from patchpool.encoding.normalise import unit_length
from patchpool.encoding.vlad import vlad_vector, word_sums
from patchpool.grids import View
from patchpool.settings.aggregates import AggregateSettings


@dataclass
class Aggregator:
    settings: AggregateSettings

    def __call__(self, view: View, dictionary: Dictionary) -> np.ndarray:
        clusters, moments = in_turn(
            dictionary.device_for(view), partial(self._sum, view, dictionary)
        )
        parts = []
        if clusters:
            parts.append(vlad_vector(dictionary.centres, *clusters))
        if moments:
            parts.append(fisher_vector(moments, dictionary.mixture, self.settings.balance))
        return unit_length(np.concatenate(parts))

    def _sum(self, view: View, dictionary: Dictionary) -> tuple[Any, Moments | None]:
        """The statistics of the encodings that are wanted, summed over the view."""
        clusters, moments = None, None
        for points, weights, _ in dictionary.prepare(view):
            if self.settings.encoding != "fisher":
                more = word_sums(points, weights, dictionary.codebook)
                clusters = list(map(add, clusters, more)) if clusters else list(more)
            if self.settings.encoding != "vlad":
                soft = dictionary.mixture.moments(points, weights)
                moments = moments.plus(soft) if moments else soft
        return clusters, moments

    def blocks(self, words: int) -> list[int]:
        """How many descriptor-long blocks each part of the vector has."""
        parts = {"vlad": [words], "fisher": [2 * words], "vlad_fv": [words, 2 * words]}
        return parts[self.settings.encoding]
