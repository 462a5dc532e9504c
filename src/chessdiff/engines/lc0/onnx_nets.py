"""Nets in ONNX files: recover the weights of lc0's convolutional exports, or wrap any other net as it is."""

import difflib
import re

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from chessdiff.engines.lc0.weights import INPUT_PLANES, PLANES, Block, Layer, Weights

# With any other operator, such as those of Mish or attention, the names below would not tell the whole net.
_OPERATORS = {"Add", "Conv", "GlobalAveragePool", "MatMul", "Mul", "ReduceMean"}
_OPERATORS |= {"Relu", "Sigmoid", "Softmax", "Tanh"}
_OPERATORS |= {"Cast", "Gather", "Identity", "Reshape", "Split", "Squeeze"}

_HEADS = {"/output/policy": "policy", "/output/wdl": "wdl", "/output/value": "value"}
_PREFIX = "net:"  # keeps the net's own names apart from ours


def exported_weights(model: onnx.ModelProto) -> Weights:
    """Raises ValueError, naming what sets the model apart from an export of a convolutional ReLU net."""
    if others := sorted({node.op_type for node in model.graph.node} - _OPERATORS):
        raise ValueError(f"it uses the operators {', '.join(others)}")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}

    def array(name: str) -> NDArray[np.float32]:
        if name not in tensors or tensors[name].data_location == TensorProto.EXTERNAL:
            raise ValueError(f"it has no tensor {name}")
        return numpy_helper.to_array(tensors[name]).astype(np.float32)

    def conv(name: str) -> Layer:
        return Layer(array(f"{name}/w/kernel"), array(f"{name}/w/bias"))

    def dense(name: str, number: str = "") -> Layer:
        return Layer(array(f"{name}/matmul{number}/w").T, array(f"{name}/add{number}/w"))

    def block(name: str) -> Block:
        se = f"{name}/conv2/se"
        has_se = any(tensor.startswith(se) for tensor in tensors)
        return Block(
            conv(f"{name}/conv1"), conv(f"{name}/conv2"), (dense(se, "1"), dense(se, "2")) if has_se else None
        )

    count = sum(bool(re.fullmatch(r"/block\d+/conv1/w/kernel", name)) for name in tensors)
    stem, blocks = conv("/inputconv"), tuple(block(f"/block{number}") for number in range(count))
    if "/policy/conv/w/kernel" in tensors:
        policy = conv("/policy/conv"), Layer(array("/policy/dense/matmul/w").T, array("/output/policy/w"))
    else:
        policy = conv("/policy/conv1"), conv("/policy/conv2")
    value = conv("/value/conv"), dense("/value/dense1"), dense("/value/dense2")
    return Weights(stem, blocks, policy, value)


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
