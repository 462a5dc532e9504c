"""Read a net file: lc0's own protobuf, or ONNX. Only an ONNX file costs the import of `onnx`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from chessdiff._runtime.sessions import check_graph
from chessdiff.engines.lc0.nets import LC0_MAGIC, NetFile
from chessdiff.engines.lc0.weights import INPUT_PLANES, Block, Layer, Weights
from chessdiff.errors import NetError

if TYPE_CHECKING:
    import onnx

Schema = Mapping[str, Mapping[str, tuple[int, str]]]
"""Each message's fields, as name: (number, type). A star marks a repeated field."""

# The fields of lc0's net.proto that we read.
_SCHEMA: Schema = {
    "Net": {"format": (4, "Format"), "weights": (10, "Weights"), "onnx": (11, "Onnx")},
    "Onnx": {"model": (1, "bytes")},
    "Format": {"encoding": (1, "int32"), "network": (2, "Network")},
    "Network": {
        "input": (1, "int32"),
        "structure": (3, "int32"),
        "policy": (4, "int32"),
        "value": (5, "int32"),
        "activation": (7, "int32"),
    },
    "Weights": {
        "input": (1, "Conv"),
        "residuals": (2, "*Residual"),
        "policy_last": (3, "Conv"),
        "policy_w": (4, "Array"),
        "policy_b": (5, "Array"),
        "value": (6, "Conv"),
        "value_w1": (7, "Array"),
        "value_b1": (8, "Array"),
        "value_w2": (9, "Array"),
        "value_b2": (10, "Array"),
        "policy_first": (11, "Conv"),
        "encoders": (27, "*bytes"),
    },
    "Residual": {"conv1": (1, "Conv"), "conv2": (2, "Conv"), "se": (3, "Se")},
    "Se": {"w1": (1, "Array"), "b1": (2, "Array"), "w2": (3, "Array"), "b2": (4, "Array")},
    "Conv": {
        "weights": (1, "Array"),
        "biases": (2, "Array"),
        "means": (3, "Array"),
        "variances": (4, "Array"),  # lc0 calls them "stddivs"
        "gammas": (5, "Array"),
        "betas": (6, "Array"),
    },
    "Array": {"min": (1, "float"), "max": (2, "float"), "params": (3, "bytes"), "encoding": (4, "int32")},
}
_EPSILON = 1e-5
_ATTENTION_BODIES = (6, 7, 134)
_CONVOLUTIONAL_POLICY, _ATTENTION_POLICY = 2, 3
_EXPORT = "; export it with `lc0 leela2onnx`, and name its trunk tensor as the output"


