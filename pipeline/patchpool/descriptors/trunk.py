"""A pretrained network, cut off after one layer."""

import difflib
import pickle
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xxhash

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
from torch import Tensor, nn

Weights = Path | Mapping[str, np.ndarray] | None
"""A file, arrays by name, or None for the backbone's published weights."""

Result = TypeVar("Result")

_PATIENCE = 8  # Seconds to wait for the hub's first answer.
_ALEXNET = {
    "mean": timm.data.IMAGENET_DEFAULT_MEAN,
    "std": timm.data.IMAGENET_DEFAULT_STD,
    "input_size": (3, 224, 224),
    "crop_pct": 0.875,
}


class Maps(NamedTuple):
    values: Tensor
    """(batch, rows, columns, channels)"""
    token: Tensor
    """(batch, channels): a transformer's class token, or else the mean of the values."""
    salience: Tensor
    """(batch, rows, columns): the class token's attention, or else the activation map."""


class _Reached(Exception):
    """Leaves the network once every wanted layer has run, so that later layers never do."""


_tapped: ContextVar[dict[nn.Module, Any]] = ContextVar("tapped")
"""The current pass's wanted layers, each with its input and output once it has run."""


def _tap(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    tapped = _tapped.get()
    tapped[module] = inputs[0], output
    if all(tapped.values()):
        raise _Reached
    tapped[module] = inputs[0].clone(), output.clone()  # Later layers may work in place.


class Trunk(nn.Module):
    """Maps images (batch, 3, height, width) with values from 0 to 255 to `Maps`.

    `layer` gives the values: a module's name, or a stage's index, by default the last before any
    final pooling. The token and the salience come from `token_layer`: by default the same.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        backbone: str,
        layer: str | int | None = None,
        weights: Weights = None,
        token_layer: str | int | None = None,
    ) -> None:
        super().__init__()
        self.network, config, stages = _create(backbone, pretrained=weights is None)
        modules = dict(self.network.named_modules())
        stages = [stage for stage in stages if not isinstance(modules[stage], nn.MaxPool2d)]
        numbered: dict[Any, str] = {None: stages[-1]} | {
            n: stages[n] for n in range(-len(stages), len(stages))
        }
        chosen = layer, layer if token_layer is None else token_layer
        self.layers = [numbered.get(one, str(one)) for one in chosen]
        for name in set(self.layers):
            if name not in modules:
                raise PatchpoolError(
                    f"{backbone} has no layer {name!r}. Its stages end at {', '.join(stages)}."
                )
            modules[name].register_forward_hook(_tap)
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, 255 * torch.tensor(config[key]).view(3, 1, 1))
        self.crop_share: float = config["crop_pct"]
        self.native_size: int = config["input_size"][1]
        is_flexible = getattr(self.network, "dynamic_img_size", not config.get("fixed_input_size"))
        self.only_size = None if is_flexible else self.native_size
        self.eval()
        self.stride = self._prune()
        if weights is not None:
            self._load(weights, backbone)

    def forward(self, images: Tensor) -> Maps:
        first, last = map(self.network.get_submodule, self.layers)
        tapped: dict[nn.Module, Any] = dict.fromkeys((first, last), ())
        _tapped.set(tapped)
        try:
            self.network((images - self.mean) / self.deviation)
        except _Reached:
            maps = self._maps(last, images, *tapped[last])
            if first is last:
                return maps
            return maps._replace(values=self._values(tapped[first][1], images))
        finally:
            tapped.clear()
        raise PatchpoolError(f"The layer {self.layers[0]} never runs: choose another.")

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights that the layer depends on."""
        state = self.network.state_dict()
        return {name: w.contiguous().cpu().numpy() for name, w in state.items() if w.numel()}

    def digest(self) -> str:
        hasher = xxhash.xxh3_128()
        for _, weight in sorted(self.arrays().items()):
            hasher.update(weight.tobytes())
        return hasher.hexdigest()

    def _values(self, output: Tensor, images: Tensor) -> Tensor:
        network = self.network
        if output.ndim == 3 and hasattr(network, "patch_embed"):
            shape = [side // network.patch_embed.patch_size[0] for side in images.shape[2:]]
            return network.norm(output[:, getattr(network, "num_prefix_tokens", 0) :]).unflatten(
                1, shape
            )
        if output.ndim != 4:
            raise PatchpoolError("That layer gives no map of descriptors: choose an earlier one.")
        return (
            output if getattr(network, "output_fmt", "") == "NHWC" else output.permute(0, 2, 3, 1)
        )

    def _maps(self, block: Any, images: Tensor, given: Tensor, output: Tensor) -> Maps:
        values, prefix = self._values(output, images), getattr(self.network, "num_prefix_tokens", 0)
        has_token = output.ndim == 3 and prefix
        token = self.network.norm(output[:, 0]) if has_token else values.float().mean((1, 2))
        if not (has_token and isinstance(getattr(block, "attn", None), timm.layers.Attention)):
            return Maps(values, token, values.abs().sum(3))
        with torch.no_grad():
            attn = block.attn
            heads = attn.qkv(block.norm1(given)).unflatten(2, (3, attn.num_heads, -1))
            query, keys = attn.q_norm(heads[:, :1, 0]), attn.k_norm(heads[:, prefix:, 1])
            attention = ((query.float() * keys).sum(3) * attn.scale).softmax(1).mean(2)
        return Maps(values, token, attention.unflatten(1, values.shape[1:3]))

    def _prune(self) -> int:
        """Drop the weights that the layer does not depend on. Returns its stride in pixels."""
        patch = getattr(getattr(self.network, "patch_embed", None), "patch_size", (0,))[0]
        side = self.only_size or 8 * patch or 224
        with torch.inference_mode(False), torch.enable_grad():
            values, token, _ = self(torch.zeros(1, 3, side, side))
            (values.sum() + token.sum()).backward()
        for weight in self.network.parameters():
            if weight.grad is None:
                weight.data = weight.data.new_empty(0)
            weight.grad = None
        unit = patch or 1
        return unit * 2 ** round(np.log2(side / values.shape[1] / unit))

    def _load(self, weights: Path | Mapping[str, np.ndarray], backbone: str) -> None:
        given = _read(weights) if isinstance(weights, Path) else weights
        self._refuse_further_layers(given, backbone)
        needed = {name: w for name, w in self.network.state_dict().items() if w.numel()}
        for name, weight in needed.items():
            if name in given and given[name].shape == weight.shape:
                weight.copy_(torch.asarray(given[name], copy=True))
            elif not name.endswith("num_batches_tracked"):
                raise PatchpoolError(
                    f"The weights do not fit {backbone}: they lack {name} of shape "
                    f"{tuple(weight.shape)}. Name the `backbone` and `layer` they were saved from."
                )

    def _refuse_further_layers(self, given: Mapping[str, Any], backbone: str) -> None:
        """A deeper network's weights hold all of a shallower one's names and shapes, and more."""
        own = self.network.state_dict().keys()
        stages = {name.partition(".")[0] for name in own} - {"head"}
        for name in sorted(given.keys() - own):
            if name.endswith(".weight") and name.partition(".")[0] in stages:
                raise PatchpoolError(
                    f"The weights do not fit {backbone}, which has no {name}. Name the `backbone` "
                    "that they were saved from."
                )


def _create(backbone: str, pretrained: bool) -> tuple[Any, dict[str, Any], list[str]]:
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


def fast_type(device: str) -> torch.dtype:
    """The narrowest float type that `device` multiplies natively."""
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native and device == "cpu" else torch.float32


def computing_in(dtype: torch.dtype, device: str) -> AbstractContextManager[Any]:
    return torch.autocast(torch.device(device).type, dtype, enabled=dtype != torch.float32)


def within_memory(run: Callable[[int], Result], size: int) -> tuple[Result, int]:
    """`run(size)`, with the batch size halved until the GPU has room, and the size that fitted."""
    while True:
        try:
            return run(size), size
        except torch.OutOfMemoryError:
            if size == 1:
                raise PatchpoolError(
                    "The GPU cannot hold even one image. Lower `size` or `scales`, or run on the "
                    "CPU with PATCHPOOL_DEVICE=cpu."
                ) from None
        size //= 2
        torch.cuda.empty_cache()
