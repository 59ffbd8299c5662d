"""What steps learn from and work on: something for each image, and the images' labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

import numpy as np

Rows = slice | np.ndarray
Reader = Callable[[np.ndarray], Iterable[Any]]


@dataclass(frozen=True)
class Data:
    """The views of some images, read or computed only while they are iterated over.

    A view is an image or its mirror image: a list of grids, or a vector.
    """

    read: Reader
    images: np.ndarray
    about: Mapping[str, Any] = field(default_factory=dict)
    """What the step that made them says of them, such as how many `words` codes have."""
    read_tokens: Reader | None = None

    @classmethod
    def of(cls, items: Sequence[Any] | np.ndarray, about: Mapping[str, Any] | None = None) -> Self:
        return cls(lambda rows: (items[row] for row in rows), np.arange(len(items)), about or {})

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: Rows) -> Self:
        """Some of the images, which must stay in their order."""
        return replace(self, images=self.images[rows])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.read(self.images))

    def tokens(self) -> Self:
        """The same grids, with their tokens but perhaps no values. A store reads these quickly."""
        return replace(self, read=self.read_tokens or self.read)

    def batches(self, size: int = 64) -> Iterator[np.ndarray]:
        """Vectors as arrays (images, views, dimension), a few images at a time."""
        stream = iter(self)
        while batch := list(islice(stream, size)):
            yield np.array(batch)

    def stack(self, dtype: Any = None) -> np.ndarray:
        """Vectors as one array (images, views, dimension)."""
        stacked = np.empty(0)
        for row, views in enumerate(self):
            if not row:
                stacked = np.empty((len(self), *views.shape), dtype or views.dtype)
            stacked[row] = views
        return stacked


@dataclass(frozen=True)
class Labels:
    """The training images' classes, counted from 0, and their folds for cross-validation."""

    values: np.ndarray
    folds: np.ndarray
    fair_folds: Sequence[int] = ()
    """Empty, unless an earlier step has learned from these labels. Its outputs then flatter the
    training images, and only these folds, with `inputs_without`, show how new images fare."""
    inputs_without: Callable[[int], Sequence[Any]] = lambda fold: ()
    """A step's inputs as they would be if no step had seen the labels of a fold."""
    unlabelled: Callable[[], Sequence[Any]] = tuple
    """A step's inputs for some images that have no label and never test, if there are any."""
    is_final: bool = False
    """Whether a project delivers this model, which is then worth measuring further."""

    @property
    def classes(self) -> int:
        return int(self.values.max()) + 1

    @property
    def can_be_judged(self) -> bool:
        """Whether there are classes to tell apart, and an image of one to spare."""
        return 1 < self.classes < len(self.values)

    def __getitem__(self, rows: Rows) -> "Labels":
        def inputs_without(fold: int) -> Sequence[Any]:
            return select(self.inputs_without(fold), rows)

        return Labels(self.values[rows], self.folds[rows], self.fair_folds, inputs_without)


def select(inputs: Iterable[Any], rows: Rows) -> list[Any]:
    """A step's inputs for some of the images. What earlier steps learned serves them all."""
    return [value[rows] if isinstance(value, Data) else value for value in inputs]


def count(inputs: Iterable[Any]) -> int:
    """How many images a step's inputs have."""
    return next(len(value) for value in inputs if isinstance(value, Data))
