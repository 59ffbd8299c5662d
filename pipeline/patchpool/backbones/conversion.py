"""From a timm network to an ONNX graph for images of any size, checked against torch."""

import io
import logging
import warnings
from contextlib import redirect_stderr, redirect_stdout

import numpy as np

from patchpool.backbones.cpu_runner import CpuRunner
from patchpool.backbones.networks import nn, torch
from patchpool.backbones.portable import Cut, Portable, Weights
from patchpool.backbones.trunk import Trunk

log = logging.getLogger(__name__)


class _OnPixels(nn.Module):
    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.trunk(pixels.float().permute(0, 3, 1, 2), attends=True))


def convert(cut: Cut, weights: Weights) -> Portable:
    trunk = Trunk(cut.backbone, cut.layer, weights, cut.token_layer, cut.is_plain)
    network = _OnPixels(trunk).eval().requires_grad_(False)
    plain = Portable(trunk.arrays(), trunk.digest(), trunk.optics, b"")
    log.warning("Preparing %s for this processor. That is needed only once.", cut.backbone)
    try:
        converted = plain._replace(graph=_export(network, plain))
        _compare(network, converted)
    except Exception as error:  # Exporters and runtimes fail in many ways.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        log.warning("%s does not convert (%.120s), so torch runs it.", cut.backbone, cause)
        return plain
    return converted


def _export(network: _OnPixels, plain: Portable) -> bytes:
    """The weights become inputs, so that one copy of them serves the graph and torch alike."""
    from onnxscript import optimizer

    sides = None if plain.optics.only_size else [dict.fromkeys((1, 2), torch.export.Dim.AUTO)]
    example, chatter = _noise(plain, 224, 256), io.StringIO()
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(chatter):
            with redirect_stderr(chatter):
                program = torch.export.export(
                    network, (example,), dynamic_shapes=sides, strict=False
                )
            exported = torch.onnx.export(program, dynamo=True, optimize=False, verbose=False)
    finally:
        logging.disable(logging.NOTSET)
    assert exported
    graph = exported.model.graph
    for name in list(graph.initializers):
        if (own := name.removeprefix("trunk.network.")) in plain.weights:
            graph.inputs.append(value := graph.initializers.pop(name))
            value.name, value.const_value = own, None
    optimizer.optimize(exported.model)
    for node in exported.model.graph:  # These hold the paths of this machine's source files.
        node.metadata_props.clear()
    graph.metadata_props.clear()
    return exported.model_proto.SerializeToString()


def _compare(network: _OnPixels, converted: Portable) -> None:
    pixels = _noise(converted, 160, 128)  # Not the size that it was traced at.
    found = CpuRunner(converted, "float32").forward(pixels[0].numpy())
    for ours, [expected] in zip(found, map(np.asarray, network(pixels)), strict=True):
        if not np.linalg.norm(ours - expected) <= 0.01 * np.linalg.norm(expected):
            raise ArithmeticError("its results differ")


def _noise(network: Portable, *size: int) -> torch.Tensor:
    side = network.optics.only_size
    shape = (side, side) if side else network.optics.whole_strides(np.array(size)).astype(int)
    return torch.tensor(np.random.default_rng(0).integers(256, size=(1, *shape, 3), dtype=np.uint8))
