"""Running a converted backbone on OpenVINO, which is about twice as fast as torch on a CPU."""

import sys
from collections.abc import Sequence
from importlib import import_module
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import Any

import numpy as np

from patchpool.backbones.looks import Look
from patchpool.backbones.portable import Portable
from patchpool.runtime import parallel


class CpuRunner:
    """Each worker runs one image at a time on one core, so its result depends on nothing else."""

    name = "openvino"

    def __init__(self, network: Portable, precision: str) -> None:
        self.digest, self.optics, ov = network.digest, network.optics, _openvino()
        self._weights = network.weights  # OpenVINO reads them where they lie.
        model = (core := ov.Core()).read_model(model=network.graph, weights=b"")
        for weight in model.get_parameters()[1:]:
            values = network.weights[weight.output(0).get_any_name()]
            is_shared = values.flags.writeable and values.flags.c_contiguous and values.ndim > 0
            weight.output(0).replace(ov.op.Constant(values, is_shared).output(0))
            model.remove_parameter(weight)
        _resize_by_products(model, ov)
        config: dict[str, Any] = {"ENABLE_CPU_PINNING": False}
        config["NUM_STREAMS"] = config["INFERENCE_NUM_THREADS"] = parallel.workers()
        if precision == "float32":
            config["INFERENCE_PRECISION_HINT"] = "f32"
        self._compiled = core.compile_model(model, "CPU", config)
        self._idle: SimpleQueue[Any] = SimpleQueue()

    def __call__(self, looks: Sequence[Look], attends: bool) -> list[list[np.ndarray]]:
        """Each look's values, token and salience."""
        return [self.forward(look.pixels()) for look in looks]

    def forward(self, pixels: np.ndarray) -> list[np.ndarray]:
        try:
            request = self._idle.get_nowait()
        except Empty:
            request = self._compiled.create_infer_request()
        maps = [batch[0] for batch in request.infer([pixels[None]]).to_tuple()]
        self._idle.put(request)
        return maps


def _resize_by_products(model: Any, ov: ModuleType) -> None:
    """Resize a transformer's position embeddings with a matrix for each axis.

    OpenVINO's own operator would lose the graph's antialiasing, and take 7% of each pass.
    """
    ops = ov.opset13

    def matrix(values: Any, sizes: Any, axis: int) -> Any:
        """What resizing along `axis` makes of an identity matrix."""
        side = values.get_partial_shape()[axis].get_length()
        shape = ops.concat([ops.gather(sizes, [axis], 0), ops.constant([side], np.int64)], 0)
        unit = np.eye(side, dtype=np.float32)[None, None]
        return ops.interpolate(unit, shape, "bicubic_pillow", "sizes", cube_coeff=-0.5, axes=[2, 3])

    for node in model.get_ops():
        if node.get_type_name() == "Interpolate" and node.get_attributes()["cube_coeff"] == -0.5:
            values, sizes, *_ = node.input_values()
            across = ops.matmul(values, matrix(values, sizes, 3), False, True)
            resized = ops.matmul(matrix(values, sizes, 2), across, False, False)
            node.output(0).replace(resized.output(0))


def _openvino() -> ModuleType:
    """OpenVINO without its converter, whose import reports to its makers."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        try:
            import_module("openvino")
        finally:
            del sys.modules["openvino.tools.ovc"]
    return sys.modules["openvino"]
