"""Recover the weights from lc0's ONNX export of a convolutional net."""

import re

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from chessdiff.engines.lc0.weights import Block, Layer, Weights

# With any other operator, such as those of Mish or attention, the names below would not tell the whole net.
_OPERATORS = {"Add", "Conv", "GlobalAveragePool", "MatMul", "Mul", "ReduceMean"}
_OPERATORS |= {"Relu", "Sigmoid", "Softmax", "Tanh"}
_OPERATORS |= {"Cast", "Gather", "Identity", "Reshape", "Split", "Squeeze"}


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
