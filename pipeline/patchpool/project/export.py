"""Gathering a classifier and everything before it from a project's stores."""

from pathlib import Path

import numpy as np

from patchpool.datasets.decode import Reading
from patchpool.datasets.splits import make_folds
from patchpool.errors import PatchpoolError, bullets
from patchpool.graph import EXTRACTORS, LEARNERS, Graph, Node, fit_graph, step_class
from patchpool.model import Model
from patchpool.project.freshness import out_of_date
from patchpool.project.history import History
from patchpool.project.params import read_params
from patchpool.project.stage import store_path
from patchpool.settings.checking import did_you_mean
from patchpool.steps import settings_class, upstream
from patchpool.store import Store, merge_lineage
from patchpool.stored.fitted import read_fitted
from patchpool.stored.grids import Grids
from patchpool.stored.labels import read_samples
from patchpool.stored.weights import weights_path


def export_model(root: Path, classifier: str, refit: bool = False) -> Model:
    """The model of the first split, or with `refit`, one learned from every labelled image."""
    entries = {entry.name: entry for entry in read_params(root)}
    if (target := f"classifiers/{classifier}") not in entries:
        known = [entry.key for entry in entries.values() if entry.section == "classifiers"]
        raise PatchpoolError(
            f"There is no classifier {classifier!r}.{did_you_mean(classifier, known)}"
        )
    for causes in out_of_date(root, [f"classifiers@{classifier}"]).values():
        raise PatchpoolError(f"{classifier} is out of date, so run `dvc repro`:{bullets(causes)}")
    history = History(root)
    lineage = history.current(store_path(target)).lineage

    def stored(name: str) -> Store:
        store = history.current(store_path(name))
        merge_lineage(lineage, store.lineage, store.path)
        return store

    graph: Graph = {}
    for name in upstream(target, lambda name: lineage[name]["inputs"]):
        section, inputs = lineage[name]["section"], lineage[name]["inputs"]
        kind = step_class(section)
        if section in LEARNERS:
            step = read_fitted(kind, stored(name), slice(1))[0]
        else:
            step = kind(settings_class(kind)(**lineage[name]["settings"]))
        graph[name] = Node(section, step, inputs)
        if section == "activations":
            _find_weights(root, graph[name], lineage[name]["weights"])

    classes = lineage["split/split"]["classes"]
    if refit:
        table = stored("dataset/labels")
        copies, images = entries["split/split"].settings.copies, table.read("image")
        samples = read_samples(stored("dataset/images"), table, copies)
        classes, labels = np.unique(samples.labels, return_inverse=True)
        extractors = [name for name, node in graph.items() if node.section in EXTRACTORS]
        descriptors = {name: Grids(stored(name)).select(images) for name in extractors}
        graph = fit_graph(graph, descriptors, labels, make_folds(samples, range(len(labels))))
    return Model(graph, list(map(str, classes)), Reading(**lineage["dataset/images"]["settings"]))


def _find_weights(root: Path, node: Node, digest: str) -> None:
    node.step.weights = weights_path(node.inputs["weights"], root)
    if node.step.runner.digest != digest:
        raise PatchpoolError(
            f"The weights of {node.step.settings.backbone} are not those that made the "
            "descriptors. Run `dvc repro --force activations`, then `dvc repro`."
        )
