"""From a section's name to its step: one of ours, or one in a project's own `stages/`."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType

from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError


class Sections(Mapping[str, type[Step]]):
    """A step's module is imported, or its file run, only when the step is asked for."""

    def __init__(self, own: Iterable[Path] = ()) -> None:
        self.built_in: tuple[str, ...] = import_module("patchpool.stages").SECTIONS
        self.own = {file.stem: file for file in own}
        self._loaded: dict[str, type[Step]] = {}

    @classmethod
    def of_project(cls, root: Path) -> "Sections":
        """With the project's own steps. Its other scripts are only read, never run."""
        ours = cls().built_in
        files = sorted(file for file in root.glob("stages/*.py") if file.stem not in ours)
        return cls(filter(_declares_a_step, files))

    def __getitem__(self, section: str) -> type[Step]:
        if section not in self._loaded:
            if section in self.built_in:
                self._loaded[section] = _step_in(import_module(f"patchpool.stages.{section}"))
            else:
                self._loaded[section] = _load(self.own[section])
        return self._loaded[section]

    def __contains__(self, section: object) -> bool:
        return section in self.built_in or section in self.own

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self.built_in, *self.own]))

    def __len__(self) -> int:
        return len(list(iter(self)))


def code_of(file: Path) -> str:
    """A checksum of a step's file, whatever its line ends."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _declares_a_step(file: Path) -> bool:
    if b"patchpool" not in (source := file.read_bytes()):
        return False
    try:
        classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    except SyntaxError as error:
        raise PatchpoolError(f"Line {error.lineno} of {file} is not Python: {error.msg}.") from None
    bases = {ast.unparse(base).rpartition(".")[2] for node in classes for base in node.bases}
    return bool(bases & {"Step", "Extractor"})


def _load(file: Path) -> type[Step]:
    if not file.stem.isidentifier():
        raise PatchpoolError(f"{file} names a section, so use only letters, digits and _.")
    module = ModuleType(f"patchpool.own.{file.stem}")
    sys.modules[module.__name__] = module
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    kind = _step_in(module)
    if not kind.writes or not kind.reads:
        raise PatchpoolError(f"{kind.__name__} in {file} must say what it `reads` and `writes`.")
    kind.code = code_of(file)
    return kind


def _step_in(module: ModuleType) -> type[Step]:
    classes = (value for value in vars(module).values() if isinstance(value, type))
    steps = {c for c in classes if issubclass(c, Step) and c.__module__ == module.__name__}
    if len(steps) != 1:
        raise PatchpoolError(f"{module.__file__} must define exactly one subclass of Step.")
    return steps.pop()
