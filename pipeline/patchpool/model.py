"""A trained model: every step from pixels to probabilities, in one file that holds no code.

The file is safetensors. Its metadata has one key, `patchpool`, with the steps as JSON.
"""

import json
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from patchpool.datasets.decode import Reading
from patchpool.datasets.sources import Source, as_list, load_image
from patchpool.errors import PatchpoolError
from patchpool.graph import Graph, Node, encode, in_batches, step_class
from patchpool.settings.checking import check_settings
from patchpool.steps import arrays_of, settings_class

FORMAT = 2


@dataclass(repr=False)
class Model:
    """Labels images. Get one from `patchpool.load`, or from a fitted `ImageClassifier`."""

    graph: Graph
    classes: Sequence[str]
    reading: Reading

    def __repr__(self) -> str:
        steps = " → ".join(dict.fromkeys(node.section for node in self.graph.values()))
        classes = f"{len(self.classes)} classes {reprlib.repr(list(self.classes))}"
        return f"<patchpool.Model of {classes}: {steps}>"

    def predict(self, images: Iterable[Source]) -> list[str]:
        """The likeliest class of each image: path, bytes, open file, Pillow image or array."""
        return [self.classes[best] for best in self.predict_proba(images).argmax(axis=1)]

    def predict_proba(self, images: Iterable[Source]) -> np.ndarray:
        """Calibrated probabilities (n, classes), with columns in the order of `classes`."""
        sources = as_list(images)

        def judge(piece: slice) -> np.ndarray:
            return self.probabilities([load_image(one, self.reading) for one in sources[piece]])

        return np.reshape(in_batches(judge, len(sources), "images"), (-1, len(self.classes)))

    def probabilities(self, images: Sequence[Image.Image]) -> np.ndarray:
        """`predict_proba` for images that are already loaded, on the calling thread."""
        return self.classifier.probabilities(encode(self.graph, images))

    @property
    def classifier(self) -> Any:
        return next(reversed(self.graph.values())).step

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays, steps = dict[str, np.ndarray](), []
        for name, (section, step, inputs) in self.graph.items():
            own = step.arrays() if section == "activations" else arrays_of(step)
            arrays |= {f"{name}:{key}": np.require(value, None, "C") for key, value in own.items()}
            settings = asdict(step.settings)
            steps.append({"name": name, "section": section, "inputs": inputs, "settings": settings})
        about = {"classes": list(self.classes), **asdict(self.reading), "steps": steps}
        header = {"format": FORMAT, "checksum": _checksum(about, arrays), "model": about}
        partial = Path(f"{path}.{os.getpid()}.partial")
        try:
            partial.write_bytes(save(arrays, {"patchpool": json.dumps(header)}))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {})["patchpool"])
                arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            if header["format"] > FORMAT:
                raise PatchpoolError(f"{path} comes from a later patchpool: upgrade to read it.")
            if header["checksum"] != _checksum(header["model"], arrays):
                raise PatchpoolError(f"{path} is damaged. Copy or export it again.")
            return cls._build(header["model"], arrays)
        except PatchpoolError:
            raise
        except Exception:  # An altered header can be wrong in any way.
            cause = (
                "is not a patchpool model, or is damaged" if Path(path).exists() else "is missing"
            )
            raise PatchpoolError(f"{path} {cause}. `patchpool export` makes one.") from None

    @classmethod
    def _build(cls, about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        graph = {}
        for step in about["steps"]:
            kind, prefix = step_class(step["section"]), f"{step['name']}:"
            settings: Any = check_settings(settings_class(kind), step["settings"])
            own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            built = (
                kind(settings, own) if step["section"] == "activations" else kind(settings, **own)
            )
            graph[step["name"]] = Node(step["section"], built, step["inputs"])
        reading = {key.name: about[key.name] for key in fields(Reading) if key.name in about}
        return cls(graph, about["classes"], Reading(**reading))


def is_model(path: Path) -> bool:
    """Whether `path` has a model's header, whatever the state of the rest."""
    with (
        suppress(OSError, SafetensorError, KeyError, TypeError, ValueError),
        safe_open(path, "numpy") as file,
    ):
        return "model" in json.loads((file.metadata() or {})["patchpool"])
    return False


def load(path: str | os.PathLike[str]) -> Model:
    """Read a file that `patchpool export` or `Model.save` wrote."""
    return Model.load(path)


def _checksum(about: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    hasher = xxhash.xxh3_64(json.dumps(about).encode())
    for _, array in sorted(arrays.items()):
        hasher.update(array.tobytes())
    return hasher.hexdigest()
