"""A backbone that needs no torch: its weights as arrays, and an ONNX graph that takes them.

Converting takes seconds, so each result is kept in the user's cache folder.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import platformdirs
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from patchpool.backbones.looks import Optics
from patchpool.errors import NEEDS_DEEP, PatchpoolError

Weights = Path | Mapping[str, np.ndarray] | None
"""A file, arrays by name, or None for the backbone's published weights."""

_CONVERSION = 1  # Raise it when `Trunk` or its conversion changes.


class Cut(NamedTuple):
    """A network, and where it is cut off. See `Trunk`."""

    backbone: str
    layer: str | int | None = None
    token_layer: str | int | None = None
    is_plain: bool = False


class Portable(NamedTuple):
    weights: Mapping[str, np.ndarray]
    digest: str
    optics: Optics
    graph: bytes
    """From the `pixels` (1, height, width, 3) and the weights, by name, to a trunk's three maps.
    Empty if the network does not convert."""

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {"@graph": self.graph, "@about": json.dumps([self.digest, self.optics]).encode()}
        return {**self.weights, **{k: np.frombuffer(part, np.uint8) for k, part in parts.items()}}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        digest, optics = json.loads(arrays["@about"].tobytes())
        weights = {name: array for name, array in arrays.items() if not name.startswith("@")}
        return cls(weights, digest, Optics(*optics), arrays["@graph"].tobytes())


def portable(cut: Cut, weights: Weights) -> Portable:
    """As a model brings it, or else from the cache, or else converted now."""
    if isinstance(weights, Mapping) and "@graph" in weights:
        return Portable.of(weights)
    folder = os.environ.get("PATCHPOOL_CACHE") or platformdirs.user_cache_dir("patchpool")
    file = Path(folder, f"{_key(cut, weights)}.safetensors")
    with suppress(OSError, SafetensorError, KeyError, ValueError):
        if (kept := Portable.of(load_file(file))).digest == digest_of(kept.weights):
            return kept
    from patchpool.backbones.conversion import convert

    made = convert(cut, weights)
    with suppress(OSError):  # Without a place to keep it, every run converts.
        file.parent.mkdir(parents=True, exist_ok=True)
        (partial := file.with_suffix(f".{os.getpid()}.partial")).write_bytes(save(made.arrays()))
        partial.replace(file)
    return made


def digest_of(weights: Mapping[str, np.ndarray]) -> str:
    hasher = xxhash.xxh3_128()
    for name in sorted(weights):
        hasher.update(np.ascontiguousarray(weights[name]).reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def _key(cut: Cut, weights: Weights) -> str:
    try:
        makers = [version(name) for name in ("timm", "torch", "onnxscript")]
    except PackageNotFoundError:
        raise PatchpoolError(NEEDS_DEEP) from None
    if isinstance(weights, Path):
        source = xxhash.xxh3_128_hexdigest(weights.read_bytes() if weights.is_file() else b"")
    else:
        source = "published" if weights is None else digest_of(weights)
    return xxhash.xxh3_128_hexdigest(repr((_CONVERSION, makers, cut, source)).encode())
