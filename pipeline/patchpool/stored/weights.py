"""Files in `data/weights/`. Those that we tuned remember the split that they were tuned on."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from patchpool.errors import PatchpoolError
from patchpool.project.stage import Stage
from patchpool.store import FORMAT, merge_lineage


def weights_path(name: str, root: Path = Path()) -> Path | None:
    """The file that an entry's input names; None for a backbone's published weights."""
    return None if name == "weights/published" else (root / "data" / name).absolute()


def open_weights(stage: Stage) -> Path | None:
    """The stage's weights. Their lineage joins its own, so no other split is scored with them."""
    path = weights_path(stage.inputs["weights"])
    if path and path.suffix == ".safetensors":
        try:
            with safe_open(path, "numpy") as file:
                notes = json.loads((file.metadata() or {}).get("patchpool", "{}"))
        except SafetensorError as error:
            raise PatchpoolError(f"{path} holds no readable weights: {error}") from None
        stage.lineage = merge_lineage(stage.lineage, notes.get("made_from", {}), path)
    return path


def save_weights(path: Path, arrays: Mapping[str, np.ndarray], stage: Stage) -> None:
    notes = json.dumps({"format": FORMAT, "made_from": stage.lineage}, sort_keys=True)
    (partial := stage.work / "weights.partial").write_bytes(
        save(dict(arrays), {"patchpool": notes})
    )
    partial.replace(path)
