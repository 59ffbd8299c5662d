"""What a step's `run` is handed: its settings, its inputs, and a draft of its output."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load_file, save

from patchpool.engine.step import FIXED, Entry, Step
from patchpool.runtime import parallel
from patchpool.runtime.progress import track
from patchpool.storage.store import Draft, Lineage, Store, merge_lineage, store_path

Task = TypeVar("Task")
Notes = dict[str, np.ndarray]


@dataclass
class Stage:
    entry: Entry
    name: str
    """The output, as in `descriptors/dense`."""
    work: Path
    """A folder that outlives an interruption, as long as inputs and settings are the same."""
    caller: int
    """The id of the process that started the stage."""
    sections: Mapping[str, type[Step]]
    entries: Sequence[Entry]
    """Those of all the project's stages."""
    lineage: Lineage = field(default_factory=dict)

    @property
    def settings(self) -> Any:
        return self.entry.settings

    @property
    def address(self) -> str:
        return self.entry.address

    @property
    def draft(self) -> Draft:
        return Draft(self.work / self.name)

    @property
    def results(self) -> Path:
        """The folder for this entry's metrics and plots."""
        folder = Path("results", self.entry.key)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def open(self, role: str, *, shapes_output: bool = True) -> Store:
        """An input, by role or by name. Its lineage joins the output's if it shapes that."""
        store = Store(store_path((FIXED | self.entry.inputs).get(role, role)))
        merged = merge_lineage(self.lineage, store.lineage, store.path)
        if shapes_output:
            self.lineage = merged
        return store

    def inherit(self, lineage: Lineage, source: object) -> None:
        """Note that the file `source`, which is an input too, was made from these stores."""
        self.lineage = merge_lineage(self.lineage, lineage, source)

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
        recipe = {"name": self.name, "section": self.entry.kind.section, "settings": settings}
        made_from = dict(sorted(self.lineage.items()))
        attrs = {**recipe, "inputs": self.entry.inputs, "made_from": made_from, **attrs}
        self.draft.seal(store_path(self.name), attrs)
        return Store(store_path(self.name))
