"""The closed form of learned ramp neurons, a ReLU network in 8-bit integers, run by ONNX Runtime."""

from collections.abc import Sequence
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from firstspike.neurons.coding import REST_TICK
from firstspike.neurons.wiring import Layer, walk

_CHANNELS_LAST = "com.microsoft"  # the domain whose convolution keeps a cell's neurons side by side
_TYPES = {"float32": "FLOAT", "uint8": "UINT8", "int8": "INT8", "int32": "INT32", "int64": "INT64"}


def _schema() -> Any:
    """ONNX's message classes alone. Importing the package would take half of a one-page run."""
    package = find_spec("onnx")
    assert package is not None
    spec = spec_from_file_location("onnx_schema", Path(str(package.origin)).with_name("onnx_ml_pb2.py"))
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


_onnx = _schema()


def _graph(layers: Sequence[Layer]) -> bytes:
    constants: dict[str, np.ndarray] = {
        "one": np.array(1, np.float32),
        "silent": np.array(0, np.uint8),
        "rest": np.array(REST_TICK, np.uint8),
        "no_offset": np.array(0, np.int8),
    }
    nodes: list[Any] = []

    def add(operator: str, *inputs: str, domain: str = "", **settings: int | list[int]) -> str:
        attributes = [
            {"name": name}
            | ({"type": "INT", "i": value} if isinstance(value, int) else {"type": "INTS", "ints": value})
            for name, value in settings.items()
        ]
        nodes.append(
            {
                "op_type": operator,
                "domain": domain,
                "input": inputs,
                "output": [f"x{len(nodes)}"],
                "attribute": attributes,
            }
        )
        return f"x{len(nodes) - 1}"

    def join(finer: str, coarser: str) -> str:
        constants["rest_of_shape"] = np.array([-1], np.int64)
        # Two concatenations repeat each cell across and down, five times as fast as Resize.
        across = add("Concat", coarser, coarser, axis=3)
        shape = add("Concat", add("Shape", finer, end=3), "rest_of_shape", axis=0)
        return add("Concat", finer, add("Reshape", add("Concat", across, across, axis=2), shape), axis=3)

    def fire(layer: Layer, signal: str) -> str:
        weights, scale, bias = (f"{part}{len(nodes)}" for part in ("weights", "scale", "bias"))
        constants.update({weights: layer.weights, scale: layer.scale, bias: layer.bias})
        return add(
            "QLinearConv",
            *(signal, "one", "rest" if layer is layers[0] else "silent"),
            *(weights, scale, "no_offset"),
            *("one", "rest" if layer is layers[-1] else "silent", bias),
            domain=_CHANNELS_LAST,
            channels_last=1,
            pads=[layer.field // 3] * 4,
            strides=[2 if layer.halves else 1] * 2,
        )

    *_, x = walk(layers, "features", fire, join)
    tensors = [
        {
            "name": name,
            "dims": value.shape,
            "data_type": getattr(_onnx.TensorProto, _TYPES[value.dtype.name]),
            "raw_data": value.tobytes(),
        }
        for name, value in constants.items()
    ]
    ticks = {"type": {"tensor_type": {"elem_type": _onnx.TensorProto.UINT8}}}
    ends = {"input": [{"name": "features"} | ticks], "output": [{"name": x} | ticks]}
    graph = {"name": "ramps", "node": nodes, "initializer": tensors} | ends
    operators = [{"domain": "", "version": 17}, {"domain": _CHANNELS_LAST, "version": 1}]
    return bytes(_onnx.ModelProto(ir_version=8, graph=graph, opset_import=operators).SerializeToString())


class OnnxNetwork:
    """Safe to call from several threads and after `fork`, because it starts no threads of its own."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would keep a plan for every image size
        self._session = onnxruntime.InferenceSession(_graph(layers), options, ["CPUExecutionProvider"])

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """From (rows, columns, inputs) ticks, or a batch of them, to the last layer's ticks."""
        ticks = self._session.run(None, {"features": features.reshape(-1, *features.shape[-3:])})[0]
        return np.asarray(ticks if features.ndim == 4 else ticks[0])
