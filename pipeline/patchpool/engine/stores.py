"""The graph over a project's stores: reading any node's output, and running one node."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from patchpool.engine.data import Data, Labels, count, select
from patchpool.engine.graph import IMAGES, Node, gather, nested, output
from patchpool.engine.stage import Notes, Stage
from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError
from patchpool.runtime import parallel
from patchpool.storage import grids, vectors
from patchpool.storage.images import Images
from patchpool.storage.learned import read_split, write_split
from patchpool.storage.splits import Side, Splits
from patchpool.storage.store import Lineage, Store, merge_lineage, store_path
from patchpool.versioning.history import History


class Stored:
    """The steps and outputs of one split, for the stores that `lineage` names."""

    def __init__(
        self, root: Path, sections: Mapping[str, type[Step]], lineage: Lineage, split: int
    ) -> None:
        self._root, self._sections, self._lineage, self._split = root, sections, lineage, split
        self.value = cache(self._value)

    def store(self, name: str) -> Store:
        """From the workspace, or else from DVC's cache or remote."""
        store = History(self._root).current(store_path(name))
        merge_lineage(self._lineage, store.lineage, store.path)
        return store

    def node(self, name: str, to_refit: bool = False) -> Node:
        """If the step is wanted only `to_refit`, what it has learned is not read."""
        attrs, learned = self._lineage[name], {}
        kind = self._sections[attrs["section"]]
        if kind.learns() and not (to_refit and kind.is_refitted):
            learned = read_split(self.store(name), kind.array_names(), self._split)
        step = kind(kind.Settings(**attrs["settings"]), **learned)
        step.locate(self._root, attrs)
        return Node(step, attrs["inputs"])

    def _value(self, name: str) -> Any:
        """A project's own step is needed only if its output is not stored."""
        if name != IMAGES and (kind := self._sections.get(self._lineage[name]["section"])):
            if not kind.gives_data():
                return self.node(name).step
            if not (kind.is_stored or "vectors" in self.store(name)):
                return output((node := self.node(name)).step, list(map(self.value, node.sources)))
        return read_data(self.store(name), self._split)


def read_data(store: Store, split: int) -> Data:
    """What a store holds for each image."""
    reader: Any
    if "vectors" in store:
        reader = vectors.Vectors(store, split)
    else:
        reader = grids.Grids(store, split) if "shapes" in store else Images(store)
    return Data(reader.read, np.arange(len(reader)), store.attrs, getattr(reader, "tokens", None))


def run_step(stage: Stage, after_fit: Callable[[int, Any, list[Any]], None] | None = None) -> Store:
    """Fit on each split's training images, transform every image, and seal the store.

    `after_fit` is given each split, its step, and the step's inputs for all images.
    """
    kind, repeats = stage.entry.kind, 1
    for role in kind.roles():
        stage.open(role)
    stored = partial(Stored, Path(), stage.sections, stage.lineage)
    if "split/split" in stage.lineage:
        repeats = len(splits := Splits(stored(0).store("split/split")))

    def inputs(split: int) -> list[Any]:
        return list(map(stored(split).value, Node(kind, stage.entry.inputs).sources))

    def fit(split: int) -> None:
        step = _fit(stage, stored(split), splits.train(split), splits.is_nested)
        write_split(stage.draft, step.arrays(), split, repeats)
        if after_fit:
            after_fit(split, step, inputs(split))

    if kind.learns():
        stage.run(fit, range(repeats), mapper=map, label="splits")
    if not (kind.gives_data() and kind.is_stored):
        return stage.seal()
    learned = (read_split(stage.draft, kind.array_names(), split) for split in range(repeats))
    jobs = [(kind(stage.settings, **arrays), inputs(split)) for split, arrays in enumerate(learned)]
    (_write_vectors if kind.writes == "vectors" else _write_grids)(stage, jobs)
    return stage.seal(**jobs[0][0].about(*jobs[0][1]))


def _fit(stage: Stage, stored: Stored, train: Side, is_nested: bool) -> Step:
    def value(name: str) -> Any:
        return select([stored.value(name)], train.images)[0]

    def node(name: str) -> Node:
        return own if name == stage.name else stored.node(name, to_refit=True)

    own = Node(step := stage.entry.build(Path()), stage.entry.inputs)
    labels = Labels(train.labels, train.folds)
    if is_nested:
        labels = nested(gather(stage.name, node), stage.name, value, labels)
    step.fit(labels, *map(value, own.sources))
    for name in vars(step).keys() - {"settings", *step.array_names()}:
        if not name.startswith("_"):
            raise PatchpoolError(
                f"{type(step).__name__}.fit sets `{name}`, which would not be stored. Add "
                f"`{name}: np.ndarray` to the class."
            )
    return step


Job = tuple[Step, list[Any]]
"""A split's step and its inputs."""


def _apply(job: Job, piece: slice) -> Any:
    return job[0].apply(*select(job[1], piece))


def _write_vectors(stage: Stage, jobs: list[Job]) -> None:
    [first], draft, images = _apply(jobs[0], slice(1)), stage.draft, count(jobs[0][1])
    size = vectors.declare(draft, len(jobs), images, first.shape)

    def write(task: tuple[int, slice]) -> None:
        split, piece = task
        chunk = np.empty((piece.stop - piece.start, *first.shape), np.float16)
        for row, views in zip(chunk, _apply(jobs[split], piece), strict=True):
            row[:] = views
        draft.write("vectors", task, chunk)

    stage.run(write, list(product(range(len(jobs)), parallel.pieces(images, size))))


def _write_grids(stage: Stage, jobs: list[Job]) -> None:
    """In blocks that end where the input's do, so that none of those is read twice."""
    sources = (stage.open(role) for role in stage.entry.kind.reads)
    blocks, draft = next(s for s in sources if "blocks" in s).read("blocks"), stage.draft
    if stage.entry.kind.writes == "codes":  # They are small.
        blocks = np.append(blocks[:-1:4], blocks[-1])

    def write(task: tuple[int, int]) -> Notes:
        split, block = task
        images = list(_apply(jobs[split], slice(*blocks[block : block + 2])))
        return grids.write_block(draft, f"values/{split}/{block}", images)

    shares = stage.run(write, list(product(range(len(jobs)), range(len(blocks) - 1))))
    grids.finish(draft, blocks, shares[: len(blocks) - 1])
