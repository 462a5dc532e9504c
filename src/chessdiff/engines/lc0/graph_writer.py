"""Write an ONNX graph one node at a time, without the `onnx` package, which can take a second to import."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chessdiff.engines.lc0.messages import Schema, message_class
from chessdiff.engines.lc0.weights import INPUT_PLANES, Layer

PLANES = "planes"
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
