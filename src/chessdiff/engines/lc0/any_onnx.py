"""Wrap any ONNX net over lc0's planes, such as an attention Leela, so that it has our inputs and outputs."""

import difflib

import onnx
from onnx import TensorProto, helper

from chessdiff.engines.lc0.graph_writer import PLANES
from chessdiff.engines.lc0.weights import INPUT_PLANES

_HEADS = {"/output/policy": "policy", "/output/wdl": "wdl", "/output/value": "value"}
_PREFIX = "net:"  # keeps the net's own names apart from ours


def wrapped_graph(model: onnx.ModelProto, output: str, boards: int) -> tuple[bytes, int]:
    """A model that gives the tensor `output` as `trunk`, and whichever of lc0's heads the net has.

    Also returns how many boards it takes: `boards`, unless the net has a fixed number. Raises ValueError.
    """
    graph = model.graph
    tensors = [name for node in graph.node for name in node.output]
    if output not in tensors:
        nearest = difflib.get_close_matches(output, tensors, n=5, cutoff=0)
        raise ValueError(f"it has no tensor {output!r}; the nearest names are {', '.join(nearest)}")
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [given for given in graph.input if given.name not in constants]
    shapes = [[size.dim_value for size in given.type.tensor_type.shape.dim] for given in inputs]
    if [shape[1:] for shape in shapes] != [[INPUT_PLANES, 8, 8]]:
        raise ValueError(f"its inputs {shapes} are unsupported: it must take [batch, 112, 8, 8] alone")
    boards = shapes[0][0] if shapes[0][0] > 0 else boards
    outputs = {"trunk": output} | {
        _HEADS[head.name]: head.name for head in graph.output if head.name in _HEADS
    }

    cast = helper.make_node(
        "Cast", [PLANES], [_PREFIX + inputs[0].name], to=inputs[0].type.tensor_type.elem_type
    )
    inner = onnx.compose.add_prefix_graph(graph, _PREFIX)
    nodes = [
        cast,
        *inner.node,
        *(
            helper.make_node("Cast", [_PREFIX + flow], [name], to=TensorProto.FLOAT)
            for name, flow in outputs.items()
        ),
    ]
    outer = helper.make_graph(
        nodes,
        "wrapped",
        [helper.make_tensor_value_info(PLANES, TensorProto.UINT8, [boards, INPUT_PLANES, 8, 8])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        inner.initializer,
        sparse_initializer=inner.sparse_initializer,
    )
    wrapped = helper.make_model(
        outer,
        opset_imports=model.opset_import,
        ir_version=max(model.ir_version, 4),
        functions=model.functions,
    )
    return wrapped.SerializeToString(), boards
