"""Labels, groups and vectors as scikit-learn's users pass them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash
from sklearn.utils.validation import check_consistent_length, column_or_1d

from patchpool.datasets.splits import Samples, make_folds
from patchpool.errors import PatchpoolError


def number(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each label as a position among them."""
    if y is None:
        raise PatchpoolError("This requires y to be passed, but the target y is None.")
    check_consistent_length(X, y)
    given = column_or_1d(np.asarray(y, object), warn=True).tolist()
    if missing := [at for at, label in enumerate(given) if _is_missing(label)]:
        raise PatchpoolError(
            f"Label {missing[0]} is {given[missing[0]]!r}. Leave out the images that have no label."
        )
    if any(isinstance(label, float | np.floating) and label % 1 for label in given):
        raise PatchpoolError(
            "Unknown label type: these are continuous numbers. A classifier needs classes."
        )
    if len({isinstance(label, str) for label in given}) > 1:
        raise PatchpoolError("These labels mix text and numbers. Make them all text.")
    classes, labels = np.unique(np.ravel(np.asarray(y)), return_inverse=True)
    if len(classes) < 2:
        raise PatchpoolError("A classifier needs at least two classes, and these have one class.")
    return classes, labels


def _is_missing(label: Any) -> bool:
    """None, blank text, NaN, infinity, or pandas' NA, which is not even equal to itself."""
    if isinstance(label, str):
        return not label.strip()
    is_itself = label == label
    return (
        label is None
        or not (is_itself is True or is_itself is np.True_)
        or label in (np.inf, -np.inf)
    )


def folds_for(
    arrays: Iterable[np.ndarray], labels: np.ndarray, groups: Sequence[Any] | None = None
) -> np.ndarray:
    """Folds that keep together the samples of a group, and those whose arrays are equal."""
    digests = [xxhash.xxh3_128_digest(array.tobytes()) for array in arrays]
    named = (
        [""] * len(labels)
        if groups is None
        else ["" if _is_missing(g) else f"group {g}" for g in groups]
    )
    return make_folds(Samples(digests, list(map(str, labels)), [], named), range(len(labels)))
