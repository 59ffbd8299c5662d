"""Finding the photo that a cell of a table means, as the person who typed it would."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from patchpool.datasets.names import clean

Steps = tuple[str, ...]


class Finder:
    """Knows the photos under `root` by every ending of their paths, with or without extension."""

    def __init__(self, root: Path, photos: Iterable[Path]) -> None:
        self._root, self._photos = root, {os.path.normpath(photo): photo for photo in photos}

    def candidates(self, typed: str, table: Path) -> list[Path]:
        """The photos that `typed` may mean in `table`. The closest kind of match comes alone."""
        path = PureWindowsPath(typed)  # Knows both kinds of slash, and drive letters.
        literal = os.path.normpath(os.path.join(table.parent, path.as_posix()))  # noqa: PTH118
        if exact := self._photos.get(literal):
            return [exact]
        steps = _spelling(step for step in path.parts[bool(path.anchor) :] if step != "..")
        home = self._steps(table.parent)
        if found := self._ending_in(steps):
            direct = [p for p in found if len(self._steps(p)) == len(home + steps)]
            near = [p for p in found if self._steps(p)[: len(home)] == home]
            return [p for p in direct if p in near] or near or found
        # A path from another machine, or from further up, ends in the whole path within the folder.
        for skip in range(1, len(steps)):
            for whole in (home + steps[skip:], steps[skip:]):
                if found := [
                    p for p in self._ending_in(whole) if len(self._steps(p)) == len(whole)
                ]:
                    return found
        return []

    def _ending_in(self, steps: Steps) -> list[Path]:
        return self._by_ending.get(steps, [])

    @cached_property
    def _by_ending(self) -> dict[Steps, list[Path]]:
        index = defaultdict(list)
        for photo in self._photos.values():
            *folders, name = self._steps(photo)
            for last in {name, name.rpartition(".")[0] or name}:
                for skip in range(len(folders) + 1):
                    index[*folders[skip:], last].append(photo)
        return index

    def _steps(self, path: Path) -> Steps:
        return _spelling(path.parts[len(self._root.parts) :])


def _spelling(steps: Iterable[str]) -> Steps:
    return tuple(clean(step).casefold() for step in steps)
