"""The graph over a project's stores: reading any node's output, and running one node."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from patchpool.engine.data import Data, Labels, count, select
from patchpool.engine.graph import IMAGES, Node, gather, nested, output
from patchpool.engine.stage import Notes, Stage
from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError
from patchpool.kernels.grids import View
from patchpool.runtime import parallel
from patchpool.storage import grids, vectors
from patchpool.storage.images import Images
from patchpool.storage.learned import read_split, write_final, write_split
from patchpool.storage.splits import Splits
from patchpool.storage.store import Lineage, Store, merge_lineage, store_path
from patchpool.versioning.history import History

_FEW_IMAGES = 1000  # So few vectors keep one core busy, so splits are fitted side by side.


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
    kind = stage.entry.kind
    for role in kind.roles():
        stage.open(role)
    stored = partial(Stored, Path(), stage.sections, stage.lineage)
    splits = Splits(stored(0).store("split/split")) if "split/split" in stage.lineage else None

    def fit(split: int) -> None:
        assert splits is not None
        arrays = (step := _fit(stage, own := stored(split), splits, split)).arrays()
        final = {name: arrays.pop(name) for name in kind.final_only if name in arrays}
        write_final(stage.draft, final if split == splits.final else {})
        write_split(stage.draft, arrays, split, len(splits))
        if after_fit:
            after_fit(split, step, list(map(own.value, Node(kind, stage.entry.inputs).sources)))

    def job(split: int) -> Job:
        step = kind(stage.settings, **read_split(stage.draft, kind.array_names(), split))
        inputs = list(map(stored(split).value, Node(kind, stage.entry.inputs).sources))
        images = count(inputs)
        return Job(step, inputs, splits.needs(split, images) if splits else np.ones(images, bool))

    if splits and kind.learns():
        is_light = "vectors" in kind.reads and len(splits.labels) <= _FEW_IMAGES
        mapper = parallel.imap if is_light and len(splits) >= parallel.workers() else map
        stage.run(fit, range(len(splits)), mapper=mapper, label="splits")
    if not kind.gives_data():
        return stage.seal()
    whole = job(final := splits.final if splits else 0)
    if kind.is_stored:
        jobs = [whole if split == final else job(split) for split in range(len(splits or [0]))]
        (_write_vectors if kind.writes == "vectors" else _write_grids)(stage, jobs, whole)
    return stage.seal(**whole.step.about(*whole.inputs))


def _fit(stage: Stage, stored: Stored, splits: Splits, split: int) -> Step:
    def value(name: str) -> Any:
        return select([stored.value(name)], train.images)[0]

    def node(name: str) -> Node:
        return own if name == stage.name else stored.node(name, to_refit=True)

    def unlabelled() -> list[Any]:
        pool = np.setdiff1d(splits.pool, train.images)
        return select(map(stored.value, own.sources), pool) if len(pool) else []

    own, train = Node(step := stage.entry.build(Path()), stage.entry.inputs), splits.train(split)
    labels = Labels(
        train.labels, train.folds, unlabelled=unlabelled, is_final=split == splits.final
    )
    if splits.is_nested:
        labels = nested(gather(stage.name, node), stage.name, value, labels)
    step.fit(labels, *map(value, own.sources))
    for name in vars(step).keys() - {"settings", *step.array_names()}:
        if not name.startswith("_"):
            raise PatchpoolError(
                f"{type(step).__name__}.fit sets `{name}`, which would not be stored. Add "
                f"`{name}: np.ndarray` to the class."
            )
    return step


class Job(NamedTuple):
    """One split's step and inputs. Images that it does not need are stored as zeros."""

    step: Step
    inputs: list[Any]
    needs: np.ndarray

    def apply(self, piece: slice) -> Iterator[tuple[int, Any]]:
        """The views of each needed image, with its place in the piece."""
        some = np.flatnonzero(self.needs[piece])
        made = self.step.apply(*select(self.inputs, piece.start + some)) if len(some) else ()
        return zip(some.tolist(), made, strict=True)


def _write_vectors(stage: Stage, jobs: list[Job], whole: Job) -> None:
    [(_, first)], draft, images = whole.apply(slice(0, 1)), stage.draft, len(whole.needs)
    size = vectors.declare(draft, len(jobs), images, first.shape)

    def write(task: tuple[int, slice]) -> None:
        split, piece = task
        chunk = np.zeros((piece.stop - piece.start, *first.shape), np.float16)
        for row, views in jobs[split].apply(piece):
            chunk[row] = views
        draft.write("vectors", task, chunk)

    stage.run(write, list(product(range(len(jobs)), parallel.pieces(images, size))))


def _write_grids(stage: Stage, jobs: list[Job], whole: Job) -> None:
    """In blocks that end where the input's do, so that none of those is read twice."""
    sources = (stage.open(role) for role in stage.entry.kind.reads)
    blocks, draft = next(s for s in sources if "blocks" in s).read("blocks"), stage.draft
    if stage.entry.kind.writes == "codes":  # They are small.
        blocks = np.append(blocks[:-1:4], blocks[-1])

    def write(block: int) -> Notes:
        every = dict(whole.apply(piece := slice(*blocks[block : block + 2])))
        for split, job in enumerate(jobs):
            own = every if job is whole else dict(job.apply(piece))
            images = [own.get(at) or _zeros_like(views) for at, views in every.items()]
            share = grids.write_block(draft, f"values/{split}/{block}", images)
        return share

    grids.finish(draft, blocks, stage.run(write, range(len(blocks) - 1)))


def _zeros_like(views: list[View]) -> list[View]:
    return [[grid._replace(values=np.zeros_like(grid.values)) for grid in view] for view in views]
