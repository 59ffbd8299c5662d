"""A trained model: every step from pixels to probabilities, in one file that holds no code.

The file is safetensors. Its metadata has one key, `patchpool`, with the steps as JSON.
"""

import json
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash
from safetensors import safe_open
from safetensors.numpy import save

from patchpool.datasets.decode import Reading
from patchpool.datasets.sources import Source, as_list, load_image
from patchpool.engine.checking import check_settings
from patchpool.engine.data import Data
from patchpool.engine.graph import IMAGES, Graph, Node, run, run_sparingly
from patchpool.engine.sections import Sections, code_of
from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError
from patchpool.kernels.certainty import STATUSES
from patchpool.kernels.float16 import widen
from patchpool.photos.inventory import write_whole
from patchpool.runtime import parallel
from patchpool.runtime.devices import best_device
from patchpool.runtime.progress import track

FORMAT = 2


class Answer(NamedTuple):
    label: str
    score: float
    """The probability of that label."""
    status: str
    """`sure`, `check` or `unknown`."""
    probabilities: np.ndarray
    """Of every class, in the order of the model's `classes`."""


@dataclass(repr=False)
class Model:
    """Labels images. Get one from `patchpool.load`, or from a fitted `ImageClassifier`.

    Its methods take a list of paths, bytes, open files, Pillow images or arrays.
    """

    graph: Graph
    classes: Sequence[str]
    """Empty if the model ends at vectors."""
    reading: Reading
    origin: Mapping[str, Any] = field(default_factory=dict)
    """How it was made and measured."""

    def __repr__(self) -> str:
        steps = " → ".join(dict.fromkeys(node.step.section for node in self.graph.values()))
        classes = f"{len(self.classes)} classes {reprlib.repr(list(self.classes))}"
        return f"<patchpool.Model of {classes if self.classes else 'vectors'}: {steps}>"

    def predict(self, images: Iterable[Source]) -> list[str]:
        """The likeliest class of each image."""
        return [answer.label for answer in self.answer(images)]

    def predict_proba(self, images: Iterable[Source]) -> np.ndarray:
        """Calibrated probabilities (n, classes), with columns in the order of `classes`."""
        chances = [answer.probabilities for answer in self.answer(images)]
        return np.reshape(chances, (len(chances), len(self.classes)))

    def answer(self, images: Iterable[Source]) -> list[Answer]:
        """Each image's label, score and status, as `patchpool predict` prints them."""
        return self._in_batches(self.answer_loaded, images)

    def embed(self, images: Iterable[Source]) -> np.ndarray:
        """The vectors (n, dimension) that the classifier reads, or that the model ends at."""
        return np.array(self._in_batches(self.embed_loaded, images))

    def info(self) -> dict[str, Any]:
        """What `patchpool info` shows."""
        return _info(self._about())

    def answer_loaded(self, images: Data) -> list[Answer]:
        """`answer` for one batch of images that are loaded already."""
        classifier = self.classifier
        vectors = run_sparingly(self.graph, list(images), self._vectors, classifier.needs_more)
        chances, statuses, _ = classifier.answers(Data.of(vectors))
        return [
            Answer(self.classes[own.argmax()], float(own.max()), STATUSES[status], own)
            for own, status in zip(chances, statuses, strict=True)
        ]

    def embed_loaded(self, images: Data) -> list[np.ndarray]:
        return [widen(views[0]) for views in self.encode(images)]

    def encode(self, images: Data) -> Data:
        """The views' vectors, for images that are loaded already."""
        return run(self.graph, {IMAGES: images}, self._vectors)

    @property
    def classifier(self) -> Any:
        if not self.classes:
            raise PatchpoolError("This model ends at vectors and has no classes. Use `embed`.")
        return next(reversed(self.graph.values())).step

    @property
    def has_backbone(self) -> bool:
        return any("token" in node.step.offers for node in self.graph.values())

    @property
    def batch_size(self) -> int:
        """Small for a backbone on a CPU, so that all cores finish together."""
        return 8 if self.has_backbone and best_device() == "cpu" else 32

    @property
    def _vectors(self) -> str:
        name, last = next(reversed(self.graph.items()))
        return last.sources[0] if self.classes else name

    def _in_batches(self, work: Callable[[Data], list[Any]], images: Iterable[Source]) -> list[Any]:
        data = images_of(as_list(images), self.reading)
        pieces = parallel.batches(len(data), self.batch_size)
        batches = parallel.imap(lambda piece: work(data[piece]), pieces)
        return list(track((one for batch in batches for one in batch), "images", len(data)))

    def _about(self) -> dict[str, Any]:
        steps = [
            {
                "name": name,
                "section": step.section,
                "revision": step.revision,
                "code": step.code,
                "inputs": inputs,
                "settings": asdict(step.settings),
            }
            for name, (step, inputs) in self.graph.items()
        ]
        origin = {"version": version("patchpool"), **self.origin}
        return {
            "classes": list(self.classes),
            **asdict(self.reading),
            "steps": steps,
            "origin": origin,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file: ONNX if its name ends in `.onnx`, and else one for `patchpool.load`."""
        if Path(path).suffix.lower() == ".onnx":
            from patchpool.tracing.export import to_onnx

            return write_whole(Path(path), to_onnx(self))
        arrays = {
            f"{name}:{key}": np.require(array, None, "C")
            for name, node in self.graph.items()
            for key, array in node.step.arrays().items()
        }
        header = {"format": FORMAT, "checksum": _checksum(about := self._about(), arrays)}
        write_whole(Path(path), save(arrays, {"patchpool": json.dumps({**header, "model": about})}))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], steps: Iterable[str | os.PathLike[str]] = ()
    ) -> Self:
        with _opened(path) as (file, header):
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            if header["checksum"] != _checksum(header["model"], arrays):
                raise PatchpoolError(f"{path} is damaged. Copy or export it again.")
            return cls._build(header["model"], arrays, Sections(map(Path, steps)))

    @classmethod
    def _build(
        cls, about: Mapping[str, Any], arrays: Mapping[str, np.ndarray], sections: Sections
    ) -> Self:
        graph = {}
        for step in about["steps"]:
            kind, prefix = _step_for(step, sections), f"{step['name']}:"
            settings: Any = check_settings(kind.Settings, step["settings"])
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            graph[step["name"]] = Node(
                kind.restore(settings, own, step.get("revision", 1)), step["inputs"]
            )
        return cls(graph, about["classes"], Reading.stored(about), about.get("origin", {}))


def read_info(path: Path) -> dict[str, Any]:
    """`Model.info` from the file's header, whatever the state of the rest."""
    with _opened(path) as (_, header):
        return _info(header["model"])


def _info(about: Mapping[str, Any]) -> dict[str, Any]:
    steps = [f"{step['section']}.{step['name'].partition('/')[2]}" for step in about["steps"]]
    return {"classes": about["classes"], "steps": steps, **about.get("origin", {})}


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[Any, Any]]:
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["patchpool"])
            if header["format"] > FORMAT:
                raise PatchpoolError(f"{path} comes from a later patchpool: upgrade to read it.")
            yield file, header
    except PatchpoolError:
        raise
    except Exception:  # An altered header can be wrong in any way.
        cause = "is not a patchpool model, or is damaged" if Path(path).exists() else "is missing"
        if Path(path).suffix.lower() == ".onnx" and Path(path).exists():
            cause = "is for ONNX runtimes, and patchpool reads a model of its own"
        raise PatchpoolError(f"{path} {cause}. `patchpool export` makes one.") from None


