"""What a stage learned: each array of a fitted step, stacked over the splits."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar, get_type_hints

import numpy as np

from patchpool.project.stage import Notes, Stage
from patchpool.store import Store

Step = TypeVar("Step")


def arrays_of(step: Any) -> dict[str, np.ndarray]:
    values = {field.name: getattr(step, field.name) for field in fields(step)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def write_fitted(stage: Stage, fit: Callable[[int], Notes], splits: int) -> None:
    """Store the arrays that `fit(split)` returns."""

    def write(split: int) -> None:
        for name, values in fit(split).items():
            stage.draft.create(name, (splits, *values.shape), values.dtype, (1, *values.shape))
            stage.draft.write(name, split, values)

    stage.run(write, range(splits), mapper=map, label="splits")


def fit_each_split(
    stage: Stage, kind: type[Step], fit: Callable[[int], Step], splits: int
) -> list[Step]:
    """Store the steps that `fit(split)` returns, and hand them back for applying."""
    write_fitted(stage, lambda split: arrays_of(fit(split)), splits)
    arrays = {name: stage.draft.read(name) for name in get_type_hints(kind) if name in stage.draft}
    return _unstack(kind, stage.settings, arrays)


def read_fitted(kind: type[Step], store: Store) -> list[Step]:
    """The step of each split."""
    hints = get_type_hints(kind)
    arrays = {name: store.read(name) for name in hints if name in store}
    return _unstack(kind, hints["settings"](**store.attrs["settings"]), arrays)


def _unstack(kind: Callable[..., Step], settings: Any, arrays: Notes) -> list[Step]:
    splits = len(next(iter(arrays.values())))
    return [
        kind(settings, **{k: v[split, ...] for k, v in arrays.items()}) for split in range(splits)
    ]
