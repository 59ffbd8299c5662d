"""What a stage's script is handed: its settings, its inputs, and a draft of its output."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load_file, save

from patchpool import parallel
from patchpool.progress import track
from patchpool.store import Draft, Lineage, Store, merge_lineage

Task = TypeVar("Task")
Notes = dict[str, np.ndarray]


def store_path(name: str) -> Path:
    return Path("data", f"{name}.zarr")


@dataclass
class Stage:
    section: str
    key: str
    """The entry's name; empty in a section that is one entry."""
    settings: Any
    name: str
    """The output, as in `descriptors/dense`."""
    inputs: dict[str, str]
    """What the stage reads, by role, as in `{"dictionary": "dictionaries/words"}`."""
    work: Path
    """A folder that outlives an interruption, as long as inputs, settings and code are the same."""
    caller: int
    """The id of the process that started the stage."""
    lineage: Lineage = field(default_factory=dict)

    @property
    def address(self) -> str:
        """The name that DVC knows the stage by."""
        return f"{self.section}@{self.key}" if self.key else self.section

    @property
    def draft(self) -> Draft:
        return Draft(self.work / self.name)

    @property
    def results(self) -> Path:
        """The folder for this entry's metrics and plots."""
        folder = Path("results", self.key)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def open(self, role: str, *, shapes_output: bool = True) -> Store:
        """An input. One that does not shape the store's content is left out of its lineage."""
        store = Store(store_path(self.inputs[role]))
        merged = merge_lineage(self.lineage, store.lineage, store.path)
        if shapes_output:
            self.lineage = merged
        return store

    def second_output(self, name: str) -> "Stage":
        """This stage again, for writing another store."""
        return replace(self, name=name)

    def forget_lost_work(self) -> None:
        """A run that was killed just after sealing left notes of finished tasks, but no draft."""
        if not self.draft.path.exists():
            for record in self.work.glob("*/*.done"):
                record.unlink()

    def run(
        self,
        function: Callable[[Task], Notes | None],
        tasks: Sequence[Task],
        mapper: Callable[..., Iterable[Notes | None]] = parallel.spread,
        label: str = "chunks",
        watch: Callable[[int], None] | None = None,
    ) -> list[Notes]:
        """Do the tasks that no interrupted run has finished, and return every task's notes.

        `watch` is told the index of each task as it finishes.
        """
        (folder := self.work / label).mkdir(exist_ok=True)
        notes = {int(file.stem): load_file(file) for file in folder.glob("*.done")}
        if notes:
            print(f"{self.address}: resuming, {len(notes)} of {len(tasks)} {label} are done")
        pending = [index for index in range(len(tasks)) if index not in notes]
        results = mapper(function, [tasks[index] for index in pending])
        for index, result in zip(pending, track(results, self.address, len(pending)), strict=True):
            notes[index] = result or {}
            (record := folder / f"{index}.partial").write_bytes(save(notes[index]))
            record.replace(record.with_suffix(".done"))
            if watch:
                watch(index)
        return [notes[index] for index in range(len(tasks))]

    def seal(self, **attrs: Any) -> Store:
        """Finish the output. Its attributes say how it was made."""
        settings = asdict(self.settings) if self.settings else {}
        recipe = {"name": self.name, "section": self.section, "settings": settings}
        made_from = dict(sorted(self.lineage.items()))
        attrs = {**recipe, "inputs": self.inputs, "made_from": made_from, **attrs}
        self.draft.seal(store_path(self.name), attrs)
        return Store(store_path(self.name))
