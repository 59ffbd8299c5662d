"""What a stage learned: each array of a fitted step, stacked over the splits."""

from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from patchpool.project.stage import Notes, Stage
from patchpool.steps import arrays_of, settings_class
from patchpool.store import Draft, Store

Step = TypeVar("Step")


def write_split(draft: Draft, arrays: Notes, split: int, splits: int) -> None:
    for name, values in arrays.items():
        draft.create(name, (splits, *values.shape), values.dtype, (1, *values.shape))
        draft.write(name, split, values)


def write_fitted(stage: Stage, fit: Callable[[int], Any], splits: int) -> None:
    """Store the step that `fit(split)` returns, for each split."""

    def write(split: int) -> None:
        write_split(stage.draft, arrays_of(fit(split)), split, splits)

    stage.run(write, range(splits), mapper=map, label="splits")


def read_back(kind: type[Step], stage: Stage) -> list[Step]:
    """The steps that the stage has just stored."""
    arrays = {name: stage.draft.read(name) for name in get_type_hints(kind) if name in stage.draft}
    return _unstack(kind, stage.settings, arrays)


def read_fitted(kind: type[Step], store: Store, splits: slice = slice(None)) -> list[Step]:
    """The step of each split."""
    arrays = {name: store.read(name, splits) for name in get_type_hints(kind) if name in store}
    return _unstack(kind, settings_class(kind)(**store.attrs["settings"]), arrays)


def _unstack(kind: Callable[..., Step], settings: Any, arrays: Notes) -> list[Step]:
    splits = len(next(iter(arrays.values())))
    return [
        kind(settings, **{k: v[split, ...] for k, v in arrays.items()}) for split in range(splits)
    ]
