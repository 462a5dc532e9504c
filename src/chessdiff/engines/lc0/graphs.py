"""Write an lc0 net's weights as an ONNX graph, without the `onnx` package, which is slow to import."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.encoding.policy import POLICY_ORIGINS, POLICY_PLANES
from chessdiff.engines.lc0.loading import Schema, message_class
from chessdiff.engines.lc0.weights import INPUT_PLANES, PLANES, Layer, Weights

RUNTIME = "com.microsoft"  # the domain of onnxruntime's own operators
TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
"""ONNX's codes for numpy's types."""

_INT, _INTS = 2, 7  # its codes for kinds of attribute
_SCHEMA: Schema = {  # the fields of onnx.proto that we write
    "Model": {"ir_version": (1, "int64"), "graph": (7, "Graph"), "opsets": (8, "*Opset")},
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Graph": {
        "nodes": (1, "*Node"),
        "name": (2, "string"),
        "constants": (5, "*Tensor"),
        "inputs": (11, "*Value"),
        "outputs": (12, "*Value"),
    },
    "Node": {
        "inputs": (1, "*string"),
        "outputs": (2, "*string"),
        "kind": (4, "string"),
        "attributes": (5, "*Attribute"),
        "domain": (7, "string"),
    },
    "Attribute": {"name": (1, "string"), "int": (3, "int64"), "ints": (8, "*int64"), "kind": (20, "int32")},
    "Tensor": {"shape": (1, "*int64"), "type": (2, "int32"), "name": (8, "string"), "data": (9, "bytes")},
    "Value": {"name": (1, "string"), "holds": (2, "Holds")},
    "Holds": {"array": (1, "Array")},
    "Array": {"type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"axes": (1, "*Axis")},
    "Axis": {"size": (1, "int64")},
}
_Model = message_class(_SCHEMA, "Model")


class GraphWriter:
    """A graph whose one input, `PLANES`, is uint8 [boards, 112, 8, 8]. Tensors go by their names."""

    def __init__(self, boards: int) -> None:
        self.boards = boards
        opsets = [{"domain": "", "version": 17}, {"domain": RUNTIME, "version": 1}]
        self._model = _Model(ir_version=8, opsets=opsets, graph={"name": "lc0"})
        self._graph = self._model.graph
        shape = {"axes": [{"size": size} for size in (boards, INPUT_PLANES, 8, 8)]}
        self._graph.inputs.add(name=PLANES, holds={"array": {"type": TYPES["uint8"], "shape": shape}})

    def op(
        self,
        kind: str,
        *inputs: str | NDArray[Any] | np.generic,
        domain: str = "",
        **attributes: int | Sequence[int],
    ) -> str:
        """Add a node, with the arrays among its inputs as constants, and return its output."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"{kind}{len(self._graph.nodes)}"
        node = self._graph.nodes.add(kind=kind, domain=domain, inputs=names, outputs=[output])
        for name, value in attributes.items():
            if isinstance(value, Sequence):
                node.attributes.add(name=name, kind=_INTS, ints=value)
            else:
                node.attributes.add(name=name, kind=_INT, int=value)
        return output

    def reshape(self, flow: str, *shape: int) -> str:
        return self.op("Reshape", flow, np.array(shape, np.int64))

    def dense(self, flow: str, layer: Layer) -> str:
        return self.op("Gemm", flow, layer.weight, layer.bias, transB=1)

    def model(self, outputs: Mapping[str, str]) -> bytes:
        """End the graph with these float tensors as its outputs, under these names, and serialise it."""
        for name, flow in outputs.items():
            self._graph.nodes.add(kind="Identity", inputs=[flow], outputs=[name])
            self._graph.outputs.add(name=name, holds={"array": {"type": TYPES["float32"]}})
        return bytes(self._model.SerializeToString())

    def _constant(self, array: NDArray[Any] | np.generic) -> str:
        name = f"constant{len(self._graph.constants)}"
        data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
        self._graph.constants.add(name=name, shape=array.shape, type=TYPES[array.dtype.name], data=data)
        return name


def fp32_graph(weights: Weights, boards: int, *, taps: bool = False) -> bytes:
    """A model that gives `trunk` [boards, 64, C], `policy` [boards, 1858], and `wdl` or `value`.

    With `taps` it gives instead each activation [boards, width, 8, 8] that int8 rounds, by its scale's name.
    """
    graph = GraphWriter(boards)
    tapped = {}

    def conv(flow: str, layer: Layer, name: str, *, relu: bool = True) -> str:
        flow = graph.op("Conv", flow, layer.weight, layer.bias, pads=layer.pads)
        tapped[name] = graph.op("Relu", flow) if relu else flow
        return tapped[name]

    trunk = conv(graph.op("Cast", PLANES, to=TYPES["float32"]), weights.stem, "stem")
    for number, block in enumerate(weights.blocks):
        flow = conv(trunk, block.conv1, f"block{number}.conv1")
        flow = conv(flow, block.conv2, f"block{number}.conv2", relu=False)
        if block.se:
            mean = graph.op("Flatten", graph.op("GlobalAveragePool", flow))
            gate, offset = (graph.reshape(part, boards, -1, 1, 1) for part in excite(graph, mean, block.se))
            flow = graph.op("Add", graph.op("Mul", flow, gate), offset)
        trunk = tapped[f"block{number}"] = graph.op("Relu", graph.op("Add", flow, trunk))

    policy = conv(trunk, weights.policy[0], "policy.conv1")
    if weights.has_dense_policy:
        policy = graph.dense(graph.op("Flatten", policy), weights.policy[1])
    else:
        planes = graph.op("Flatten", conv(policy, weights.policy[1], "policy.conv2", relu=False))
        policy = graph.op("Gather", planes, (64 * POLICY_PLANES + POLICY_ORIGINS).astype(np.int64), axis=1)
    value = graph.dense(graph.op("Flatten", conv(trunk, weights.value[0], "value.conv")), weights.value[1])
    trunk = graph.op("Transpose", graph.reshape(trunk, boards, -1, 64), perm=[0, 2, 1])
    outputs = {"trunk": trunk, "policy": policy, **value_output(graph, value, weights)}
    return graph.model(tapped if taps else outputs)


def excite(graph: GraphWriter, mean: str, se: tuple[Layer, Layer]) -> tuple[str, str]:
    """An SE unit's gate and offset, each [boards, C], from the mean over the squares."""
    first, second = se
    hidden = graph.op("Relu", graph.dense(mean, first))
    gate, offset = map(Layer, np.split(second.weight, 2), np.split(second.bias, 2))
    return graph.op("Sigmoid", graph.dense(hidden, gate)), graph.dense(hidden, offset)


def value_output(graph: GraphWriter, hidden: str, weights: Weights) -> dict[str, str]:
    """The end of the value head, from what its first dense layer gives."""
    logits = graph.dense(graph.op("Relu", hidden), weights.value[2])
    return {"wdl": graph.op("Softmax", logits)} if weights.has_wdl else {"value": graph.op("Tanh", logits)}
