"""What a step has learned: each of its arrays, stacked over the splits."""

from collections.abc import Mapping, Sequence

import numpy as np

from patchpool.runtime import parallel
from patchpool.storage.store import Draft, Store


def write_split(draft: Draft, arrays: Mapping[str, np.ndarray], split: int, splits: int) -> None:
    for name, values in arrays.items():
        with parallel.one_at_a_time:
            draft.create(name, (splits, *values.shape), values.dtype, (1, *values.shape))
        draft.write(name, split, values)


def write_final(draft: Draft, arrays: Mapping[str, np.ndarray]) -> None:
    """Arrays that only the delivered model has."""
    for name, values in arrays.items():
        draft.put(f"final/{name}", values)


def read_split(store: Store | Draft, names: Sequence[str], split: int) -> dict[str, np.ndarray]:
    final = {name: store.read(f"final/{name}") for name in names if f"final/{name}" in store}
    return final | {name: store.read(name, split) for name in names if name in store}
