"""What Pillow and a runner do to a photo, for traced arrays."""

from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node
from PIL import Image

from patchpool.backbones.looks import Look
from patchpool.backbones.portable import Portable
from patchpool.tracing.arrays import Traced, apply, new_name, traced


def size_of(pixels: Traced) -> Any:
    """The width and height of `pixels` (height, width, 3)."""
    return apply("Shape", pixels)[np.array([1, 0])].astype(float)


def shrunk(pixels: Traced, max_side: int) -> Traced:
    whole = size_of(pixels)
    size = np.rint(whole * (max_side / whole.max()).clip(max=1)).clip(1)
    return resized(Look(pixels, np.concatenate([0 * whole, whole]), size))


def resized(look: Look) -> Traced:
    """As Pillow does it: across and then down, rounding after each."""
    pixels, whole = look.image.transpose(2, 0, 1), size_of(look.image)
    size = traced(look.size.astype(float))
    for axis in (0, 1):
        first, last = look.box[axis], look.box[axis + 2]
        scale = (last - first) / size[axis]
        steps = _centres(size[axis]) * scale
        centres = last - steps if look.mirrored and axis == 0 else first + steps
        gaps = abs(_centres(whole[axis])[:, None] - centres) / scale.clip(1)
        weights = _filter(gaps, look.resampling)
        pixels = np.rint(pixels @ (weights / weights.sum(0))).clip(0, 255).transpose(0, 2, 1)
    return pixels.transpose(1, 2, 0)


class TracedNetwork:
    """Every look shares one copy of the weights."""

    def __init__(self, network: Portable) -> None:
        self._graph = onnx.load_from_string(network.graph).graph
        self._weights = [traced(network.weights[slot.name]) for slot in self._graph.input[1:]]

    def __call__(self, look: Look) -> list[Any]:
        """The values, token and salience of one look."""
        graph = onnx.compose.add_prefix_graph(self._graph, f"{new_name()}/")
        given = [apply("Unsqueeze", resized(look), np.array([0])).astype(np.uint8), *self._weights]
        nodes = [
            make_node("Identity", [value.name], [slot.name])
            for slot, value in zip(graph.input, given, strict=True)
        ]
        nodes += [make_node("Constant", [], [own.name], value=own) for own in graph.initializer]
        whole = Traced([*nodes, *graph.node], given)
        maps = [Traced((), [whole], output.name)[0] for output in graph.output]
        maps[0].with_shape([graph.output[0].type.tensor_type.shape.dim[-1].dim_value])
        return maps


def _centres(count: Any) -> Any:
    return apply("Range", 0, count, 1) + 0.5


def _filter(gaps: Any, resampling: int) -> Any:
    near, far = gaps.clip(max=1), gaps.clip(1, 2)
    if resampling == Image.Resampling.BILINEAR:
        return 1 - near
    if resampling != Image.Resampling.BICUBIC:
        raise NotImplementedError
    return (1.5 * near - 2.5) * near * near + 1 + ((2.5 - 0.5 * far) * far - 4) * far + 2
