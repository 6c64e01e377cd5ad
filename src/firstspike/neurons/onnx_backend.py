"""The closed form of learned ramp neurons, a ReLU network in 8-bit integers, run by ONNX Runtime."""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from firstspike.neurons.coding import REST_TICK
from firstspike.neurons.wiring import Layer, walk

_CHANNELS_LAST = "com.microsoft"  # the domain whose convolution keeps a cell's neurons side by side
_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}  # TensorProto.DataType
_INT, _INTS = 2, 7  # AttributeProto.AttributeType

# The graph is written straight in ONNX's file format, protobuf. Importing the onnx package for it would take
# 0.8 s, which is more than the rest of a one-page run. These are the field numbers of onnx.proto.
_MODEL = {"ir_version": 1, "graph": 7, "opset_import": 8}
_OPSET = {"domain": 1, "version": 2}
_GRAPH = {"node": 1, "name": 2, "initializer": 5, "input": 11, "output": 12}
_NODE = {"input": 1, "output": 2, "op_type": 4, "attribute": 5, "domain": 7}
_ATTRIBUTE = {"name": 1, "i": 3, "ints": 8, "type": 20}
_TENSOR = {"dims": 1, "data_type": 2, "name": 8, "raw_data": 9}
_VALUE, _TYPE, _TENSOR_TYPE = {"name": 1, "type": 2}, {"tensor_type": 1}, {"elem_type": 1}

Field = int | str | bytes


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(numbers: dict[str, int], **fields: Field | Sequence[Field]) -> bytes:
    """A protobuf message. A field holds a natural number, text, bytes or a message, or a list of those."""
    parts = []
    for name, values in fields.items():
        for value in [values] if isinstance(values, Field) else values:
            if isinstance(value, int):
                parts += [_varint(numbers[name] << 3), _varint(value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += [_varint(numbers[name] << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _graph(layers: Sequence[Layer]) -> bytes:
    constants: dict[str, np.ndarray] = {
        "one": np.array(1, np.float32),
        "silent": np.array(0, np.uint8),
        "rest": np.array(REST_TICK, np.uint8),
        "no_offset": np.array(0, np.int8),
    }
    nodes: list[bytes] = []

    def add(operator: str, *inputs: str, domain: str = "", **settings: int | list[int]) -> str:
        attributes = [
            _message(_ATTRIBUTE, name=name, type=_INT, i=value)
            if isinstance(value, int)
            else _message(_ATTRIBUTE, name=name, type=_INTS, ints=value)
            for name, value in settings.items()
        ]
        output = f"x{len(nodes)}"
        nodes.append(
            _message(
                _NODE, op_type=operator, domain=domain, input=inputs, output=output, attribute=attributes
            )
        )
        return output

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
        _message(
            _TENSOR, name=name, dims=value.shape, data_type=_TYPES[value.dtype.name], raw_data=value.tobytes()
        )
        for name, value in constants.items()
    ]
    ticks = _message(_TYPE, tensor_type=_message(_TENSOR_TYPE, elem_type=_TYPES["uint8"]))
    first, last = (_message(_VALUE, name=name, type=ticks) for name in ("features", x))
    graph = _message(_GRAPH, name="ramps", node=nodes, initializer=tensors, input=first, output=last)
    operators = [_message(_OPSET, domain="", version=17), _message(_OPSET, domain=_CHANNELS_LAST, version=1)]
    return _message(_MODEL, ir_version=8, graph=graph, opset_import=operators)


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
