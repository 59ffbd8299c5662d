"""The pipeline in memory: the steps of `params.yaml`, applied and fitted without stores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from patchpool import parallel
from patchpool.fusion import judges
from patchpool.grids import Described
from patchpool.halves import narrow
from patchpool.progress import track
from patchpool.steps import sources

_STEPS = {  # Imported on demand, so that a model without a backbone never loads torch.
    "sift": "descriptors.sift.Sift",
    "activations": "descriptors.backbone.Backbone",
    "dictionaries": "dictionary.words.Dictionary",
    "codes": "encoding.lsac.Coder",
    "regions": "encoding.regions.Regions",
    "pooled": "encoding.pooling.Pooler",
    "aggregates": "encoding.aggregate.Aggregator",
    "summaries": "encoding.summary.Summariser",
    "reductions": "reduction.reducer.Reducer",
    "fusions": "fusion.Fusion",
    "classifiers": "classifier.Classifier",
}
EXTRACTORS = ("sift", "activations")
LEARNERS = ("dictionaries", "regions", "reductions", "fusions", "classifiers")


def step_class(section: str) -> Any:
    module, _, name = _STEPS[section].rpartition(".")
    return getattr(import_module(f"patchpool.{module}"), name)


class Node(NamedTuple):
    section: str
    step: Any
    inputs: Mapping[str, str]
    """The names of the nodes that it reads, by role."""


class Unfitted(NamedTuple):
    """Stands for a step that has yet to learn."""

    settings: Any


Graph = dict[str, Node]
"""Nodes by name, each after those that it reads. The last is the classifier."""


def transform(section: str, step: Any, views: Any, *others: Any) -> Any:
    """One image through one step. Vectors are rounded as a store rounds them."""
    if section == "codes":
        return [step(view, *others) for view in views]
    vectors = step(views, *others) if section == "fusions" else [step(v, *others) for v in views]
    return narrow(vectors)


def encode(graph: Graph, images: Sequence[Image.Image]) -> np.ndarray:
    """The vectors (n, views, dimension) that the graph's classifier reads."""
    *nodes, (_, classifier) = graph.items()
    outputs: dict[str, Any] = {}
    for name, node in nodes:
        if node.section in EXTRACTORS:
            outputs[name] = node.step(images)
        elif node.section not in ("dictionaries", "regions"):
            outputs[name] = _apply(graph, node, outputs, slice(None))
    return np.array(outputs[classifier.inputs["vectors"]])


def fit_graph(
    plan: Graph, descriptors: Mapping[str, Described], labels: np.ndarray, folds: np.ndarray
) -> Graph:
    """Fit every step of `plan` from its settings, given what its extractors make of the images."""
    graph, outputs = dict(plan), dict[str, Any](descriptors)
    for name, (section, step, inputs) in plan.items():
        if section in LEARNERS:
            step = _fit(graph, plan[name], outputs, labels, folds)
        graph[name] = node = Node(section, step, inputs)
        if section not in (*EXTRACTORS, "dictionaries", "regions", "classifiers"):
            outputs[name] = in_batches(partial(_apply, graph, node, outputs), len(labels), name)
    return graph


def batches_of(count: int) -> list[slice]:
    """Slices of `count` images: large enough for a GPU, and enough of them for every core."""
    return parallel.pieces(count, int(np.clip(count // (4 * parallel.workers()), 1, 32)))


def in_batches(work: Callable[[slice], Iterable[Any]], count: int, label: str) -> list[Any]:
    """The results of `work` on every slice, as one list."""
    pieces = batches_of(count)
    return [
        item for batch in track(parallel.imap(work, pieces), label, len(pieces)) for item in batch
    ]


def _apply(graph: Graph, node: Node, outputs: Mapping[str, Any], piece: slice) -> list[Any]:
    names = sources(node.inputs)
    data = [outputs[name][piece] for name in names if name in outputs]
    learned = [graph[name].step for name in names if name not in outputs]
    return [
        transform(node.section, node.step, *image, *learned) for image in zip(*data, strict=True)
    ]


def _fit(
    graph: Graph, node: Node, outputs: Mapping[str, Any], labels: np.ndarray, folds: np.ndarray
) -> Any:
    fit, settings = step_class(node.section).fit, node.step.settings
    data = [outputs[name] for name in sources(node.inputs)]
    source = graph[sources(node.inputs)[0]]
    dictionary = source.inputs.get("dictionary")
    words = len(graph[dictionary].step.centres) if dictionary else 0
    match node.section:
        case "dictionaries":
            return fit(settings, *data)
        case "regions":
            return fit(settings, *data, labels, words)
        case "reductions":
            blocks = source.step.blocks(words) if source.section == "aggregates" else []
            batches = ((np.array(data[0][p]), labels[p]) for p in parallel.pieces(len(labels), 64))
            return fit(settings, batches, labels.max() + 1, data[0][0].shape[1], blocks)
        case "fusions":
            some = judges(labels)
            parts = (np.array([vectors[i] for i in some]) for vectors in data)
            return fit(settings, *parts, labels[some], folds[some])
    return fit(settings, np.array(data[0]), labels, folds)[0]
