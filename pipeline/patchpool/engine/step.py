"""A step declares itself. The engine does the rest, in memory and as a DVC stage alike."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from patchpool.engine.data import Data, Labels, count

if TYPE_CHECKING:
    from PIL import Image

    from patchpool.engine.stage import Stage
    from patchpool.kernels.grids import View

FIXED = {role: f"dataset/{role}" for role in ("images", "files", "labels")}
FIXED["split"] = "split/split"
"""What a step can read without naming it: every project has exactly one of each."""

NAMED = {"dictionary": "dictionaries", "other": "vectors"}
"""Any other input is named by a key, and lies in the folder of that key's name, or in these."""


class Step:
    """One section of `params.yaml`, named as the module that the class is in.

    A step has `fit` if it learns, and `transform` if it makes something for each image. Both take
    the inputs in the order of `reads`. The arrays that `fit` sets are stored if they are annotated
    on the class. A step with only `fit` is itself the input of those that read it.
    """

    @dataclass
    class NoSettings:
        pass

    Settings: ClassVar[Any] = NoSettings
    """A dataclass, whose fields are the keys of an entry."""
    reads: ClassVar[tuple[str, ...]] = ()
    writes: ClassVar[str] = ""
    """Its folder in `data/`, such as `vectors` or `descriptors`."""
    revision: int = 1
    """Raise it with any change that alters a result."""
    uses_labels = False
    """Whether `fit` looks at labels. If so, later steps repeat it within their folds."""
    is_refitted: ClassVar[bool] = True
    """False if what it learned also suits inputs that were refitted within a fold."""
    is_stored: ClassVar[bool] = True
    """False if its outputs are so quickly made that each reader makes them anew."""
    final_only: ClassVar[tuple[str, ...]] = ()
    """Arrays that are stored for the delivered model alone, so their shapes may differ by split."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Modules that it imports, and that only an extra brings."""
    offers: ClassVar[tuple[str, ...]] = ()
    """What its outputs have that others' lack, for `check` to ask."""

    # These are for stages with a `run` of their own.
    only_store: ClassVar[str | None] = None
    """Set if the section is one entry and not a mapping of them: the name of its store."""
    typed_files: ClassVar[tuple[str, ...]] = ()
    """Files that it reads, and that people may edit at any moment."""
    follows: ClassVar[str | None] = None
    """Set if it has no section, but runs for each entry of this one."""
    suffix: ClassVar[str] = ".zarr"
    dvc: ClassVar[Mapping[str, Any]] = {}
    """More for its stage in `dvc.yaml`. Lists are added to those that follow from the above."""

    section: ClassVar[str]
    code: ClassVar[str | None] = None
    """For a project's own step, the checksum of its file."""
    unseen_fold: int | None = None
    """Set if it has learned from all labels but this fold's, and cannot be refitted."""

    def __init_subclass__(cls) -> None:
        cls.section = cls.__module__.rpartition(".")[2]

    def __init__(self, settings: Any = None, **learned: np.ndarray) -> None:
        self.settings = self.Settings() if settings is None else settings
        vars(self).update({name: learned[name] for name in self.array_names() if name in learned})

    def fit(self, labels: Labels, *inputs: Any) -> None:
        """Learn from the training images. Each input is `Data`, or a step that has learned."""

    def transform(self, *inputs: Any) -> Any:
        """What one view of one image becomes: a vector, or a list of grids."""
        raise NotImplementedError

    def about(self, *inputs: Any) -> dict[str, Any]:
        """What later steps should know of the outputs. They find it as `Data.about`."""
        return {}

    @classmethod
    def check(cls, settings: Any, reads: Mapping[str, "Entry"]) -> str | None:
        """Why these settings do not suit the entries that they read, if they do not."""
        return None

    def apply(self, *inputs: Any) -> Iterator[Any]:
        """The views of each image. Vectors are rounded as a store rounds them."""
        from patchpool.kernels.float16 import narrow, widen

        columns = (one if isinstance(one, Data) else [[one]] * count(inputs) for one in inputs)
        for image in zip(*columns, strict=True):
            parts = [widen(part) if isinstance(part, np.ndarray) else part for part in image]
            views = [  # An input with a single view serves for both.
                self.transform(*(part[view % len(part)] for part in parts))
                for view in range(max(map(len, parts)))
            ]
            yield narrow(views) if self.writes == "vectors" else views

    def trace(self, *inputs: Any) -> Any:
        """`transform` of traced arrays, if the step can be part of an ONNX graph."""
        raise NotImplementedError

    @classmethod
    def run(cls, stage: "Stage") -> None:
        """Be a DVC stage."""
        from patchpool.engine.stores import run_step

        run_step(stage)

    @classmethod
    def learns(cls) -> bool:
        return cls.fit is not Step.fit

    @classmethod
    def gives_data(cls) -> bool:
        return cls.transform is not Step.transform or cls.apply is not Step.apply

    @classmethod
    def roles(cls) -> tuple[str, ...]:
        """`reads`, and the split if it learns."""
        return ("split",) * cls.learns() + cls.reads

    @classmethod
    def array_names(cls) -> list[str]:
        hints = (item for base in cls.__mro__ for item in inspect.get_annotations(base).items())
        return [name for name, hint in hints if "ndarray" in str(hint) and name[0] != "_"]

    def arrays(self) -> dict[str, np.ndarray]:
        """What it has learned, or else needs in order to work."""
        learned = {name: getattr(self, name, None) for name in self.array_names()}
        return {name: np.asarray(value) for name, value in learned.items() if value is not None}

    @classmethod
    def restore(cls, settings: Any, arrays: Mapping[str, np.ndarray], revision: int) -> Self:
        """The step whose `arrays` a model holds."""
        return cls(settings, **arrays)

    def locate(self, root: Path, attrs: Mapping[str, Any]) -> None:
        """Find any files that it needs in a project. `attrs` has at least its `inputs`."""


