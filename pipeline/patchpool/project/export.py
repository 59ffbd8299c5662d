"""Gathering a classifier and everything before it from a project's stores."""

from pathlib import Path

from patchpool.datasets.decode import Reading
from patchpool.datasets.splits import make_folds
from patchpool.engine import graph as graphs
from patchpool.engine.checking import did_you_mean
from patchpool.engine.data import Labels
from patchpool.engine.sections import Sections
from patchpool.engine.step import Extractor
from patchpool.engine.stores import Stored
from patchpool.errors import PatchpoolError, bullets
from patchpool.model import Model
from patchpool.project.freshness import out_of_date
from patchpool.project.params import load_params
from patchpool.storage.labels import read_samples
from patchpool.storage.splits import Splits
from patchpool.storage.store import store_path
from patchpool.versioning.history import History


def export_model(root: Path, classifier: str, refit: bool = False) -> Model:
    """The model of the first split, or with `refit`, one learned from every labelled image."""
    if classifier not in (known := load_params(root).get("classifiers") or {}):
        raise PatchpoolError(
            f"There is no classifier {classifier!r}.{did_you_mean(classifier, known)}"
        )
    if causes := out_of_date(root, [name := f"classifiers/{classifier}"]).get(name):
        raise PatchpoolError(f"{classifier} is out of date, so run `dvc repro`:{bullets(causes)}")
    lineage = History(root).current(store_path(name)).lineage
    stored = Stored(root, Sections.of_project(root), lineage, split=0)
    graph, classes = graphs.gather(name, stored.node), lineage["split/split"]["classes"]
    if refit:
        splits, table = Splits(stored.store("split/split")), stored.store("dataset/labels")
        samples = read_samples(stored.store(graphs.IMAGES), table, splits.copies)
        labels = Labels(splits.labels, make_folds(samples, range(len(splits.labels))))
        described = [name for name, node in graph.items() if isinstance(node.step, Extractor)]
        for name, node in graph.items():
            if node.step.learns():
                graph[name] = node._replace(step=type(node.step)(node.step.settings))
            node.step.unseen_fold = None  # These folds are not those of the split.
        given = {name: stored.value(name)[splits.images] for name in described}
        graphs.fit(graph, given, labels, splits.is_nested)
    return Model(graph, classes, Reading.stored(lineage[graphs.IMAGES]["settings"]))
