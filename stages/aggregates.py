"""Fisher vectors, VLAD, and Zhang et al.'s VLAD-FV, which joins the two; or a covariance."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, Literal

import numpy as np

from patchpool.engine.data import Data
from patchpool.engine.step import Entry, Step
from patchpool.kernels.covariance import covariance_root, upper_half
from patchpool.kernels.fisher import fisher_vector
from patchpool.kernels.gmm import Moments
from patchpool.kernels.grids import View
from patchpool.kernels.normalise import unit_length
from patchpool.kernels.vlad import vlad_vector, word_sums
from patchpool.runtime.devices import in_turn, to_host

from .dictionaries import Dictionary


@dataclass(kw_only=True, eq=False)
class Settings:
    encoding: Literal["fisher", "vlad", "vlad_fv", "covariance"] = "vlad_fv"
    balance: bool = False


class Aggregator(Step):
    Settings = Settings
    reads, writes, offers = ("descriptors", "dictionary"), "vectors", ("blocks",)

    def transform(self, view: View, dictionary: Dictionary) -> np.ndarray:
        if self.settings.encoding == "covariance":
            return in_turn(dictionary.device_for(view), partial(_covariance, view, dictionary))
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

    def about(self, descriptors: Data, dictionary: Dictionary) -> dict[str, Any]:
        """How many descriptor-long blocks each part of the vector has."""
        words = len(dictionary.centres)
        parts = {"vlad": [words], "fisher": [2 * words], "vlad_fv": [words, 2 * words]}
        return {"blocks": parts.get(self.settings.encoding, [])}

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        if (
            settings.encoding in ("fisher", "vlad_fv")
            and reads["dictionary"].settings.method != "gmm"
        ):
            return f"Fisher vectors need `method: gmm` in {reads['dictionary']}"
        return None


def _covariance(view: View, dictionary: Dictionary) -> np.ndarray:
    """Of the descriptors as the dictionary prepares them. Its words are not used."""
    parts = [(to_host(points), to_host(weights)) for points, weights, _ in dictionary.prepare(view)]
    points, weights = map(np.concatenate, zip(*parts, strict=True))
    return unit_length(upper_half(covariance_root(points, weights)))
