"""Write the network as one ONNX file."""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from training.style_encoder.network import Network


def export(network: Network, side: int) -> bytes:
    program = torch.onnx.export(
        network.eval(),
        (torch.zeros(2, 1, side, side),),
        input_names=["inks"],
        output_names=["logits", "embeddings"],
        dynamic_shapes=({0: "glyphs"},),
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    _halve_kernels(model.graph)
    _drop_traces(model.graph)
    onnx.checker.check_model(model, full_check=True)
    return bytes(model.SerializeToString())


def _halve_kernels(graph: onnx.GraphProto) -> None:
    """Store kernels as float16. The runtime widens them once, as it loads the file."""
    for tensor in graph.initializer:
        if len(tensor.dims) == 4 and tensor.data_type == TensorProto.FLOAT:
            name, values = tensor.name, numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            )


def _drop_traces(graph: onnx.GraphProto) -> None:
    """The exporter notes stack traces, and with them the paths of the machine that trained."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
