"""An int8 graph's own arithmetic in float operators, for a GPU.

onnxruntime has no int8 convolution for CUDA, and would run each one on the CPU. The fp32 net would run, but
its numbers are not those that a model learnt from. So here every byte is a float that holds a whole number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from chessdiff.engines.lc0.graphs import GraphWriter
from chessdiff.engines.lc0.weights import PLANES

_Floats = NDArray[np.float32]


def in_floats(model: bytes, boards: int) -> bytes:
    """The same model as one from `int8_graph`, but for the last bit of a sum."""
    source, graph = onnx.load_from_string(model).graph, GraphWriter(boards)
    tensors: dict[str, Any] = {given.name: numpy_helper.to_array(given) for given in source.initializer}
    tensors[PLANES] = graph.op("Cast", PLANES, to=TensorProto.FLOAT)
    for node in source.node:
        inputs = [tensors[name] for name in node.input]
        attributes = {given.name: helper.get_attribute_value(given) for given in node.attribute}
        if rewrite := _REWRITES.get(node.op_type):
            floats = [given if isinstance(given, str) else given.astype(np.float32) for given in inputs]
            tensors[node.output[0]] = rewrite(graph, *floats, **attributes)
        else:
            tensors[node.output[0]] = graph.op(node.op_type, *inputs, domain=node.domain, **attributes)
    return graph.model({output.name: tensors[output.name] for output in source.output})


def _quantize(graph: GraphWriter, flow: str, scale: _Floats, zero: _Floats) -> str:
    return _to_byte(graph, graph.op("Div", flow, scale), zero)


def _dequantize(graph: GraphWriter, flow: str, scale: _Floats, zero: _Floats) -> str:
    return graph.op("Mul", _centred(graph, flow, zero), scale)


def _multiply(graph: GraphWriter, flow: str, *constants: _Floats) -> str:
    scale, zero, factors, step, factors_zero, new_scale, new_zero = constants
    gains = (factors - factors_zero) * (scale * step / new_scale)
    return _to_byte(graph, graph.op("Mul", _centred(graph, flow, zero), gains), new_zero)


def _convolve(
    graph: GraphWriter, flow: str, *constants: _Floats, channels_last: int, **attributes: Any
) -> str:
    assert channels_last
    scale, zero, weight, steps, _, new_scale, new_zero, bias = constants
    image = graph.op("Transpose", _centred(graph, flow, zero), perm=[0, 3, 1, 2])
    # The sums are whole, so rounding undoes a fast convolution's error, and keeps scales out of weights.
    sums = graph.op("Round", graph.op("Conv", image, weight, bias, **attributes))
    sums = graph.op("Transpose", sums, perm=[0, 2, 3, 1])
    return _to_byte(graph, graph.op("Mul", sums, scale * steps / new_scale), new_zero)


def _dense(graph: GraphWriter, flow: str, *constants: _Floats) -> str:
    weight, scale, steps, zero, _, bias = constants
    sums = graph.op("MatMul", _centred(graph, flow, zero), weight)
    return graph.op("Add", graph.op("Mul", sums, scale * steps), bias)


def _centred(graph: GraphWriter, flow: str, zero: _Floats) -> str:
    return graph.op("Sub", flow, zero) if zero else flow


def _to_byte(graph: GraphWriter, flow: str, zero: _Floats) -> str:
    rounded = _centred(graph, graph.op("Round", flow), -zero)
    return graph.op("Clip", rounded, np.float32(0), np.float32(255))


_REWRITES: dict[str, Callable[..., str]] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "QLinearMul": _multiply,
    "QLinearConv": _convolve,
    "MatMulIntegerToFloat": _dense,
}
