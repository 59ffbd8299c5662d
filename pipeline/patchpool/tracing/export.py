"""A model as one standard ONNX graph, from a photo's pixels to the probabilities of its classes."""

import json
from importlib.metadata import version
from typing import Any

from onnx import TensorProto, helper

from patchpool.engine.graph import IMAGES
from patchpool.engine.step import Extractor
from patchpool.errors import PatchpoolError
from patchpool.model import Model
from patchpool.tracing.arrays import Traced, graph_for
from patchpool.tracing.pixels import shrunk

_OPSET = 20


def to_onnx(model: Model) -> bytes:
    pixels = shrunk(Traced(name="pixels").astype(float), model.reading.max_side)
    whole: dict[str, Any] = {IMAGES: pixels}
    early = dict(whole)  # The same with stand-ins for the grids that can wait.
    for name, node in model.graph.items():
        step, inputs = node.step, [whole[source] for source in node.sources]
        try:
            if step.gives_data():
                whole[name] = step.trace(*inputs)
                if isinstance(step, Extractor):
                    early[name] = step.standing_in(whole[name])
                else:
                    early[name] = step.trace(*(early[source] for source in node.sources))
            else:
                whole[name] = step.trace(*inputs, early[node.sources[0]])
        except NotImplementedError:
            raise PatchpoolError(
                f"{step.section}.{name.partition('/')[2]} cannot be written as ONNX. That takes a "
                "backbone without `flip`, summaries and fusions, as in the recipe best. For a "
                "model that patchpool reads, choose a name that does not end in .onnx."
            ) from None
    graph = graph_for(whole[name], output := "probabilities" if model.classes else "vector")
    graph.input.append(
        helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["height", "width", 3])
    )
    graph.output[0].CopyFrom(
        helper.make_tensor_value_info(output, TensorProto.FLOAT, [len(model.classes) or "values"])
    )
    written = helper.make_model_gen_version(
        graph,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="patchpool",
        producer_version=version("patchpool"),
    )
    about = {"classes": list(model.classes), "patchpool": model.info()}
    helper.set_model_props(written, {key: json.dumps(value) for key, value in about.items()})
    return written.SerializeToString()
