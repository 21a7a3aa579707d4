"""Turn a trained network into the ONNX file that the package ships."""

import hashlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process
from torch import nn

Inputs = Mapping[str, NDArray[Any]]

_OPSET = 18


def traced(
    network: nn.Module, example: Inputs, outputs: Sequence[str], free_axes: Sequence[int] = (0,)
) -> onnx.ModelProto:
    """`free_axes` are those of the inputs whose length may change."""
    axes = {name: {axis: f"free{axis}" for axis in free_axes} for name in example}
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(
            network.eval(),
            tuple(map(torch.from_numpy, example.values())),
            path := Path(folder, "model.onnx"),
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
        return onnx.load(path)


def quantised(
    model: onnx.ModelProto, samples: Sequence[Inputs], layers: Sequence[str]
) -> onnx.ModelProto:
    """With int8 in the layers whose names start with one of these.

    Weights get seven bits, since eight can overflow on processors without VNNI.
    """
    remaining = iter(samples)

    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Inputs | None:
            return next(remaining, None)

    with tempfile.TemporaryDirectory() as folder:
        exact, small = Path(folder, "exact.onnx"), Path(folder, "small.onnx")
        onnx.save(model, exact)
        quant_pre_process(exact, exact, skip_symbolic_shape=True)
        nodes = [node.name for node in onnx.load(exact).graph.node]
        quantization.quantize_static(
            exact,
            small,
            Samples(),
            nodes_to_quantize=[name for name in nodes if name.startswith(tuple(layers))],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(small)


def ship(name: str, model: onnx.ModelProto, folder: Path) -> None:
    """Write the file, and its entry in the folder's manifest."""
    del model.graph.value_info[:]
    onnx.checker.check_model(model)
    data = model.SerializeToString()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.onnx").write_bytes(data)
    manifest = folder / "manifest.json"
    entries = json.loads(manifest.read_bytes()) if manifest.exists() else {}
    entries[name] = {"sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    manifest.write_text(json.dumps(entries, indent=2, sort_keys=True) + "\n", "utf-8")


def stacked(below: onnx.ModelProto, top: onnx.ModelProto) -> onnx.ModelProto:
    """One model, in which `top` takes those outputs of `below` that its inputs name."""
    links = [(one.name, f"heads/{one.name}") for one in top.graph.input]
    top = onnx.compose.add_prefix(top, "heads/")
    top.ir_version = below.ir_version
    return onnx.compose.merge_models(below, top, links, outputs=[o.name for o in top.graph.output])
