"""Read a net file, whichever of lc0's formats it is in. Only an ONNX file costs the import of `onnx`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from chessdiff.bundle.graph_check import check_graph
from chessdiff.engines.lc0.from_protobuf import parse_proto
from chessdiff.engines.lc0.nets import LC0_MAGIC, NetFile
from chessdiff.engines.lc0.weights import Weights
from chessdiff.errors import NetError

if TYPE_CHECKING:
    import onnx


def load_net(file: NetFile) -> Weights | onnx.ModelProto:
    """What the file holds. Raises NetError, naming what is damaged or unsupported."""
    content = file.read()
    try:
        if content.startswith((b"1\n", b"2\n", b"1\r\n", b"2\r\n")):
            raise ValueError("lc0's old text format is unsupported")
        parsed = parse_proto(content) if content.startswith(LC0_MAGIC) else content
        return parsed if isinstance(parsed, Weights) else _parse_onnx(parsed)
    except ValueError as error:
        raise NetError(f"cannot use the net {file.path}: {error}") from error


def load_weights(file: NetFile) -> Weights:
    """The weights of a convolutional net. Raises NotConvolutional for other ONNX nets, else as `load_net`."""
    net = load_net(file)
    if isinstance(net, Weights):
        return net
    from chessdiff.engines.lc0.from_onnx import exported_weights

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
