"""Zhang et al.'s compact vectors: Tensor Sketch, selection by mutual information, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from patchpool.engine.data import Data, Labels
from patchpool.engine.step import Entry, Step
from patchpool.engine.values import Count, Seed
from patchpool.errors import PatchpoolError
from patchpool.kernels.float16 import widen
from patchpool.kernels.mutual_information import most_informative, mutual_information
from patchpool.kernels.normalise import signed_root, unit_length
from patchpool.kernels.tensor_sketch import draw_hashes, tensor_sketch
from patchpool.runtime import parallel


@dataclass(kw_only=True, eq=False)
class Settings:
    sketch: Annotated[int, Ge(3)] | None = None
    shares: Sequence[Count] | None = None
    balance: bool = False
    select: Count | None = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if not (self.sketch or self.select):
            raise ValueError("set `sketch`, `select` or both")
        if self.sketch and self.select and self.select > self.sketch:
            raise ValueError("`select` cannot keep more values than `sketch` makes")


class Reducer(Step):
    Settings = Settings
    reads, writes = ("vectors",), "vectors"

    blocks: np.ndarray | None = None
    """(parts,): the blocks in each part of the vector. Parts are sketched apart."""
    buckets: np.ndarray | None = None
    signs: np.ndarray | None = None
    kept: np.ndarray | None = None
    """(select,): the dimensions that remain."""

    @property
    def uses_labels(self) -> bool:
        return bool(self.settings.select)

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, Entry]) -> str | None:
        if settings.sketch and "blocks" not in reads["vectors"].kind.offers:
            return "only the vectors of `aggregates` have blocks to `sketch`"
        return None

    def fit(self, labels: Labels, vectors: Data) -> None:
        settings, (views, dimension) = self.settings, next(iter(vectors[:1])).shape
        if settings.sketch:
            if not (blocks := vectors.about.get("blocks")):
                raise PatchpoolError("Tensor Sketch needs VLAD or Fisher vectors: remove `sketch`.")
            rng, width = np.random.default_rng(settings.seed), dimension // sum(blocks)
            hashes = [draw_hashes(width, size, rng) for size in self._sizes(blocks)]
            self.blocks = np.array(blocks)
            self.buckets, self.signs = map(np.array, zip(*hashes, strict=True))
        if not settings.select:
            return
        if settings.select > (settings.sketch or dimension):
            raise PatchpoolError(
                f"`select` is {settings.select}, but the vectors have only {dimension} values."
            )

        def sketched(batch: tuple[list[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            rows = [self._sketch(vector) for image in batch[0] for vector in image]
            return np.array(rows), batch[1].repeat(views)

        stream, pieces = iter(vectors), parallel.pieces(len(vectors), 64)
        batches = ((list(islice(stream, 64)), labels.values[piece]) for piece in pieces)
        information = mutual_information(parallel.imap(sketched, batches), labels.classes)
        self.kept = most_informative(information, settings.select)

    def transform(self, vector: np.ndarray) -> np.ndarray:
        vector = self._sketch(vector)
        return unit_length(vector if self.kept is None else vector[self.kept])

    def _sketch(self, vector: np.ndarray) -> np.ndarray:
        if self.blocks is None or self.buckets is None or self.signs is None:
            return vector
        matrix = widen(vector).reshape(self.blocks.sum(), -1)
        matrix = unit_length(matrix) if self.settings.balance else matrix
        parts, sizes = (
            np.split(matrix, self.blocks.cumsum()[:-1]),
            self._sizes(self.blocks.tolist()),
        )
        sketches = map(tensor_sketch, parts, self.buckets, self.signs, sizes)
        return np.concatenate([unit_length(signed_root(sketch)) for sketch in sketches])

    def _sizes(self, blocks: Sequence[int]) -> list[int]:
        """Divide the sketch among the parts: by default in proportion to their lengths."""
        shares = self.settings.shares if self.settings.shares and len(blocks) > 1 else blocks
        if len(shares) != len(blocks) or self.settings.sketch * min(shares) < sum(shares):
            raise PatchpoolError(
                f"`shares` needs a number for each of the vector's {len(blocks)} parts, and each "
                "must get some of the `sketch`."
            )
        return np.diff(self.settings.sketch * np.cumsum([0, *shares]) // sum(shares)).tolist()
