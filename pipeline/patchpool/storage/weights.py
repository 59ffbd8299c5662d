"""Files in `data/weights/`. Those that we tuned remember the split that they were tuned on."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from patchpool.errors import PatchpoolError
from patchpool.storage.store import FORMAT, Lineage


def weights_path(name: str, root: Path = Path()) -> Path | None:
    """The file that an entry's input names; None for a backbone's published weights."""
    return None if name == "weights/published" else (root / "data" / name).absolute()


def tuned_on(path: Path | None) -> Lineage:
    """The stores that we tuned these weights on, if we did."""
    if not path or path.suffix != ".safetensors":
        return {}
    try:
        with safe_open(path, "numpy") as file:
            return json.loads((file.metadata() or {}).get("patchpool", "{}")).get("made_from", {})
    except SafetensorError as error:
        raise PatchpoolError(f"{path} holds no readable weights: {error}") from None


def save_weights(
    path: Path, arrays: Mapping[str, np.ndarray], lineage: Lineage, work: Path
) -> None:
    notes = json.dumps({"format": FORMAT, "made_from": lineage}, sort_keys=True)
    (partial := work / "weights.partial").write_bytes(save(dict(arrays), {"patchpool": notes}))
    partial.replace(path)