class Glance(NamedTuple):
    views: list[list["View"]]
    """Each image's, with stand-ins for the grids that can wait."""
    complete: Callable[[Sequence[int]], list[list["View"]]]
    """The true views of some of the images."""


class Extractor(Step):
    """A step that makes descriptors from pixels alone, so that no image is described twice."""

    reads: ClassVar[tuple[str, ...]] = ("images",)
    writes = "descriptors"
    density: Any = 1.0
    """The size of an image's descriptors, relative to dense SIFT's at step 8."""

    def describe(self, images: Sequence["Image.Image"]) -> list[list["View"]]:
        """The views of each image."""
        raise NotImplementedError

    def glance(self, images: Sequence["Image.Image"]) -> "Glance":
        """`describe` in two parts, if some grids can wait. `about` then lists those as `late`."""
        views = self.describe(images)
        return Glance(views, lambda some: [views[at] for at in some])

    def standing_in(self, view: "View") -> "View":
        """`view` as a glance has it."""
        return view

    def identity(self) -> dict[str, Any]:
        """All that shapes the descriptors, besides the settings and the pixels."""
        return {"revision": self.revision} | ({"code": self.code} if self.code else {})

    def would_repeat(self, attrs: Mapping[str, Any]) -> bool:
        """Whether a store with these attributes, made with the same settings, can be reused."""
        return self.identity().items() <= {"revision": 1, **attrs}.items()

    def apply(self, *inputs: Any) -> Iterator[Any]:
        return iter(self.describe(list(inputs[0])))

    @classmethod
    def run(cls, stage: "Stage") -> None:
        from patchpool.engine.extraction import extract

        extract(stage, stage.entry.build(Path()))


class Entry(NamedTuple):
    """One entry of `params.yaml`, and so one stage."""

    kind: type[Step]
    key: str
    """Empty in a section that is one entry."""
    settings: Any
    inputs: dict[str, str]
    """What it reads, by role, as in `{"dictionary": "dictionaries/words"}`."""

    @property
    def name(self) -> str:
        """What it writes, as in `descriptors/dense`."""
        suffix = self.kind.suffix.removesuffix(".zarr")
        return f"{self.kind.writes}/{self.kind.only_store or self.key}{suffix}"

    @property
    def address(self) -> str:
        """The name that DVC knows the stage by."""
        return f"{self.kind.section}@{self.key}".removesuffix("@")

    def build(self, root: Path) -> Any:
        """The step, before it has learned."""
        (step := self.kind(self.settings)).locate(root, {"inputs": self.inputs})
        return step

    def __str__(self) -> str:
        return self.address.replace("@", ".")


def lacks_values(descriptors: Entry) -> str | None:
    """For the `check` of a step that reads the values of descriptors."""
    if getattr(descriptors.settings, "channels", None) == 0:
        return f"{descriptors} keeps only its tokens; remove its `channels: 0`"
    return None
