"""A pretrained network, cut off after one layer."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from patchpool.backbones.looks import Optics
from patchpool.backbones.networks import create_network, load_weights, nn, timm, torch
from patchpool.backbones.portable import Weights, digest_of
from patchpool.errors import PatchpoolError

Tensor = torch.Tensor
Result = TypeVar("Result")
_MOST_PREFIXES = 16  # Class tokens and registers.


class Maps(NamedTuple):
    values: Tensor
    """(batch, rows, columns, channels)"""
    token: Tensor
    """(batch, channels): the network's embedding, or at an earlier layer a class token or mean."""
    salience: Tensor
    """(batch, rows, columns): what the token attends to, or else the activation map."""


class Trunk(nn.Module):
    """Maps images (batch, 3, height, width) with values from 0 to 255 to `Maps`.

    `layer` gives the values: a stage's index or a module's name, by default the last before any
    final pooling. The token and the salience come from `token_layer`: by default the same.
    `is_plain` is for models of revision 1, which used neither the network's own last layers and
    pooling, nor its way of cropping.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        backbone: str,
        layer: str | int | None = None,
        weights: Weights = None,
        token_layer: str | int | None = None,
        is_plain: bool = False,
    ) -> None:
        super().__init__()
        self.network, config, listed = create_network(backbone, pretrained=weights is None)
        modules, self._is_plain = dict(self.network.named_modules()), is_plain
        stages = [stage for stage in listed if not isinstance(modules.get(stage), nn.MaxPool2d)]
        numbered: dict[Any, str] = {n: stages[n] for n in range(-len(stages), len(stages))}
        chosen = layer, layer if token_layer is None else token_layer
        self.layers = [numbered.get(-1 if one is None else one, str(one)) for one in chosen]
        for name in set(self.layers) - modules.keys() - set(stages):
            raise PatchpoolError(
                f"{backbone} has no layer {name!r}. Its stages end at {', '.join(stages)}."
            )
        self._stages = None
        if hasattr(self.network, "forward_intermediates") and set(self.layers) <= set(stages):
            self._stages = [listed.index(name) for name in self.layers]
        else:
            for name in set(self.layers):
                modules[name].register_forward_hook(_tap)
        self._pools = not is_plain and self._stages is not None and self.layers[1] == listed[-1]
        self._takes_last_map = self._pools and layer is None
        if self._pools and self.layers[0] != self.layers[1] and self._has_plain_last_block:
            for part in (self.network.blocks[-1].attn.proj, self.network.blocks[-1].mlp):
                part.register_forward_pre_hook(_only_the_token)
        for module in modules.values():
            if hasattr(module, "fused_attn"):
                module.fused_attn = True  # `_Attention` sees only that kind.

        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, 255 * torch.tensor(config[key]).view(3, 1, 1))
        is_flexible = getattr(self.network, "dynamic_img_size", not config.get("fixed_input_size"))
        only_size = None if is_flexible else config["input_size"][1]
        self.eval()
        self.optics = Optics(
            self._prune(backbone, only_size or (config["input_size"][1] if self._is_flat else 224)),
            only_size,
            config["crop_pct"],
            "center" if is_plain else config.get("crop_mode", "center"),
            Image.Resampling["BICUBIC" if is_plain else config["interpolation"].upper()],
        )
        if weights is not None:
            load_weights(self.network, weights, backbone)

    def forward(self, images: Tensor, attends: bool = False) -> Maps:
        """Without `attends` the salience is the activation map, which costs nothing."""
        images, attention = (images - self.mean) / self.deviation, _Attention()
        with attention if attends else nullcontext():
            values, late, token = (
                self._tapped(images) if self._stages is None else self._staged(images)
            )
        salience = self._attended(attention.calls, late) if attention.calls else None
        token = late.float().mean((1, 2)) if token is None else token
        return Maps(values, token, late.abs().sum(3) if salience is None else salience)

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights that the layers depend on."""
        state = self.network.state_dict()
        return {name: w.contiguous().cpu().numpy() for name, w in state.items() if w.numel()}

    def digest(self) -> str:
        return digest_of(self.arrays())

    def _staged(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The maps at both layers, and any token, from timm's own `forward_intermediates`."""
        network, wanted = self.network, sorted(set(self._stages or ()))
        has_prefixes = (
            "return_prefix_tokens" in inspect.signature(network.forward_intermediates).parameters
        )
        found = network.forward_intermediates(
            images,
            indices=wanted,
            norm=self._is_flat,
            stop_early=not self._pools,
            intermediates_only=not self._pools,
            **({"return_prefix_tokens": True} if has_prefixes and self._prefixes else {}),
        )
        last, found = found if self._pools else (None, found)
        pairs = [one if isinstance(one, tuple) else (one, None) for one in found]
        (values, _), (late, prefixes) = (pairs[wanted.index(at)] for at in self._stages or ())
        if last is None:
            token = None if prefixes is None else prefixes[:, 0]
        else:
            is_wider = (
                last.ndim == 4
                and last.shape[2:] == late.shape[2:]
                and last.shape[1] != late.shape[1]
            )
            if (
                is_wider and self._takes_last_map
            ):  # As in EfficientNet, one more convolution follows.
                values = late = last
            token = network.forward_head(last.float(), pre_logits=True)
        return values.permute(0, 2, 3, 1), late.permute(0, 2, 3, 1), token

    def _tapped(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The same for modules that end no stage, through their hooks."""
        network, modules = self.network, list(map(self.network.get_submodule, self.layers))
        _outputs.set(outputs := dict.fromkeys(modules))
        with suppress(_Reached):
            network(images)
        maps, token = [], None
        for output in map(outputs.get, modules):
            if output is not None and output.ndim == 3 and self._is_flat:
                shape = [side // network.patch_embed.patch_size[0] for side in images.shape[2:]]
                maps.append(network.norm(output[:, self._prefixes :]).unflatten(1, shape))
                token = network.norm(output[:, 0]) if self._prefixes else None
            elif output is not None and output.ndim == 4:
                is_last = getattr(network, "output_fmt", "") == "NHWC"
                maps.append(output if is_last else output.permute(0, 2, 3, 1))
            else:
                raise PatchpoolError("That layer gives no map of descriptors: choose another.")
        outputs.clear()
        return maps[0], maps[1], token

    def _attended(self, calls: list[Any], late: Tensor) -> Tensor | None:
        """How much the token attends to each patch; None where it cannot attend to them all."""
        at = self._stages[1] if self._stages and self._is_flat and not self._pools else -1
        queries, keys, bias = calls[min(at, len(calls) - 1)]
        prefixes = keys.shape[2] - late.shape[1] * late.shape[2]
        if len(keys) != len(late) or not 0 <= prefixes <= _MOST_PREFIXES:
            return None
        if self._is_plain and not (
            prefixes and isinstance(self.network, timm.models.VisionTransformer)
        ):
            return None
        has_token = self._is_plain or getattr(self.network, "cls_token", None) is not None
        with torch.no_grad(), torch.autocast(keys.device.type, enabled=False):
            if has_token:
                scores = (queries[:, :, :1].float() * keys).sum(3).unsqueeze(2)
            else:  # Then every patch asks.
                scores = queries.float() @ keys.float().mT
            scores *= keys.shape[3] ** -0.5
            scores += 0 if bias is None else bias[..., : scores.shape[2], :]
        by_patch = scores.flatten(1, 2).mT[:, prefixes:].contiguous()
        return by_patch.softmax(1).mean(2).unflatten(1, late.shape[1:3])

    @property
    def _prefixes(self) -> int:
        return getattr(self.network, "num_prefix_tokens", 0)

    @property
    def _is_flat(self) -> bool:
        """Whether it is a transformer whose blocks have one size, so that one norm suits all."""
        return hasattr(self.network, "patch_embed") and hasattr(self.network, "num_prefix_tokens")

    @property
    def _has_plain_last_block(self) -> bool:
        """Whether the embedding is the class token, after a block that treats tokens one by one."""
        network, vit = self.network, timm.models.vision_transformer
        is_vit = type(network) is vit.VisionTransformer and network.global_pool == "token"
        return is_vit and type(network.blocks[-1]) is vit.Block

    def _prune(self, backbone: str, side: int) -> int:
        """Drop the weights that one pass does not touch. Returns the layer's stride in pixels."""
        try:
            with torch.no_grad(), _Touched() as touched:
                rows = self(torch.zeros(1, 3, side, side)).values.shape[1]
        except PatchpoolError:
            raise
        except Exception as error:
            raise PatchpoolError(f"{backbone} cannot be cut at {self.layers[0]}: {error}") from None
        for weight in self.network.parameters():
            if id(weight) not in touched.ids:
                weight.data = weight.data.new_empty(0)
        return side // rows if self._is_flat else 2 ** round(np.log2(side / rows))


class _Attention(torch.overrides.TorchFunctionMode):
    """Notes the queries, keys and bias of each attention, whatever rotations came before it."""

    def __init__(self) -> None:
        self.calls: list[tuple[Tensor, Tensor, Tensor | None]] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is nn.functional.scaled_dot_product_attention:
            self.calls.append((args[0], args[1], (kwargs or {}).get("attn_mask")))
        return function(*args, **(kwargs or {}))


class _Touched(torch.overrides.TorchFunctionMode):
    """Notes which tensors are computed with."""

    def __init__(self) -> None:
        self.ids: set[int] = set()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.ids |= set(map(id, torch.utils._pytree.tree_leaves((args, kwargs))))
        return function(*args, **(kwargs or {}))


class _Reached(Exception):
    """Leaves the network once every tapped module has run, so that later ones never do."""


_outputs: ContextVar[dict[nn.Module, Any]] = ContextVar("outputs")


def _tap(module: nn.Module, inputs: Any, output: Tensor) -> None:
    outputs = _outputs.get()
    outputs[module] = output.clone()  # Later layers may work in place.
    if all(found is not None for found in outputs.values()):
        raise _Reached


def _only_the_token(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """Spares the work on patches that nothing reads. They get the token's result."""
    return inputs[0][:, :1]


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
