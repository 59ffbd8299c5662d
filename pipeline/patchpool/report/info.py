"""What a model file says of itself, in words."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from patchpool.errors import PatchpoolError, bullets, counted
from patchpool.model import read_info


def info_in(path: Path) -> Mapping[str, Any]:
    """`Model.info` of a model or an ONNX file. Nothing in it is run, and no step is needed."""
    if path.suffix.lower() != ".onnx":
        return read_info(path)
    import onnx

    try:
        notes = onnx.load(path, "protobuf", load_external_data=False).metadata_props
        return json.loads(next(note.value for note in notes if note.key == "patchpool"))
    except Exception:  # Another file can be wrong in any way.
        raise PatchpoolError(f"{path} is not an ONNX file that patchpool wrote.") from None


def describe(info: Mapping[str, Any]) -> str:
    classes, counts = info["classes"], info.get("photos", {})
    accuracy = "not measured"
    if info.get("accuracy") is not None:
        accuracy = f"{info['accuracy']:.1%}, on {counted(info['n_test'], 'test photo')}"
        accuracy += f" ({info['measured']})"
    facts = {
        "Classes": len(classes) or "none: it gives vectors",
        "Learned from": counted(sum(counts.values()), "labelled photo") if counts else None,
        "Accuracy": accuracy if classes else None,
        "Recipe": info.get("recipe"),
        "Steps": " → ".join(info["steps"]),
        "Version": info.get("version", "0.2.0 or earlier"),
        "Commit": info.get("commit"),
    }
    lines = [f"{key + ':':14}{value}" for key, value in facts.items() if value is not None]
    names = [f"{name} ({counts[name]})" if name in counts else name for name in classes]
    return "\n".join(lines) + bullets(names, most=None)
