"""Making a network by name, and giving it its published weights or those of a file."""

import difflib
import pickle
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from patchpool.errors import NEEDS_DEEP, PatchpoolError

try:
    import huggingface_hub as hub
    import timm
    import torch
    import torchvision
except ModuleNotFoundError:
    raise PatchpoolError(NEEDS_DEEP) from None

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

_PATIENCE = 8  # Seconds to wait for the hub's first answer.
_ALEXNET = {
    "mean": timm.data.IMAGENET_DEFAULT_MEAN,
    "std": timm.data.IMAGENET_DEFAULT_STD,
    "input_size": (3, 224, 224),
    "crop_pct": 0.875,
    "interpolation": "bilinear",
}


def create_network(backbone: str, pretrained: bool) -> tuple[Any, dict[str, Any], list[str]]:
    """A network, its preprocessing, and the modules at which its stages end."""
    name = backbone.removeprefix("timm/")
    network: Any
    try:
        if name == "alexnet":
            network = torchvision.models.alexnet(weights="DEFAULT" if pretrained else None)
            return network, _ALEXNET, ["features.1", "features.4", "features.11"]
        if not timm.is_model(name):
            nearest = difflib.get_close_matches(name, timm.list_pretrained(), 1, 0)
            raise PatchpoolError(f"timm has no backbone {name!r}. Did you mean {nearest[0]!r}?")
        source = _published(name) if pretrained else None
        create = partial(timm.create_model, name, pretrained, pretrained_cfg_overlay=source)
        try:
            network = create(num_classes=0, dynamic_img_size=True)
        except TypeError:  # Only transformers know that option.
            network = create(num_classes=0)
    except PatchpoolError:
        raise
    except Exception as error:  # Each hub and HTTP client raises its own kinds.
        raise PatchpoolError(
            f"The published weights of {name} cannot be had: {str(error).partition(chr(10))[0]}\n"
            "Check the name and the connection. Or download them elsewhere, put the file in "
            "data/weights/ and give its name as `weights`."
        ) from None
    stages = [stage["module"] for stage in getattr(network, "feature_info", [])]
    if not stages:
        raise PatchpoolError(f"timm does not list the stages of {name}: choose another backbone.")
    return network, network.pretrained_cfg, stages


def _published(name: str) -> dict[str, Any] | None:
    """Where timm should read a backbone's weights: from the hub's cache, if they are there.

    Left to itself, it asks the hub every time, and keeps trying for over a minute when offline.
    """
    config: Any = timm.models.get_pretrained_cfg(name)
    if not config.hf_hub_id or config.hf_hub_filename:
        return None
    place = config.hf_hub_id, "model.safetensors"
    if isinstance(file := hub.try_to_load_from_cache(*place), str):
        return {"file": file, "custom_load": False}
    with suppress(hub.errors.HfHubHTTPError):  # An answer, whichever: timm may try other files.
        hub.get_hf_file_metadata(hub.hf_hub_url(*place), timeout=_PATIENCE)
    return None


def _read(path: Path) -> Mapping[str, Any]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)  # Runs no code.
        return state.get("state_dict", state)
    except (OSError, EOFError, RuntimeError, SafetensorError, pickle.UnpicklingError):
        raise PatchpoolError(
            f"{path} holds no readable weights. Use a .safetensors file or a saved state dict."
        ) from None


def load_weights(
    network: nn.Module, weights: Path | Mapping[str, np.ndarray], backbone: str
) -> None:
    given = _read(weights) if isinstance(weights, Path) else weights
    _refuse_further_layers(network, given, backbone)
    needed = {name: w for name, w in network.state_dict().items() if w.numel()}
    for name, weight in needed.items():
        if name in given and given[name].shape == weight.shape:
            weight.copy_(torch.asarray(given[name], copy=True))
        elif not name.endswith("num_batches_tracked"):
            raise PatchpoolError(
                f"The weights do not fit {backbone}: they lack {name} of shape "
                f"{tuple(weight.shape)}. Name the `backbone` and `layer` they were saved from."
            )


def _refuse_further_layers(network: nn.Module, given: Mapping[str, Any], backbone: str) -> None:
    """A deeper network's weights hold all of a shallower one's names and shapes, and more."""
    own = network.state_dict().keys()
    stages = {name.partition(".")[0] for name in own} - {"head"}
    for name in sorted(given.keys() - own):
        if name.endswith(".weight") and name.partition(".")[0] in stages:
            raise PatchpoolError(
                f"The weights do not fit {backbone}, which has no {name}. Name the `backbone` "
                "that they were saved from."
            )
