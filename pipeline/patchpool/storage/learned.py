"""What a step has learned: each of its arrays, stacked over the splits."""

from collections.abc import Iterable, Mapping

import numpy as np

from patchpool.storage.store import Draft, Store


def write_split(draft: Draft, arrays: Mapping[str, np.ndarray], split: int, splits: int) -> None:
    for name, values in arrays.items():
        draft.create(name, (splits, *values.shape), values.dtype, (1, *values.shape))
        draft.write(name, split, values)


def read_split(store: Store | Draft, names: Iterable[str], split: int) -> dict[str, np.ndarray]:
    return {name: store.read(name, split) for name in names if name in store}