def message_class(schema: Schema, root: str) -> Any:
    """The protobuf class of the message called `root`. Generated code would be tied to a protobuf version."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name=f"{root}.proto", syntax="proto2")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if (kind := kind.lstrip("*")) in schema:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(root))


_Net = message_class(_SCHEMA, "Net")


def load_net(file: NetFile) -> Weights | onnx.ModelProto:
    """What the file holds. Raises NetError, naming what is damaged or unsupported."""
    content = file.read()
    try:
        if content.startswith((b"1\n", b"2\n", b"1\r\n", b"2\r\n")):
            raise ValueError("lc0's old text format is unsupported")
        parsed = _parse_proto(content) if content.startswith(LC0_MAGIC) else content
        return parsed if isinstance(parsed, Weights) else _parse_onnx(parsed)
    except ValueError as error:
        raise NetError(f"cannot use the net {file.path}: {error}") from error


def load_weights(file: NetFile) -> Weights:
    """The weights of a convolutional net. Raises NotConvolutional for other ONNX nets, else as `load_net`."""
    net = load_net(file)
    if isinstance(net, Weights):
        return net
    from chessdiff.engines.lc0.onnx_nets import exported_weights

    try:
        return exported_weights(net)
    except ValueError as error:
        raise NotConvolutional(
            f"{file.path} is not lc0's export of a convolutional ReLU net: {error}. "
            "It can still be a frozen trunk, if you name its output tensor"
        ) from error


class NotConvolutional(NetError):
    """An ONNX net that onnxruntime may run as it is, but whose layers we do not know."""


def _parse_onnx(content: bytes) -> onnx.ModelProto:
    import onnx

    model = onnx.ModelProto()
    try:
        model.ParseFromString(content)
    except DecodeError:
        model.Clear()
    if not model.graph.node:
        raise ValueError("it is neither an lc0 weights file nor a whole ONNX model")
    check_graph(content)
    return model


def _parse_proto(content: bytes) -> Weights | bytes:
    """The weights in an uncompressed .pb file, or the ONNX model that it wraps.

    Raises ValueError, naming what is damaged or unsupported.
    """
    try:
        net = _Net.FromString(content)
    except DecodeError as error:
        raise ValueError("it is damaged or cut short") from error
    network = net.format.network
    if network.input not in (0, 1):  # 0: the oldest files state no format
        raise ValueError(f"input format {network.input} is unsupported: only the classical 112 planes are")
    if net.onnx.model:
        return bytes(net.onnx.model)
    if unsupported := _unsupported(net):
        raise ValueError(unsupported)
    return _weights(net.weights, convolutional_policy=network.policy == _CONVOLUTIONAL_POLICY)


def _unsupported(net: Any) -> str | None:
    network = net.format.network
    if network.structure in _ATTENTION_BODIES or net.weights.encoders:
        return "an attention body is unsupported in this format" + _EXPORT
    if network.policy == _ATTENTION_POLICY:
        return "an attention policy head is unsupported in this format" + _EXPORT
    if network.activation == 1:
        return "the Mish activation is unsupported in this format" + _EXPORT
    for what, code, highest in (
        ("weights encoding", net.format.encoding, 1),
        ("network structure", network.structure, 4),
        ("policy head", network.policy, 2),
        ("value head", network.value, 2),
        ("activation", network.activation, 0),
    ):
        if not 0 <= code <= highest:
            return f"{what} {code} is unsupported"
    return None if net.HasField("weights") else "it has no weights"


def _weights(stored: Any, *, convolutional_policy: bool) -> Weights:
    stem = _conv(stored.input, INPUT_PLANES, 3)
    channels = stem.width
    blocks = tuple(
        Block(
            _conv(block.conv1, channels, 3),
            _conv(block.conv2, channels, 3),
            (_dense(block.se.w1, block.se.b1), _dense(block.se.w2, block.se.b2))
            if block.HasField("se")
            else None,
        )
        for block in stored.residuals
    )
    if convolutional_policy:
        first = _conv(stored.policy_first, channels, 3)
        policy = first, _conv(stored.policy_last, first.width, 3)
    else:
        policy = _conv(stored.policy_last, channels, 1), _dense(stored.policy_w, stored.policy_b)
    value = (
        _conv(stored.value, channels, 1),
        _dense(stored.value_w1, stored.value_b1),
        _dense(stored.value_w2, stored.value_b2),
    )
    return Weights(stem, blocks, policy, value)


def _conv(stored: Any, inputs: int, side: int) -> Layer:
    """A convolution with its norm folded in."""
    weight = _array(stored.weights)
    if not weight.size or weight.size % (inputs * side * side):
        raise ValueError(f"{weight.size} weights cannot be a {side}×{side} convolution of {inputs} channels")
    weight = weight.reshape(-1, inputs, side, side)

    def vector(array: Any, default: float) -> NDArray[np.float64]:
        values = _array(array)
        if values.size not in (0, len(weight)):
            raise ValueError(f"a convolution of width {len(weight)} has {values.size} biases or norms")
        return values.astype(np.float64) if values.size else np.full(len(weight), default)

    with np.errstate(invalid="ignore", divide="ignore"):  # Weights refuses what is not finite
        scale = vector(stored.gammas, 1) / np.sqrt(vector(stored.variances, 1 - _EPSILON) + _EPSILON)
        bias = (vector(stored.biases, 0) - vector(stored.means, 0)) * scale + vector(stored.betas, 0)
        return Layer((weight * scale[:, None, None, None]).astype(np.float32), bias.astype(np.float32))


def _dense(stored_weight: Any, stored_bias: Any) -> Layer:
    weight, bias = _array(stored_weight), _array(stored_bias)
    if not bias.size or weight.size % bias.size:
        raise ValueError(f"{weight.size} weights cannot be a dense layer of width {bias.size}")
    return Layer(weight.reshape(bias.size, -1), bias)


def _array(stored: Any) -> NDArray[np.float32]:
    match stored.encoding:
        case 0 | 1:  # linear16: 65,535 equal steps from min to max
            low, high = np.float32(stored.min), np.float32(stored.max)
            steps = np.frombuffer(stored.params, "<u2").astype(np.float32)
            return np.asarray(low + steps / 65535 * (high - low), np.float32)
        case 2:
            return np.frombuffer(stored.params, "<f2").astype(np.float32)
        case 3:  # bfloat16 is the top half of a float32
            return (np.frombuffer(stored.params, "<u2").astype(np.uint32) << 16).view(np.float32)
        case 4:
            return np.frombuffer(stored.params, "<f4").astype(np.float32)
    raise ValueError(f"layer encoding {stored.encoding} is unsupported")
