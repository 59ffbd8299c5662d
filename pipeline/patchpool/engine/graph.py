"""Steps joined into a graph: fitting them, and passing images through them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from patchpool.engine.data import Data, Labels, count, select
from patchpool.engine.step import Extractor, Step
from patchpool.runtime import parallel
from patchpool.runtime.progress import track

IMAGES = "dataset/images"
_ENOUGH_HELD_OUT = 1000  # Images to judge by. Each further fold means refitting once more.


class Node(NamedTuple):
    step: Any
    inputs: Mapping[str, str]
    """The names of what it reads, by role."""

    @property
    def sources(self) -> list[str]:
        """The inputs that `fit` and `transform` take. Files such as weights are the step's own."""
        return [self.inputs[role] for role in self.step.reads if role != "weights"]


Graph = dict[str, Node]
"""Nodes by name, each after those that it reads."""

Values = Callable[[str], Any]
"""From a name to what its readers get: `Data`, or a step that only learns."""


def gather(last: str, node: Callable[[str], Node | None]) -> Graph:
    """The graph that ends at `last`."""
    graph: Graph = {}

    def visit(name: str) -> None:
        if name != IMAGES and name not in graph and (found := node(name)):
            for source in found.sources:
                visit(source)
            graph[name] = found

    visit(last)
    return graph


def output(step: Step, inputs: list[Any]) -> Any:
    """What a step's readers get. Data is computed, on every core, each time that it is read."""
    if not step.gives_data():
        return step
    most = 32 if isinstance(step, Extractor) else 128

    def read(images: np.ndarray) -> Iterator[Any]:
        def work(piece: slice) -> list[Any]:
            return list(step.apply(*select(inputs, images[piece])))

        for batch in parallel.imap(work, parallel.batches(len(images), most)):
            yield from batch

    return Data(read, np.arange(count(inputs)), step.about(*inputs))


def run(graph: Graph, given: Mapping[str, Any], last: str) -> Data:
    """What the node `last` makes of the `given` data. Each batch passes through every step."""
    needed = gather(last, lambda name: None if name in given else graph[name])

    def work(images: np.ndarray) -> Iterable[Any]:
        values = {name: data[images] for name, data in given.items()}
        for name, node in needed.items():
            step, inputs = node.step, map(values.get, node.sources)
            values[name] = Data.of(list(step.apply(*inputs))) if step.gives_data() else step
        return values[last]

    def read(images: np.ndarray) -> Iterator[Any]:
        pieces = parallel.batches(len(images), 32)
        batches = parallel.imap(lambda piece: work(images[piece]), pieces)
        for batch in batches if parallel.is_worker() else track(batches, "images", len(pieces)):
            yield from batch

    return Data(read, np.arange(len(next(iter(given.values())))))


def run_sparingly(
    graph: Graph, images: Sequence[Any], last: str, needs_more: Callable[[Data], np.ndarray]
) -> list[Any]:
    """`run` for one batch. Grids that can wait are made only where `needs_more` asks."""
    if not images:
        return []
    extractors = {n: node.step for n, node in graph.items() if isinstance(node.step, Extractor)}
    glances = {name: step.glance(images) for name, step in extractors.items()}
    found = list(run(graph, {name: Data.of(g.views) for name, g in glances.items()}, last))
    can_wait = any(step.about().get("late") for step in extractors.values())
    if can_wait and (some := np.flatnonzero(needs_more(Data.of(found))).tolist()):
        whole = {name: Data.of(glance.complete(some)) for name, glance in glances.items()}
        for at, views in zip(some, run(graph, whole, last), strict=True):
            found[at] = views
    return found


def fit(graph: Graph, given: Mapping[str, Any], labels: Labels, is_nested: bool = True) -> None:
    """Fit every step in place. `given` has the images, or the outputs of the first steps."""
    values = dict(given)
    for name, node in graph.items():
        if name not in values:
            inputs = [values[source] for source in node.sources]
            if node.step.learns():
                own = nested(graph, name, values.__getitem__, labels) if is_nested else labels
                node.step.fit(own, *inputs)
            if any(name in later.sources for later in graph.values()):
                values[name] = made = output(node.step, inputs)
                if isinstance(made, Data):
                    values[name] = Data.of(list(track(made, name, len(made))), made.about)


def nested(graph: Graph, name: str, value: Values, labels: Labels) -> Labels:
    """`labels` for the node `name`, able to refit any earlier steps that have learned from them."""
    *earlier, _ = gather(name, graph.get)
    swayed: list[str] = []
    for other in earlier:
        if graph[other].step.uses_labels or set(graph[other].sources) & set(swayed):
            swayed.append(other)

    def inputs_without(fold: int) -> list[Any]:
        rest, anew = np.flatnonzero(labels.folds != fold), dict[str, Any]()

        def inputs(node: Node) -> list[Any]:
            return [anew[source] if source in anew else value(source) for source in node.sources]

        for other in swayed:
            step, own = graph[other].step, inputs(graph[other])
            if step.learns() and step.is_refitted:
                (step := type(step)(step.settings)).fit(labels[rest], *select(own, rest))
            anew[other] = output(step, own)
        return inputs(graph[name])

    folds = [graph[other].step.unseen_fold for other in earlier]
    if fair := sorted({fold for fold in folds if fold is not None}):
        return replace(labels, fair_folds=fair, inputs_without=inputs_without)
    return with_refits(labels, inputs_without) if swayed else labels


def with_refits(labels: Labels, inputs_without: Callable[[int], list[Any]]) -> Labels:
    """`labels`, with as many fair folds as it takes to hold out enough images."""
    folds, sizes = np.unique(labels.folds, return_counts=True)
    enough = folds[: np.searchsorted(sizes.cumsum(), _ENOUGH_HELD_OUT) + 1].tolist()
    return replace(labels, fair_folds=enough * (len(folds) > 1), inputs_without=inputs_without)