def load(path: str | os.PathLike[str], steps: Iterable[str | os.PathLike[str]] = ()) -> Model:
    """Read a file that `patchpool export` or `Model.save` wrote. Nothing in it is run.

    If it was made with steps of your own, name their Python files in `steps`.
    """
    return Model.load(path, steps)


def images_of(sources: Sequence[Source], reading: Reading) -> Data:
    """Each image is decoded when it is reached."""
    return Data(
        lambda some: (load_image(sources[at], reading) for at in some), np.arange(len(sources))
    )


def _step_for(step: Mapping[str, Any], sections: Sections) -> type[Step]:
    section, file = step["section"], sections.own.get(step["section"])
    if step.get("code"):
        if not file or not file.is_file():
            raise PatchpoolError(
                f"This model needs the step {section}, from stages/{section}.py in its project. "
                f"If you trust that file, pass it as --step FILE, or to `load` as steps=[FILE]."
            )
        if code_of(file) != step["code"]:
            raise PatchpoolError(f"{file} has changed since the model was made. Use it as it was.")
    elif section not in sections.built_in or step.get("revision", 1) > sections[section].revision:
        raise PatchpoolError(f"This model's step {section} is from a later patchpool: upgrade.")
    return sections[section]


def _checksum(about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    hasher = xxhash.xxh3_64(json.dumps(about).encode())
    for _, array in sorted(arrays.items()):
        hasher.update(array.reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()
