"""Gathering a classifier, or some vectors, and everything before them from a project's stores."""

from collections import Counter
from pathlib import Path
from typing import Any

from patchpool.datasets.decode import Reading
from patchpool.datasets.splits import make_folds
from patchpool.engine import graph as graphs
from patchpool.engine.data import Labels
from patchpool.engine.step import Extractor
from patchpool.engine.stores import Stored
from patchpool.errors import PatchpoolError
from patchpool.model import Model
from patchpool.project.finished import Finished
from patchpool.project.recipes import recipe_of
from patchpool.project.results import read_metrics
from patchpool.storage.labels import read_samples
from patchpool.storage.splits import Splits
from patchpool.versioning.git import git


def export_model(root: Path, chosen: str, refit: bool = False) -> Model:
    """The model that the project delivers, or with `refit`, one learned from every label."""
    has_classes = not chosen.startswith("vectors/")
    project = Finished(root, name := f"classifiers/{chosen}" if has_classes else chosen)
    stored, splits = project.stored, project.splits
    if has_classes and len(splits.classes) < 2:
        raise PatchpoolError(
            "A classifier needs labels of two classes. Label some photos, or export "
            f"{project.lineage[name]['inputs']['vectors']}, which needs none."
        )
    graph = graphs.gather(name, stored.node)
    if refit := refit and not splits.by_folds:  # By folds, it has learned from them all.
        _refit(graph, stored, splits)
    commit = git(root, "describe", "--always", "--dirty= with changes", "--exclude=*").decode()
    origin = {"recipe": recipe_of(root), "commit": commit.strip() or None}
    if has_classes:
        origin |= _measured(read_metrics(root)[chosen] or {}, splits, refit)
    reading = Reading.stored(project.lineage[graphs.IMAGES]["settings"])
    return Model(graph, splits.classes * has_classes, reading, origin)


def _refit(graph: graphs.Graph, stored: Stored, splits: Splits) -> None:
    images, table = map(stored.store, (graphs.IMAGES, "dataset/labels"))
    samples = read_samples(images, table, splits.copies)
    labels = Labels(splits.labels, make_folds(samples, range(len(splits.labels))))
    described = [name for name, node in graph.items() if isinstance(node.step, Extractor)]
    for name, node in graph.items():
        if node.step.learns():
            graph[name] = node._replace(step=type(node.step)(node.step.settings))
        node.step.unseen_fold = None  # These folds are not those of the split.
    given = {name: stored.value(name)[splits.images] for name in described}
    graphs.fit(graph, given, labels, splits.is_nested)


def _measured(metrics: dict[str, Any], splits: Splits, refit: bool) -> dict[str, Any]:
    counts = Counter((splits.labels if refit else splits.train(splits.final).labels).tolist())
    how = "each by a model that had not seen it" if splits.by_folds else "held out"
    how = f"mean of {len(splits)} splits" if len(splits) > 1 and not splits.by_folds else how
    return {
        "photos": {name: counts[at] for at, name in enumerate(splits.classes)},
        **{key: metrics.get(key) for key in ("accuracy", "n_test")},
        "measured": how + ", before it learned from them too" * refit,
    }
