"""Round a graph's dense layers to bytes, whose products a processor with VNNI makes faster.

The graph only says what is rounded. On a CPU, onnxruntime then multiplies the bytes themselves.

A puzzle's rating must not depend on its batch. So each activation's scale is fixed here, and the layers after
the sequence stay in floats: its last digits vary with the batch's size, and rounding would magnify that.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from chessdiff.engines.lc0.int8 import round_weights
from chessdiff.features.inputs import BOARDS, Inputs
from chessdiff.rating.neural import Graph

_FEWEST_WEIGHTS = 4096
_CLIPPED = 1e-5  # the share of an activation's numbers that may lie beyond each end of its byte


def quantised(content: bytes, example: Inputs) -> bytes:
    """The graph with int8 products for its boards. `example` should hold a few hundred puzzles."""
    model = onnx.load_from_string(content)
    graph = model.graph
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = [node for node in graph.node if _is_large_layer(node, tensors)]
    activations = _activations(content, {node.input[0] for node in layers}, example)

    nodes = []

    def add(kind: str, output: str, *inputs: str | NDArray[Any], **attributes: int) -> str:
        names = [one if isinstance(one, str) else f"{output}/{n}" for n, one in enumerate(inputs)]
        tensors.update(
            (name, one) for name, one in zip(names, inputs, strict=True) if not isinstance(one, str)
        )
        nodes.append(helper.make_node(kind, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    for node in graph.node:
        if node in layers and len(activations[node.input[0]]) > len(example[BOARDS]):
            name, (given, weight, bias) = node.output[0], node.input
            step, zero = _byte_for(activations[given])
            rounded, steps = round_weights(tensors[weight][:, :, None, None])
            whole = np.rint(tensors[bias] / (step * steps)).clip(-(2**30), 2**30).astype(np.int32)
            zeros = np.zeros(len(steps), np.int8)
            given = add("QuantizeLinear", f"{name}/bytes", given, step, zero)
            node.input[:] = [
                add("DequantizeLinear", f"{name}/input", given, step, zero),
                add("DequantizeLinear", f"{name}/weight", rounded[:, :, 0, 0], steps, zeros, axis=0),
                add("DequantizeLinear", f"{name}/bias", whole, step * steps, axis=0),
            ]
        nodes.append(node)

    used = {name for node in nodes for name in node.input}
    constants = [numpy_helper.from_array(array, name) for name, array in tensors.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, constants))
    return bytes(model.SerializeToString())


def _is_large_layer(node: onnx.NodeProto, tensors: dict[str, NDArray[Any]]) -> bool:
    """Whether the node is what an `nn.Linear` on rows exports to, and has enough weights to be worth it."""
    settings = {one.name: helper.get_attribute_value(one) for one in node.attribute}
    return (
        (node.op_type, len(node.input), settings) == ("Gemm", 3, {"alpha": 1, "beta": 1, "transB": 1})
        and set(node.input[1:]) <= set(tensors)
        and tensors[node.input[1]].size >= _FEWEST_WEIGHTS
    )


def _activations(content: bytes, names: set[str], example: Inputs) -> dict[str, NDArray[np.float32]]:
    tapped = onnx.load_from_string(content)
    tapped.graph.ClearField("output")
    tapped.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in sorted(names))
    return Graph(tapped.SerializeToString(), threads=1)(example)


def _byte_for(values: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """The size of the byte's step, and the byte that stands for zero."""
    low, high = np.quantile(values, [_CLIPPED, 1 - _CLIPPED])
    low, high = min(low, 0), max(high, 1e-6)
    step = (high - low) / 255
    return np.array(step, np.float32), np.array(round(-low / step), np.uint8)
