"""A trained model: every step from pixels to probabilities, in one file that holds no code.

The file is safetensors. Its metadata has one key, `patchpool`, with the steps as JSON.
"""

import json
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from patchpool.datasets.decode import Reading
from patchpool.datasets.sources import Source, as_list, load_image
from patchpool.engine.checking import check_settings
from patchpool.engine.data import Data
from patchpool.engine.graph import IMAGES, Graph, Node, run
from patchpool.engine.sections import Sections, code_of
from patchpool.engine.step import Step
from patchpool.errors import PatchpoolError

FORMAT = 2


@dataclass(repr=False)
class Model:
    """Labels images. Get one from `patchpool.load`, or from a fitted `ImageClassifier`."""

    graph: Graph
    classes: Sequence[str]
    reading: Reading

    def __repr__(self) -> str:
        steps = " → ".join(dict.fromkeys(node.step.section for node in self.graph.values()))
        classes = f"{len(self.classes)} classes {reprlib.repr(list(self.classes))}"
        return f"<patchpool.Model of {classes}: {steps}>"

    def predict(self, images: Iterable[Source]) -> list[str]:
        """The likeliest class of each image: path, bytes, open file, Pillow image or array."""
        return [self.classes[best] for best in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Iterable[Source]) -> np.ndarray:
        """Calibrated probabilities (n, classes), with columns in the order of `classes`."""
        return self.classifier.probabilities(self.encode(images_of(as_list(images), self.reading)))

    def encode(self, images: Data) -> Data:
        """The vectors that the classifier reads, for images that are loaded already."""
        last = next(reversed(self.graph.values()))
        return run(self.graph, {IMAGES: images}, last.sources[0])

    @property
    def classifier(self) -> Any:
        return next(reversed(self.graph.values())).step

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays, steps = dict[str, np.ndarray](), []
        for name, (step, inputs) in self.graph.items():
            arrays |= {f"{name}:{k}": np.require(v, None, "C") for k, v in step.arrays().items()}
            steps.append(
                {
                    "name": name,
                    "section": step.section,
                    "revision": step.revision,
                    "code": step.code,
                    "inputs": inputs,
                    "settings": asdict(step.settings),
                }
            )
        about = {"classes": list(self.classes), **asdict(self.reading), "steps": steps}
        header = {"format": FORMAT, "checksum": _checksum(about, arrays), "model": about}
        partial = Path(f"{path}.{os.getpid()}.partial")
        try:
            partial.write_bytes(save(arrays, {"patchpool": json.dumps(header)}))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], steps: Iterable[str | os.PathLike[str]] = ()
    ) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})["patchpool"])
                arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            if header["format"] > FORMAT:
                raise PatchpoolError(f"{path} comes from a later patchpool: upgrade to read it.")
            if header["checksum"] != _checksum(header["model"], arrays):
                raise PatchpoolError(f"{path} is damaged. Copy or export it again.")
            return cls._build(header["model"], arrays, Sections(map(Path, steps)))
        except PatchpoolError:
            raise
        except Exception:  # An altered header can be wrong in any way.
            cause = (
                "is not a patchpool model, or is damaged" if Path(path).exists() else "is missing"
            )
            raise PatchpoolError(f"{path} {cause}. `patchpool export` makes one.") from None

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
        return cls(graph, about["classes"], Reading.stored(about))


def is_model(path: Path) -> bool:
    """Whether `path` has a model's header, whatever the state of the rest."""
    with (
        suppress(OSError, SafetensorError, KeyError, TypeError, ValueError),
        safe_open(path, "numpy") as file,
    ):
        return "model" in json.loads((file.metadata() or {})["patchpool"])
    return False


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
        hasher.update(array.tobytes())
    return hasher.hexdigest()
