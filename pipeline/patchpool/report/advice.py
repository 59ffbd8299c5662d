"""The result in plain words, and what to do next. It follows from `metrics.json` alone."""

from collections.abc import Mapping
from typing import Any

from patchpool.errors import counted

Metrics = Mapping[str, Any]

_FEW_PER_CLASS, _FEW_TESTS = 8, 30
_WORTHWHILE = 0.01


def leader(results: Mapping[str, Metrics]) -> str:
    """The classifier to work with: the last one, unless another is clearly more accurate.

    With few test photos, the most accurate would change with every round.
    """
    *_, last = results
    top = max(results, key=lambda name: results[name]["accuracy"] or 0)
    return top if (results[top]["accuracy"] or 0) > (results[last]["accuracy_high"] or 1) else last


def in_words(results: Mapping[str, Metrics]) -> list[str]:
    metrics = results[name := leader(results)]
    return [accuracy(name, metrics), *progress(metrics), next_step(name, metrics)]


def accuracy(name: str, metrics: Metrics) -> str:
    if metrics["n_classes"] < 2:
        found = "only one class" if metrics["n_classes"] else "no labels"
        return f"The project has {found} so far. A classifier needs two classes."
    if metrics["accuracy"] is None:
        return f'The classifier "{name}" cannot be tested yet: that takes two photos of a class.'
    low, high = (100 * metrics[f"accuracy_{end}"] for end in ("low", "high"))
    return (
        f'The classifier "{name}" is right on {metrics["accuracy"]:.1%} of '
        f"{counted(metrics['n_test'], 'test photo')}. On new photos like them, expect {low:.0f}% "
        f"to {high:.0f}% (the 95% interval)."
    )


def progress(metrics: Metrics) -> list[str]:
    """How the unlabelled photos fared, which labels are in doubt, and whether more would help."""
    lines, sure, check, unknown = [], *(metrics[f"n_{s}"] for s in ("sure", "check", "unknown"))
    if metrics["n_classes"] < 2:
        return [f"It has {counted(check, 'photo')} without a label."]
    if total := sure + check + unknown:
        lines.append(
            f"Of {counted(total, 'photo')} without a label: {sure:,} sure, {check:,} to check, "
            f"{unknown:,} unknown (unlike any labelled photo)."
        )
    if metrics["n_suspects"]:
        lines.append(f"{counted(metrics['n_suspects'], 'label')} may be wrong.")
    if metrics["n_disputed"]:
        lines.append(f"People gave different labels to {counted(metrics['n_disputed'], 'photo')}.")
    return [*lines, _outlook(metrics)[1]]


def next_step(name: str, metrics: Metrics) -> str:
    unsure, table = metrics["n_check"] + metrics["n_unknown"], f"results/{name}/next.csv"
    if metrics["n_disputed"] or (unsure and _outlook(metrics)[0]):
        return f"Next: `patchpool review`, or fill in {table} and run `patchpool label {table}`."
    if unsure or metrics["n_sure"]:
        return f"Next: `patchpool sort {name} -o sorted`, or `patchpool review` to check more."
    if metrics["n_classes"] < 2:
        return "Next: `patchpool add PHOTOS --label NAME`, for another class."
    if metrics["n_suspects"]:
        return (
            f"Next: `patchpool review` to see those labels, or `patchpool export {name} -o FILE`."
        )
    return (
        f"Next: `patchpool add PHOTOS` to have more labelled, or `patchpool export {name} -o FILE`."
    )


def _outlook(metrics: Metrics) -> tuple[bool, str]:
    """Whether more labels are likely to help, and why."""
    if metrics["n_classes"] < 2 or metrics["n_train"] < _FEW_PER_CLASS * metrics["n_classes"]:
        return True, "More labels are likely to help: there are only a few for each class."
    if metrics["gain_from_doubling"] >= _WORTHWHILE:
        return True, "More labels are likely to help: with half of them, it does worse."
    if metrics["n_test"] < _FEW_TESTS:
        return True, "More labels are likely to help: too few photos were tested to tell."
    return False, "More labels are unlikely to help much: with half of them, it does about as well."
