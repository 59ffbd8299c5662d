"""Code every descriptor by its nearest words."""

from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Ge, Le

from patchpool.engine.data import Data
from patchpool.engine.step import Step
from patchpool.engine.values import Positive
from patchpool.kernels.grids import Grid, View
from patchpool.kernels.lsac import soft_assign
from patchpool.runtime.devices import in_turn, to_host

from .dictionaries import Dictionary, Points


@dataclass(kw_only=True, eq=False)
class Settings:
    neighbours: Annotated[int, Ge(1), Le(16)] = 5
    beta: Positive = 10.0


class Coder(Step):
    Settings = Settings
    reads, writes = ("descriptors", "dictionary"), "codes"

    def about(self, descriptors: Data, dictionary: Dictionary) -> dict[str, Any]:
        return {"words": len(dictionary.centres)}

    def transform(self, view: View, dictionary: Dictionary) -> View:
        def code() -> View:
            return [
                grid
                for points in dictionary.prepare(view)
                for grid in self._code(points, dictionary)
            ]

        return in_turn(dictionary.device_for(view), code)

    def _code(self, points: Points, dictionary: Dictionary) -> View:
        neighbours = min(self.settings.neighbours, len(dictionary.centres))
        words, distances = map(to_host, dictionary.codebook.nearest(points.values, neighbours))
        # For unit-length descriptors the energy is 1 and this is the paper's beta.
        codes = soft_assign(words, distances, self.settings.beta / float(dictionary.energy))
        coded, start = [], 0
        for grid in points.grids:
            rows, columns = grid.values.shape[:2]
            values = codes[start : start + rows * columns].reshape(rows, columns, -1)
            coded.append(Grid(values, grid.frame))
            start += rows * columns
        return coded
